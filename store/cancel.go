package store

import (
	"context"

	"github.com/barid/barid/schedule"
	"github.com/barid/barid/webhook"
)

// cancelStep bounds how many deliveries one transaction cancels.
const cancelStep = 2000

func insertMisses() statement {
	return insertInto("misses", "id, event, endpoint, status, cancel_reason, turn, ended_at, unresolved", "")
}

func addMiss(insert *statement, t schedule.Ticket, status webhook.DeliveryStatus, reason webhook.CancelReason, now schedule.Instant) {
	// A recovery's resend stands in for an original, which has a row of its own if anything is owed.
	owed := reason != webhook.CancelRecovered && reason != webhook.CancelRecoveryEnded && reason != webhook.CancelUnsubscribed
	insert.add(t.Delivery, t.Event, t.Endpoint, status, reason, t.Turn, now, owed)
}

// cancel ends those of the deliveries that are pending. An attempt that is in
// flight is still recorded, but changes nothing.
func (tx *Tx) cancel(ctx context.Context, reason webhook.CancelReason, ids []webhook.DeliveryID) error {
	if len(ids) == 0 {
		return nil
	}
	var cancelled []Pending
	remove := sqlf(`DELETE FROM pending WHERE id = ANY($1) RETURNING `+pendingColumns, ids)
	if err := tx.db.run(ctx, collect(remove, &cancelled, scanPending)); err != nil {
		return err
	}
	misses := insertMisses()
	for _, p := range cancelled {
		addMiss(&misses, p.Ticket, webhook.Cancelled, reason, tx.now)
	}
	return tx.db.run(ctx, misses)
}

// CancelOrphans cancels some of the pending deliveries that a deleted endpoint
// or an ended recovery has left, and reports whether there may be more.
func (s *Store) CancelOrphans(ctx context.Context, id webhook.EndpointID) (more bool, err error) {
	err = s.Update(ctx, func(tx *Tx) error {
		e, err := s.readEndpoint(ctx, tx.db, id)
		if err != nil {
			return err
		}
		reason, orphans := webhook.CancelEndpointDeleted, sqlf(`SELECT id FROM pending WHERE endpoint = $1 LIMIT $2`, id, cancelStep)
		if e.Status != webhook.Deleted {
			reason, orphans = webhook.CancelRecoveryEnded, sqlf(`SELECT id FROM pending WHERE endpoint = $1 AND lane = $2
				AND recovery <> (SELECT recovery FROM endpoints WHERE id = $1) LIMIT $3`, id, schedule.Recovery, cancelStep)
		}
		var ids []webhook.DeliveryID
		if err := tx.db.run(ctx, collect(orphans, &ids, scanOne)); err != nil {
			return err
		}
		full := len(ids) == cancelStep
		if reason == webhook.CancelRecoveryEnded && len(ids) > 0 {
			// A resend in flight may yet deliver its event, so its worker has the last word.
			if ids, err = unclaimed(ctx, tx.db, ids); err != nil {
				return err
			}
		}
		more = full && len(ids) > 0
		return tx.cancel(ctx, reason, ids)
	})
	return more, err
}
