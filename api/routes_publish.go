package api

import (
	"cmp"
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/barid/barid/api/ops"
	"github.com/barid/barid/store"
	"github.com/barid/barid/webhook"
)

const idempotencyHeader = "Idempotency-Key"

type batch struct {
	Events []webhook.Publication `json:"events" maxItems:"500"`
}

type batchResults struct {
	Results []webhook.BatchResult `json:"results" doc:"In the order of the events."`
}

func (s *server) publishRoutes() []route {
	one := declare[webhook.Publication, webhook.Receipt]("POST /v1/events", http.StatusAccepted, ops.Publish, "publishEvent", "Publish an event; the reply comes once it is durable")
	one.serve, one.idempotent = s.servePublish, true

	many := declare[batch, batchResults]("POST /v1/events/batch", http.StatusOK, ops.Publish, "publishEvents", "Publish up to 500 events; a bad one fails alone")
	many.serve = s.serveBatch

	return []route{one, many}
}

func (s *server) servePublish(w http.ResponseWriter, req *http.Request, c ops.Caller) error {
	draft, err := readEvent(w, req)
	if err != nil {
		s.publishes.refused.Inc()
		return err
	}
	results, err := s.publish(req, c, draft)
	if err != nil {
		return err
	}
	if results[0].Err != nil {
		return results[0].Err
	}
	return reply(w, http.StatusAccepted, &results[0].Receipt)
}

func readEvent(w http.ResponseWriter, req *http.Request) (ops.Draft, error) {
	body, err := readBody(w, req, webhook.MaxRequestBytes)
	if err != nil {
		return ops.Draft{}, err
	}
	draft, err := decodeEvent(body)
	key := req.Header.Get(idempotencyHeader)
	if draft.IdempotencyKey = cmp.Or(draft.IdempotencyKey, key); key != "" && key != draft.IdempotencyKey {
		draft.Reject(webhook.Invalid("idempotency_key", "differs from the %s header; send one of the two", idempotencyHeader))
	}
	return draft, err
}

func (s *server) serveBatch(w http.ResponseWriter, req *http.Request, c ops.Caller) error {
	drafts, err := readBatch(w, req)
	if err != nil {
		s.publishes.refused.Inc()
		return err
	}
	published, err := s.publish(req, c, drafts...)
	if err != nil {
		return err
	}
	results := make([]webhook.BatchResult, len(published))
	for i := range published {
		if p := &published[i]; p.Err == nil {
			results[i] = webhook.BatchResult{Status: http.StatusAccepted, Event: &p.Receipt}
		} else {
			problem := s.problemOf(req, p.Err)
			results[i] = webhook.BatchResult{Status: problem.Status, Error: problem}
		}
	}
	return reply(w, http.StatusOK, batchResults{results})
}

func readBatch(w http.ResponseWriter, req *http.Request) ([]ops.Draft, error) {
	// A publisher that relied on this header would double its events on a retry.
	if req.Header.Get(idempotencyHeader) != "" {
		return nil, webhook.Invalid(idempotencyHeader, "does not apply to a batch; give each event an idempotency_key")
	}
	body, err := readBody(w, req, webhook.MaxRequestBytes)
	if err != nil {
		return nil, err
	}
	return decodeBatch(body)
}

func (s *server) publish(req *http.Request, c ops.Caller, drafts ...ops.Draft) ([]store.Published, error) {
	results, err := s.Ops.Publish(req.Context(), c, drafts...)
	if err != nil {
		s.publishes.unavailable.Add(float64(len(drafts)))
		return nil, err
	}
	for i := range results {
		s.publishes.of(&results[i]).Inc()
	}
	return results, nil
}

type publishCounters struct{ accepted, replayed, refused, unavailable prometheus.Counter }

func countPublishes(registry prometheus.Registerer) publishCounters {
	by := promauto.With(registry).NewCounterVec(prometheus.CounterOpts{
		Name: "barid_publishes_total", Help: "Events handed in, by result.",
	}, []string{"result"}).WithLabelValues
	return publishCounters{by("accepted"), by("replayed"), by("refused"), by("unavailable")}
}

func (c publishCounters) of(p *store.Published) prometheus.Counter {
	switch {
	case p.Err != nil && asProblem(p.Err).Status == http.StatusServiceUnavailable:
		return c.unavailable
	case p.Err != nil:
		return c.refused
	case p.Receipt.Replayed:
		return c.replayed
	default:
		return c.accepted
	}
}
