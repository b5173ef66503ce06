package e2e

import (
	"net/http"
	"strings"
	"testing"

	"github.com/barid/barid/e2e/testbed/expect"
	"github.com/barid/barid/webhook"
)

func TestBadRequestNamesItsFieldAndTheCure(t *testing.T) {
	onShared(t, func(t *testing.T, m *merchant) {
		s := m.shop(nil, nil)
		good := m.event(paid, payment)
		for _, bad := range []struct {
			call, body string
			status     int
			says       string
		}{
			{"GET /v1/events?limit=many", "", 422, "limit: must be a whole number"},
			{"GET /v1/events?limit=201", "", 422, "limit: must be from 1 to 200"},
			{"GET /v1/events?since=yesterday", "", 422, "since: must be an RFC 3339 time"},
			{"GET /v1/events?undelivered=maybe", "", 422, "undelivered: must be true or false"},
			{"GET /v1/events?refrence=1042", "", 422, "refrence: is not a field"},
			{"GET /v1/events?mode=live&mode=test", "", 422, "mode: is given twice"},
			{"GET /v1/events?reference=%00", "", 422, "reference: must be valid UTF-8"},
			{"GET /v1/events?reference=%ff", "", 400, "UTF-8"},
			{"GET /v1/deliveries?endpoint=7", "", 422, "endpoint id"},
			{"GET /v1/events/1042", "", 404, "event id"},
			{"GET /v1/event", "", 404, "/docs"},
			{"DELETE /v1/events", "", 405, "GET, POST"},
			{"PATCH " + s.path(""), `{"rate_limit":"5"}`, 422, "rate_limit: must be a whole number"},
			{"PATCH " + s.path(""), `{"event_types":"a.b"}`, 422, "event_types: must be an array"},
			{"PATCH " + s.path(""), `{"url":null}`, 422, "url"},
			{"PATCH " + s.path(""), `{"description":"a","description":"b"}`, 422, "description: is given twice"},
			{"PATCH " + s.path(""), "{\n\"description\":'a'}", 400, "line 2, column 15"},
			{"PATCH " + s.path(""), `[]`, 400, "JSON object"},
			{"PUT " + m.path(""), `{"members":[{"mail":"a@shop.example"}]}`, 422, "members.0.mail: is not a field"},
			{"POST " + s.path("/recover?dry_run=true"), `{"since":"2026-05-01T12:00:00Z"}`, 400, "JSON body"},
			{"POST /v1/events?idempotency_key=k", good, 400, "JSON body"},
			{"POST /v1/events", strings.Replace(good, string(m.account), "..", 1), 422, "account"},
			{"GET /v1/events?endpoint=" + s.id.String(), "", 422, "undelivered=true"},
			{"POST /v1/events", "", 400, "empty"},
			{"POST /v1/events", good + good, 400, "/v1/events/batch"},
			{"POST /v1/events", m.event(paid, payment, `"mode":"test"`), 422, "mode: is given twice"},
			{"POST /v1/events", m.event(paid, nested(20000)), 422, "nested too deeply"},
			{"POST /v1/events/batch", `[` + good + `]`, 422, `{"events":[…]}`},
			{"POST /v1/events/batch", `{}`, 422, "events: is required"},
		} {
			method, path, _ := strings.Cut(bad.call, " ")
			m.do(method, path, bad.body).refused(bad.status, bad.says)
		}
		m.post("/v1/events", m.event(paid, payment, `"idempotency_key":"a"`), "Idempotency-Key", "b").refused(422, "differs")
		m.post("/v1/events/batch", `{"events":[`+good+`]}`, "Idempotency-Key", "b").refused(422, "each event")
		expect.Same(t, "events stored", len(m.events("")), 0)
	})
}

func TestBodyAsCurlAndWindowsSendItIsRead(t *testing.T) {
	onShared(t, func(t *testing.T, m *merchant) {
		const payload = "{\r\n  \"name\": \"دفعة\"\r\n}"
		saved := "\uFEFF" + m.event(paid, payload, `"references":null`) + "\r\n"
		receipt := as[webhook.Receipt](m.do(http.MethodPost, "/v1/events", saved, "Content-Type", "application/x-www-form-urlencoded"), 202)
		expect.Same(t, "payload", string(m.readEvent(receipt.ID).Payload), payload)
	})
}
