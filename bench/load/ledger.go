package load

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"
)

// stall is how long a wait goes on with nothing arriving. It outlasts the first
// gap of the live schedule, so a delivery that needs a retry is slow, not lost.
const stall = 75 * time.Second

// Ledger records, for one load, when each event was sent and which of its
// endpoints have received it.
type Ledger struct {
	First Number

	opened     time.Time
	fanOut     int
	entries    []entry
	taken      atomic.Int64
	received   atomic.Int64
	duplicates atomic.Int64
	refused    atomic.Int64
}

type entry struct {
	sent      time.Duration // since the ledger was opened, as is received
	received  atomic.Int64
	endpoints atomic.Uint32 // a bit for each
}

// take hands out up to n more events, and notes that they are sent now.
func (l *Ledger) take(n int) (first Number, count int) {
	from := min(int(l.taken.Add(int64(n)))-n, len(l.entries))
	to, now := min(from+n, len(l.entries)), time.Since(l.opened)
	for i := from; i < to; i++ {
		l.entries[i].sent = now
	}
	return l.First + Number(from), to - from
}

// receive ignores the events of other loads.
func (l *Ledger) receive(n Number, endpoint int) {
	if n < l.First || int(n-l.First) >= l.Events() {
		return
	}
	e, bit := &l.entries[n-l.First], uint32(1)<<endpoint
	if e.endpoints.Or(bit)&bit != 0 {
		l.duplicates.Add(1)
		return
	}
	e.received.Store(int64(time.Since(l.opened)))
	l.received.Add(1)
}

// Events returns how many events were published.
func (l *Ledger) Events() int { return min(int(l.taken.Load()), len(l.entries)) }

// Deliveries returns how many deliveries those events call for.
func (l *Ledger) Deliveries() int { return l.Events() * l.fanOut }

// Duplicates returns how many deliveries arrived again.
func (l *Ledger) Duplicates() int { return int(l.duplicates.Load()) }

// Refused returns how many publishes were told to come back later.
func (l *Ledger) Refused() int { return int(l.refused.Load()) }

// Wait returns once every event has reached each of its endpoints.
func (l *Ledger) Wait(ctx context.Context) error {
	return Await(ctx, "acknowledged deliveries", l.Deliveries(), func() int { return int(l.received.Load()) })
}

// Rate returns deliveries a second, from the first publish to the last receipt.
// Like Latencies, it is for after Wait.
func (l *Ledger) Rate() float64 {
	var last time.Duration
	for i := range l.Events() {
		last = max(last, time.Duration(l.entries[i].received.Load()))
	}
	return float64(l.Deliveries()) / (last - l.entries[0].sent).Seconds()
}

// Latencies returns each event's time from publish to receipt.
func (l *Ledger) Latencies() []time.Duration {
	latencies := make([]time.Duration, l.Events())
	for i := range latencies {
		latencies[i] = time.Duration(l.entries[i].received.Load()) - l.entries[i].sent
	}
	return latencies
}

// Await returns when a count that only grows reaches want, and fails if it
// stands still.
func Await(ctx context.Context, what string, want int, count func() int) error {
	for seen, moved := 0, time.Now(); seen < want; {
		if err := Sleep(ctx, 5*time.Millisecond); err != nil {
			return err
		}
		if now := count(); now > seen {
			seen, moved = now, time.Now()
		} else if time.Since(moved) > stall {
			return fmt.Errorf("%d of %d %s never arrived: none came for %s", want-seen, want, what, stall)
		}
	}
	return nil
}

// Sleep waits for d, or until ctx ends.
func Sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
	return ctx.Err()
}
