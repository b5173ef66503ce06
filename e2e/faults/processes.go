package faults

import (
	"context"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"github.com/barid/barid/e2e/testbed"
	"github.com/barid/barid/e2e/testbed/expect"
)

var (
	killNodes       = fault{strike: (*rig).killNodes, repeats: kills, aimed: true}
	killScheduler   = fault{strike: func(r *rig) { r.killForGood(r.busyWorker(true)) }, repeats: 1, aimed: true}
	freezeWorker    = fault{strike: func(r *rig) { r.freeze(r.busyWorker(false)) }, repeats: 1, aimed: true}
	freezeScheduler = fault{strike: func(r *rig) { r.freeze(r.busyWorker(true)) }, repeats: 1, aimed: true}
	rollingRestart  = fault{strike: (*rig).rollingRestart}
	longStop        = fault{strike: (*rig).longStop}
	secondProcess   = fault{strike: (*rig).secondProcess}
)

const kills = 3

// victims returns the nodes that may be ended, in random order.
func (r *rig) victims() (nodes []node) {
	for _, i := range r.random.Perm(len(r.nodes)) {
		if r.nodes[i].Barid != r.spared {
			nodes = append(nodes, r.nodes[i])
		}
	}
	return nodes
}

// killNodes spreads its blows, so that in production each role takes one.
func (r *rig) killNodes() {
	victims := r.victims()
	for i := range kills {
		r.dawdle()
		expect.OK(r.t, victims[i%len(victims)].Restart())
	}
}

// killForGood keeps a worker down until the other has done its work.
func (r *rig) killForGood(n node) {
	n.Kill()
	r.leaveToTheOthers()
	expect.OK(r.t, n.Restart())
}

// freeze stops a worker past its leases, and until any other has done its
// work. It wakes up with answers that it has not read, and timers long past.
func (r *rig) freeze(n node) {
	expect.OK(r.t, n.Signal(syscall.SIGSTOP))
	thaw := time.Now().Add(claimLease + time.Second)
	if r.setup == production {
		r.leaveToTheOthers()
	}
	time.Sleep(time.Until(thaw))
	expect.OK(r.t, n.Signal(syscall.SIGCONT))
}

func (r *rig) rollingRestart() {
	for _, n := range r.victims() {
		r.dawdle()
		if n.role != testbed.RoleAPI {
			r.awaitBusy(n)
		}
		expect.OK(r.t, n.Stop())
		expect.OK(r.t, n.Restart())
	}
}

// longStop keeps everything down for so long that two steps of a schedule are overdue.
func (r *rig) longStop() {
	r.await("a delivery to be in the middle of its schedule", func() bool {
		n, err := r.db.number(r.t.Context(), `SELECT count(*) FROM pending WHERE attempts = 2`)
		return err == nil && n > 0
	})
	for _, n := range r.nodes {
		expect.OK(r.t, n.Stop())
	}
	time.Sleep(2 * r.ledger.gaps[0])
	for _, n := range r.nodes {
		expect.OK(r.t, n.Restart())
	}
}

func (r *rig) secondProcess() {
	second, err := testbed.StartBarid(testbed.RoleAll, r.settings)
	if err == nil {
		second.Close()
		r.t.Fatal("a second process started on the same data folder")
	}
	if !strings.Contains(err.Error(), "another barid process is using "+r.settings["data_dir"]) {
		r.t.Errorf("the second process does not say why it stops: %v", err)
	}
}

// tool runs a program of the system and returns its output.
func (r *rig) tool(name string, args ...string) string {
	ctx, cancel := context.WithTimeout(r.t.Context(), testbed.Patience)
	defer cancel()
	out, err := exec.CommandContext(ctx, name, args...).CombinedOutput()
	if err != nil {
		r.t.Fatalf("%s: %v; `make deps` installs what the tests need\n%s", name, err, out)
	}
	return strings.TrimSpace(string(out))
}
