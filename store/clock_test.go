package store

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/barid/barid/e2e/testbed/expect"
)

// distantClock is a database whose clock is some way off in time and in space.
type distantClock struct {
	database
	skew        time.Duration
	there, back time.Duration
}

func (c *distantClock) now(context.Context) (time.Time, error) {
	time.Sleep(c.there)
	defer time.Sleep(c.back)
	return time.Now().Add(c.skew), nil
}

func TestClockFollowsTheDatabaseWithoutRunningAhead(t *testing.T) {
	const ms = time.Millisecond
	synctest.Test(t, func(t *testing.T) {
		s := &Store{}
		for _, step := range []struct {
			name   string
			clock  distantClock
			behind time.Duration
		}{
			{"first reading", distantClock{skew: time.Hour, there: 80 * ms, back: 6 * ms}, 6 * ms},
			{"quick reading", distantClock{skew: time.Hour, there: ms, back: ms}, ms},
			{"slow question", distantClock{skew: time.Hour, there: 90 * ms, back: ms}, ms},
			{"slow answer", distantClock{skew: time.Hour, there: ms, back: 90 * ms}, ms},
			{"frozen for both", distantClock{skew: time.Hour, there: time.Minute, back: time.Minute}, ms},
			{"set forward", distantClock{skew: 2 * time.Hour, there: 200 * ms, back: 2 * ms}, 2 * ms},
			{"set back", distantClock{skew: -time.Hour, there: 300 * ms, back: 3 * ms}, 3 * ms},
		} {
			s.db = &step.clock
			expect.OK(t, s.syncClock(t.Context()))
			expect.Same(t, "lag after "+step.name, time.Now().Add(step.clock.skew).Sub(s.Now()), step.behind)
			time.Sleep(heartbeatEvery)
		}
	})
}
