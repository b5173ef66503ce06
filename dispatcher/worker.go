package dispatcher

import (
	"context"
	"fmt"
	"math/rand/v2"
	"syscall"
	"time"

	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"

	"github.com/barid/barid/dispatcher/outbound"
	"github.com/barid/barid/schedule"
	"github.com/barid/barid/store"
	"github.com/barid/barid/webhook"
)

const (
	// A claim lasts startWithin, then the attempt's timeout, then recordWithin.
	startWithin  = 5 * time.Second
	recordWithin = 5 * time.Second
	// pacedWithin is how long a ticket of an endpoint with a rate limit stays
	// good. Those that piled up during a stall would else go out in one burst.
	pacedWithin = 900 * time.Millisecond
	// socketWait is how long a full worker holds a task before it leaves it to another.
	socketWait = 20 * time.Millisecond
	// faultPause keeps a fault of ours, such as a proxy that is down, from spinning.
	faultPause = time.Second
	retryPause = 200 * time.Millisecond
)

// worker takes tasks and makes their attempts.
type worker struct {
	*Dispatcher
	sender   *outbound.Sender
	capacity int
	sockets  *semaphore.Weighted
	loads    *loadTurns
	jobs     *crew
	// alive outlasts the order to stop by a lease, so that work in flight can end.
	alive     context.Context // It is the worker's lifetime.
	complaint rate.Sometimes
}

func newWorker(d *Dispatcher) *worker {
	capacity := d.Sockets
	// Each socket may have an idle twin. The last third is for publishers and databases.
	var limit syscall.Rlimit
	if syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) == nil {
		capacity = min(capacity, int(min(limit.Cur/3, 1<<30)))
	}
	d.metrics.sockets.Set(float64(capacity))
	return &worker{
		Dispatcher: d, jobs: newCrew(), capacity: capacity, sockets: semaphore.NewWeighted(int64(capacity)),
		loads: &loadTurns{line: semaphore.NewWeighted(maxLoads)}, complaint: rate.Sometimes{Interval: time.Second},
		sender: outbound.NewSender(outbound.Options{
			Guard: d.Guard, Timeout: d.Timeout, Proxy: d.Proxy, Sockets: capacity, UserAgent: d.UserAgent, Now: d.Store.Now,
		}),
	}
}

func (w *worker) lease() time.Duration { return startWithin + w.Timeout + recordWithin }

func (w *worker) run(ctx context.Context) error {
	var end context.CancelFunc
	w.alive, end = context.WithCancel(context.WithoutCancel(ctx))
	defer end()
	defer w.sender.Close()
	err := w.queue.Consume(ctx, func(task store.Task) { w.take(task, ctx.Done()) })

	defer time.AfterFunc(w.lease(), end).Stop()
	leaving, cancel := context.WithTimeout(w.alive, time.Second)
	defer cancel()
	_ = w.Store.Offer(leaving, 0) // If it fails, the heartbeat says the same.
	w.jobs.finish()
	return err
}

// take claims a task and starts its attempts, each on its own so that a slow
// one delays no other. From here on the claim, not the queue, answers for them.
func (w *worker) take(task store.Task, stopping <-chan struct{}) {
	began := time.Now()
	ctx, cancel := context.WithTimeout(w.alive, startWithin)
	defer cancel()
	if !w.reserve(ctx, len(task.Tickets)) {
		// If this fails too, the scheduler recalls the task.
		if webhook.IDTime(task.ID).Add(recallAfter).After(w.Store.Now()) {
			_ = w.queue.Enqueue(ctx, task)
		}
		return
	}
	jobs, err := w.Store.Take(ctx, task, w.lease())
	if err != nil {
		// The claim may stand all the same, and would hold these for a whole lease.
		w.sockets.Release(int64(len(task.Tickets)))
		released := make(chan struct{})
		w.jobs.start(func() {
			defer close(released)
			w.holdUp(fmt.Errorf("take a task: %w", err), task.Tickets...)
			w.persist(func(ctx context.Context) error { return w.Store.Abandon(ctx, task) })
		})
		// Until the database is back, further tasks are better left to other workers.
		select {
		case <-released:
		case <-stopping:
		}
		return
	}
	w.sockets.Release(int64(len(task.Tickets) - len(jobs)))
	start := func(job *store.Job) { w.jobs.start(func() { w.deliver(job, task.ID, began) }) }
	large := map[webhook.Stream][]*store.Job{}
	for i := range jobs {
		if job := &jobs[i]; job.Loaded() {
			start(job)
		} else {
			stream := w.Store.Catalog().Endpoint(job.Endpoint).Stream()
			large[stream] = append(large[stream], job)
		}
	}
	for stream, jobs := range large {
		w.jobs.start(func() { w.startLarge(stream, jobs, start) })
	}
}

func (w *worker) reserve(ctx context.Context, sockets int) bool {
	if w.sockets.TryAcquire(int64(sockets)) {
		return true
	}
	ctx, cancel := context.WithTimeout(ctx, socketWait)
	defer cancel()
	return w.sockets.Acquire(ctx, int64(sockets)) == nil
}

// deliver is the one way out for first sends, retries, resends and recoveries.
func (w *worker) deliver(job *store.Job, task store.TaskID, claimed time.Time) {
	outcome, err := w.attempt(job, task, claimed)
	if outcome == nil {
		w.giveBack(err, job.Ticket)
		return
	}
	w.sockets.Release(1)
	// The request may have arrived, so it is the write that is repeated, never
	// the POST. If we die first, the claim expires and it goes out again.
	w.persist(func(ctx context.Context) error { return w.Store.Record(ctx, *outcome) })
}

// attempt sends a job unless something has changed since it was admitted. The
// merchant's failure is an outcome too. With no outcome the job goes back in
// line, and any error is a fault of ours.
func (w *worker) attempt(job *store.Job, task store.TaskID, claimed time.Time) (*store.Outcome, error) {
	catalog := w.Store.Catalog()
	e := catalog.Endpoint(job.Endpoint)
	profile, known := w.Profiles[e.Profile]
	switch {
	case e.Status == webhook.Deleted:
		return &store.Outcome{Job: *job, Cancel: webhook.CancelEndpointDeleted}, nil
	case job.Lane == schedule.Recovery && job.Recovery != e.Recovery:
		return &store.Outcome{Job: *job, Cancel: webhook.CancelRecoveryEnded}, nil
	case catalog.Paused() || !e.Takes(job.Lane) || time.Since(claimed) > startWithin:
		return nil, nil
	case e.RateLimit != nil && w.Store.Now().Sub(webhook.IDTime(task)) > pacedWithin:
		return nil, nil
	case !known:
		return nil, fmt.Errorf("this worker's settings lack the profile %q", e.Profile)
	case !profile.Carries(&e.Endpoint, job.Content.Type):
		return &store.Outcome{Job: *job, Cancel: webhook.CancelUnsubscribed}, nil
	}

	w.metrics.inFlight.Inc()
	attempt, err := w.sender.Send(w.alive, outbound.Request{
		URL: e.Credentials.URL, Headers: e.Credentials.Headers, Secrets: e.Secrets(w.Store.Now()), Profile: profile,
		Event: job.Content, Delivery: job.Delivery, Number: job.Attempts + 1,
	})
	w.metrics.inFlight.Dec()
	if err != nil {
		return nil, err
	}
	ended := w.Store.Now()
	outcome := &store.Outcome{Job: *job, Attempt: &attempt, Profile: profile, Ended: schedule.At(ended), Result: schedule.ResultOf(attempt, w.Timeout)}
	if !attempt.Succeeded() && job.Lane.Automatic() {
		// The recorded duration is rounded up, and the gap must hold against the record too.
		if recorded := attempt.EndedAt(); recorded.After(ended) {
			ended = recorded
		}
		if retry, ok := w.Schedules.Next(profile, e.Mode, attempt, ended, rand.Float64()); ok {
			outcome.Retry = schedule.At(retry)
		}
	}
	w.report(outcome)
	return outcome, nil
}

// giveBack puts deliveries back in line unspent, after a wait if a fault of ours is why.
func (w *worker) giveBack(fault error, tickets ...schedule.Ticket) {
	w.sockets.Release(int64(len(tickets)))
	if fault != nil {
		w.holdUp(fault, tickets...)
	}
	w.persist(func(ctx context.Context) error { return w.Store.Release(ctx, tickets) })
}

// holdUp reports a fault of ours, and waits before its tickets are given back.
func (w *worker) holdUp(fault error, tickets ...schedule.Ticket) {
	w.metrics.released.Add(float64(len(tickets)))
	w.complain("sending is held up by a fault of ours; no attempt is spent", fault, "delivery", tickets[0].Delivery)
	sleep(w.alive, faultPause)
}

// persist repeats a write that is safe to repeat until it succeeds.
func (w *worker) persist(write func(context.Context) error) {
	for {
		err := write(w.alive)
		if err == nil {
			return
		}
		w.complain("a result is waiting for the database", err)
		if !sleep(w.alive, retryPause) {
			return
		}
	}
}

func (w *worker) complain(message string, err error, more ...any) {
	w.complaint.Do(func() { w.Log.Warn(message, append(more, "err", err)...) })
}
