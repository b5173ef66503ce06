package e2e

import (
	"errors"
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/barid/barid/e2e/testbed"
	"github.com/barid/barid/e2e/testbed/expect"
)

// A setup is one of the ways to run Barid.
type setup string

const (
	embedded    setup = "embedded"
	production  setup = "production"
	sqliteRedis setup = "sqlite+redis"
)

var bothSetups = []setup{embedded, production}

// The live and test schedules run out in under a second. The short one stands
// in for a wait of days: the patient profile uses it.
const (
	liveAttempts = 4
	testAttempts = 3
	publicURL    = "https://webhooks.platform.example"
)

var suiteSettings = testbed.Base().With(testbed.Settings{
	"public_url":      publicURL,
	"schedules.live":  "100ms,200ms,300ms",
	"schedules.test":  "100ms,100ms",
	"schedules.short": "1h",
	"profiles": `{
		patient: {base: xpay, schedule: short},
		tolerant: {base: xpay, auto_disable: false},
		brisk-qvard: {base: qvard, schedule: test}}`,
})

// An engine is all the processes of one installation.
type engine struct {
	setup     setup
	settings  testbed.Settings
	api       *testbed.Barid
	processes []*testbed.Barid // the API first, then any workers
	redis     *testbed.Redis
	smtp      *testbed.SMTP
}

func startEngine(s setup, changes testbed.Settings) (e *engine, err error) {
	e = &engine{setup: s}
	if e.smtp, err = testbed.StartSMTP(); err != nil {
		return nil, err
	}
	e.settings = suiteSettings.With(e.smtp.Settings()).With(changes)
	if s != embedded {
		if e.redis, err = testbed.StartRedis(); err != nil {
			return nil, err
		}
		e.settings["redis_url"] = e.redis.URL()
	}
	roles := []testbed.Role{testbed.RoleAll}
	if s == production {
		roles = []testbed.Role{testbed.RoleAPI, testbed.RoleWorker, testbed.RoleWorker}
		if e.settings["database_url"], err = testbed.CreateDatabase(); err != nil {
			return nil, err
		}
	}
	for _, role := range roles {
		process, err := testbed.StartBarid(role, e.settings)
		if err != nil {
			return nil, err
		}
		e.processes = append(e.processes, process)
	}
	e.api = e.processes[0]
	return e, nil
}

// stop ends every process with SIGTERM, and reports any that exits badly.
func (e *engine) stop() error {
	errs := make([]error, len(e.processes))
	var wg sync.WaitGroup
	for i, process := range e.processes {
		wg.Go(func() { errs[i] = process.Stop() })
	}
	wg.Wait()
	return errors.Join(errs...)
}

func (e *engine) restart() error {
	err := e.stop()
	for _, process := range e.processes {
		err = errors.Join(err, process.Restart())
	}
	return err
}

// close holds every engine of the suite to two more promises: no race or
// panic, and no secret or payload in the logs.
func (e *engine) close() (err error) {
	for _, process := range e.processes {
		process.Kill()
		err = errors.Join(err, process.Crash())
		for line := range strings.Lines(process.Logs()) {
			for _, secret := range []string{testbed.AdminKey, testbed.EncryptionKey, "whsec_", private} {
				if strings.Contains(line, secret) {
					err = errors.Join(err, fmt.Errorf("%s: the log shows %q: %s", e.setup, secret, line))
				}
			}
		}
		process.Close()
	}
	if e.redis != nil {
		e.redis.Stop()
	}
	e.smtp.Stop()
	return err
}

// showComplaints adds the engine's latest warnings to a failed test's output.
func (e *engine) showComplaints(t *testing.T) {
	for i, process := range e.processes {
		var complaints []string
		for line := range strings.Lines(process.Logs()) {
			if !strings.Contains(line, `"level":"INFO"`) && !strings.Contains(line, `"level":"DEBUG"`) {
				complaints = append(complaints, line)
			}
		}
		if t.Failed() && len(complaints) > 0 {
			t.Logf("process %d logged:\n%s", i, strings.Join(complaints[max(0, len(complaints)-5):], ""))
		}
	}
}

var shared = struct {
	sync.Mutex
	engines map[setup]*engine
}{engines: map[setup]*engine{}}

func sharedEngine(t *testing.T, s setup) *engine {
	shared.Lock()
	defer shared.Unlock()
	if shared.engines[s] == nil {
		e, err := startEngine(s, nil)
		expect.OK(t, err)
		shared.engines[s] = e
	}
	return shared.engines[s]
}

// ownEngine starts an engine that the test may stop, pause or misconfigure.
func ownEngine(t *testing.T, s setup, changes testbed.Settings) *engine {
	settings := testbed.Settings{"data_dir": filepath.Join(t.TempDir(), "data")}
	maps.Copy(settings, changes) // not With, which would drop the keys to unset
	e, err := startEngine(s, settings)
	expect.OK(t, err)
	t.Cleanup(func() {
		if err := e.close(); err != nil {
			t.Error(err)
		}
	})
	return e
}

// onShared runs a test on both set-ups, with an account of its own on an
// engine that other tests are using.
func onShared(t *testing.T, test func(*testing.T, *merchant)) {
	onBoth(t, sharedEngine, test)
}

// onOwn runs a test on both set-ups, with an engine of its own.
func onOwn(t *testing.T, changes testbed.Settings, test func(*testing.T, *merchant)) {
	onBoth(t, func(t *testing.T, s setup) *engine { return ownEngine(t, s, changes) }, test)
}

func onBoth(t *testing.T, engineFor func(*testing.T, setup) *engine, test func(*testing.T, *merchant)) {
	t.Parallel()
	for _, s := range bothSetups {
		t.Run(string(s), func(t *testing.T) {
			t.Parallel()
			e := engineFor(t, s)
			t.Cleanup(func() { e.showComplaints(t) })
			test(t, newMerchant(t, e))
		})
	}
}

func TestMain(m *testing.M) {
	// These tests mostly wait, so run more of them at once than there are
	// cores. A -parallel flag still wins, since it is parsed later.
	_ = flag.Set("test.parallel", "12")
	status := m.Run()
	for _, e := range shared.engines {
		if err := e.close(); err != nil {
			fmt.Println("FAIL:", err)
			status = 1
		}
	}
	os.Exit(status)
}
