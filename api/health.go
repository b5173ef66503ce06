package api

import (
	"context"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/barid/barid/api/ops"
)

// probeTimeout keeps /readyz quick while the database hangs.
const probeTimeout = 800 * time.Millisecond

type readiness struct {
	Ready    bool   `json:"ready"`
	Database string `json:"database"`
	Sending  string `json:"sending"`
}

func (s *server) serveLiveness(w http.ResponseWriter, _ *http.Request) {
	write(w, http.StatusOK, typeJSON, []byte(`{"alive":true}`))
}

// serveReadiness keeps a node with the API in service through a stall in
// sending, since what it is given is safe in SQL meanwhile.
func (s *server) serveReadiness(w http.ResponseWriter, req *http.Request) {
	ctx, cancel := context.WithTimeout(req.Context(), probeTimeout)
	defer cancel()
	state := readiness{Ready: true, Database: "ok", Sending: "ok"}
	sending, err := s.Ops.Sending(ctx)
	if err != nil {
		sending.Stall = "the database does not answer"
	}
	if s.Ops.Writable() != nil {
		state.Ready, state.Database, sending.Stall = false, "takes no writes", "the database takes no writes"
	}
	switch {
	case sending.Stall != "":
		state.Ready, state.Sending = state.Ready && !s.WorkerOnly, "stalled: "+sending.Stall
	case sending.Paused:
		state.Sending = "paused"
	}
	status := http.StatusOK
	if !state.Ready {
		status = http.StatusServiceUnavailable
	}
	if err := reply(w, status, state); err != nil {
		s.fail(w, req, err)
	}
}

func (s *server) metricsHandler() http.HandlerFunc {
	metrics := promhttp.HandlerFor(s.Metrics, promhttp.HandlerOpts{})
	return func(w http.ResponseWriter, req *http.Request) {
		if _, err := s.admit(req, ops.Monitor); err != nil {
			s.fail(w, req, err)
			return
		}
		metrics.ServeHTTP(w, req)
	}
}
