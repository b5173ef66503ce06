package main

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/barid/barid/bench/load"
	"github.com/barid/barid/e2e/testbed"
)

// A setup is something that takes events and sends webhooks.
type setup string

const (
	embedded setup = "embedded"
	postgres setup = "postgres"
	relay    setup = "relay"
	peer     setup = "peer" // the engine that -target describes
)

func (s setup) barid() bool { return s == embedded || s == postgres }

func (b *bench) title(s setup) string {
	switch s {
	case peer:
		return b.peer.Name
	case postgres:
		return "Postgres + Asynq"
	default:
		return string(s)
	}
}

const standardAccounts = 100

// A plan says how a rig differs from that of the standard load.
type plan struct {
	accounts, fanOut int
	maxInFlight      int // of each endpoint
	behaviour        load.Behaviour
	https            bool
	settings         testbed.Settings
	workers          int       // processes beside one for the API; 0 is a single process for both
	link             *slowLink // between Barid and its servers
}

// A rig is a freshly started set-up with its merchants, warmed up. Only the
// peer is not ours to start, and gets new accounts instead.
type rig struct {
	*load.Driver
	receiver  *load.Receiver
	merchants load.Merchants
	draws     uint64 // of random events

	barid    *testbed.Barid
	settings testbed.Settings
	dir      string
	closers  []func()
}

// withRig lends use a rig, and then removes all trace of it.
func (b *bench) withRig(ctx context.Context, s setup, p plan, use func(*rig) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	dir, err := os.MkdirTemp("", "barid-bench-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	r := &rig{dir: dir, settings: testbed.Base().With(p.settings)}
	defer func() {
		for _, stop := range slices.Backward(r.closers) {
			stop()
		}
	}()

	var secure *tls.Config
	if p.https {
		if secure, err = r.certify(); err != nil {
			return err
		}
	}
	target := b.peer
	switch s {
	case relay:
		target, err = r.startRelay(ctx)
	case embedded, postgres:
		target, err = r.startBarid(ctx, s, p)
	case peer:
		// It goes on running, and may put off work such as writing its history.
		r.closers = append(r.closers, func() { awaitQuiet(ctx, b.peer.Processes) })
	}
	if err != nil {
		return err
	}
	r.Driver = load.NewDriver(target, b.seed)
	if r.receiver, err = r.Listen(ctx, p.behaviour, secure); err != nil {
		return err
	}
	if r.merchants, err = r.AddMerchants(ctx, r.receiver, cmp.Or(p.accounts, standardAccounts), max(p.fanOut, 1)); err != nil {
		return err
	}
	if _, err := r.deliver(ctx, load.Load{Events: b.count(500)/r.merchants.FanOut + 1}); err != nil {
		return err
	}
	return use(r)
}

func (r *rig) startBarid(ctx context.Context, s setup, p plan) (*load.Target, error) {
	processes := map[string][]int{}
	r.settings["data_dir"] = r.dir + "/data"
	if s == postgres {
		if err := r.startServers(ctx, p.link, processes); err != nil {
			return nil, err
		}
	}
	roles := []testbed.Role{testbed.RoleAll}
	if p.workers > 0 {
		roles = append(slices.Repeat([]testbed.Role{testbed.RoleWorker}, p.workers), testbed.RoleAPI)
	}
	for _, role := range roles {
		if err := r.launch(role); err != nil {
			return nil, err
		}
		processes["engine"] = append(processes["engine"], r.barid.PID())
	}
	address, err := netip.ParseAddrPort(r.barid.Addr)
	target := load.Barid(address, testbed.AdminKey)
	target.Processes = processes
	if p.maxInFlight > 0 {
		target.Endpoint.Body = fmt.Sprintf(`{"max_in_flight":%d,%s`, p.maxInFlight, target.Endpoint.Body[1:])
	}
	return target, err
}

func (r *rig) launch(role testbed.Role) error {
	barid, err := testbed.StartBarid(role, r.settings)
	if err != nil {
		return err
	}
	r.barid, r.closers = barid, append(r.closers, barid.Close)
	return nil
}

// startServers starts a Postgres of its own for each rig, so that no row pays
// for the vacuum and checkpoints of the one before.
func (r *rig) startServers(ctx context.Context, link *slowLink, processes map[string][]int) error {
	database, err := testbed.StartPostgres()
	if err != nil {
		return err
	}
	r.closers = append(r.closers, database.Stop)
	redis, err := testbed.StartRedis()
	if err != nil {
		return err
	}
	r.closers = append(r.closers, redis.Stop)
	pids, err := database.PIDs()
	if err != nil {
		return err
	}
	processes["postgres"], processes["redis"] = pids[:1], []int{redis.PID()}
	if r.settings["database_url"], err = database.NewDatabase(); err != nil {
		return err
	}
	r.settings["redis_url"] = redis.URL()
	if link == nil {
		return nil
	}
	for setting, server := range map[string]string{"database_url": database.Addr, "redis_url": redis.Addr} {
		proxy, err := link.to(ctx, server)
		if err != nil {
			return err
		}
		r.settings[setting] = strings.Replace(r.settings[setting], server, proxy, 1)
	}
	return nil
}

// restart stops Barid cleanly and starts it again with changed settings. It
// returns the time from the start to being ready.
func (r *rig) restart(ctx context.Context, changes testbed.Settings) (time.Duration, error) {
	if err := r.barid.Stop(); err != nil {
		return 0, err
	}
	r.settings = r.settings.With(changes).With(testbed.Settings{"listen": r.barid.Addr})
	began, launched := time.Now(), make(chan error, 1)
	go func() { launched <- r.launch(testbed.RoleAll) }()
	// Ask from here, since the testbed looks too seldom to time a start.
	err := load.Await(ctx, "answers from /readyz", 1, func() int {
		if r.get(ctx, "/readyz", nil) != nil {
			return 0
		}
		return 1
	})
	took := time.Since(began)
	err = errors.Join(<-launched, err)
	r.Processes["engine"] = []int{r.barid.PID()}
	return took, err
}

func (r *rig) get(ctx context.Context, path string, reply any) error {
	return r.Call(ctx, load.Request{Method: http.MethodGet, Path: path}, reply)
}

func (r *rig) post(ctx context.Context, path, body string, reply any) error {
	return r.Call(ctx, load.Request{Method: http.MethodPost, Path: path, Body: body}, reply)
}

// deliver publishes a load to the rig's merchants, and waits for all of it.
func (r *rig) deliver(ctx context.Context, l load.Load) (*load.Ledger, error) {
	l.To = r.merchants
	ledger, err := r.Publish(ctx, l)
	if err != nil {
		return nil, err
	}
	return ledger, ledger.Wait(ctx)
}

// bulk returns the quickest load that stores a number of events in Barid.
func bulk(to load.Merchants, events int) load.Load {
	return load.Load{To: to, Events: events, Batch: 250, Publishers: 4}
}
