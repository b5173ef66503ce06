package faults

import (
	"cmp"
	"database/sql"
	"hash/crc64"
	"math/rand/v2"
	"os"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/barid/barid/api/client"
	"github.com/barid/barid/e2e/testbed"
	"github.com/barid/barid/e2e/testbed/expect"
	"github.com/barid/barid/webhook"
)

// A setup is one of the two ways to run Barid.
type setup string

const (
	embedded   setup = "embedded"
	production setup = "production"
)

const (
	maxInFlight    = 32
	defaultGap     = 500 * time.Millisecond
	gapsInSchedule = 3
)

// A fault breaks something, sees that it is broken, and mends it.
type fault struct {
	strike func(*rig)
	// repeats is how many of its blows can lose the results of requests in
	// flight. With none, a single duplicate fails the run.
	repeats int
	// aimed says that it is meant to lose some. A blow can miss by a hair, so
	// it is struck until the merchants see a duplicate.
	aimed bool
}

// A plan says how a rig differs from the usual.
type plan struct {
	roles       []testbed.Role // in production; as a rule one API and two workers
	ownPostgres bool           // a server that the fault may break
	tapped      bool           // Postgres and Redis are reached through taps
	gap         time.Duration  // between attempts
	retention   time.Duration
	load        load // as a rule a trickle
	// prepare runs once the servers are up, before any node starts.
	prepare func(*rig)
}

// A rig is one installation with its merchants and its publisher. Only the
// test's goroutine may call its methods.
type rig struct {
	t      *testing.T
	setup  setup
	random *rand.Rand
	ledger *ledger

	settings testbed.Settings
	nodes    []node
	spared   *testbed.Barid // no fault kills or stops it
	postgres *testbed.Postgres
	redis    *testbed.Redis
	sqlTap   *tap
	redisTap *tap
	db       database
	skew     time.Duration // of the database's clock from the nodes'
	outage   outage        // the one under way

	admin     *client.Client
	publisher publisher
	merchants []*merchant
}

// newRig starts an installation. The same seed gives a test the same choices,
// though not the same timing.
func newRig(t *testing.T, on setup, p plan, seed uint64) *rig {
	r := &rig{t: t, setup: on, random: rand.New(rand.NewPCG(seed, crc64.Checksum([]byte(t.Name()), crc64.MakeTable(crc64.ISO))))}
	r.ledger = &ledger{began: time.Now(), run: run{
		timeout: timeout, maxInFlight: maxInFlight, purging: p.retention > 0, sightings: map[webhook.DeliveryID]sighting{},
	}}
	r.publisher.ledger = r.ledger

	roles := []testbed.Role{testbed.RoleAll}
	if on == embedded {
		r.useSQLite()
	} else {
		r.useServers(p)
		if roles = p.roles; roles == nil {
			roles = []testbed.Role{testbed.RoleAPI, testbed.RoleWorker, testbed.RoleWorker}
		}
	}
	r.configure(p)
	if p.prepare != nil {
		p.prepare(r)
	}
	for _, role := range roles {
		r.addNode(role)
	}

	var watching sync.WaitGroup
	watching.Go(func() { r.db.watch(t.Context(), r.ledger) })
	t.Cleanup(func() {
		watching.Wait()
		expect.OK(t, r.db.Close())
	})
	return r
}

func (r *rig) useSQLite() {
	r.settings = testbed.Embedded(r.t)
	var err error
	r.db.DB, err = openSQLite(r.settings["data_dir"], "ro")
	expect.OK(r.t, err)
}

func (r *rig) useServers(p plan) {
	createDatabase := testbed.CreateDatabase
	if p.ownPostgres {
		r.postgres = testbed.NewPostgres(r.t)
		createDatabase = r.postgres.NewDatabase
	}
	databaseURL, err := createDatabase()
	expect.OK(r.t, err)
	r.db.DB, err = sql.Open("pgx", databaseURL)
	expect.OK(r.t, err)

	r.redis = testbed.NewRedis(r.t)
	r.settings = testbed.Base().With(testbed.Settings{"database_url": databaseURL, "redis_url": r.redis.URL()})
	if p.tapped {
		r.useTaps()
	}
}

// useTaps applies to the nodes that are added from now on.
func (r *rig) useTaps() {
	r.sqlTap, r.redisTap = newTap(r.t, r.settings["database_url"]), newTap(r.t, r.settings["redis_url"])
	r.settings = r.settings.With(testbed.Settings{"database_url": r.sqlTap.url, "redis_url": r.redisTap.url})
}

func (r *rig) configure(p plan) {
	var gaps []string
	for range gapsInSchedule {
		gap := cmp.Or(p.gap, defaultGap)
		r.ledger.gaps, gaps = append(r.ledger.gaps, gap), append(gaps, gap.String())
	}
	r.settings["schedules.live"] = strings.Join(gaps, ",")
	r.settings["schedules.short"] = r.settings["schedules.live"]
	r.settings["delivery.timeout"] = timeout.String()
	r.settings["delivery.max_in_flight"] = strconv.Itoa(maxInFlight)
	// Parsing the system's certificates can outlast an attempt on a busy machine.
	r.settings["SSL_CERT_FILE"], r.settings["SSL_CERT_DIR"] = os.DevNull, r.t.TempDir()
	if p.retention > 0 {
		r.settings["retention"] = p.retention.String()
	}
}

func (r *rig) addNode(role testbed.Role) {
	n := node{testbed.NewBarid(r.t, role, r.settings), role}
	r.nodes = append(r.nodes, n)
	if role == testbed.RoleWorker {
		return
	}
	expect.OK(r.t, r.publisher.addNode(n.URL()))
	if r.admin == nil {
		var err error
		r.admin, err = client.New(n.URL(), testbed.AdminKey)
		expect.OK(r.t, err)
	}
}

// addMerchant gives an account one more endpoint. A merchant that fails for
// long needs the profile qvard, which is never disabled.
func (r *rig) addMerchant(account webhook.AccountID, profile webhook.Profile, c conduct) *merchant {
	m := &merchant{endpoint: &endpoint{account: account, profile: profile, conduct: c}, ledger: r.ledger, skew: r.skew}
	m.listen(r.t)
	created, err := r.admin.CreateEndpoint(r.t.Context(), account, client.NewEndpoint{
		URL: m.url, Mode: webhook.Live, Profile: profile.Name, EventTypes: []webhook.TypePattern{webhook.TypePattern(eventType)},
	})
	expect.OK(r.t, err)
	m.mu.Lock()
	defer m.mu.Unlock()
	m.id, m.secrets = created.ID, []webhook.Secret{created.Secret}
	r.ledger.with(func(run *run) { run.endpoints = append(run.endpoints, m.endpoint) })
	r.merchants = append(r.merchants, m)
	return m
}

// addUsualMerchants sees to it that a fault finds deliveries in every state:
// in flight, waiting for a retry, and about to fail for good. With a number of
// accounts that three does not divide, each sees all that its conduct can do.
func (r *rig) addUsualMerchants() {
	r.addMerchant("slow", webhook.Standard, always(acceptSlowly))
	r.addMerchant("pair", webhook.XPay, always(accept))
	r.addMerchant("pair", webhook.Standard, always(acceptSlowly))
	r.addMerchant("flaky", webhook.XPay, flaky)
	r.addMerchant("picky", webhook.Qvard, picky)
	r.publisher.accounts = []webhook.AccountID{"slow", "pair", "flaky", "picky"}
}

// underLoad runs work while events are published.
func (r *rig) underLoad(l load, work func()) {
	var over atomic.Bool
	r.whilePublishing(l, func(want int) int {
		if over.Load() {
			return 0
		}
		return want
	}, func() {
		defer over.Store(true)
		work()
	})
}

// whilePublishing runs work beside [publisher.publish], and waits for both.
func (r *rig) whilePublishing(l load, take func(want int) int, work func()) {
	ended := make(chan error, 1)
	go func() { ended <- r.publisher.publish(r.t.Context(), l, take) }()
	work()
	expect.OK(r.t, <-ended)
}

func (r *rig) suffer(f fault) {
	const maxStrikes = 5
	before := r.duplicates()
	for range maxStrikes {
		r.outage = outage{span: span{from: r.ledger.now()}, repeats: f.repeats}
		f.strike(r)
		r.outage.to = cmp.Or(r.outage.to, r.ledger.now())
		r.outage.owed = max(r.outage.owed, r.outage.to)
		r.ledger.with(func(run *run) { run.outages = append(run.outages, r.outage) })
		r.awaitReady()
		if !f.aimed {
			return
		}
		if r.awaitCaughtUp(); r.duplicates() > before {
			return
		}
	}
	r.t.Fatalf("%d strikes caught no request in flight", maxStrikes)
}

// leaveToTheOthers waits while the remaining nodes make up for one that is
// gone. Nobody mends anything, so the time to recover runs from now.
func (r *rig) leaveToTheOthers() {
	r.outage.to = r.ledger.now()
	r.awaitAcks()
	r.outage.owed = r.ledger.now()
	r.awaitCaughtUp()
}

// judge lets the backlog drain, stops the nodes and checks the run.
func (r *rig) judge() verdict {
	if err := r.drain(); err != nil {
		r.t.Error(err) // the checker says which deliveries are left
	}
	for _, n := range r.nodes {
		expect.OK(r.t, n.Stop())
	}
	all, err := r.db.deliveries(r.t.Context())
	expect.OK(r.t, err)
	var v verdict
	r.ledger.with(func(run *run) {
		run.stored = all
		if v = check(run); len(v.breaches) > 0 {
			r.t.Errorf("breaches of each promise: %v; outages: %v\n%s", v.breaches, run.outages, strings.Join(v.examples, "\n"))
		}
	})
	if _, _, improper := r.publisher.refusals.sum(); improper != "" {
		r.t.Errorf("a publish was answered %s", improper)
	}
	return v
}
