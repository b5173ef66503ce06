package maintenance

import (
	"net/http"
	"os"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/barid/barid/api/client"
	"github.com/barid/barid/e2e/testbed"
	"github.com/barid/barid/e2e/testbed/expect"
	"github.com/barid/barid/webhook"
)

func (o *operator) connect() *pgx.Conn {
	o.Helper()
	conn, err := pgx.Connect(o.Context(), o.env["database_url"])
	expect.OK(o, err)
	o.Cleanup(func() { _ = conn.Close(o.Context()) })
	return conn
}

// killHalfway kills a command once it waits to write to a table.
func (o *operator) killHalfway(table string, args ...string) {
	o.Helper()
	ctx, conn := o.Context(), o.connect()
	// This spares the test the seconds for which a process that could not say goodbye still counts as running.
	forgetNodes := func() {
		_, err := conn.Exec(ctx, `UPDATE nodes SET seen_at = 0`)
		expect.OK(o, err)
	}
	forgetNodes()
	defer forgetNodes()
	_, err := conn.Exec(ctx, `BEGIN; LOCK `+table+` IN SHARE MODE`)
	expect.OK(o, err)
	cmd := testbed.Command(o.T, o.env, args...)
	expect.OK(o, cmd.Start())
	testbed.Eventually(o.T, "a write to "+table, func() (waiting bool) {
		expect.OK(o, conn.QueryRow(ctx, `SELECT count(*) > 0 FROM pg_locks WHERE relation = $1::regclass AND NOT granted
			AND database = (SELECT oid FROM pg_database WHERE datname = current_database())`, table).Scan(&waiting))
		return waiting
	})
	expect.OK(o, cmd.Process.Kill())
	if cmd.Wait() == nil {
		o.Fatalf("barid %s ended by itself", args)
	}
	_, err = conn.Exec(ctx, `COMMIT`)
	expect.OK(o, err)
	testbed.Eventually(o.T, "the end of its sessions", func() (ended bool) {
		expect.OK(o, conn.QueryRow(ctx, `SELECT count(*) = 1 FROM pg_stat_activity
			WHERE datname = current_database() AND backend_type = 'client backend'`).Scan(&ended))
		return ended
	})
}

func TestMoveToPostgresKeepsHistorySecretsAndRetries(t *testing.T) {
	old := embedded(t).start()
	p := old.live()
	feed := old.api.Feed(account, webhook.Live, "")
	all(old, feed.Events(t.Context()))
	old.isRefused("database_url (BARID_DATABASE_URL) is not set", "move")

	o := old.with(testbed.Production(t)) // with keys of its own
	o.isRefused("another barid process is using "+o.env["data_dir"], "move")
	old.engine.Kill()
	o.with(testbed.Settings{"data_dir": t.TempDir()}).isRefused("holds no database", "move")
	o.start().isRefused("stop them all first", "move")
	o.stop()

	o.killHalfway("pending", "move")
	old.start().call(http.MethodGet, "/v1/events/"+p.delivered.String(), p.key)
	later := old.publish(3)
	old.stop()

	o.does("Moved 1 endpoint, 3 events and 3 deliveries, 2 of them pending.", "move")
	o.isRefused("move only into an empty one", "move")
	old.cannotStart("was moved to Postgres")
	o.start().carriesOn(p)
	if got := all(o, o.api.Feed(account, webhook.Live, feed.Cursor).Events(t.Context())); len(got) != 1 || got[0].ID != later.ID {
		t.Errorf("after a cursor from before the move, the feed has %+v", got)
	}

	expect.OK(o, os.Remove(old.path("moved-to-postgres")))
	if got := all(old, old.start().api.Events(t.Context(), client.EventFilter{})); len(got) != 3 {
		t.Errorf("the old folder has %d events", len(got))
	}
}

func TestMoveNeedsTheOldKeyAndWarnsOfANewAdminKey(t *testing.T) {
	old := embedded(t).with(testbed.Settings{"encryption_key": otherKey}).start()
	p := old.live()
	old.stop()
	o := old.with(testbed.Production(t))
	o.isRefused("but not its key", "move")
	o = o.with(testbed.Settings{"encryption_key": otherKey})
	o.does("admin_key is not the one in admin.key", "move")
	o.start().carriesOn(p)
}

func TestNewerSchemaStopsEveryCommand(t *testing.T) {
	o := production(t).start()
	o.stop()
	_, err := o.connect().Exec(t.Context(), `INSERT INTO goose_db_version (version_id, is_applied) VALUES (9999, true)`)
	expect.OK(o, err)
	o.cannotStart("run a newer release")
	o.isRefused("run a newer release", "rekey", o.keyFile(otherKey))
}
