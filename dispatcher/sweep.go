package dispatcher

import (
	"context"
	"time"

	"github.com/barid/barid/webhook"
)

// sweepLater notes an endpoint with pending deliveries that can never be sent.
// If too many are noted already, the next survey finds it again.
func (s *scheduler) sweepLater(id webhook.EndpointID) {
	select {
	case s.orphans <- id:
	default:
	}
}

// sweep cancels, a step at a time, what deleted endpoints and ended recoveries left pending.
func (s *scheduler) sweep(ctx context.Context) (time.Duration, error) {
	select {
	case id := <-s.orphans:
		began := time.Now()
		more, err := s.Store.CancelOrphans(ctx, id)
		if more {
			s.sweepLater(id)
		}
		return time.Since(began), err
	default:
		return reconcileEvery, nil
	}
}
