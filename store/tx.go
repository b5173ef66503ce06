package store

import (
	"context"
	"errors"
	"time"

	"github.com/barid/barid/schedule"
	"github.com/barid/barid/webhook"
)

// maxTries bounds how often a write that met a conflict is made afresh.
const maxTries = 5

// Tx is a transaction. It has one time throughout.
type Tx struct {
	store *Store
	db    runner
	now   schedule.Instant
	hint  Hint
	// orphaned lists the endpoints whose pending deliveries may have lost their purpose.
	orphaned []webhook.EndpointID
}

// Update runs work in a transaction, and commits it unless work fails.
//
// work may run more than once, so it must set its results rather than add to
// them. It holds SQLite's only writer: it must be quick, and must not write
// through the Store.
func (s *Store) Update(ctx context.Context, work func(*Tx) error) error {
	var tx *Tx
	err := errConflict
	for try := 0; try < maxTries && errors.Is(err, errConflict); try++ {
		err = s.db.transact(ctx, func(db runner) error {
			tx = &Tx{store: s, db: db, now: s.instant()}
			return work(tx)
		})
	}
	if err != nil {
		return err
	}
	// The rows are committed. If we die here the scheduler finds them when it
	// reconciles, and sweeps the orphans.
	s.hint(tx.hint)
	for _, id := range tx.orphaned {
		if _, err := s.CancelOrphans(ctx, id); err != nil {
			s.log.WarnContext(ctx, "pending deliveries are left for the sweep", "endpoint", id, "err", err)
		}
	}
	return nil
}

// Now returns the transaction's time.
func (tx *Tx) Now() time.Time { return tx.now.Time() }

// Audit records a change that the transaction makes. It sets the time itself.
func (tx *Tx) Audit(ctx context.Context, r webhook.AuditRecord) error {
	return tx.db.run(ctx, sqlf(`INSERT INTO audit (id, actor, actor_id, action, target, account, mode, reason)
		VALUES ($1, $2, $3, $4, $5, $6, $7, $8)`,
		tx.store.newIDs(1), r.Actor, r.ActorID, r.Action, r.Target, r.Account, r.Mode, r.Reason))
}
