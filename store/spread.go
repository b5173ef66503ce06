package store

import (
	"context"
	"errors"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"
)

const (
	// spareConnections is how many more connections all spread reads may take together.
	spareConnections = 3
	readsPerSpare    = shelves / (spareConnections + 1)
)

// spread runs reads that are marked anyOrder on several connections, as far as
// there are spare ones, since each read may have to wait for the disk.
type spread struct {
	db    runner
	spare *semaphore.Weighted
}

func (s spread) run(ctx context.Context, reads ...statement) error {
	var others errgroup.Group
	for len(reads) > readsPerSpare && reads[0].anyOrder && s.spare.TryAcquire(1) {
		part := reads[:readsPerSpare]
		reads = reads[readsPerSpare:]
		others.Go(func() error {
			defer s.spare.Release(1)
			return s.db.run(ctx, part...)
		})
	}
	return errors.Join(s.db.run(ctx, reads...), others.Wait())
}
