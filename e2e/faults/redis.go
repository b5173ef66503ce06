package faults

import (
	"bytes"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/hibiken/asynq"

	"github.com/barid/barid/e2e/testbed/expect"
)

var (
	flushRedis  = fault{strike: (*rig).flushRedis}
	killRedis   = fault{strike: (*rig).killRedis}
	fillRedis   = fault{strike: (*rig).fillRedis}
	freezeRedis = fault{strike: (*rig).freezeRedis}
	oldSnapshot = fault{strike: (*rig).oldSnapshot}
	staleTasks  = fault{strike: (*rig).staleTasks}
	garbleTasks = fault{strike: (*rig).garbleTasks}
	loseHints   = fault{strike: (*rig).loseHints}
)

// What Barid keeps in Redis.
const (
	queueName   = "barid"
	taskType    = "deliveries"
	queueKeys   = "asynq:{" + queueName + "}:"
	hintChannel = "barid:hints"
)

func (r *rig) tellRedis(command ...string) string {
	r.t.Helper()
	reply, err := r.redis.Do(command...)
	expect.OK(r.t, err)
	return reply
}

func (r *rig) queuedTasks() []string {
	return strings.Fields(r.tellRedis("LRANGE", queueKeys+"pending", "0", "-1"))
}

// holdQueue pauses Asynq's queue until it has tasks. They pass through in
// moments otherwise, and a fault would find Redis empty.
func (r *rig) holdQueue() {
	r.tellRedis("SET", queueKeys+"paused", "1")
	r.await("tasks in the queue", func() bool { return len(r.queuedTasks()) > 0 })
}

func (r *rig) releaseQueue() { r.tellRedis("DEL", queueKeys+"paused") }

func (r *rig) flushRedis() {
	r.dawdle()
	r.tellRedis("FLUSHALL")
	r.holdQueue()
	r.dawdle()
	r.tellRedis("FLUSHALL")
}

func (r *rig) killRedis() {
	r.holdQueue()
	r.redis.Kill()
	r.awaitStall()
	r.awaitAcks()
	expect.OK(r.t, r.redis.Restart())
}

func (r *rig) fillRedis() {
	r.tellRedis("CONFIG", "SET", "maxmemory", "1")
	r.awaitStall()
	r.awaitAcks()
	r.tellRedis("CONFIG", "SET", "maxmemory", "0")
}

func (r *rig) freezeRedis() {
	expect.OK(r.t, r.redis.Signal(syscall.SIGSTOP))
	r.awaitStall()
	r.awaitAcks()
	expect.OK(r.t, r.redis.Signal(syscall.SIGCONT))
}

// oldSnapshot brings back tasks whose deliveries ended long ago.
func (r *rig) oldSnapshot() {
	r.holdQueue()
	r.awaitAcks()
	r.tellRedis("SAVE")
	r.releaseQueue()
	r.awaitCaughtUp()
	expect.OK(r.t, r.redis.Restart())
	if len(r.queuedTasks()) == 0 {
		r.t.Fatal("the snapshot brought back no task")
	}
	r.releaseQueue()
}

func (r *rig) staleTasks() {
	r.holdQueue()
	time.Sleep(claimLease + time.Second)
	r.releaseQueue()
}

// garbleTasks adds tasks that Barid cannot read, and spoils a real one so that
// not even Asynq can.
func (r *rig) garbleTasks() {
	r.holdQueue()
	r.tellRedis("HSET", queueKeys+"t:"+r.queuedTasks()[0], "msg", "not a task")
	queue := asynq.NewClient(asynq.RedisClientOpt{Addr: r.redis.Addr})
	defer queue.Close()
	noise := make([]byte, 100)
	for i := range noise {
		noise[i] = byte(r.random.Uint32())
	}
	for _, task := range []*asynq.Task{asynq.NewTask(taskType, nil), asynq.NewTask(taskType, noise), asynq.NewTask("unheard-of", noise)} {
		_, err := queue.Enqueue(task, asynq.Queue(queueName))
		expect.OK(r.t, err)
	}
	r.releaseQueue()
}

// loseHints sends each hint to a channel that nobody hears, so no node sees an error.
func (r *rig) loseHints() {
	var lost atomic.Int64
	defer r.redisTap.meddle(func(request, reply []byte) bool {
		if reply == nil && holds(request, "publish") && holds(request, hintChannel) {
			copy(request, bytes.ReplaceAll(request, []byte(hintChannel), bytes.ToUpper([]byte(hintChannel))))
			lost.Add(1)
		}
		return false
	})()
	r.await("hints to be lost", func() bool { return lost.Load() >= progress })
	r.awaitCaughtUp()
}
