package store

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/barid/barid/schedule"
	"github.com/barid/barid/webhook"
)

const (
	// One step takes no further event once it has this many events, deliveries
	// or bytes, so that publishers wait for it only some milliseconds.
	purgeEvents     = 250
	purgeDeliveries = 1000
	purgeBytes      = 4 << 20
	// expiredGrace is how long an event stays after a delivery of it expired.
	expiredGrace = 7 * 24 * time.Hour
	// revisitPause is how much each event that a pass had to keep delays the
	// next look at them all. It holds that work to a small share of the time.
	revisitPause = 2 * time.Millisecond
	// lateCommit is far more than the time from making an event's id to its commit.
	lateCommit = time.Minute
)

// purger is how far the purge has come. Losing it costs one longer pass.
type purger struct {
	mu sync.Mutex
	// reached is the last event looked at. Of the events up to there,
	// this pass has kept some, starting with oldestKept.
	reached, oldestKept webhook.EventID
	kept                int
	lastRevisit         time.Time
	// logged says that SQLite's log may still hold purged payloads.
	logged bool
	// settled holds the deleted endpoints that have no unresolved misses left.
	settled map[webhook.EndpointID]bool
}

// Purge takes one small step in removing what has passed retention, and
// reports whether it should be called again at once.
func (s *Store) Purge(ctx context.Context, retention time.Duration) (more bool, err error) {
	p := &s.purger
	p.mu.Lock()
	defer p.mu.Unlock()
	cutoff := s.Now().Add(-retention)
	events, more, err := s.findAged(ctx, p.reached, cutoff)
	if err != nil {
		return false, err
	}
	if len(events) > 0 {
		kept, err := s.purgeEvents(ctx, events)
		if err != nil {
			return false, err
		}
		if p.kept == 0 && len(kept) > 0 {
			p.oldestKept = kept[0]
		}
		p.reached, p.kept, p.logged = events[len(events)-1].id, p.kept+len(kept), p.logged || len(kept) < len(events)
	}
	if more {
		return true, nil
	}
	if more, err = s.tidy(ctx, cutoff); err == nil && !more {
		p.rewind(s.Now())
	}
	return more, err
}

// rewind has the next pass start early enough for the events that this one
// kept or could not yet see, unless it is too soon for that.
func (p *purger) rewind(now time.Time) {
	if now.Sub(p.lastRevisit) < time.Duration(p.kept)*revisitPause {
		return
	}
	p.reached = webhook.EventID(webhook.FirstIDAt(webhook.IDTime(p.reached).Add(-lateCommit)))
	if p.kept > 0 {
		p.reached = min(p.reached, p.oldestKept-1)
	}
	p.kept, p.lastRevisit = 0, now
}

// findAged returns a step's worth of the events after one and before cutoff.
func (s *Store) findAged(ctx context.Context, after webhook.EventID, cutoff time.Time) (events []lookups, more bool, err error) {
	var bytes, deliveries int
	err = s.db.run(ctx, sqlf(`SELECT `+lookupColumns+`, length(payload), (SELECT count(*) FROM deliveries WHERE event = e.id)
		FROM events e WHERE id > $1 AND id < $2 ORDER BY id LIMIT $3`, after, webhook.FirstIDAt(cutoff), purgeEvents).each(func(r row) error {
		if more {
			return nil
		}
		var size, fanOut int
		e, err := scanLookupsAnd(r, &size, &fanOut)
		events, bytes, deliveries = append(events, e), bytes+size, deliveries+fanOut
		more = len(events) == purgeEvents || bytes >= purgeBytes || deliveries >= purgeDeliveries
		return err
	}))
	return events, more, err
}

// purgeEvents removes the events that nothing holds back, and returns the others in order.
func (s *Store) purgeEvents(ctx context.Context, events []lookups) (kept []webhook.EventID, err error) {
	// A first look without the writer spares it the steps that can only keep everything.
	plan, err := planPurge(ctx, s.db, events, s.instant())
	if err != nil || len(plan.events) == 0 && len(plan.expired) == 0 {
		return plan.kept, err
	}
	err = s.Update(ctx, func(tx *Tx) (err error) {
		if plan, err = planPurge(ctx, tx.db, events, tx.now, lockPurge.exclusive()); err != nil {
			return err
		}
		if err := tx.cancel(ctx, webhook.CancelExpired, plan.expired); err != nil {
			return err
		}
		return tx.db.run(ctx, s.erasing(plan.deletes())...)
	})
	return plan.kept, err
}

// erasing has SQLite overwrite the pages that deletes free. That costs writes,
// so it is done only for payloads.
func (s *Store) erasing(deletes []statement) []statement {
	if !s.Embedded() {
		return deletes
	}
	return slices.Concat([]statement{sqlf(`PRAGMA secure_delete = ON`)}, deletes, []statement{sqlf(`PRAGMA secure_delete = FAST`)})
}

// purgePlan is what one step removes, cancels and keeps.
type purgePlan struct {
	events              []lookups
	kept                []webhook.EventID
	deliveries, expired []webhook.DeliveryID
}

func planPurge(ctx context.Context, db runner, events []lookups, now schedule.Instant, first ...statement) (plan purgePlan, err error) {
	held, deliveries := map[webhook.EventID]bool{}, map[webhook.EventID][]webhook.DeliveryID{}
	query := sqlf(`SELECT id, event,
		coalesce((SELECT CASE WHEN (SELECT status FROM endpoints WHERE id = p.endpoint) = 'disabled'
			AND (lane <> $3 OR (SELECT disabled_reason FROM endpoints WHERE id = p.endpoint) = 'blocked')
			THEN 'parked' ELSE 'moving' END FROM pending p WHERE id = d.id), ''),
		coalesce((SELECT ended_at FROM misses WHERE id = d.id AND cancel_reason = 'expired'), 0)
		FROM deliveries d WHERE event >= $1 AND event <= $2`, events[0].id, events[len(events)-1].id, schedule.Manual)
	err = db.run(ctx, append(first, query.each(func(r row) error {
		var (
			id        webhook.DeliveryID
			event     webhook.EventID
			pending   string
			expiredAt schedule.Instant
		)
		err := r.Scan(&id, &event, &pending, &expiredAt)
		deliveries[event] = append(deliveries[event], id)
		held[event] = held[event] || pending != "" || expiredAt.Add(expiredGrace) > now
		if pending == "parked" {
			plan.expired = append(plan.expired, id)
		}
		return err
	}))...)
	for _, e := range events {
		if held[e.id] {
			plan.kept = append(plan.kept, e.id)
			continue
		}
		plan.events = append(plan.events, e)
		plan.deliveries = append(plan.deliveries, deliveries[e.id]...)
	}
	return plan, err
}

func (p purgePlan) deletes() []statement {
	if len(p.events) == 0 {
		return nil
	}
	ids := make([]webhook.EventID, len(p.events))
	for i, e := range p.events {
		ids[i] = e.id
	}
	return append(deleteReferences(p.events),
		sqlf(`DELETE FROM attempts WHERE delivery = ANY($1)`, p.deliveries),
		sqlf(`DELETE FROM misses WHERE id = ANY($1)`, p.deliveries),
		sqlf(`DELETE FROM deliveries WHERE id = ANY($1)`, p.deliveries),
		sqlf(`DELETE FROM events WHERE id = ANY($1)`, ids))
}
