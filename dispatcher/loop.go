package dispatcher

import (
	"context"
	"time"
)

// roundTimeout bounds one round of a loop, so that a database that has gone
// silent cannot hold it for good.
const roundTimeout = 10 * time.Second

// repeat runs round until ctx ends, resting as long as each round asks. It
// outlives a bad round, and logs a run of them once.
func (d *Dispatcher) repeat(ctx context.Context, job string, round func(context.Context) (rest time.Duration, err error)) {
	for failing := false; ; {
		bounded, cancel := context.WithTimeout(ctx, roundTimeout)
		rest, err := round(bounded)
		cancel()
		if err != nil && !failing && ctx.Err() == nil {
			d.Log.WarnContext(ctx, "a background job is failing, and will keep trying", "job", job, "err", err)
		}
		if failing = err != nil; failing {
			rest = max(rest, retryPause)
		}
		if !sleep(ctx, rest) {
			return
		}
	}
}

// sleep reports whether ctx outlasted d.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return ctx.Err() == nil
	}
}
