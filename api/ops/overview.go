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
	// Tallies span all accounts, so a caller that is confined to one gets none.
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
	if c.Account == "" {
		if o.Tallies, err = s.store.Tallies(ctx, f.Mode, s.Now().Truncate(step).Add(step-span), step); err != nil {
			return o, err
		}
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

// Arrears counts up to most of the events that an endpoint has yet to accept.
func (s *Service) Arrears(ctx context.Context, c Caller, id webhook.EndpointID, most int) (store.Arrears, error) {
	if err := c.Require(Read); err != nil {
		return store.Arrears{}, err
	}
	if _, err := s.endpoint(ctx, c, id); err != nil {
		return store.Arrears{}, err
	}
	return s.store.Arrears(ctx, id, most)
}

// Activity is a delivery with its event, which has no payload or history.
type Activity struct {
	Delivery webhook.Delivery
	Event    *webhook.Event
}

// Activity is Deliveries for people, who know an event by its type and references.
func (s *Service) Activity(ctx context.Context, c Caller, f store.DeliveryFilter, p store.Paging) (page webhook.Page[Activity], err error) {
	deliveries, err := s.Deliveries(ctx, c, f, p)
	if err != nil {
		return page, err
	}
	ids := make([]webhook.EventID, len(deliveries.Data))
	for i, d := range deliveries.Data {
		ids[i] = d.Event
	}
	events, err := s.store.EventHeads(ctx, ids)
	for _, d := range deliveries.Data {
		if event := events[d.Event]; event != nil { // Else the purge has just taken both.
			page.Data = append(page.Data, Activity{d, event})
		}
	}
	page.NextCursor = deliveries.NextCursor
	return page, err
}
