package dispatcher

import (
	"context"
	"time"
)

const (
	purgeEvery  = 10 * time.Second
	vacuumEvery = 2 * time.Second
)

// purge takes one step through what has passed retention. While there is
// more, it leaves the database to others for as long as the step took, and
// for longer while this process's publishers are waiting for it.
func (d *Dispatcher) purge(ctx context.Context) (time.Duration, error) {
	began := time.Now()
	more, err := d.Store.Purge(ctx, d.Retention)
	switch {
	case !more || err != nil:
		return min(max(d.Retention/4, time.Second), purgeEvery), err
	case d.Store.Publishing():
		return min(15*time.Since(began), purgeEvery), nil
	default:
		return time.Since(began), nil
	}
}
