package faults

import (
	"net/http"
	"strings"
	"time"

	"github.com/barid/barid/e2e/testbed"
	"github.com/barid/barid/webhook"
)

// progress is how many events or requests show that work is flowing.
const progress = 10

func (r *rig) await(what string, done func() bool) {
	r.t.Helper()
	testbed.Eventually(r.t, what, done)
}

// dawdle lets the next blow fall at a random moment.
func (r *rig) dawdle() { time.Sleep(time.Duration(r.random.Int64N(int64(500 * time.Millisecond)))) }

func (r *rig) arrived() (n int) {
	r.ledger.with(func(run *run) { n = len(run.arrivals) })
	return n
}

// duplicates counts the requests so far that repeated an attempt.
func (r *rig) duplicates() int {
	type try struct {
		delivery webhook.DeliveryID
		attempt  int8
	}
	var arrivals []arrival
	r.ledger.with(func(run *run) { arrivals = run.arrivals }) // it is only appended to
	tries := make(map[try]bool, len(arrivals))
	for _, a := range arrivals {
		tries[try{a.delivery, a.attempt}] = true
	}
	return len(arrivals) - len(tries)
}

func (r *rig) awaitAcks() {
	r.t.Helper()
	before := r.publisher.acked.Load()
	r.await("more events to be acknowledged", func() bool { return r.publisher.acked.Load() >= before+progress })
}

func (r *rig) awaitFlow() {
	r.t.Helper()
	before := r.arrived()
	r.awaitAcks()
	r.await("more requests to arrive", func() bool { return r.arrived() >= before+progress })
}

// awaitCaughtUp waits until every delivery made so far has ended.
func (r *rig) awaitCaughtUp() {
	r.t.Helper()
	var newest int64
	r.await("the newest delivery", func() bool {
		var err error
		newest, err = r.db.number(r.t.Context(), `SELECT max(id) FROM deliveries`)
		return err == nil
	})
	r.await("the deliveries so far to end", func() bool {
		left, err := r.db.number(r.t.Context(), `SELECT count(*) FROM pending WHERE id <= $1`, newest)
		return err == nil && left == 0
	})
}

func (r *rig) drain() error {
	return testbed.Poll(testbed.Patience, "the backlog to drain", func() bool {
		left, err := r.db.number(r.t.Context(), `SELECT count(*) FROM pending`)
		return err == nil && left == 0
	})
}

func (r *rig) awaitRefusal() {
	r.t.Helper()
	before, _, _ := r.publisher.refusals.sum()
	r.await("a publish to be refused", func() bool {
		count, _, _ := r.publisher.refusals.sum()
		return count > before
	})
}

// awaitStall waits until each node reports that nothing is being sent. That
// makes a worker unready, but not a node that still takes events.
func (r *rig) awaitStall() {
	r.t.Helper()
	r.awaitHealth("a stall", func(n node, h health) bool {
		return strings.HasPrefix(h.Sending, "stalled") && (h.status == http.StatusOK) == (n.role != testbed.RoleWorker)
	})
}

func (r *rig) awaitDatabaseDown() {
	r.t.Helper()
	r.awaitHealth("that the database is down", func(_ node, h health) bool {
		return h.status == http.StatusServiceUnavailable && h.Database != "ok"
	})
}

func (r *rig) awaitReady() {
	r.t.Helper()
	r.awaitHealth("that all is well", func(_ node, h health) bool { return h == health{http.StatusOK, "ok", "ok"} })
}

func (r *rig) awaitHealth(what string, shows func(node, health) bool) {
	r.t.Helper()
	for _, n := range r.nodes {
		var last health
		if err := testbed.Poll(testbed.Patience, "/readyz to report "+what, func() bool {
			last = n.health()
			return shows(n, last)
		}); err != nil {
			r.t.Fatalf("%v; the %s node says %+v", err, n.role, last)
		}
	}
}
