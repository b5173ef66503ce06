package store

import (
	"context"
	"time"

	"github.com/barid/barid/schedule"
	"github.com/barid/barid/webhook"
)

// Arrears are the events that an endpoint has yet to accept. Test events do not count.
type Arrears struct {
	Count int
	// Capped reports that the count stopped early. Since may then be too late.
	Capped bool
	// Since is when the oldest of them was made.
	Since time.Time
}

// Arrears counts up to most of an endpoint's undelivered events.
func (s *Store) Arrears(ctx context.Context, id webhook.EndpointID, most int) (a Arrears, err error) {
	// "endpoint + 0" keeps the planner on the index by event.
	const owed = `(SELECT origin FROM events WHERE id = o.event) <> 'test' AND (SELECT count(*) FROM delivery_states d
		WHERE d.event = o.event AND d.endpoint + 0 = $1 AND d.status = 'succeeded') = 0`
	var oldest webhook.EventID
	err = s.db.run(ctx, sqlf(`SELECT count(*), coalesce(min(event), 0) FROM (
		SELECT event FROM (SELECT DISTINCT endpoint, event FROM misses o WHERE endpoint = ANY($2) AND unresolved AND `+owed+`
			ORDER BY endpoint, event LIMIT $3) AS missed
		UNION
		SELECT event FROM (SELECT event FROM pending o WHERE endpoint = $1 AND lane <> $4 AND lane <> $5 AND `+owed+`
			ORDER BY lane, due LIMIT $3) AS waiting
	) AS undelivered`, id, []webhook.EndpointID{id}, most+1, schedule.Manual, schedule.Recovery).into(&a.Count, &oldest))
	if oldest != 0 {
		a.Since = webhook.IDTime(oldest)
	}
	a.Count, a.Capped = min(a.Count, most), a.Count > most
	return a, err
}
