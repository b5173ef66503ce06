//go:build soak

package faults

import (
	"flag"
	"fmt"
	"slices"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/barid/barid/e2e/testbed"
	"github.com/barid/barid/e2e/testbed/expect"
	"github.com/barid/barid/webhook"
)

var soakEvents = flag.Int("events", 1_000_000, "how many events each set-up takes in the soak")

// flood goes as fast as Barid does, but waits while maxBacklog deliveries are
// pending. Otherwise time to recover would measure the backlog, not the fault.
var flood = load{callers: 6, batch: 100}

const maxBacklog = 10_000

// A soak is three rounds of faults. The first may kill any node. The others
// spare one, which must need no more at rest after the third than after the second.
type soak struct {
	plan   plan
	rounds [3][]fault
}

var soaks = map[setup]soak{
	embedded: {rounds: [...][]fault{
		{killNodes, rollingRestart, fillDisk, killNodes},
		{fillDisk, stallWrites, secondProcess, fillDisk},
		{fillDisk, freezeScheduler, stallWrites, secondProcess},
	}},
	production: {
		plan: plan{roles: []testbed.Role{testbed.RoleAll, testbed.RoleAPI, testbed.RoleWorker}, ownPostgres: true, tapped: true},
		rounds: [...][]fault{
			{killNodes, flushRedis, killPostgres, rollingRestart, losePublishReply},
			{killNodes, killRedis, cutSessions, garbleTasks, loseResultReply},
			{freezeWorker, fillRedis, oldSnapshot, loseClaimReply, failResultWrite},
		},
	},
}

// Each set-up has the machine to itself.
func TestNothingIsLostOrLeakedThroughMixedFaults(t *testing.T) {
	for _, on := range onBoth {
		t.Run(string(on), func(t *testing.T) {
			s := soaks[on]
			r := newRig(t, on, s.plan, *seed)
			r.addUsualMerchants()
			r.addBusyMerchants()
			watched := r.nodes[0]
			var rests []footprint
			for round, faults := range s.rounds {
				for _, i := range r.random.Perm(len(faults)) {
					r.floodThrough(faults[i], *soakEvents/len(s.rounds)/len(faults)+1)
				}
				r.spared = watched.Barid
				expect.OK(t, r.drain())
				f, events := r.footprint(watched), int(r.publisher.acked.Load())
				rests = append(rests, f)
				t.Logf("round %d ends at %s with %d events: %s", round+1, r.ledger.now().Round(time.Second), events, f)
				footprints.add(string(on), strconv.Itoa(round+1), grouped(events), fmt.Sprint(f.mebibytes, " MiB"),
					grouped(f.goroutines), grouped(f.descriptors), grouped(f.redisKeys))
			}
			before, after := rests[1], rests[2]
			// Requests and tasks that have just ended take a moment to let go.
			if testbed.Poll(testbed.Patience, "a flat footprint", func() bool { after = r.footprint(watched); return after.within(before) }) != nil {
				t.Errorf("the footprint at rest grew from %s to %s", before, after)
			}
			r.report("Soak: mixed faults")
		})
	}
}

// addBusyMerchants gives 49 events in 50 to merchants that accept at once, so
// that the slow ones keep up.
func (r *rig) addBusyMerchants() {
	var busy []webhook.AccountID
	for i := range 14 {
		account := webhook.AccountID(fmt.Sprint("busy-", i))
		r.addMerchant(account, webhook.XPay, always(accept))
		busy = append(busy, account)
	}
	r.publisher.accounts = append(r.publisher.accounts, slices.Repeat(busy, len(busy))...)
}

// floodThrough publishes at least n events, with a fault a quarter of the way
// in. A fault needs traffic to the end, so past n the flood slows to a trickle.
func (r *rig) floodThrough(f fault, n int) {
	var taken atomic.Int64
	var mended atomic.Bool
	before := r.publisher.acked.Load()
	r.whilePublishing(flood, func(want int) int {
		if r.db.backlog.Load() > maxBacklog || taken.Load() >= int64(n) {
			time.Sleep(trickle.pause)
			want = 1
		}
		if taken.Add(int64(want)) >= int64(n+want) && mended.Load() {
			return 0
		}
		return want
	}, func() {
		defer mended.Store(true)
		r.await("the flood to be under way", func() bool { return r.publisher.acked.Load() >= before+int64(n/4) })
		r.suffer(f)
	})
}

// A footprint is what a node, and Redis, hold.
type footprint struct{ mebibytes, goroutines, descriptors, redisKeys int }

func (f footprint) String() string {
	return fmt.Sprintf("%d MiB, %d goroutines, %d descriptors, %d Redis keys", f.mebibytes, f.goroutines, f.descriptors, f.redisKeys)
}

// within leaves room for the garbage collector's timing and for idle
// connections. A leak of one in a thousand events, or of 200 bytes each, is past it.
func (f footprint) within(before footprint) bool {
	return f.mebibytes <= before.mebibytes+48 && f.goroutines <= before.goroutines+50 &&
		f.descriptors <= before.descriptors+200 && f.redisKeys <= before.redisKeys+20
}

func (r *rig) footprint(n node) footprint {
	g := n.gauges()
	f := footprint{mebibytes: int(g["process_resident_memory_bytes"]) >> 20, goroutines: int(g["go_goroutines"]), descriptors: int(g["process_open_fds"])}
	if f.mebibytes == 0 || f.goroutines == 0 || f.descriptors == 0 {
		r.t.Fatalf("/metrics lacks some of the footprint: %s", f)
	}
	if r.redis != nil {
		var err error
		f.redisKeys, err = strconv.Atoi(r.tellRedis("DBSIZE"))
		expect.OK(r.t, err)
	}
	return f
}
