package schedule

import (
	"time"

	"github.com/barid/barid/webhook"
)

// Ticket is the right to one attempt of a pending delivery. The delivery's
// turn moves on whenever an attempt is recorded or given up, which voids every
// earlier ticket. So a stale or doubled ticket can do no harm.
type Ticket struct {
	Delivery webhook.DeliveryID
	Event    webhook.EventID
	Endpoint webhook.EndpointID
	Turn     int32
}

// Lane is one of an endpoint's queues, each in order of due time. The numbers
// are stored.
type Lane uint8

// The lanes.
const (
	// Manual holds resends and tests, which go to disabled endpoints too.
	Manual Lane = iota
	// Scout holds the one retry that keeps to its schedule whatever the
	// backlog, so that a dead endpoint is disabled on time.
	Scout
	// Fresh holds first attempts.
	Fresh
	// Retry holds the other retries.
	Retry
	// Recovery holds the resends of a recovery.
	Recovery

	// Lanes is how many there are.
	Lanes
)

// Automatic reports whether the lane holds automatic deliveries.
func (l Lane) Automatic() bool { return l != Manual && l != Recovery }

// Instant is a time in microseconds since 1970. Zero stands for none.
type Instant int64

// At converts a time. The zero time gives the zero Instant.
func At(t time.Time) Instant {
	if t.IsZero() {
		return 0
	}
	return Instant(t.UnixMicro())
}

// Time is the reverse of At.
func (i Instant) Time() time.Time {
	if i == 0 {
		return time.Time{}
	}
	return time.UnixMicro(int64(i)).UTC()
}

// Add returns the instant d later.
func (i Instant) Add(d time.Duration) Instant { return i + Instant(d.Microseconds()) }

// Sub returns how long after j the instant is.
func (i Instant) Sub(j Instant) time.Duration { return time.Duration(i-j) * time.Microsecond }

// Waiting is a ticket with its place in line.
type Waiting struct {
	Ticket
	Lane Lane
	Due  Instant
}

// LaneID names one lane of one endpoint.
type LaneID struct {
	Endpoint webhook.EndpointID
	Lane     Lane
}

// Head says when the first delivery of a lane is due.
type Head struct {
	LaneID
	Due Instant
}

// Read asks for the first Limit deliveries of a lane.
type Read struct {
	LaneID
	Limit int
}

// Result is what an attempt showed of its endpoint.
type Result uint8

// The results.
const (
	// Unknown: nothing was sent, or the report was lost.
	Unknown Result = iota
	// Accepted: the attempt succeeded.
	Accepted
	// Rejected: it failed before its time was up.
	Rejected
	// TimedOut: it held its socket to the end.
	TimedOut
)

// ResultOf sums up an attempt. One whose status came and whose body then
// stalled has held its socket as long as one that timed out.
func ResultOf(a webhook.Attempt, timeout time.Duration) Result {
	switch {
	case a.Cause == webhook.CauseTimeout, a.DurationMS >= timeout.Milliseconds():
		return TimedOut
	case a.Succeeded():
		return Accepted
	default:
		return Rejected
	}
}

// Done is a ticket that is used up.
type Done struct {
	Ticket
	Result Result
}
