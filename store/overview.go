package store

import (
	"context"
	"slices"
	"time"

	"github.com/barid/barid/schedule"
	"github.com/barid/barid/webhook"
)

const (
	// One call of Health counts about backlogBudget pending deliveries, and at
	// least minBacklogCount for each endpoint.
	backlogBudget   = 10_000
	minBacklogCount = 1000
	// maxListedTypes bounds the event types that are listed.
	maxListedTypes = 1000
	maxTallies     = 2000
)

// Health returns how each of the endpoints has been doing.
func (s *Store) Health(ctx context.Context, ids ...webhook.EndpointID) (map[webhook.EndpointID]*webhook.Health, error) {
	all := make(map[webhook.EndpointID]*webhook.Health, len(ids))
	if len(ids) == 0 {
		return all, nil
	}
	most := max(backlogBudget/len(ids), minBacklogCount)
	statements := []statement{
		sqlf(`SELECT endpoint, last_success_at, failing_since, last_cause, last_message FROM health WHERE endpoint = ANY($1)`, ids).each(func(r row) error {
			var id webhook.EndpointID
			var h webhook.Health
			var succeeded, failing schedule.Instant
			if err := r.Scan(&id, &succeeded, &failing, &h.LastCause, &h.LastMessage); err != nil {
				return err
			}
			h.LastSuccessAt, h.FailingSince = optionalTime(succeeded), optionalTime(failing)
			*all[id] = h
			return nil
		}),
		sqlf(`SELECT endpoint, nobody_told FROM mail WHERE endpoint = ANY($1) ORDER BY handled_at`, ids).each(func(r row) error {
			var id webhook.EndpointID
			var nobodyTold bool
			if err := r.Scan(&id, &nobodyTold); err != nil {
				return err
			}
			all[id].NobodyTold = nobodyTold
			return nil
		}),
	}
	for _, id := range ids {
		all[id] = &webhook.Health{}
		statements = append(statements, countBacklog(id, most+1).into(&all[id].Backlog))
	}
	err := s.db.run(ctx, statements...)
	for _, h := range all {
		h.Backlog, h.BacklogCapped = min(h.Backlog, most), h.Backlog > most
	}
	return all, err
}

// FailingEndpoints returns the endpoints whose latest attempt failed, those
// that have failed for longest first. Deleted ones are left out.
func (s *Store) FailingEndpoints(ctx context.Context) (ids []webhook.EndpointID, err error) {
	query := sqlf(`SELECT endpoint FROM health h WHERE failing_since > 0
		AND (SELECT status FROM endpoints WHERE id = h.endpoint) <> 'deleted' ORDER BY failing_since`)
	err = s.db.run(ctx, collect(query, &ids, scanOne))
	return ids, err
}

// EventTypes returns, sorted, up to a thousand of the types that have been
// seen for an account in a mode. An empty account or mode stands for all.
func (s *Store) EventTypes(ctx context.Context, account webhook.AccountID, mode webhook.Mode) (types []webhook.EventType, err error) {
	query := sqlf(`SELECT DISTINCT type || '' FROM event_types WHERE account = $1 AND mode || '' = ANY($2) LIMIT $3`, account, modesOf(mode), maxListedTypes)
	if account == "" {
		// This steps through the index from type to type, however many accounts use each.
		query = sqlf(`WITH RECURSIVE seen (type) AS (
			SELECT (SELECT type FROM event_types ORDER BY type LIMIT 1)
			UNION ALL
			SELECT (SELECT type FROM event_types WHERE type > seen.type ORDER BY type LIMIT 1) FROM seen WHERE type IS NOT NULL
		) SELECT type FROM seen WHERE (SELECT mode FROM event_types WHERE type = seen.type AND mode >= $1 ORDER BY mode LIMIT 1) = ANY($2)
		LIMIT $3`, mode, modesOf(mode), maxListedTypes)
	}
	err = s.db.run(ctx, collect(query, &types, scanOne))
	slices.Sort(types)
	return types, err
}

// Tally sums up the attempts that ended in one step of time.
type Tally struct {
	Start             time.Time
	Succeeded, Failed int
	MeanDuration      time.Duration
	// MeanFirstDelay is from publishing to the first attempt.
	MeanFirstDelay time.Duration
}

// Tallies returns one tally for each step from the one that holds since to the
// one that holds now. A step is whole minutes, and an empty mode stands for both.
func (s *Store) Tallies(ctx context.Context, mode webhook.Mode, since time.Time, step time.Duration) ([]Tally, error) {
	step = max(step.Truncate(time.Minute), time.Minute)
	start := since.UTC().Truncate(step)
	tallies := make([]Tally, min(max(s.Now().Sub(start)/step+1, 0), maxTallies))
	for i := range tallies {
		tallies[i].Start = start.Add(time.Duration(i) * step)
	}
	err := s.db.run(ctx, sqlf(`SELECT (minute - $1) / $2, CAST(sum(succeeded) AS bigint), CAST(sum(failed) AS bigint),
		CAST(sum(duration_ms) AS bigint), CAST(sum(first_attempts) AS bigint), CAST(sum(first_delay_ms) AS bigint)
		FROM tallies WHERE mode = ANY($3) AND minute >= $1 AND minute < $4 GROUP BY 1`,
		schedule.At(start), step.Microseconds(), modesOf(mode), schedule.At(start.Add(time.Duration(len(tallies))*step)),
	).each(func(r row) error {
		var i, succeeded, failed, duration, firsts, delay int
		if err := r.Scan(&i, &succeeded, &failed, &duration, &firsts, &delay); err != nil {
			return err
		}
		tallies[i] = Tally{tallies[i].Start, succeeded, failed, meanOfMillis(duration, succeeded+failed), meanOfMillis(delay, firsts)}
		return nil
	}))
	return tallies, err
}

func meanOfMillis(sum, count int) time.Duration {
	return time.Duration(float64(sum) / float64(max(count, 1)) * float64(time.Millisecond))
}
