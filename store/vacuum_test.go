package store

import (
	"slices"
	"testing"

	"github.com/barid/barid/e2e/testbed"
	"github.com/barid/barid/webhook"
)

func TestEndedDeliveriesAreVacuumedWithoutWaitingForAutovacuum(t *testing.T) {
	t.Parallel()
	f := newFixture(t, emptyPostgres(t))
	for range 20 {
		f.addEndpoint(shop, webhook.Live)
	}
	f.publishAll(slices.Repeat([]Draft{payment()}, maxDeadPending/20+1)...)
	f.ok(f.db.write(f.ctx, sqlf(`DELETE FROM pending`)))
	f.shut() // Sessions report their counts when they end.
	f.open()
	testbed.Eventually(t, "a vacuum", func() bool {
		f.ok(f.Vacuum(f.ctx))
		return f.count(`pg_stat_user_tables WHERE relname = 'pending' AND vacuum_count + autovacuum_count > 0 AND n_dead_tup = 0`) == 1
	})
}
