package store

import (
	"context"
	"slices"
	"time"

	"github.com/barid/barid/schedule"
	"github.com/barid/barid/webhook"
)

// EventFilter narrows a list of events. A zero field does not.
type EventFilter struct {
	Account   webhook.AccountID
	Mode      webhook.Mode
	Type      webhook.TypePattern
	Reference string
	// Since and Until both count as inside, to the millisecond.
	Since, Until time.Time
	// Undelivered keeps the events that some endpoint has yet to accept. Test
	// events and deleted endpoints do not count.
	Undelivered bool
	// Endpoint narrows Undelivered to one endpoint.
	Endpoint webhook.EndpointID
}

// Events lists events, newest first, with their payloads, deliveries and
// verdicts. A page may be short, or even empty, and still have a next cursor:
// when its payloads are large, or its filters seldom hold together.
func (s *Store) Events(ctx context.Context, f EventFilter, p Paging) (page webhook.Page[webhook.Event], err error) {
	before, err := p.before()
	if err != nil {
		return page, err
	}
	if !f.Until.IsZero() {
		before = min(before, webhook.FirstIDAt(f.Until.Add(time.Millisecond)))
	}
	if err := s.Refresh(ctx); err != nil {
		return page, err
	}
	sources, err := s.eventSources(ctx, f)
	if err != nil {
		return page, err
	}
	found, err := search[webhook.EventID, eventLabel]{
		sources: sources, from: webhook.EventID(webhook.FirstIDAt(f.Since)), before: webhook.EventID(before),
		match: func(ctx context.Context, ids []webhook.EventID) ([]eventLabel, error) {
			return s.matchEvents(ctx, f, ids)
		},
		idOf: func(l eventLabel) webhook.EventID { return l.id },
	}.page(ctx, s.db, p.size())
	if err != nil {
		return page, err
	}
	ids := fitPage(found.Data)
	if page.NextCursor = found.NextCursor; len(ids) < len(found.Data) {
		page.NextCursor = cursorAt(ids[len(ids)-1])
	}
	if page.Data, err = s.readEvents(ctx, ids); err != nil {
		return page, err
	}
	slices.Reverse(page.Data)
	return page, s.addHistory(ctx, page.Data, briefAttemptColumns)
}

// eventLabel is what is read of an event to decide whether it goes on a page.
type eventLabel struct {
	id        webhook.EventID
	account   webhook.AccountID
	eventType webhook.EventType
	origin    webhook.Origin
	bytes     int
}

const labelColumns = `id, account, type, origin, length(payload)`

func scanLabel(r row) (l eventLabel, err error) {
	err = r.Scan(&l.id, &l.account, &l.eventType, &l.origin, &l.bytes)
	return l, err
}

// fitPage returns the ids of the first events, as many as a page has room for.
func fitPage(labels []eventLabel) (ids []webhook.EventID) {
	bytes := 0
	for _, l := range labels {
		if bytes >= maxPageBytes {
			break
		}
		ids, bytes = append(ids, l.id), bytes+l.bytes
	}
	return ids
}

// readEvents returns those of the events that the purge has left, oldest first.
func (s *Store) readEvents(ctx context.Context, ids []webhook.EventID) ([]webhook.Event, error) {
	events := make([]webhook.Event, 0, len(ids))
	if len(ids) == 0 {
		return events, nil
	}
	err := s.db.run(ctx, sqlf(`SELECT `+eventColumns+` FROM events WHERE id = ANY($1) ORDER BY id`, ids).each(func(r row) error {
		e, err := scanEvent(r)
		events = append(events, *e)
		return err
	}))
	return events, err
}

func (s *Store) eventSources(ctx context.Context, f EventFilter) (sources []source, err error) {
	if f.Reference != "" {
		sources = append(sources, referencing(f.Reference))
	}
	if f.Undelivered {
		owed, err := s.undeliveredSources(ctx, f)
		if err != nil {
			return nil, err
		}
		sources = append(sources, owed...)
	}
	if f.Account != "" {
		var spans source
		for _, mode := range modesOf(f.Mode) {
			spans = append(spans, eventsOf(webhook.Stream{Account: f.Account, Mode: mode}))
		}
		sources = append(sources, spans)
	}
	if len(sources) == 0 && (f.Type == "" || f.Type.Wildcard()) {
		sources = append(sources, source{newestOf("events")})
	}
	// No index starts with the mode, but a mode is all of its types.
	if f.Type == "" && (f.Mode == "" || f.Account != "") {
		return sources, nil
	}
	types := []webhook.EventType{webhook.EventType(f.Type)}
	if f.Type == "" || f.Type.Wildcard() || f.Account != "" {
		if types, err = s.EventTypes(ctx, f.Account, f.Mode); err != nil || len(types) >= maxListedTypes {
			return sources, err
		}
	}
	var spans source
	for _, t := range types {
		if f.Type != "" && !f.Type.Matches(t) {
			continue
		}
		for _, mode := range modesOf(f.Mode) {
			spans = append(spans, newestWith(index{table: "events", key: "type", id: "id"}, t, "AND mode = $5", mode))
		}
	}
	return append(sources, spans), nil
}

// eventsOf returns the span of a stream's events.
func eventsOf(stream webhook.Stream) span {
	return newestWith(index{table: "account_events", key: "account", id: "id"}, stream.Account, "AND mode = $5", stream.Mode)
}

// modesOf returns the modes that a filter lets through.
func modesOf(mode webhook.Mode) []webhook.Mode {
	if mode == "" {
		return []webhook.Mode{webhook.Live, webhook.Test}
	}
	return []webhook.Mode{mode}
}

// undeliveredSources relies on automatic deliveries sorting as their events do.
func (s *Store) undeliveredSources(ctx context.Context, f EventFilter) ([]source, error) {
	everywhere := source{
		sqlf(`SELECT event FROM pending WHERE id >= $1 AND id < $2 AND lane <> $4 AND lane <> $5 ORDER BY id DESC LIMIT $3`,
			schedule.Manual, schedule.Recovery),
		sqlf(`SELECT event FROM misses WHERE unresolved AND event >= $1 AND event < $2 ORDER BY event DESC LIMIT $3`),
	}
	endpoints, ok := s.catalog.within(f.Account, f.Mode, f.Endpoint)
	if !ok {
		return []source{everywhere}, nil
	}
	endpoints = slices.DeleteFunc(endpoints, func(id webhook.EndpointID) bool { return s.catalog.Endpoint(id).Status == webhook.Deleted })
	spans, err := s.pendingSpans(ctx, endpoints, "event")
	for _, id := range endpoints {
		spans = append(spans, newestWith(index{table: "misses", key: "endpoint", id: "event"}, id, "AND unresolved"))
	}
	return []source{spans, everywhere}, err
}

func (s *Store) matchEvents(ctx context.Context, f EventFilter, ids []webhook.EventID) (labels []eventLabel, err error) {
	ids = slices.DeleteFunc(ids, func(id webhook.EventID) bool { return f.Mode != "" && id.Mode() != f.Mode })
	if f.Reference != "" {
		ids, err = s.foundBy(ctx, f.Reference, ids)
	}
	if err != nil || len(ids) == 0 {
		return nil, err
	}
	query := sqlf(`SELECT `+labelColumns+` FROM events WHERE id = ANY($1) ORDER BY id DESC`, ids)
	if err := s.db.run(ctx, collect(query, &labels, scanLabel)); err != nil {
		return nil, err
	}
	labels = slices.DeleteFunc(labels, func(l eventLabel) bool {
		return f.Account != "" && l.account != f.Account || f.Type != "" && !f.Type.Matches(l.eventType) ||
			f.Undelivered && l.origin == webhook.OriginTest
	})
	if !f.Undelivered || len(labels) == 0 {
		return labels, nil
	}
	ids = ids[:0]
	for _, l := range labels {
		ids = append(ids, l.id)
	}
	byEvent, err := s.deliveriesOf(ctx, ids)
	return slices.DeleteFunc(labels, func(l eventLabel) bool {
		return !slices.ContainsFunc(legsOf(byEvent[l.id], s.catalog.Endpoint), func(leg leg) bool {
			return leg.owed() && (f.Endpoint == 0 || leg.endpoint.ID == f.Endpoint)
		})
	}), err
}
