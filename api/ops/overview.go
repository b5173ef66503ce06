package ops

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/barid/barid/store"
	"github.com/barid/barid/webhook"
)

const (
	maxAttention = 20
	maxTallies   = 1440
)

// Overview is how sending is going in one mode.
type Overview struct {
	// Sending and Tallies span all accounts, so a caller that is confined to
	// one learns only Paused.
	store.Sending
	Tallies []store.Tally
	// Attention holds the first few of AttentionTotal endpoints that are
	// disabled or failing: the disabled, then those failing longest.
	Attention      []webhook.Endpoint
	AttentionTotal int
	Endpoints      int
}

// Overview has one tally for each step, of whole minutes, of the span that ends now.
func (s *Service) Overview(ctx context.Context, c Caller, mode webhook.Mode, span, step time.Duration) (o Overview, err error) {
	f := EndpointFilter{Mode: cmp.Or(mode, c.Mode, webhook.Live)}
	if err := c.confine(Read, &f.Account, &f.Mode); err != nil {
		return o, err
	}
	if step < time.Minute || span < step || span/step > maxTallies {
		return o, webhook.Invalid("span", "must be 1 to %d steps of at least a minute", maxTallies)
	}
	if o.Sending, err = s.store.Sending(ctx); err != nil {
		return o, err
	}
	if c.Account != "" {
		o.Sending = store.Sending{Paused: o.Paused}
	} else if o.Tallies, err = s.store.Tallies(ctx, f.Mode, s.Now().Truncate(step).Add(step-span), step); err != nil {
		return o, err
	}
	failing, err := s.store.FailingEndpoints(ctx)
	if err != nil {
		return o, err
	}
	rank := make(map[webhook.EndpointID]int, len(failing))
	for i, id := range failing {
		rank[id] = i + 1
	}
	troubled, err := s.selectEndpoints(ctx, f, func(e *store.Endpoint) bool {
		o.Endpoints++
		return e.Status == webhook.Disabled || rank[e.ID] != 0
	})
	if err != nil {
		return o, err
	}
	slices.SortStableFunc(troubled, func(a, b *store.Endpoint) int {
		return cmp.Or(cmp.Compare(a.Status, b.Status), cmp.Compare(rank[a.ID], rank[b.ID]))
	})
	o.AttentionTotal = len(troubled)
	o.Attention, err = s.withHealth(ctx, troubled[:min(len(troubled), maxAttention)]...)
	return o, err
}
