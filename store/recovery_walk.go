package store

import (
	"context"
	"time"

	"github.com/barid/barid/schedule"
	"github.com/barid/barid/webhook"
)

// walkStep bounds the events that one query of a recovery looks at.
const walkStep = 2000

// missed is one step of the walk through a recovery's range.
type missed struct {
	resends []Manual
	reached webhook.EventID
	end     bool
}

// findMissed looks at up to limit events after one, oldest first, for those
// that the plan would resend.
func (s *Store) findMissed(ctx context.Context, e *Endpoint, p webhook.Profile, plan webhook.Recovery, after webhook.EventID, limit int) (missed, error) {
	step, seen := missed{reached: after}, 0
	after = max(after, webhook.EventID(webhook.FirstIDAt(plan.Since)-1))
	before := webhook.FirstIDAt(plan.Until.Add(time.Millisecond))
	// "endpoint + 0" keeps the planner on the index by event. For the list of one account, see newestWith.
	err := s.db.run(ctx, sqlf(`SELECT account, id, type, origin,
		(SELECT coalesce(min(d.id + 0), 0) FROM deliveries d WHERE d.event = e.id AND d.endpoint + 0 = $1
			AND (d.recovery = 0 OR coalesce((SELECT cancel_reason FROM misses WHERE id = d.id), '') <> 'recovery_ended')),
		(SELECT count(*) FROM delivery_states d WHERE d.event = e.id AND d.endpoint + 0 = $1 AND d.status = 'succeeded')
		FROM account_events e WHERE account = ANY($2) AND mode = $3 AND id > $4 AND id < $5 ORDER BY account, id LIMIT $6`,
		e.ID, []webhook.AccountID{e.Account}, e.Mode, after, before, limit).each(func(r row) error {
		var (
			t         webhook.EventType
			origin    webhook.Origin
			original  webhook.DeliveryID
			successes int
		)
		err := r.Scan(new(string), &step.reached, &t, &origin, &original, &successes)
		seen++
		owed := original != 0 && origin != webhook.OriginTest || plan.Backfill && origin == webhook.OriginPublished && e.Subscribes(t)
		if owed && successes == 0 && p.Carries(&e.Endpoint, t) {
			step.resends = append(step.resends, Manual{Event: step.reached, Endpoint: e.ID, Kind: webhook.KindResend, ResendOf: original})
		}
		return err
	}))
	step.end = seen < limit
	return step, err
}

// CountMissed returns how many events a recovery would resend to an endpoint
// of profile p, given the plan's Since, Until and Backfill.
func (s *Store) CountMissed(ctx context.Context, e *Endpoint, p webhook.Profile, plan webhook.Recovery) (total int, err error) {
	for step := (missed{}); !step.end && err == nil; total += len(step.resends) {
		step, err = s.findMissed(ctx, e, p, plan, step.reached, walkStep)
	}
	return total, err
}

// AdvanceRecovery keeps about two seconds' worth of resends queued for an
// endpoint's running recovery, and finishes it when none are left. It reports
// whether it should be called again at once. Concurrent calls are safe.
func (s *Store) AdvanceRecovery(ctx context.Context, e *Endpoint, p webhook.Profile) (more bool, err error) {
	var waiting int
	rec, err := readRecovery(ctx, s.db, e.Recovery, countResends(e).into(&waiting))
	if err != nil || rec.Status != webhook.RecoveryRunning {
		return false, err
	}
	ahead := min(max(2*rec.Rate, 100), 2*walkStep)
	if waiting > ahead/2 {
		return false, nil
	}
	step, err := s.findMissed(ctx, e, p, rec.Recovery, rec.reached, walkStep)
	if err != nil || step.reached == rec.reached && waiting > 0 {
		return false, err
	}
	if len(step.resends) > ahead {
		step = missed{resends: step.resends[:ahead], reached: step.resends[ahead-1].Event}
	}
	return !step.end, s.Update(ctx, func(tx *Tx) error { return tx.queueResends(ctx, rec, step) })
}

func countResends(e *Endpoint) statement {
	return sqlf(`SELECT count(*) FROM pending WHERE endpoint = $1 AND lane = $2 AND recovery = $3`, e.ID, schedule.Recovery, e.Recovery)
}

// queueResends applies a step that was found from the state in was.
func (tx *Tx) queueResends(ctx context.Context, was recovery, step missed) error {
	e, err := tx.LockEndpoint(ctx, was.Endpoint)
	if err != nil {
		return err
	}
	var waiting int
	rec, err := readRecovery(ctx, tx.db, was.ID, countResends(e).into(&waiting))
	if err != nil || rec.Status != webhook.RecoveryRunning || rec.reached != was.reached {
		return err
	}
	if step.end && len(step.resends) == 0 && waiting == 0 {
		return tx.endRecovery(ctx, e, webhook.RecoveryFinished)
	}
	ids, err := tx.addManuals(ctx, step.resends, schedule.Recovery, rec.ID)
	if err != nil {
		return err
	}
	return tx.db.run(ctx, sqlf(`UPDATE recoveries SET reached = $1, queued = queued + $2, total = greatest(total, queued + $2) WHERE id = $3`,
		step.reached, len(ids), rec.ID))
}
