package faults

import (
	"cmp"
	"runtime"
	"testing"
	"time"

	"github.com/barid/barid/e2e/testbed/expect"
	"github.com/barid/barid/webhook"
)

type scenario struct {
	name  string
	on    []setup
	fault fault
	plan  plan
}

var (
	onEmbedded   = []setup{embedded}
	onProduction = []setup{production}
	onBoth       = []setup{embedded, production}
)

func skewed(by time.Duration) plan {
	return plan{ownPostgres: true, prepare: func(r *rig) { r.skewClock(by) }}
}

var scenarios = []scenario{
	{"Barid: kill -9 three times", onBoth, killNodes, plan{load: stream}},
	{"Barid: a worker frozen past its lease", onProduction, freezeWorker, plan{}},
	{"Barid: the scheduler frozen past its lease", onBoth, freezeScheduler, plan{}},
	{"Barid: rolling restart", onBoth, rollingRestart, plan{}},
	{"Barid: down for two steps of a schedule", onBoth, longStop, plan{gap: 1500 * time.Millisecond}},
	{"Barid: a second process on the data folder", onEmbedded, secondProcess, plan{}},
	{"Barid: three nodes migrate at once, then a rolling restart", onProduction, rollingRestart, plan{tapped: true, prepare: (*rig).migrateTogether}},

	{"Redis: flushed twice", onProduction, flushRedis, plan{load: stream}},
	{"Redis: killed", onProduction, killRedis, plan{}},
	{"Redis: full", onProduction, fillRedis, plan{}},
	{"Redis: unresponsive", onProduction, freezeRedis, plan{}},
	{"Redis: restored from an old snapshot", onProduction, oldSnapshot, plan{}},
	{"Redis: tasks queued past their lease", onProduction, staleTasks, plan{}},
	{"Redis: tasks that cannot be decoded", onProduction, garbleTasks, plan{}},
	{"Redis: every wake-up lost", onProduction, loseHints, plan{tapped: true}},

	{"Database: killed", onProduction, killPostgres, plan{ownPostgres: true}},
	{"Database: unresponsive", onProduction, freezePostgres, plan{ownPostgres: true}},
	{"Database: sessions cut three times", onProduction, cutSessions, plan{}},
	{"Database: reply to a publish lost", onProduction, losePublishReply, plan{tapped: true}},
	{"Database: reply to a claim lost", onProduction, loseClaimReply, plan{tapped: true}},
	{"Database: reply to a result lost", onProduction, loseResultReply, plan{tapped: true}},
	{"Database: write of a 200 fails once", onProduction, failResultWrite, plan{tapped: true}},
	{"Database: writes blocked", onBoth, stallWrites, plan{}},

	{"Network: the scheduler cut off from Postgres past its lease", onProduction, cutOffFromPostgres, apart},
	{"Network: the scheduler cut off from Redis", onProduction, cutOffFromRedis, apart},

	{"Races: rotate, resend, disable and delete", onBoth, raceChanges, plan{}},
	{"Races: resend against the purge", onBoth, racePurge, plan{retention: 2 * time.Second}},
}

// linuxScenarios need prlimit and libfaketime.
var linuxScenarios = []scenario{
	{"Database: disk full", onEmbedded, fillDisk, plan{}},
	{"Clocks: nodes 5 h behind, the scheduler killed", onProduction, killScheduler, skewed(5 * time.Hour)},
	{"Clocks: nodes 5 h ahead, the scheduler killed", onProduction, killScheduler, skewed(-5 * time.Hour)},
}

func TestPromisesHoldThroughEachFault(t *testing.T) {
	t.Parallel()
	all := scenarios
	if runtime.GOOS == "linux" {
		all = append(all, linuxScenarios...)
	}
	for _, s := range all {
		for _, on := range s.on {
			t.Run(s.name+"/"+string(on), func(t *testing.T) {
				t.Parallel()
				s.run(t, on)
			})
		}
	}
}

func (s scenario) run(t *testing.T, on setup) {
	r := newRig(t, on, s.plan, *seed)
	r.addUsualMerchants()
	r.underLoad(cmp.Or(s.plan.load, trickle), func() {
		r.awaitFlow()
		r.suffer(s.fault)
		r.awaitFlow()
	})
	r.report(s.name)
}

// The stalling endpoints hold minutes of work, so healthy deliveries that
// queued behind them would be later than the checker allows.
func TestHostileReceiversHarmOnlyThemselves(t *testing.T) {
	t.Parallel()
	const backlog, events = 2000, 12
	for _, on := range onBoth {
		t.Run(string(on), func(t *testing.T) {
			t.Parallel()
			r := newRig(t, on, plan{}, *seed)
			swamped := r.addMerchant("swamped", webhook.Qvard, always(hang))
			r.publisher.accounts = []webhook.AccountID{"swamped"}
			expect.OK(t, r.publisher.insist(t.Context(), 0, r.publisher.reserve(backlog), backlog))

			r.addUsualMerchants()
			for _, a := range []answer{hang, dripHead, acceptThenDrip, reset, redirect, badCertificate} {
				r.addMerchant("pair", webhook.Qvard, always(a))
			}
			// They are few, since a hanging endpoint waits out its timeouts one after another.
			for range events {
				expect.OK(t, r.publisher.insist(t.Context(), 0, r.publisher.reserve(1), 1))
				r.dawdle()
			}
			r.await("all but the swamped endpoint to be done", func() bool {
				left, err := r.db.number(t.Context(), `SELECT count(*) FROM pending WHERE endpoint <> $1`, int64(swamped.id))
				return err == nil && left == 0
			})
			r.delete(swamped)
			r.noteFreezes()
			r.report("Receivers: hang, drip, reset, redirect, bad certificate")
		})
	}
}
