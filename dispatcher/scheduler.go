package dispatcher

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/barid/barid/schedule"
	"github.com/barid/barid/store"
	"github.com/barid/barid/webhook"
)

const (
	maxTaskTickets = 256
	// maxReads bounds the lanes read in one round, and so how long fresh events wait for backlogs.
	maxReads     = 64
	queueTimeout = 2 * time.Second
)

// scheduler is one term's state. It feeds schedule.Admission from hints and
// from SQL, and turns what that admits into tasks. It writes nothing on the
// way of a fresh event: a task becomes a claim when a worker takes it.
type scheduler struct {
	*Dispatcher
	epoch store.Epoch
	inbox *mailbox
	// orphans holds endpoints with pending deliveries that can never be sent.
	orphans   chan webhook.EndpointID
	queueDown atomic.Bool
	hasRivals atomic.Bool // other workers, which could be the scheduler

	mu        sync.Mutex
	admission *schedule.Admission
	catalog   int64 // the version that admission knows
	taskSize  int
	tasks     []sentTask // oldest first
}

// sentTask is a task that may still have tickets in flight.
type sentTask struct {
	store.Task
	at time.Time
}

func newScheduler(d *Dispatcher, epoch store.Epoch) *scheduler {
	s := &scheduler{Dispatcher: d, epoch: epoch, inbox: newMailbox(), orphans: make(chan webhook.EndpointID, 64), taskSize: 1}
	s.admission = schedule.NewAdmission(s.limitsOf, s.now())
	return s
}

func (s *scheduler) now() schedule.Instant { return schedule.At(s.Store.Now()) }

func (s *scheduler) limitsOf(id webhook.EndpointID) schedule.Limits {
	e := s.Store.Catalog().Endpoint(id)
	if e == nil {
		return schedule.Limits{}
	}
	limits := schedule.Limits{Stream: e.Stream(), MaxInFlight: s.MaxInFlight, RecoveryRate: e.RecoveryRate}
	if e.MaxInFlight != nil {
		limits.MaxInFlight = *e.MaxInFlight
	}
	if e.RateLimit != nil {
		limits.Rate = *e.RateLimit
	}
	for lane := range schedule.Lanes {
		limits.Open[lane] = e.Takes(lane)
	}
	return limits
}

// update runs change on the scheduler's state from another goroutine, and wakes the loop.
func (s *scheduler) update(change func(now schedule.Instant)) {
	s.mu.Lock()
	change(s.now())
	s.mu.Unlock()
	s.inbox.put(store.Hint{})
}

func (s *scheduler) run(ctx context.Context) {
	alarm := time.NewTimer(0)
	defer alarm.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-s.inbox.rung:
		case <-alarm.C:
		}
		hint := s.inbox.take()
		if hint.Catalog > s.Store.Catalog().Version() {
			bounded, cancel := context.WithTimeout(ctx, queueTimeout)
			_ = s.Store.Refresh(bounded) // On failure, workers still check for themselves.
			cancel()
		}
		tasks, reads, wake := s.admit(hint)
		s.enqueue(ctx, tasks)
		if len(reads) > 0 {
			s.read(ctx, reads)
		} else if wake != 0 {
			alarm.Reset(wake.Sub(s.now()))
		}
	}
}

// admit takes in a hint, and returns what to send, what to read and when to look again.
func (s *scheduler) admit(hint store.Hint) (tasks []store.Task, reads []schedule.Read, wake schedule.Instant) {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := s.now()
	if version := s.Store.Catalog().Version(); version != s.catalog {
		s.catalog = version
		s.admission.Reload(now)
	}
	for _, done := range hint.Done {
		s.admission.Finish(done, now)
	}
	for _, waiting := range hint.Ready {
		s.admission.Offer(waiting, now)
	}
	if s.Store.Catalog().Paused() || s.queueDown.Load() {
		return nil, nil, 0
	}
	for tickets := range slices.Chunk(s.admission.Admit(now), s.taskSize) {
		task := s.Store.NewTask(s.epoch, tickets)
		tasks, s.tasks = append(tasks, task), append(s.tasks, sentTask{task, time.Now()})
	}
	return tasks, s.admission.Reads(maxReads), s.admission.Wake(now)
}

// enqueue stops at a failure. The tasks stay on the books, since the one that
// failed may have arrived, and are recalled like any that nobody takes.
func (s *scheduler) enqueue(ctx context.Context, tasks []store.Task) {
	for _, task := range tasks {
		bounded, cancel := context.WithTimeout(ctx, queueTimeout)
		err := s.queue.Enqueue(bounded, task)
		cancel()
		if err != nil {
			s.queueDown.Store(true)
			return
		}
	}
}

// read refills lanes from SQL. On failure they count as empty until the next reconciling.
func (s *scheduler) read(ctx context.Context, reads []schedule.Read) {
	ctx, cancel := context.WithTimeout(ctx, roundTimeout)
	defer cancel()
	fronts, err := s.Store.ReadLanes(ctx, reads)
	if err != nil {
		clear(fronts)
	}
	s.update(func(now schedule.Instant) {
		for i, read := range reads {
			s.admission.Fill(read, fronts[i], now)
		}
	})
}

// checkQueue holds admission back while the queue takes no tasks.
func (s *scheduler) checkQueue(ctx context.Context) (time.Duration, error) {
	ctx, cancel := context.WithTimeout(ctx, queueTimeout)
	defer cancel()
	err := s.queue.Check(ctx)
	if s.queueDown.Swap(err != nil) && err == nil {
		s.Log.InfoContext(ctx, "the queue takes tasks again")
		s.inbox.put(store.Hint{})
	}
	return reconcileEvery, err
}

func (s *scheduler) report() store.Report {
	s.mu.Lock()
	defer s.mu.Unlock()
	report := store.Report{OldestDue: s.admission.Survey(s.now())}
	if s.queueDown.Load() {
		report.Trouble = "Redis takes no tasks"
	}
	return report
}
