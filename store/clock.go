package store

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/barid/barid/schedule"
	"github.com/barid/barid/webhook"
)

// maxClockRoundTrip is the slowest reading that may correct the clock.
const maxClockRoundTrip = 100 * time.Millisecond

// clock tells the database's time: its last reading plus the monotonic time
// since. A node's own wall clock is never used, so it may be wrong.
type clock struct {
	fixed   func() time.Time
	reading atomic.Pointer[clockReading]
}

type clockReading struct{ database, local time.Time }

// Now returns the time by the clock that all nodes share.
func (s *Store) Now() time.Time {
	if s.clock.fixed != nil {
		return s.clock.fixed()
	}
	r := s.clock.reading.Load()
	return r.database.Add(time.Since(r.local))
}

// Present returns a time that no stored event is later than. That is Now,
// unless the clock was set back: ids hold their times, and only ever rise.
func (s *Store) Present(ctx context.Context) (time.Time, error) {
	var newest int64
	err := s.db.run(ctx, sqlf(`SELECT `+newestID).into(&newest))
	return max(s.instant(), schedule.At(webhook.IDTime(newest))).Time(), err
}

func (s *Store) instant() schedule.Instant { return schedule.At(s.Now()) }

func (s *Store) syncClock(ctx context.Context) error {
	asked := time.Now()
	now, err := s.db.now(ctx)
	if err != nil {
		return err
	}
	if trip := time.Since(asked); trip < maxClockRoundTrip || s.clock.reading.Load() == nil {
		s.clock.reading.Store(&clockReading{now.UTC().Round(0), asked.Add(trip / 2)})
	}
	return nil
}
