package store

import "context"

// lockCatalog makes changes to endpoints, recoveries and the pause take
// turns, so that their versions commit in order.
func lockCatalog() statement { return sqlf(`SELECT version FROM catalog FOR UPDATE`) }

// nextVersion locks the catalog and returns the version of this transaction's
// changes. It follows the clock, so that a database that has lost commits does
// not give out a version again.
func (tx *Tx) nextVersion(ctx context.Context) (int64, error) {
	var check []byte
	err := tx.db.run(ctx, sqlf(`UPDATE catalog SET version = greatest(version + 1, $1) RETURNING version, key_check`, tx.now).into(&tx.hint.Catalog, &check))
	if err == nil { // A process that slept through Rekey must seal nothing with the old key.
		_, err = tx.store.sealer.open(0, check)
	}
	return tx.hint.Catalog, err
}

// SetPaused stops or restarts all sending.
func (tx *Tx) SetPaused(ctx context.Context, paused bool) error {
	if _, err := tx.nextVersion(ctx); err != nil {
		return err
	}
	return tx.db.run(ctx, sqlf(`UPDATE catalog SET paused = $1`, paused))
}
