package dispatcher

import (
	"context"
	"time"
)

const purgeEvery = 10 * time.Second

// purge takes one step through what has passed retention. While there is
// more, it leaves the database to others for as long as the step took.
func (d *Dispatcher) purge(ctx context.Context) (time.Duration, error) {
	began := time.Now()
	more, err := d.Store.Purge(ctx, d.Retention)
	if more && err == nil {
		return time.Since(began), nil
	}
	return min(max(d.Retention/4, time.Second), purgeEvery), err
}
