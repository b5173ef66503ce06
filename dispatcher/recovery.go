package dispatcher

import (
	"context"
	"errors"
	"time"

	"github.com/barid/barid/store"
)

const recoveryPoll = 100 * time.Millisecond

// recoveries feeds the running recoveries. Admission paces what it queues.
type recoveries struct {
	*Dispatcher
	catalog int64 // the version that running was taken from
	running []*store.Endpoint
}

func (r *recoveries) advance(ctx context.Context) (rest time.Duration, err error) {
	if catalog := r.Store.Catalog(); catalog.Version() != r.catalog {
		r.catalog = catalog.Version()
		r.running = catalog.Select(func(e *store.Endpoint) bool { return e.Recovery != 0 })
	}
	rest = recoveryPoll
	for _, e := range r.running {
		more, failure := r.Store.AdvanceRecovery(ctx, e, r.Profiles[e.Profile])
		if err = errors.Join(err, failure); more {
			rest = 0
		}
	}
	return rest, err
}
