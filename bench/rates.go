package main

import (
	"context"
	"fmt"
	"time"

	"github.com/barid/barid/bench/load"
	"github.com/barid/barid/bench/report"
	"github.com/barid/barid/e2e/testbed"
)

// publishFor is how long a rate row publishes. Rows whose publishers outrun
// delivery take a part of it, so that each is over in about the same time.
const publishFor = 4 * time.Second

// rate measures deliveries a second under a load, and what each one costs.
func (r *rig) rate(ctx context.Context, l load.Load) (report.Figure, error) {
	var ledger *load.Ledger
	spent, err := cpuDuring(r.Processes, func() (err error) {
		ledger, err = r.deliver(ctx, l)
		return err
	})
	if err != nil {
		return report.Figure{}, err
	}
	f := report.Figure{Value: ledger.Rate(), Unit: report.PerSecond, CPU: map[string]float64{}}
	for process, cpu := range spent {
		f.CPU[process] = float64(cpu.Microseconds()) / float64(ledger.Deliveries())
	}
	if ledger.Duplicates()+ledger.Refused() > 0 {
		f.Note = fmt.Sprintf("%d duplicates, %d publishes told to retry", ledger.Duplicates(), ledger.Refused())
	}
	return f, nil
}

// freshRate measures a rate on a rig of its own.
func (b *bench) freshRate(ctx context.Context, s setup, p plan, l load.Load) (f report.Figure, err error) {
	l.For = b.span(l.For)
	err = b.withRig(ctx, s, p, func(r *rig) (err error) {
		f, err = r.rate(ctx, l)
		return err
	})
	return f, err
}

// sharesOfRelay are a row's targets, by set-up.
type sharesOfRelay map[setup]struct{ must, aim float64 }

// besideOthers measures a rate that is judged against the relay's, and shown
// against the peer's too.
func (b *bench) besideOthers(ctx context.Context, name string, s setup, l load.Load, shares sharesOfRelay) (report.Baseline, error) {
	return b.baseline(name, s, func() (report.Figure, error) {
		var against []report.Baseline
		for _, other := range others {
			if other == s || other == peer && b.peer == nil {
				break
			}
			base, err := b.besideOthers(ctx, name, other, l, nil)
			if err != nil {
				return report.Figure{}, err
			}
			against = append(against, base)
		}
		f, err := b.freshRate(ctx, s, plan{}, l)
		if f.Against = against; s.barid() {
			f.Must, f.Aim = against[0].AtLeast(shares[s].must), against[0].AtLeast(shares[s].aim)
		}
		return f, err
	})
}

func (b *bench) standard(ctx context.Context, s setup) (report.Baseline, error) {
	return b.besideOthers(ctx, "Standard load", s, load.Load{For: publishFor},
		sharesOfRelay{embedded: {0.43, 0.55}, postgres: {0.33, 0.45}})
}

func (b *bench) standardRow(ctx context.Context, s setup) error {
	_, err := b.standard(ctx, s)
	return err
}

func (b *bench) largeRow(ctx context.Context, s setup) error {
	_, err := b.besideOthers(ctx, "16 KB payloads", s, load.Load{For: publishFor * 3 / 4, PayloadBytes: 16 << 10},
		sharesOfRelay{embedded: {0.35, 0.52}, postgres: {0.35, 0.52}})
	return err
}

// variant measures a rate to set against the same set-up's standard rate.
func (b *bench) variant(ctx context.Context, name string, s setup, p plan, l load.Load) (report.Figure, report.Baseline, error) {
	standard, err := b.standard(ctx, s)
	if err != nil {
		return report.Figure{}, standard, err
	}
	standard.Name = "standard"
	f, err := b.freshRate(ctx, s, p, l)
	f.Name, f.Against = name, []report.Baseline{standard}
	return f, standard, err
}

func (b *bench) batchRow(ctx context.Context, s setup) error {
	f, standard, err := b.variant(ctx, "Batches of 100", s, plan{}, load.Load{For: publishFor / 2, Batch: 100})
	if err != nil {
		return err
	}
	// The aim is ten times the fastest peer, which ran at 0.11 of the relay.
	rival, factor := relay, 1.1
	if b.peer != nil {
		rival, factor = peer, 10
	}
	base, err := b.standard(ctx, rival)
	if err != nil {
		return err
	}
	f.Against, f.Must, f.Aim = append(f.Against, base), standard.AtLeast(1.4), base.AtLeast(factor)
	b.add(s, f)
	return nil
}

// A shape is a change to the standard load's merchants, and the share of the
// standard rate that must survive it.
type shape struct {
	name      string
	plan      plan
	publish   time.Duration
	must, aim float64
}

var (
	oneEndpoint   = shape{"1 endpoint with max_in_flight 256", plan{accounts: 1, maxInFlight: 256}, publishFor, 0.6, 0.8}
	manyEndpoints = shape{"10,000 endpoints", plan{accounts: 10_000}, publishFor, 0.6, 0.8}
	fanOut        = shape{"Fan-out to 10, deliveries", plan{fanOut: 10}, publishFor / 3, 0.6, 0.8}
	overHTTPS     = shape{"HTTPS", plan{https: true}, publishFor, 0.6, 0.8}
	slowReceivers = shape{"1,000 receivers that take 100 ms", plan{accounts: 1000, behaviour: slow}, publishFor, 0.7, 0.9}

	slow = load.Behaviour{Delay: 100 * time.Millisecond}
)

func (sh shape) row(b *bench, ctx context.Context, s setup) error {
	f, standard, err := b.variant(ctx, sh.name, s, sh.plan, load.Load{For: sh.publish})
	if err != nil {
		return err
	}
	f.Must, f.Aim = standard.AtLeast(sh.must), standard.AtLeast(sh.aim)
	b.add(s, f)
	return nil
}

// workersRow gives each worker so few sockets that they, not CPU, set the rate.
func (b *bench) workersRow(ctx context.Context, s setup) error {
	if s != postgres {
		return nil
	}
	measure := func(workers int) (report.Figure, error) {
		p := plan{workers: workers, behaviour: slow, settings: testbed.Settings{"delivery.sockets": "100"}}
		return b.freshRate(ctx, s, p, load.Load{Events: b.count(3000 * workers)})
	}
	one, err := b.baseline("1 worker with 100 sockets, receivers that take 100 ms", s, func() (report.Figure, error) { return measure(1) })
	if err != nil {
		return err
	}
	f, err := measure(2)
	if err != nil {
		return err
	}
	one.Name = "1 worker"
	f.Name, f.Against, f.Must, f.Aim = "2 such workers", []report.Baseline{one}, one.AtLeast(1.5), one.AtLeast(1.9)
	b.add(s, f)
	return nil
}

// distanceRow puts a proxy in both measurements, so that only the delay differs.
func (b *bench) distanceRow(ctx context.Context, s setup) error {
	if s != postgres {
		return nil
	}
	measure := func(delay time.Duration) (f report.Figure, err error) {
		link := &slowLink{delay: delay}
		err = b.withRig(ctx, s, plan{link: link}, func(r *rig) (err error) {
			link.meanDelay() // Forget the set-up.
			f, err = r.rate(ctx, load.Load{For: b.span(publishFor)})
			f = f.Noting("held " + report.Milliseconds.Format(report.Millis(link.meanDelay())) + " on average")
			return err
		})
		return f, err
	}
	near, err := b.baseline("Postgres and Redis behind a proxy", s, func() (report.Figure, error) { return measure(0) })
	if err != nil {
		return err
	}
	f, err := measure(time.Millisecond)
	if err != nil {
		return err
	}
	near.Name = "no delay"
	f.Name, f.Against, f.Must = "The same with 1 ms more for each round trip", []report.Baseline{near}, near.AtLeast(0.67)
	b.add(s, f)
	return nil
}

func (b *bench) idleRow(ctx context.Context, s setup) error {
	return b.withRig(ctx, s, plan{}, func(r *rig) error {
		if err := load.Sleep(ctx, b.span(time.Second)); err != nil {
			return err
		}
		percent, err := percentOfCore(ctx, r.Processes, b.span(5*time.Second))
		if err != nil {
			return err
		}
		b.add(s, report.Figure{
			Name: "Idle CPU, whole set-up", Value: percent, Unit: report.OfACore,
			Must: report.OfACore.AtMost(3), Aim: report.OfACore.AtMost(1),
		})
		return nil
	})
}
