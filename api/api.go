// Package api serves the REST API, the health checks and the metrics. It turns
// requests into calls of package ops, and decides nothing itself.
package api

import (
	"log/slog"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/time/rate"

	"github.com/barid/barid/api/ops"
	"github.com/barid/barid/webhook"
)

// Options holds what the handler serves.
type Options struct {
	Ops     *ops.Service
	Log     *slog.Logger
	Metrics *prometheus.Registry
	// Console serves everything under /console.
	Console http.Handler
	// WorkerOnly leaves nothing but health and metrics.
	WorkerOnly bool
}

type server struct {
	Options
	publishes publishCounters
	// failures keeps an outage under load from flooding the log.
	failures rate.Sometimes
}

// New returns the handler of everything that a process serves.
func New(o Options) http.Handler {
	s := &server{Options: o, publishes: countPublishes(o.Metrics), failures: rate.Sometimes{Interval: 100 * time.Millisecond}}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", s.serveLiveness)
	mux.HandleFunc("GET /readyz", s.serveReadiness)
	mux.Handle("GET /metrics", s.metricsHandler())
	if o.WorkerOnly {
		mux.Handle("/", s.refuse(webhook.NotFound("a worker serves only /healthz, /readyz and /metrics; call a node with the role api or all")))
		return mux
	}

	routes := s.routes()
	paths := map[string]map[string]route{}
	for _, r := range routes {
		if paths[r.path] == nil {
			paths[r.path] = map[string]route{}
			mux.Handle(r.path, s.byMethod(paths[r.path]))
		}
		paths[r.path][r.method] = r
	}
	reference := newReference(routes)
	mux.HandleFunc("GET /openapi.json", reference.serveDocument)
	mux.HandleFunc("GET /docs", reference.servePage)
	if o.Console != nil {
		mux.Handle("/console", o.Console)
		mux.Handle("/console/", o.Console)
		mux.Handle("GET /{$}", http.RedirectHandler("/console", http.StatusFound))
	}
	mux.Handle("/", s.refuse(webhook.NotFound("there is no such path; /docs lists them")))
	return mux
}

// byMethod serves the routes of one path.
func (s *server) byMethod(routes map[string]route) http.HandlerFunc {
	return func(w http.ResponseWriter, req *http.Request) {
		r, ok := routes[req.Method]
		if !ok {
			allowed := strings.Join(slices.Sorted(maps.Keys(routes)), ", ")
			w.Header().Set("Allow", allowed)
			s.fail(w, req, &webhook.Problem{Status: http.StatusMethodNotAllowed, Title: "Method Not Allowed", Detail: "this path takes only " + allowed})
			return
		}
		caller, err := s.admit(req, r.needs)
		if err == nil {
			err = r.serve(w, req, caller)
		}
		if err != nil {
			s.fail(w, req, err)
		}
	}
}

// admit finds the caller, and turns a wrong role away before the body is read.
func (s *server) admit(req *http.Request, needs ops.Permission) (ops.Caller, error) {
	scheme, key, _ := strings.Cut(req.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return ops.Caller{}, webhook.Unauthorized("send a key in the header Authorization: Bearer <key>")
	}
	caller, err := s.Ops.Authenticate(req.Context(), strings.TrimSpace(key))
	if err != nil || needs == anyKey {
		return caller, err
	}
	return caller, caller.Require(needs)
}

func (s *server) refuse(problem *webhook.Problem) http.HandlerFunc {
	return func(w http.ResponseWriter, req *http.Request) { s.fail(w, req, problem) }
}
