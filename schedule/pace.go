package schedule

import "time"

// burst is how far a pacer lets sending run ahead. A tenth of a second's worth
// keeps tasks large at high rates, and is gentle to the receiver.
const burst = 100 * time.Millisecond

// pacer spaces sends at a rate. It holds when the next would be due if all so
// far had been evenly spaced.
type pacer struct{ next Instant }

// allowedAt returns the earliest time for the next send.
func (p *pacer) allowedAt() Instant { return p.next.Add(-burst) }

// spend counts a send at rate a second. With no rate it does nothing.
func (p *pacer) spend(now Instant, rate int) {
	if rate > 0 {
		p.next = max(p.next, now) + Instant((1_000_000+rate-1)/rate)
	}
}

// An endpoint that comes back gets its backlog at rampStart a second, twice
// as fast after each second, and at full speed after rampLength.
const (
	rampStart  = 50
	rampLength = 8 * time.Second
	// outageFailures in a row are an outage, which ends with a ramp.
	outageFailures = 10
)

type ramp struct {
	pacer
	began Instant
}

// rate returns the pace for a delivery that fell due at due, or zero for none.
func (r *ramp) rate(due, now Instant) int {
	if since := now.Sub(r.began); due < r.began && since < rampLength {
		return rampStart << max(since/time.Second, 0)
	}
	return 0
}
