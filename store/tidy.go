package store

import (
	"context"
	"time"

	"github.com/barid/barid/schedule"
	"github.com/barid/barid/webhook"
)

const (
	tidyRows = 1000
	// minSummaryAge keeps tallies and ended recoveries, which hold nothing of
	// any event, for the overview even under a very short retention.
	minSummaryAge = 31 * 24 * time.Hour
)

// tidy is the part of the purge that is not about events. It writes only when
// it has found something.
func (s *Store) tidy(ctx context.Context, cutoff time.Time) (more bool, err error) {
	now := s.instant()
	old := min(schedule.At(cutoff), now.Add(-minSummaryAge))
	for _, chore := range []struct {
		find   statement
		remove string
	}{
		{sqlf(`SELECT id FROM sessions WHERE expires_at < $1 LIMIT $2`, now, tidyRows), `DELETE FROM sessions WHERE id = ANY($1)`},
		{
			sqlf(`SELECT minute FROM tallies WHERE mode = ANY($1) AND minute < $2 LIMIT $3`, modesOf(""), old, tidyRows),
			`DELETE FROM tallies WHERE mode IN ('live', 'test') AND minute = ANY($1)`,
		},
		{
			sqlf(`SELECT id FROM recoveries WHERE id < $1 AND ended_at > 0 AND ended_at < $2 LIMIT $3`, webhook.FirstIDAt(old.Time()), old, tidyRows),
			`DELETE FROM recoveries WHERE id = ANY($1)`,
		},
	} {
		if n, err := s.changeFound(ctx, chore.find, chore.remove); err != nil || n == tidyRows {
			return err == nil, err
		}
	}
	if more, err = s.settleDeleted(ctx); err != nil || more {
		return more, err
	}
	if db, ok := s.db.(*sqlite); ok && s.purger.logged {
		emptied, err := db.emptyLog(ctx)
		s.purger.logged = !emptied
		return false, err
	}
	return false, nil
}

// changeFound runs change on the keys that a query finds, and returns how many.
func (s *Store) changeFound(ctx context.Context, find statement, change string) (int, error) {
	var keys []int64
	if err := s.db.run(ctx, collect(find, &keys, scanOne)); err != nil || len(keys) == 0 {
		return 0, err
	}
	return len(keys), s.db.write(ctx, sqlf(change, keys))
}

// settleDeleted marks the misses of deleted endpoints as resolved, so that a
// search for undelivered events does not have to wade through them.
func (s *Store) settleDeleted(ctx context.Context) (more bool, err error) {
	p := &s.purger
	if p.settled == nil {
		p.settled = map[webhook.EndpointID]bool{}
	}
	for _, e := range s.catalog.Select(func(e *Endpoint) bool { return e.Status == webhook.Deleted && !p.settled[e.ID] }) {
		var backlog int
		if err := s.db.run(ctx, countBacklog(e.ID, 1).into(&backlog)); err != nil {
			return false, err
		}
		n, err := s.changeFound(ctx, sqlf(`SELECT id FROM misses WHERE endpoint = ANY($1) AND unresolved ORDER BY endpoint, event LIMIT $2`,
			[]webhook.EndpointID{e.ID}, tidyRows), `UPDATE misses SET unresolved = false WHERE id = ANY($1)`)
		if err != nil || n == tidyRows {
			return err == nil, err
		}
		p.settled[e.ID] = backlog == 0 // What is still pending will become a miss.
	}
	return false, nil
}
