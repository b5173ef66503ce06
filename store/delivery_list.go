package store

import (
	"context"
	"slices"

	"github.com/barid/barid/webhook"
)

const (
	// maxMergedEndpoints bounds the endpoints whose index ranges one search merges.
	maxMergedEndpoints = 500
	// fewPending is the deepest backlog that a list sorts whole.
	fewPending = 2000
)

// DeliveryFilter narrows a list of deliveries. A zero field does not.
type DeliveryFilter struct {
	Account  webhook.AccountID
	Mode     webhook.Mode
	Endpoint webhook.EndpointID
	Event    webhook.EventID
	Status   webhook.DeliveryStatus
}

// Deliveries lists deliveries, newest first, without their attempts. A page
// may be short and still have a next cursor, as in Events.
func (s *Store) Deliveries(ctx context.Context, f DeliveryFilter, p Paging) (page webhook.Page[webhook.Delivery], err error) {
	before, err := p.before()
	if err != nil {
		return page, err
	}
	if err := s.Refresh(ctx); err != nil {
		return page, err
	}
	sources, err := s.deliverySources(ctx, f)
	if err != nil {
		return page, err
	}
	found, err := search[webhook.DeliveryID, *deliveryRow]{
		sources: sources, before: webhook.DeliveryID(before),
		match: func(ctx context.Context, ids []webhook.DeliveryID) ([]*deliveryRow, error) {
			return s.matchDeliveries(ctx, f, ids)
		},
		idOf: func(d *deliveryRow) webhook.DeliveryID { return d.ID },
	}.page(ctx, s.db, p.size())
	if err != nil {
		return page, err
	}
	err = s.explainWaits(ctx, found.Data)
	return webhook.Page[webhook.Delivery]{Data: publicDeliveries(found.Data), NextCursor: found.NextCursor}, err
}

func (s *Store) deliverySources(ctx context.Context, f DeliveryFilter) ([]source, error) {
	if f.Event != 0 {
		return []source{{sqlf(`SELECT id FROM deliveries WHERE event = $4 AND id + 0 >= $1 AND id + 0 < $2
			ORDER BY id + 0 DESC LIMIT $3`, f.Event)}}, nil
	}
	endpoints, narrowed := s.catalog.within(f.Account, f.Mode, f.Endpoint)
	var everywhere span
	var spans source
	switch f.Status {
	case webhook.Pending:
		var err error
		if spans, err = s.pendingSpans(ctx, endpoints, "id"); err != nil {
			return nil, err
		}
		everywhere = newestOf("pending")
	case "", webhook.Succeeded:
		for _, id := range endpoints {
			spans = append(spans, newestWith(index{table: "endpoint_deliveries", key: "endpoint", id: "id"}, id, ""))
		}
		everywhere = newestOf("deliveries")
	default:
		for _, id := range endpoints {
			spans = append(spans, newestWith(index{table: "misses", key: "endpoint", id: "id"}, id, "AND status = $5", f.Status))
		}
		everywhere = newestWith(index{table: "misses", key: "status", id: "id"}, f.Status, "")
	}
	switch {
	case !narrowed:
		return []source{{everywhere}}, nil
	case f.Account == "" && f.Endpoint == 0: // A whole mode is likely to be most of the rows.
		return []source{{everywhere}, spans}, nil
	case f.Status == webhook.Succeeded:
		// A backlog or a long outage lies on top of the successes, but every
		// success has an attempt, and those deliveries mostly have none.
		return []source{spans, {attempted}}, nil
	default:
		return []source{spans, {everywhere}}, nil
	}
}

// attempted is the span of the deliveries that have had an attempt.
var attempted = sqlf(`SELECT delivery FROM attempts WHERE delivery >= $1 AND delivery < $2 ORDER BY delivery DESC LIMIT $3`)

// pendingSpans returns spans that hold a column, id or event, of the
// endpoints' pending deliveries. The table has no index by endpoint and age,
// so a short backlog is sorted, and a deep one is sought among all of the
// endpoint's deliveries, of which it is then a large part.
func (s *Store) pendingSpans(ctx context.Context, endpoints []webhook.EndpointID, column string) (spans source, err error) {
	backlogs, counts := make([]int, len(endpoints)), make([]statement, len(endpoints))
	for i, id := range endpoints {
		counts[i] = countBacklog(id, fewPending).into(&backlogs[i])
	}
	if err := s.db.run(ctx, counts...); err != nil {
		return nil, err
	}
	for i, id := range endpoints {
		switch {
		case backlogs[i] == 0:
		case backlogs[i] < fewPending:
			spans = append(spans, sqlf(`SELECT `+column+` FROM pending WHERE endpoint = $4 AND `+column+` + 0 >= $1 AND `+column+` + 0 < $2
				ORDER BY `+column+` + 0 DESC LIMIT $3`, id))
		default:
			spans = append(spans, newestWith(index{table: "endpoint_deliveries", key: "endpoint", id: "id", yields: column}, id,
				"AND (kind = 'automatic' OR $5)", column == "id"))
		}
	}
	return spans, nil
}

// countBacklog counts an endpoint's pending deliveries, up to a limit.
func countBacklog(id webhook.EndpointID, limit int) statement {
	return sqlf(`SELECT count(*) FROM (SELECT 1 FROM pending WHERE endpoint = $1 ORDER BY lane, due LIMIT $2) AS backlog`, id, limit)
}

// within returns the endpoints, deleted ones too, that a filter leaves, or
// false if those are too many to look at one by one.
func (c *Catalog) within(account webhook.AccountID, mode webhook.Mode, only webhook.EndpointID) (ids []webhook.EndpointID, ok bool) {
	if account == "" && mode == "" && only == 0 {
		return nil, false
	}
	c.mu.RLock()
	defer c.mu.RUnlock()
	for _, e := range c.byID {
		if !e.within(account, mode, only) {
			continue
		}
		if ids = append(ids, e.ID); len(ids) > maxMergedEndpoints {
			return nil, false
		}
	}
	return ids, true
}

func (e *Endpoint) within(account webhook.AccountID, mode webhook.Mode, only webhook.EndpointID) bool {
	return (account == "" || e.Account == account) && (mode == "" || e.Mode == mode) && (only == 0 || e.ID == only)
}

func (s *Store) matchDeliveries(ctx context.Context, f DeliveryFilter, ids []webhook.DeliveryID) ([]*deliveryRow, error) {
	rows, err := s.readDeliveries(ctx, sqlf(`WHERE id = ANY($1) ORDER BY id DESC`, ids))
	return slices.DeleteFunc(rows, func(d *deliveryRow) bool {
		return f.Status != "" && d.Status != f.Status || !s.catalog.Endpoint(d.Endpoint).within(f.Account, f.Mode, f.Endpoint)
	}), err
}
