package store

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/barid/barid/schedule"
	"github.com/barid/barid/webhook"
)

const firstReadings = 5

// clock tells the database's time: its last reading plus the monotonic time
// since. A node's own wall clock is never used, so it may be wrong.
type clock struct {
	fixed   func() time.Time
	reading atomic.Pointer[clockReading]
}

type clockReading struct{ database, local time.Time }

func (r *clockReading) at(local time.Time) time.Time { return r.database.Add(local.Sub(r.local)) }

// Now returns the time by the clock that all nodes share.
func (s *Store) Now() time.Time {
	if s.clock.fixed != nil {
		return s.clock.fixed()
	}
	return s.clock.reading.Load().at(time.Now())
}

// Present returns a time that no stored event is later than. That is Now,
// unless the clock was set back: ids hold their times, and only ever rise.
func (s *Store) Present(ctx context.Context) (time.Time, error) {
	var newest int64
	err := s.db.run(ctx, sqlf(`SELECT `+newestID).into(&newest))
	return max(s.instant(), schedule.At(webhook.IDTime(newest))).Time(), err
}

func (s *Store) instant() schedule.Instant { return schedule.At(s.Now()) }

// setClock takes several readings, since any one may be slow and so leave the clock behind.
func (s *Store) setClock(ctx context.Context) (err error) {
	for i := 0; i < firstReadings && err == nil; i++ {
		err = s.syncClock(ctx)
	}
	return err
}

// syncClock leaves the clock alone unless a reading proves it wrong, and then takes the
// reading as it is. That was made at some point of the round trip, and a guess at which
// would at times run ahead, and so sign requests with a second that has not begun.
func (s *Store) syncClock(ctx context.Context) error {
	asked := time.Now()
	read, err := s.db.now(ctx)
	if err != nil {
		return err
	}
	answered := time.Now()
	var sinceRead time.Duration
	if last := s.clock.reading.Load(); last != nil {
		if believed := last.at(answered).Sub(read); believed <= answered.Sub(asked) {
			sinceRead = max(believed, 0)
		}
	}
	s.clock.reading.Store(&clockReading{read.UTC().Round(0).Add(sinceRead), answered})
	return nil
}
