package store

import (
	"context"
	"time"

	"github.com/barid/barid/schedule"
	"github.com/barid/barid/webhook"
)

// recovery is a recovery with the state of its work.
type recovery struct {
	webhook.Recovery
	queued, streak int
	// reached is the last event looked at.
	reached webhook.EventID
}

const recoveryColumns = `id, endpoint, status, since, until, backfill, rate, total, queued, succeeded, failed, streak, reached, ended_at`

func scanRecovery(r row) (rec recovery, err error) {
	var since, until int64 // Zero is 1970 here, not none.
	var ended schedule.Instant
	err = r.Scan(&rec.ID, &rec.Endpoint, &rec.Status, &since, &until, &rec.Backfill, &rec.Rate,
		&rec.Total, &rec.queued, &rec.Succeeded, &rec.Failed, &rec.streak, &rec.reached, &ended)
	rec.Since, rec.Until, rec.EndedAt, rec.CreatedAt = time.UnixMicro(since).UTC(), time.UnixMicro(until).UTC(), optionalTime(ended), webhook.IDTime(rec.ID)
	return rec, err
}

func readRecovery(ctx context.Context, db runner, id webhook.RecoveryID, first ...statement) (recovery, error) {
	query := sqlf(`SELECT `+recoveryColumns+` FROM recoveries WHERE id = $1`, id)
	return readOne(ctx, db, query, scanRecovery, webhook.NotFound("there is no recovery %s", id), first...)
}

// Recovery returns a recovery as it is now.
func (s *Store) Recovery(ctx context.Context, id webhook.RecoveryID) (webhook.Recovery, error) {
	rec, err := readRecovery(ctx, s.db, id)
	return rec.Recovery, err
}

// Recoveries returns an endpoint's latest recoveries, newest first.
func (s *Store) Recoveries(ctx context.Context, endpoint webhook.EndpointID, limit int) (list []webhook.Recovery, err error) {
	query := sqlf(`SELECT `+recoveryColumns+` FROM recoveries WHERE endpoint = $1 ORDER BY id DESC LIMIT $2`, endpoint, limit)
	err = s.db.run(ctx, collect(query, &list, func(r row) (webhook.Recovery, error) {
		rec, err := scanRecovery(r)
		return rec.Recovery, err
	}))
	return list, err
}

// StartRecovery starts a recovery of an enabled endpoint that has none running,
// which LockEndpoint gave. It takes Since, Until, Backfill, Rate and Total from plan.
func (tx *Tx) StartRecovery(ctx context.Context, e *Endpoint, plan webhook.Recovery) (webhook.Recovery, error) {
	e.Recovery, e.RecoveryRate = webhook.RecoveryID(tx.store.newIDs(1)), plan.Rate
	insert := insertInto("recoveries", recoveryColumns, "")
	insert.add(e.Recovery, e.ID, webhook.RecoveryRunning, schedule.At(plan.Since), schedule.At(plan.Until), plan.Backfill, plan.Rate,
		plan.Total, 0, 0, 0, 0, 0, 0)
	if err := tx.SaveEndpoint(ctx, e); err != nil {
		return plan, err
	}
	rec, err := readRecovery(ctx, tx.db, e.Recovery, insert)
	return rec.Recovery, err
}

// CancelRecovery cancels the running recovery of an endpoint that LockEndpoint gave.
func (tx *Tx) CancelRecovery(ctx context.Context, e *Endpoint) error {
	return tx.endRecovery(ctx, e, webhook.RecoveryCancelled)
}

// endRecovery ends an endpoint's running recovery. Its resends that no worker
// has taken are cancelled after the commit.
func (tx *Tx) endRecovery(ctx context.Context, e *Endpoint, status webhook.RecoveryStatus) error {
	err := tx.db.run(ctx, sqlf(`UPDATE recoveries SET status = $1, ended_at = $2,
		total = CASE WHEN $3 THEN succeeded + failed ELSE total END WHERE id = $4`, status, tx.now, status == webhook.RecoveryFinished, e.Recovery))
	if err != nil {
		return err
	}
	e.Recovery, e.RecoveryRate = 0, 0
	tx.orphaned = append(tx.orphaned, e.ID)
	return tx.SaveEndpoint(ctx, e)
}

// handleResends draws the consequences of the deliveries that have one attempt.
func (tx *Tx) handleResends(ctx context.Context, outcomes []*Outcome) error {
	delivered := map[webhook.EndpointID][]webhook.EventID{}
	byRecovery := map[webhook.RecoveryID][]*Outcome{}
	for _, o := range outcomes {
		if o.succeeded() && !o.Lane.Automatic() {
			delivered[o.Endpoint] = append(delivered[o.Endpoint], o.Event)
		}
		if o.Recovery != 0 && o.Attempt != nil {
			byRecovery[o.Recovery] = append(byRecovery[o.Recovery], o)
		}
	}
	for id, outcomes := range byRecovery {
		if err := tx.countRecovered(ctx, id, outcomes); err != nil {
			return err
		}
	}
	var resolve []statement
	for endpoint, events := range delivered {
		resolve = append(resolve, sqlf(`UPDATE misses SET unresolved = false WHERE unresolved AND event = ANY($1) AND endpoint + 0 = $2`, events, endpoint))
	}
	return tx.db.run(ctx, resolve...)
}

// countRecovered cancels the originals of a recovery's successes, and stops it
// after too many failures in a row.
func (tx *Tx) countRecovered(ctx context.Context, id webhook.RecoveryID, outcomes []*Outcome) error {
	rec, err := readRecovery(ctx, tx.db, id, lockCatalog())
	if err != nil {
		return err
	}
	var recovered []webhook.EventID
	stop := false
	for _, o := range outcomes {
		if o.succeeded() {
			rec.Succeeded, rec.streak, recovered = rec.Succeeded+1, 0, append(recovered, o.Event)
		} else {
			rec.Failed, rec.streak = rec.Failed+1, rec.streak+1
		}
		stop = stop || rec.streak >= schedule.RecoveryFailureLimit
	}
	var originals []webhook.DeliveryID
	query := sqlf(`SELECT id FROM deliveries WHERE event = ANY($1) AND endpoint + 0 = $2 AND kind = 'automatic'`, recovered, rec.Endpoint)
	if err := tx.db.run(ctx, collect(query, &originals, scanOne)); err != nil {
		return err
	}
	if err := tx.cancel(ctx, webhook.CancelRecovered, originals); err != nil {
		return err
	}
	err = tx.db.run(ctx, sqlf(`UPDATE recoveries SET succeeded = $1, failed = $2, streak = $3 WHERE id = $4`, rec.Succeeded, rec.Failed, rec.streak, id))
	if err != nil || !stop || rec.Status != webhook.RecoveryRunning {
		return err
	}
	e, err := tx.LockEndpoint(ctx, rec.Endpoint)
	if err != nil {
		return err
	}
	return tx.endRecovery(ctx, e, webhook.RecoveryStopped)
}
