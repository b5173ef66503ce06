package queue

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/hibiken/asynq"
	"github.com/redis/go-redis/v9"

	"github.com/barid/barid/store"
)

const (
	asynqQueue = "barid"
	asynqType  = "deliveries"
	// pendingKey is the list in which Asynq keeps the queue's tasks.
	pendingKey = "asynq:{" + asynqQueue + "}:pending"

	idleWait  = time.Second
	errorWait = 250 * time.Millisecond
)

// Enqueue implements Queue.
func (q *Redis) Enqueue(ctx context.Context, task store.Task) error {
	// The scheduler recalls a task that gets lost, so Asynq need not retry.
	_, err := q.tasks.EnqueueContext(ctx, asynq.NewTask(asynqType, encodeTask(task)), asynq.Queue(asynqQueue), asynq.MaxRetry(0))
	return err
}

// Consume implements Queue.
func (q *Redis) Consume(ctx context.Context, take func(store.Task)) error {
	client, waiter := q.connect(), q.connect()
	defer client.Close()
	context.AfterFunc(ctx, func() { _ = waiter.Close() }) // It ends a wait at once.
	client.AddHook(&patientDequeue{waiter: waiter})

	server := asynq.NewServerFromRedisClient(client, asynq.Config{
		Concurrency: consumers, Queues: map[string]int{asynqQueue: 1}, TaskCheckInterval: time.Microsecond,
		Logger: asynqLog{q.log}, LogLevel: asynq.WarnLevel,
	})
	// The handler never fails, so nothing piles up in Asynq's archive.
	err := server.Start(asynq.HandlerFunc(func(ctx context.Context, message *asynq.Task) error {
		if task, err := decodeTask(message.Payload()); err != nil {
			q.log.WarnContext(ctx, "task dropped", "err", err)
		} else {
			take(task)
		}
		return nil
	}))
	if err != nil {
		return err
	}
	<-ctx.Done()
	server.Shutdown()
	return nil
}

// patientDequeue turns Asynq's polling into waiting. When a dequeue finds
// nothing, it blocks until the list has a task, which it leaves in place. So a
// task is picked up at once and an idle worker costs nothing. It also slows
// Asynq's retries after an error, which have no backoff.
type patientDequeue struct {
	waiter *redis.Client
	// next is the task that ended the last wait. Asynq dequeues in one goroutine.
	next string
}

func (p *patientDequeue) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, cmd redis.Cmder) error {
		err := next(ctx, cmd)
		if err == nil || redis.HasErrorPrefix(err, "NOSCRIPT") || !isDequeue(cmd) {
			return err
		}
		if !errors.Is(err, redis.Nil) || !p.await(ctx) {
			time.Sleep(errorWait)
		}
		return err
	}
}

// await waits for a task, and reports whether a dequeue is worth trying at once.
// It is not if the same task is still there, as when somebody has paused the queue.
func (p *patientDequeue) await(ctx context.Context) bool {
	next, err := p.waiter.BLMove(ctx, pendingKey, pendingKey, "RIGHT", "RIGHT", idleWait).Result()
	if err != nil {
		return errors.Is(err, redis.Nil) || errors.Is(err, redis.ErrClosed)
	}
	moved := next != p.next
	p.next = next
	return moved
}

// isDequeue knows Asynq's dequeue as the script that takes four keys, the pending list first.
func isDequeue(cmd redis.Cmder) bool {
	args := cmd.Args()
	return len(args) > 3 && slices.Equal(args[2:4], []any{4, pendingKey})
}

func (*patientDequeue) DialHook(next redis.DialHook) redis.DialHook { return next }

func (*patientDequeue) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return next
}

// asynqLog puts Asynq's lines in our log. None is worse than a warning to us,
// since nothing in Redis needs to survive.
type asynqLog struct{ log *slog.Logger }

func (l asynqLog) Debug(...any)      {}
func (l asynqLog) Info(...any)       {}
func (l asynqLog) Warn(args ...any)  { l.log.Warn("asynq", "detail", fmt.Sprint(args...)) }
func (l asynqLog) Error(args ...any) { l.Warn(args...) }
func (l asynqLog) Fatal(args ...any) { l.Warn(args...) }
