package console

import (
	"slices"
	"time"

	"github.com/barid/barid/api/ops"
)

// A period is how far back the overview looks.
type period struct {
	Key, Name  string
	span, step time.Duration
}

// periods has the default first.
var periods = []period{
	{"", "1 hour", time.Hour, time.Minute},
	{"24h", "24 hours", 24 * time.Hour, 30 * time.Minute},
	{"7d", "7 days", 7 * 24 * time.Hour, 3 * time.Hour},
}

// worryingDelay is well past what a rate limit or a burst explains.
const worryingDelay = time.Minute

type overviewPage struct {
	ops.Overview
	Period              period
	Periods             []period
	Attempts, Succeeded int
	MeanDuration        time.Duration
	Outcomes, Latency   chart
	// Behind says that sending needs a look.
	Behind bool
}

func (overviewPage) file() string { return "overview.html" }

func showOverview(v *visit) (err error) {
	if !v.Staff() { // The tallies span all accounts.
		return v.redirect(v.Link("/console/endpoints"))
	}
	chosen := slices.IndexFunc(periods, func(p period) bool { return p.Key == v.Field("period") })
	p := overviewPage{Period: periods[max(chosen, 0)], Periods: periods}
	if p.Overview, err = v.ops.Overview(v.ctx, v.Caller, v.Mode, p.Period.span, p.Period.step); err != nil {
		return err
	}
	var seconds float64
	for _, t := range p.Tallies {
		p.Attempts, p.Succeeded = p.Attempts+attempts(t), p.Succeeded+t.Succeeded
		seconds += t.MeanDuration.Seconds() * float64(attempts(t))
	}
	p.MeanDuration = time.Duration(seconds / float64(max(p.Attempts, 1)) * float64(time.Second))
	p.Outcomes, p.Latency = outcomeChart(p.Tallies), latencyChart(p.Tallies)
	p.Behind = v.Sending.Paused || v.Sending.Stall != "" || v.Sending.Late > worryingDelay
	v.Poll = pollIdle
	return v.show(p)
}

func setPaused(paused bool) handler {
	return func(v *visit) error {
		if err := v.ops.SetPaused(v.ctx, v.Caller, paused, v.Field("reason")); err != nil {
			return err
		}
		return v.redirect(v.Link(home))
	}
}
