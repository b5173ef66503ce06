package maintenance

import (
	"encoding/json"
	"net/http"
	"os"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/barid/barid/api/client"
	"github.com/barid/barid/e2e/testbed"
	"github.com/barid/barid/e2e/testbed/expect"
	"github.com/barid/barid/webhook"
)

var (
	selector = regexp.MustCompile(`\b((?:barid|process|go)_\w+)(?:\{(.*?)\})?`)
	// matcher leaves out the dashboard's variables.
	matcher = regexp.MustCompile(`(\w+)!?=("[^$"]*")`)
)

func (o *operator) repositoryFile(name string) []byte {
	o.Helper()
	text, err := os.ReadFile("../../" + name)
	expect.OK(o, err)
	return text
}

type alertRule struct{ Alert, Expr string }

func (o *operator) alertRules() []alertRule {
	var file struct{ Groups []struct{ Rules []alertRule } }
	expect.OK(o, yaml.Unmarshal(o.repositoryFile("configs/alerts.yaml"), &file))
	return file.Groups[0].Rules
}

func (o *operator) dashboardQueries() (queries []string) {
	var dashboard struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	expect.OK(o, json.Unmarshal(o.repositoryFile("configs/dashboard.json"), &dashboard))
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			queries = append(queries, target.Expr)
		}
	}
	return queries
}

func (o *operator) scrape(key string) []string {
	return strings.Split(o.call(http.MethodGet, "/metrics", key), "\n")
}

func (o *operator) monitorKey() string {
	key, err := o.api.CreateKey(o.Context(), client.NewKey{Name: "prometheus", Role: webhook.RoleMonitor})
	expect.OK(o, err)
	return key.Key
}

// shows waits for a scrape that has all of the lines, and returns it.
func (o *operator) shows(key string, lines ...string) (scraped []string) {
	o.Helper()
	testbed.Eventually(o.T, strings.Join(lines, ", "), func() bool {
		scraped = o.scrape(key)
		return !slices.ContainsFunc(lines, func(line string) bool { return !slices.Contains(scraped, line) })
	})
	return scraped
}

// An engine that has done nothing is the hard case: a series that appears only
// with its first increase hides that increase from Prometheus.
func TestAlertsAndDashboardNameOnlySeriesThatAnIdleEngineHas(t *testing.T) {
	o := embedded(t).start()
	// A scrape that runs out of time leaves out this series first.
	scraped, queries := o.shows(o.monitorKey(), `barid_disabled_endpoints{mode="live"} 0`), o.dashboardQueries()
	for _, rule := range o.alertRules() {
		queries = append(queries, rule.Expr)
	}
	named := 0
	for _, query := range queries {
		for _, series := range selector.FindAllStringSubmatch(query, -1) {
			name, labels := series[1], matcher.FindAllStringSubmatch(series[2], -1)
			exposed := slices.ContainsFunc(scraped, func(line string) bool {
				return (strings.HasPrefix(line, name+" ") || strings.HasPrefix(line, name+"{")) &&
					!slices.ContainsFunc(labels, func(label []string) bool { return !strings.Contains(line, label[1]+"="+label[2]) })
			})
			// Without cgo, only Linux reports a process's memory.
			if named++; !exposed && (runtime.GOOS == "linux" || name != "process_resident_memory_bytes") {
				t.Errorf("the engine has no %s", series[0])
			}
		}
	}
	if named < len(queries) {
		t.Errorf("found %d series in %d queries", named, len(queries))
	}

	manual := string(o.repositoryFile("docs/operations.md"))
	for _, rule := range o.alertRules() {
		if !strings.Contains(manual, "`"+rule.Alert+"`") {
			t.Errorf("the manual lacks the alert %s", rule.Alert)
		}
	}
	for _, line := range scraped {
		if words := strings.Fields(line); strings.HasPrefix(line, "# TYPE barid_") && !strings.Contains(manual, "`"+words[2]+"`") {
			t.Errorf("the manual lacks the metric %s", words[2])
		}
	}
}

func TestMetricsFollowWhatHappens(t *testing.T) {
	o := embedded(t).with(testbed.Settings{"schedules.live": "10ms"}).start()
	key, release := o.monitorKey(), make(chan struct{})
	merchant := testbed.NewReceiver(t, testbed.Hold(release))
	_, err := o.api.CreateEndpoint(t.Context(), account, client.NewEndpoint{URL: merchant.URL, Mode: webhook.Live})
	expect.OK(o, err)

	o.call(http.MethodPost, "/v1/pause", o.adminKey())
	o.publish(1)
	o.publish(1)
	o.shows(key, `barid_paused 1`, `barid_publishes_total{result="accepted"} 1`, `barid_publishes_total{result="replayed"} 1`)
	testbed.Eventually(t, "a late delivery", func() bool { return !slices.Contains(o.scrape(key), `barid_oldest_due_seconds 0`) })

	o.call(http.MethodPost, "/v1/resume", o.adminKey())
	o.shows(key, `barid_in_flight 1`, `barid_scheduler 1`, `barid_sending_stalled 0`, `barid_database_up 1`)
	close(release)
	o.shows(key, `barid_in_flight 0`, `barid_attempts_total{mode="live",outcome="succeeded"} 1`, `barid_oldest_due_seconds 0`)

	merchant.Handle(testbed.Statuses(http.StatusInternalServerError))
	o.publish(2)
	o.shows(key, `barid_attempts_total{mode="live",outcome="status"} 2`, `barid_deliveries_failed_total{mode="live"} 1`,
		`barid_first_attempt_seconds_count{mode="live"} 2`, `barid_disabled_endpoints{mode="live"} 1`,
		`barid_mail_total{fate="nobody_told"} 1`, `barid_mail_backlog 0`)
}

func TestMetricsTellOfRedisAndPostgresBeingDown(t *testing.T) {
	t.Parallel()
	postgres, redis := testbed.NewPostgres(t), testbed.NewRedis(t)
	database, err := postgres.NewDatabase()
	o := &operator{T: t, env: testbed.Base().With(testbed.Settings{"database_url": database, "redis_url": redis.URL()})}
	expect.OK(o, err)
	key := o.start().monitorKey()
	o.shows(key, `barid_sending_stalled 0`, `barid_database_up 1`)
	redis.Kill()
	o.shows(key, `barid_sending_stalled 1`, `barid_database_up 1`)
	expect.OK(o, postgres.Kill())
	o.shows(key, `barid_database_up 0`)
}
