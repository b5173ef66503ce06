package dispatcher

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/barid/barid/store"
)

const (
	// standbyPoll is how often a worker looks for a vacant lease.
	standbyPoll = 250 * time.Millisecond
	renewEvery  = time.Second
	// strandedAfter is how long a scheduler goes without the queue before it lets another try.
	strandedAfter = 5 * time.Second
)

var errStranded = errors.New("this worker cannot reach Redis, so it lets another try as the scheduler")

// standForScheduler makes this process the scheduler whenever no other is.
func (d *Dispatcher) standForScheduler(ctx context.Context) {
	d.repeat(ctx, "scheduler", func(round context.Context) (time.Duration, error) {
		epoch, err := d.Store.Lead(round)
		if err != nil || epoch == 0 {
			return standbyPoll, err
		}
		d.Log.InfoContext(ctx, "this process is the scheduler", "epoch", epoch)
		d.firstEpoch = cmp.Or(d.firstEpoch, epoch)
		d.metrics.scheduler.Set(1)
		defer d.metrics.scheduler.Set(0)
		err = d.serveTerm(ctx, epoch)

		leaving, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
		defer cancel()
		_ = d.Store.Resign(leaving, epoch) // If this fails, the lease runs out.

		// The longer rest lets any other worker come first.
		return 2 * standbyPoll, err
	})
}

// serveTerm runs all that only the scheduler does, until ctx ends or another
// takes over. A term starts from SQL alone, so any of them may end at any line.
func (d *Dispatcher) serveTerm(ctx context.Context, epoch store.Epoch) error {
	ctx, end := context.WithCancelCause(ctx)
	s := newScheduler(d, epoch)
	d.inbox.Store(s.inbox)

	var jobs sync.WaitGroup
	defer jobs.Wait()
	defer d.inbox.Store(nil)
	defer end(nil)
	start := func(name string, round func(context.Context) (time.Duration, error)) {
		jobs.Go(func() { d.repeat(ctx, name, round) })
	}
	jobs.Go(func() { d.queue.Listen(ctx, s.inbox.put) })
	_, _ = s.checkQueue(ctx) // so that even the first report is true; the job below logs a failure
	start("lease", func(ctx context.Context) (time.Duration, error) {
		err := d.Store.Renew(ctx, epoch, s.report())
		if errors.Is(err, store.ErrLeaseLost) {
			end(err)
		}
		return renewEvery, err
	})
	if err := s.takeOver(ctx); err != nil {
		return err
	}
	queueSeen := time.Now()
	start("queue", func(ctx context.Context) (time.Duration, error) {
		rest, err := s.checkQueue(ctx)
		if err == nil {
			queueSeen = time.Now()
		} else if time.Since(queueSeen) > strandedAfter && s.hasRivals.Load() {
			end(errStranded)
		}
		return rest, err
	})
	start("claims", s.reconcileClaims)
	start("lanes", s.reconcileLanes)
	start("sweep", s.sweep)
	start("recovery", (&recoveries{Dispatcher: d}).advance)
	start("mail", d.sendMail)
	start("purge", d.purge)
	start("vacuum", func(ctx context.Context) (time.Duration, error) { return vacuumEvery, d.Store.Vacuum(ctx) })
	s.run(ctx)
	return context.Cause(ctx)
}
