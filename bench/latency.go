package main

import (
	"context"
	"fmt"
	"time"

	"github.com/barid/barid/bench/load"
	"github.com/barid/barid/bench/report"
)

const (
	latencyRate   = 200  // events a second
	latencyEvents = 1000 // which leaves ten above the p99
)

// latency measures the p99 from publish to receipt, in an open loop.
func (b *bench) latency(ctx context.Context, r *rig) (report.Figure, error) {
	ledger, err := r.deliver(ctx, load.Load{Events: b.count(latencyEvents), PerSecond: latencyRate})
	if err != nil {
		return report.Figure{}, err
	}
	latencies := ledger.Latencies()
	return report.Figure{
		Value: report.Millis(report.Percentile(latencies, 99)), Unit: report.Milliseconds,
		Note: "p50 " + report.Milliseconds.Format(report.Millis(report.Percentile(latencies, 50))),
	}, nil
}

func (b *bench) latencyRow(ctx context.Context, s setup) error {
	_, err := b.plainLatency(ctx, s)
	return err
}

func (b *bench) plainLatency(ctx context.Context, s setup) (report.Baseline, error) {
	return b.baseline("Publish to receipt at 200/s, p99", s, func() (f report.Figure, err error) {
		err = b.withRig(ctx, s, plan{}, func(r *rig) (err error) {
			f, err = b.latency(ctx, r)
			return err
		})
		switch {
		case err != nil || !s.barid():
		case b.peer == nil: // half and a fifth of the fastest peer's, on two cores
			f.Must, f.Aim = f.Unit.AtMost(25), f.Unit.AtMost(10)
		default:
			var base report.Baseline
			base, err = b.plainLatency(ctx, peer)
			f.Against, f.Must, f.Aim = []report.Baseline{base}, base.AtMost(0.5), base.AtMost(0.2)
		}
		return f, err
	})
}

// An outage is a number of endpoints that never answer, with events queued for
// them. Those events are the only ones whose arrival bench does not wait for.
type outage struct {
	healthy, hanging, queued int
	aim                      bool // its target is an aim, not a must
}

// begin returns once the events are acknowledged and the hanging has begun.
func (o outage) begin(ctx context.Context, s setup, r *rig) error {
	receiver, err := r.Listen(ctx, load.Behaviour{Hang: true}, nil)
	if err != nil {
		return err
	}
	dead, err := r.AddMerchants(ctx, receiver, o.hanging, 1)
	if err != nil {
		return err
	}
	backlog := load.Load{To: dead, Events: o.queued}
	if s.barid() {
		backlog = bulk(dead, o.queued)
	}
	if _, err := r.Publish(ctx, backlog); err != nil {
		return err
	}
	return load.Await(ctx, "requests to hanging endpoints", 1, receiver.Requests)
}

// row measures the healthy endpoints' latency before the outage and during it.
func (o outage) row(b *bench, ctx context.Context, s setup) error {
	o.queued = b.count(o.queued)
	return b.withRig(ctx, s, plan{accounts: o.healthy}, func(r *rig) error {
		before, err := b.latency(ctx, r)
		if err != nil {
			return err
		}
		if err := o.begin(ctx, s, r); err != nil {
			return err
		}
		f, err := b.latency(ctx, r)
		if err != nil {
			return err
		}
		f.Name = fmt.Sprintf("Healthy p99 while %s endpoints hang with %s queued", report.Count(o.hanging), report.Count(o.queued))
		f.Against = []report.Baseline{{Name: "no hang", Value: before.Value}}
		limit := report.Limit{Text: "≤ 2 × no hang + 10 ms", Bound: 2*before.Value + 10, Ceiling: true}
		if o.aim {
			f.Aim = limit
		} else {
			f.Must = limit
		}
		b.add(s, f)
		return nil
	})
}

// waitingRow judges the peak, which includes taking the events in.
func (b *bench) waitingRow(ctx context.Context, s setup) error {
	o := outage{hanging: 10, queued: b.count(1_000_000)}
	return b.withRig(ctx, s, plan{}, func(r *rig) error {
		if err := o.begin(ctx, s, r); err != nil {
			return err
		}
		if err := load.Sleep(ctx, b.span(5*time.Second)); err != nil {
			return err
		}
		now, peak, err := r.memory()
		if err != nil {
			return err
		}
		b.add(s, report.Figure{
			Name: "Peak memory with " + report.Count(o.queued) + " deliveries waiting", Value: peak, Unit: report.MiB,
			Must: report.MiB.AtMost(256), Aim: report.MiB.AtMost(128), Note: report.MiB.Format(now) + " at rest",
		})
		return nil
	})
}
