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
)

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
		return 0, err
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
	start("queue", s.checkQueue)
	start("claims", s.reconcileClaims)
	start("lanes", s.reconcileLanes)
	start("sweep", s.sweep)
	start("recovery", (&recoveries{Dispatcher: d}).advance)
	start("mail", d.sendMail)
	start("purge", d.purge)
	s.run(ctx)
	return context.Cause(ctx)
}
