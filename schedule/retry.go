package schedule

import (
	"errors"
	"net/http"
	"strconv"
	"time"

	"github.com/barid/barid/webhook"
)

const (
	maxJitter     = 0.02
	maxRetryAfter = 12 * time.Hour
)

// Schedules holds the gaps between attempts, by name. A schedule allows one
// attempt more than it has gaps.
type Schedules map[webhook.ScheduleName][]time.Duration

// Next reports when to try an automatic delivery again after a failed attempt
// that ended at end, or false when there is no further attempt. jitter, in
// [0,1), keeps deliveries that failed together from returning together.
func (s Schedules) Next(p webhook.Profile, mode webhook.Mode, failed webhook.Attempt, end time.Time, jitter float64) (time.Time, bool) {
	gaps := s[p.ScheduleFor(mode)]
	if failed.Number > len(gaps) {
		return time.Time{}, false
	}
	gap := gaps[failed.Number-1]
	gap += time.Duration(jitter * maxJitter * float64(gap))
	if p.RetryAfter {
		gap = max(gap, retryAfter(failed.ResponseHeaders["Retry-After"], end))
	}
	return end.Add(gap), true
}

// retryAfter returns how long a Retry-After header asks us to wait, within
// reason. Nonsense asks for nothing.
func retryAfter(header string, now time.Time) time.Duration {
	if seconds, err := strconv.ParseUint(header, 10, 32); err == nil || errors.Is(err, strconv.ErrRange) {
		return min(time.Duration(seconds)*time.Second, maxRetryAfter)
	}
	if date, err := http.ParseTime(header); err == nil {
		return min(date.Sub(now), maxRetryAfter)
	}
	return 0
}
