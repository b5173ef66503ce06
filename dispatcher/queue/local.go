package queue

import (
	"context"
	"sync"

	"github.com/barid/barid/store"
)

// localCapacity is ample, since the scheduler admits no more than there are sockets.
const localCapacity = 4096

// Local is the queue of a process that runs alone.
type Local struct{ tasks chan store.Task }

// NewLocal returns an empty queue.
func NewLocal() *Local { return &Local{make(chan store.Task, localCapacity)} }

// Enqueue implements Queue.
func (q *Local) Enqueue(ctx context.Context, task store.Task) error {
	select {
	case q.tasks <- task:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Consume implements Queue.
func (q *Local) Consume(ctx context.Context, take func(store.Task)) error {
	var running sync.WaitGroup
	for range consumers {
		running.Go(func() {
			for {
				select {
				case task := <-q.tasks:
					take(task)
				case <-ctx.Done():
					return
				}
			}
		})
	}
	running.Wait()
	return nil
}

// Hint implements Queue. There is no other process to tell.
func (*Local) Hint(context.Context, store.Hint) error { return nil }

// Listen implements Queue.
func (*Local) Listen(ctx context.Context, _ func(store.Hint)) { <-ctx.Done() }

// Check implements Queue.
func (*Local) Check(context.Context) error { return nil }

// Close implements Queue.
func (*Local) Close() error { return nil }
