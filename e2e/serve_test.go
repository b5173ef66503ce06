package e2e

import (
	"database/sql"
	"encoding/base64"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	_ "github.com/jackc/pgx/v5/stdlib"
	_ "modernc.org/sqlite"

	"github.com/barid/barid/e2e/testbed"
	"github.com/barid/barid/e2e/testbed/expect"
	"github.com/barid/barid/webhook"
)

// dump returns every value in every table, as someone who stole a backup
// would read it.
func (e *engine) dump(t *testing.T) string {
	t.Helper()
	driver, source := "sqlite", "file:"+filepath.Join(e.settings["data_dir"], "barid.db")+"?mode=ro&_pragma=busy_timeout(10000)"
	listTables := `SELECT name FROM sqlite_schema WHERE type = 'table'`
	if e.setup == production {
		driver, source = "pgx", e.settings["database_url"]
		listTables = `SELECT relname FROM pg_stat_user_tables`
	}
	db, err := sql.Open(driver, source)
	expect.OK(t, err)
	defer db.Close()

	values := func(query string) (found []string) {
		rows, err := db.QueryContext(t.Context(), query)
		expect.OK(t, err)
		defer rows.Close()
		columns, err := rows.Columns()
		expect.OK(t, err)
		for rows.Next() {
			row := each(columns, func(string) any { return new(sql.NullString) })
			expect.OK(t, rows.Scan(row...))
			found = append(found, each(row, func(v any) string { return v.(*sql.NullString).String })...)
		}
		expect.OK(t, rows.Err())
		return found
	}
	var everything []string
	for _, table := range values(listTables) {
		everything = append(everything, values(`SELECT * FROM "`+table+`"`)...)
	}
	return strings.Join(everything, "\n")
}

func refusesToStart(t *testing.T, role testbed.Role, settings testbed.Settings, args []string, mentions ...string) {
	t.Helper()
	b, err := testbed.StartBarid(role, settings, args...)
	if err == nil {
		b.Close()
		t.Fatalf("barid started, want it to refuse over %q", mentions)
	}
	expect.Contains(t, "the refusal", err.Error(), append(mentions, "exit status")...)
}

func TestSecretsAreSealedAndAWrongKeyStopsTheStart(t *testing.T) {
	onOwn(t, testbed.Settings{"log_level": "debug"}, func(t *testing.T, m *merchant) {
		s := m.shop(testbed.Statuses(500, 200), fields{"headers": fields{"X-Token": "token-" + private}})
		s.patch(fields{"url": strings.Replace(s.URL, "//", "//user:password-"+private+"@", 1)})
		rotated := s.act("/rotate-secret", nil)
		support, _ := m.newKey(webhook.RoleSupport)
		id := m.ends(m.pay(), webhook.Succeeded, 2).ID

		dump := m.engine.dump(t)
		expect.Contains(t, "the database", dump, string(m.account))
		expect.Lacks(t, "the database", dump, "-"+private, support.key, testbed.AdminKey,
			strings.TrimPrefix(string(s.secret), "whsec_"), strings.TrimPrefix(string(rotated.Secret), "whsec_"))

		expect.OK(t, m.engine.stop())
		wrong := testbed.Settings{"encryption_key": base64.StdEncoding.EncodeToString(make([]byte, 32))}
		refusesToStart(t, testbed.RoleAll, m.engine.settings.With(wrong), nil, "encryption_key")

		expect.OK(t, m.engine.restart())
		m.ends(m.resend(id), webhook.Succeeded, 1)
		expect.Same(t, "accepted after a restart", stripeAccepts(s.Requests()[2], rotated.Secret), true)
	})
}

func TestFirstStartNeedsNoSettingsAndKeepsItsFilesPrivate(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(t.TempDir(), "data")
	b := testbed.NewBarid(t, testbed.RoleAll, testbed.Settings{"listen": "127.0.0.1:0", "data_dir": dir})
	key, err := os.ReadFile(filepath.Join(dir, "admin.key"))
	expect.OK(t, err)
	m := newMerchant(t, &engine{api: b})
	m.key = strings.TrimSpace(string(key))
	event := m.publish(paid, payment)

	files, err := filepath.Glob(filepath.Join(dir, "*"))
	expect.OK(t, err)
	for _, file := range append(files, dir) {
		info, err := os.Stat(file)
		expect.OK(t, err)
		expect.Same(t, "what others may do with "+file, info.Mode().Perm()&0o077, 0)
	}
	expect.OK(t, b.Stop())
	expect.OK(t, b.Restart())
	expect.Same(t, "payload after a restart", string(m.readEvent(event.ID).Payload), payment)
	expect.Lacks(t, "the log", b.Logs(), m.key)
}

func TestBadSettingsStopTheStartWithTheirCure(t *testing.T) {
	t.Parallel()
	file := filepath.Join(t.TempDir(), "barid.yaml")
	expect.OK(t, os.WriteFile(file, []byte("delivery:\n  timout: 5s\n"), 0o600))
	settings := testbed.Embedded(t)
	refusesToStart(t, testbed.RoleAll, settings, []string{"--config", file}, "barid.yaml:2", "delivery.timout")
	refusesToStart(t, testbed.RoleAll, settings.With(testbed.Settings{"retention": "90"}), nil, "BARID_RETENTION", "unit")
	refusesToStart(t, testbed.RoleWorker, settings, nil, "database_url", "redis_url")
}

func TestGracefulStopFinishesAttemptsInFlight(t *testing.T) {
	onOwn(t, nil, func(t *testing.T, m *merchant) {
		release := make(chan struct{})
		s := m.shop(testbed.Hold(release), fields{"max_in_flight": 4})
		events := m.payMany(10)
		s.Wait(t, 4)

		for _, process := range m.engine.processes {
			expect.OK(t, process.Signal(syscall.SIGTERM))
		}
		testbed.Eventually(t, "the API to close", func() bool { return m.get("/readyz").status != 200 })
		close(release)
		for _, process := range m.engine.processes {
			expect.OK(t, process.Wait())
		}

		expect.OK(t, m.engine.restart())
		for _, event := range events {
			m.ends(event.Deliveries[0].ID, webhook.Succeeded, 1)
		}
		s.gotOnce(events...)
	})
}

func TestHealthNeedsNoKeyAndAWorkerServesNoAPI(t *testing.T) {
	onShared(t, func(t *testing.T, m *merchant) {
		for _, path := range []string{"/openapi.json", "/docs"} {
			caller{t, m.url, ""}.get(path).is(200)
		}
		for _, process := range m.engine.processes {
			anyone, admin := caller{t, process.URL(), ""}, caller{t, process.URL(), m.key}
			anyone.get("/healthz").is(200)
			testbed.Eventually(t, "readiness", func() bool { return anyone.get("/readyz").status == 200 })
			anyone.get("/metrics").is(401)
			expect.Contains(t, "/metrics", string(admin.get("/metrics").is(200).body), "barid_")
			if process != m.engine.api {
				admin.post("/v1/events", m.event(paid, payment)).is(404)
			}
		}
	})
}

func TestSQLiteWorksWithAsynqToo(t *testing.T) {
	t.Parallel()
	m := newMerchant(t, ownEngine(t, sqliteRedis, nil))
	s := m.shop(testbed.Statuses(503, 200), nil)
	m.ends(m.pay(), webhook.Succeeded, 2)
	expect.Same(t, "accepted", stripeAccepts(s.Requests()[1], s.secret), true)
	keys, err := m.engine.redis.Do("KEYS", "*")
	expect.OK(t, err)
	expect.Contains(t, "Redis", keys, "asynq:")
}
