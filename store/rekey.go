package store

import (
	"context"
	"fmt"
)

// Rekey seals every endpoint's credentials with another key, all or none, and
// returns how many endpoints there are. It refuses while engines run. Afterwards
// the store is good only for Close.
func (s *Store) Rekey(ctx context.Context, key []byte) (endpoints int, err error) {
	next, err := newSealer(key)
	if err != nil {
		return 0, err
	}
	err = s.alone(ctx, func(tx runner) (err error) {
		endpoints, err = s.reseal(ctx, tx, next)
		return err
	})
	return endpoints, err
}

// reseal changes the key of a database whose secrets are sealed with this store's.
func (s *Store) reseal(ctx context.Context, tx runner, next sealer) (int, error) {
	var all []*Endpoint
	// An engine that was frozen, and so went unnoticed, meets the new check in nextVersion.
	err := tx.run(ctx, sqlf(`UPDATE catalog SET key_check = $1`, next.keyCheck()),
		collect(sqlf(`SELECT `+endpointColumns+` FROM endpoints`), &all, s.scanEndpoint))
	if err != nil {
		return 0, err
	}
	updates := make([]statement, len(all))
	for i, e := range all {
		updates[i] = sqlf(`UPDATE endpoints SET sealed = $1 WHERE id = $2`, next.seal(e.ID, e.Credentials), e.ID)
	}
	return len(all), tx.run(ctx, updates...)
}

// alone runs work in a transaction that may take long, unless another process
// is using the database. None can join meanwhile.
func (s *Store) alone(ctx context.Context, work func(runner) error) error {
	return s.db.transact(ctx, func(tx runner) error {
		var others int
		err := tx.run(ctx, statement{sql: `SET LOCAL idle_in_transaction_session_timeout = 0`, postgresOnly: true},
			statement{sql: `SET LOCAL statement_timeout = 0`, postgresOnly: true}, lockNodes.exclusive(),
			sqlf(`SELECT count(*) FROM nodes WHERE token <> $1 AND seen_at > $2`, s.node.token, s.instant().Add(-nodeSilence)).into(&others))
		if err != nil {
			return err
		}
		if others > 0 {
			return fmt.Errorf("another barid process is using the database (%d seen in the last %s); stop them all first", others, nodeSilence)
		}
		return work(tx)
	})
}
