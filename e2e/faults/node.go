package faults

import (
	"encoding/json"
	"io"
	"net/http"
	"strconv"
	"strings"

	"github.com/barid/barid/e2e/testbed"
)

// A node is one process of an installation.
type node struct {
	*testbed.Barid
	role testbed.Role
}

var prober = &http.Client{Timeout: callTimeout}

// get returns a status of zero if the node does not answer.
func (n node) get(path string) (status int, body []byte) {
	req, err := http.NewRequest(http.MethodGet, n.URL()+path, nil)
	if err != nil {
		return 0, nil
	}
	req.Header.Set("Authorization", "Bearer "+testbed.AdminKey)
	resp, err := prober.Do(req)
	if err != nil {
		return 0, nil
	}
	defer resp.Body.Close()
	if body, err = io.ReadAll(resp.Body); err != nil {
		return 0, nil
	}
	return resp.StatusCode, body
}

// health is the answer of /readyz.
type health struct {
	status            int
	Database, Sending string
}

func (n node) health() health {
	status, body := n.get("/readyz")
	h := health{status: status}
	if json.Unmarshal(body, &h) != nil {
		return health{}
	}
	return h
}

// gauges are a node's metrics by name, labels included.
type gauges map[string]float64

func (n node) gauges() gauges {
	_, body := n.get("/metrics")
	values := gauges{}
	for line := range strings.Lines(string(body)) {
		name, text, _ := strings.Cut(strings.TrimSpace(line), " ")
		if value, err := strconv.ParseFloat(text, 64); err == nil {
			values[name] = value
		}
	}
	return values
}

// busyWorker returns the scheduler, or another worker, with requests in flight.
func (r *rig) busyWorker(scheduler bool) node {
	return r.awaitNode("a worker to have requests in flight", func(g gauges) bool {
		return isBusy(g) && isScheduler(g) == scheduler
	})
}

func (r *rig) awaitBusy(n node) {
	r.await("the worker to have requests in flight", func() bool { return isBusy(n.gauges()) })
}

func (r *rig) awaitScheduler() node { return r.awaitNode("a scheduler", isScheduler) }

func isBusy(g gauges) bool      { return g["barid_in_flight"] > 0 }
func isScheduler(g gauges) bool { return g["barid_scheduler"] == 1 }

func (r *rig) findNode(shows func(gauges) bool) (node, bool) {
	for _, n := range r.nodes {
		if shows(n.gauges()) {
			return n, true
		}
	}
	return node{}, false
}

func (r *rig) awaitNode(what string, shows func(gauges) bool) (n node) {
	r.await(what, func() (found bool) {
		n, found = r.findNode(shows)
		return found
	})
	return n
}

// noteFreezes counts the times that a busy machine froze a worker past a deadline.
func (r *rig) noteFreezes() {
	for _, n := range r.nodes {
		r.ledger.with(func(run *run) { run.freezes += strings.Count(n.Logs(), "this process stood still") })
	}
}
