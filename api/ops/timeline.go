package ops

import (
	"context"
	"slices"
	"time"

	"github.com/barid/barid/webhook"
)

// Timeline is an event's story, told endpoint by endpoint.
type Timeline struct {
	Event *webhook.Event
	Legs  []Leg
}

// Leg is what became of an event at one endpoint.
type Leg struct {
	// Endpoint may have been deleted since. It has no Health.
	Endpoint webhook.Endpoint
	// Body is the exact bytes of every request.
	Body []byte
	// Deliveries holds the original and its resends, oldest first.
	Deliveries []webhook.Delivery
	// ToCome is the earliest time of each automatic attempt that is left, should all fail.
	ToCome []time.Time
}

// Timeline returns an event with its deliveries grouped by endpoint.
func (s *Service) Timeline(ctx context.Context, c Caller, id webhook.EventID) (Timeline, error) {
	event, err := s.Event(ctx, c, id)
	if err != nil {
		return Timeline{}, err
	}
	if err := s.store.Refresh(ctx); err != nil {
		return Timeline{}, err
	}
	var legs []Leg
	for _, d := range event.Deliveries {
		e := s.store.Catalog().Endpoint(d.Endpoint)
		if e == nil {
			continue // The purge has just taken both.
		}
		profile := s.options.Profiles[e.Profile]
		i := slices.IndexFunc(legs, func(l Leg) bool { return l.Endpoint.ID == e.ID })
		if i < 0 {
			if d.CalledOff() {
				continue
			}
			i, legs = len(legs), append(legs, Leg{Endpoint: s.public(e), Body: profile.BodyOf(event)})
		}
		legs[i].Deliveries = append(legs[i].Deliveries, d)
		if d.Kind == webhook.KindAutomatic && d.Status == webhook.Pending {
			legs[i].ToCome = s.attemptsToCome(d, profile)
		}
	}
	return Timeline{Event: event, Legs: legs}, nil
}

func (s *Service) attemptsToCome(d webhook.Delivery, p webhook.Profile) []time.Time {
	next := s.Now()
	if d.NextAttemptAt != nil && d.NextAttemptAt.After(next) {
		next = *d.NextAttemptAt
	}
	times := []time.Time{next}
	gaps := s.options.Schedules[p.ScheduleFor(d.Event.Mode())]
	for _, gap := range gaps[min(d.AttemptCount, len(gaps)):] {
		next = next.Add(gap)
		times = append(times, next)
	}
	return times
}
