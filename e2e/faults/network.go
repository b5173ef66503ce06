package faults

import (
	"time"

	"github.com/barid/barid/e2e/testbed"
)

var (
	cutOffFromPostgres = fault{strike: (*rig).cutOffFromPostgres, repeats: 1, aimed: true}
	cutOffFromRedis    = fault{strike: (*rig).cutOffFromRedis}
)

// apart makes the first node a scheduler that alone goes through the taps.
var apart = plan{roles: []testbed.Role{testbed.RoleAPI, testbed.RoleWorker}, prepare: func(r *rig) {
	direct := r.settings
	r.useTaps()
	r.addNode(testbed.RoleWorker)
	r.awaitScheduler()
	r.settings = direct
}}

func cutAll(_, _ []byte) bool { return true }

// cutOffFromPostgres leaves a worker with results that it can write only after
// another has sent those deliveries again. Meanwhile it still reaches the queue.
func (r *rig) cutOffFromPostgres() {
	n := r.nodes[0]
	r.awaitBusy(n)
	defer r.sqlTap.meddle(cutAll)()
	mend := time.Now().Add(claimLease + time.Second)
	r.leaveToTheOthers()
	r.await("the worker to stop taking tasks that it cannot claim", func() bool {
		before := n.gauges()["barid_released_total"]
		r.awaitFlow()
		r.awaitFlow()
		return before > 0 && n.gauges()["barid_released_total"] == before
	})
	time.Sleep(time.Until(mend))
}

// cutOffFromRedis leaves the scheduler able to keep its lease, but not to send.
func (r *rig) cutOffFromRedis() {
	defer r.redisTap.meddle(cutAll)()
	r.leaveToTheOthers()
}
