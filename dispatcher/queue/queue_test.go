package queue

import (
	"context"
	"fmt"
	"log/slog"
	"reflect"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/hibiken/asynq"

	"github.com/barid/barid/e2e/testbed"
	"github.com/barid/barid/e2e/testbed/expect"
	"github.com/barid/barid/schedule"
	"github.com/barid/barid/store"
)

var (
	sampleTicket = schedule.Ticket{Delivery: 1<<62 + 3, Event: 1 << 62, Endpoint: 7, Turn: 12}
	sampleHint   = store.Hint{
		Catalog: 9,
		Ready:   []schedule.Waiting{{Ticket: sampleTicket, Lane: schedule.Recovery, Due: 1_800_000_000_000_000}},
		Done:    []schedule.Done{{Ticket: sampleTicket, Result: schedule.TimedOut}},
	}
)

func sampleTask(id int) store.Task {
	return store.Task{ID: store.TaskID(id), Epoch: 4, Tickets: []schedule.Ticket{sampleTicket}}
}

func openRedis(t *testing.T) (*Redis, *testbed.Redis) {
	t.Helper()
	server := testbed.NewRedis(t)
	q, err := NewRedis(server.URL(), slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = q.Close() })
	return q, server
}

// inBackground runs loop until the test ends, and returns what it is handed.
func inBackground[T store.Task | store.Hint](t *testing.T, loop func(context.Context, func(T))) <-chan T {
	t.Helper()
	got := make(chan T, 1000)
	var running sync.WaitGroup
	running.Go(func() { loop(t.Context(), func(item T) { got <- item }) })
	t.Cleanup(running.Wait)
	return got
}

func consume(t *testing.T, q Queue) <-chan store.Task {
	t.Helper()
	return inBackground(t, func(ctx context.Context, take func(store.Task)) {
		if err := q.Consume(ctx, take); err != nil {
			t.Error(err)
		}
	})
}

func TestEachTaskReachesOneOfTheWorkersWhole(t *testing.T) {
	redis, _ := openRedis(t)
	for name, q := range map[string]Queue{"local": NewLocal(), "redis": redis} {
		t.Run(name, func(t *testing.T) {
			first, second := consume(t, q), consume(t, q)
			for id := range 100 {
				if err := q.Enqueue(t.Context(), sampleTask(id)); err != nil {
					t.Fatal(err)
				}
			}
			testbed.Eventually(t, "all tasks are taken", func() bool { return len(first)+len(second) == 100 })
			seen := map[store.TaskID]bool{}
			for _, tasks := range []<-chan store.Task{first, second} {
				for range len(tasks) {
					task := <-tasks
					if seen[task.ID] || !reflect.DeepEqual(task, sampleTask(int(task.ID))) {
						t.Errorf("%+v came twice or changed", task)
					}
					seen[task.ID] = true
				}
			}
			if err := q.Check(t.Context()); err != nil {
				t.Error(err)
			}
		})
	}
}

// This fails if an upgrade of Asynq changes the script or the key that patientDequeue knows.
func TestIdleWorkerBlocksOnAsynqsOwnListInsteadOfPolling(t *testing.T) {
	q, server := openRedis(t)
	if err := q.Enqueue(t.Context(), sampleTask(1)); err != nil {
		t.Fatal(err)
	}
	if n := q.client.LLen(t.Context(), pendingKey).Val(); n != 1 {
		t.Fatalf("%s holds %d tasks, want 1", pendingKey, n)
	}
	consume(t, q)
	testbed.Eventually(t, "the worker blocks", func() bool {
		clients, _ := server.Do("INFO", "clients")
		return strings.Contains(clients, "blocked_clients:1")
	})
}

func TestWorkerDoesNotSpinOnAQueueThatSomebodyHasPaused(t *testing.T) {
	q, server := openRedis(t)
	inspector := asynq.NewInspectorFromRedisClient(q.client)
	expect.OK(t, q.Enqueue(t.Context(), sampleTask(1)))
	expect.OK(t, inspector.PauseQueue(asynqQueue))
	began, tasks, waits := time.Now(), consume(t, q), 0
	testbed.Eventually(t, "a few waits", func() bool {
		stats, _ := server.Do("INFO", "commandstats")
		_, calls, _ := strings.Cut(stats, "cmdstat_blmove:calls=")
		_, _ = fmt.Sscanf(calls, "%d", &waits)
		return waits > 3
	})
	if most := 2 + int(time.Since(began)/errorWait); waits > most {
		t.Errorf("the worker asked %d times, want at most %d", waits, most)
	}
	expect.OK(t, inspector.UnpauseQueue(asynqQueue))
	testbed.Eventually(t, "the task is taken", func() bool { return len(tasks) == 1 })
}

func TestUndecodableTaskIsDroppedAndLeavesNothingBehind(t *testing.T) {
	q, _ := openRedis(t)
	if _, err := q.tasks.Enqueue(asynq.NewTask(asynqType, []byte("\xff\xfe")), asynq.Queue(asynqQueue)); err != nil {
		t.Fatal(err)
	}
	if err := q.Enqueue(t.Context(), sampleTask(1)); err != nil {
		t.Fatal(err)
	}
	tasks := consume(t, q)
	testbed.Eventually(t, "the good task is taken and both are gone", func() bool {
		return len(tasks) == 1 && len(q.client.Keys(t.Context(), "asynq:{barid}:t:*").Val()) == 0
	})
}

func TestHintsAreHeardAgainAfterRedisRestarts(t *testing.T) {
	q, server := openRedis(t)
	hints := inBackground(t, q.Listen)
	for round := range int64(2) {
		want := sampleHint
		want.Catalog = round
		testbed.Eventually(t, "a hint is heard", func() bool {
			_ = q.Hint(t.Context(), want)
			return len(hints) > 0 && reflect.DeepEqual(<-hints, want)
		})
		server.Kill()
		if q.Check(t.Context()) == nil {
			t.Error("Check passed with Redis down")
		}
		if err := server.Restart(); err != nil {
			t.Fatal(err)
		}
	}
}

func FuzzWhatDecodesSurvivesARoundTrip(f *testing.F) {
	f.Add(encodeTask(sampleTask(1)))
	f.Add(encodeHint(sampleHint))
	f.Fuzz(func(t *testing.T, message []byte) {
		if task, err := decodeTask(message); err == nil {
			if again, err := decodeTask(encodeTask(task)); err != nil || !reflect.DeepEqual(again, task) {
				t.Errorf("%+v became %+v, %v", task, again, err)
			}
		}
		if hint, err := decodeHint(message); err == nil {
			if again, err := decodeHint(encodeHint(hint)); err != nil || !reflect.DeepEqual(again, hint) {
				t.Errorf("%+v became %+v, %v", hint, again, err)
			}
		}
	})
}
