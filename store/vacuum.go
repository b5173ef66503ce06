package store

import "context"

// maxDeadPending is how many ended deliveries the pending table may hold,
// beyond a tenth of those that wait.
const maxDeadPending = 10_000

// Vacuum clears ended deliveries out of Postgres's pending table. Autovacuum
// comes once a minute, and by then a list of what is undelivered may have to
// step over half a million of them.
func (s *Store) Vacuum(ctx context.Context) error {
	if s.Embedded() {
		return nil
	}
	var due bool
	query := sqlf(`SELECT pg_stat_get_dead_tuples('pending'::regclass) > $1 + pg_stat_get_live_tuples('pending'::regclass) / 10`, maxDeadPending)
	if err := s.db.run(ctx, query.into(&due)); err != nil || !due {
		return err
	}
	// Truncating would lock publishers out.
	return s.db.run(ctx, sqlf(`VACUUM (SKIP_LOCKED, TRUNCATE false, INDEX_CLEANUP on) pending`))
}
