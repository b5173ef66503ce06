package e2e

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/barid/barid/e2e/testbed"
	"github.com/barid/barid/e2e/testbed/expect"
	"github.com/barid/barid/webhook"
)

const (
	// private marks text that must never reach a log.
	private = "kept-private"
	payment = `{"id":"pay_1","card":"` + private + `"}`
	paid    = "payment.succeeded"
)

// A merchant is a new account, driven with the admin key. Its endpoints and
// events are in one mode.
type merchant struct {
	caller
	engine  *engine
	account webhook.AccountID
	mode    webhook.Mode
}

var accounts atomic.Int64

func newMerchant(t *testing.T, e *engine) *merchant {
	return &merchant{
		caller:  caller{t: t, url: e.api.URL(), key: testbed.AdminKey},
		engine:  e,
		account: webhook.AccountID(fmt.Sprint("acct_", accounts.Add(1))),
		mode:    webhook.Live,
	}
}

// neighbour is another account on the same engine.
func (m *merchant) neighbour() *merchant { return newMerchant(m.t, m.engine) }

// in is the same account in another mode.
func (m *merchant) in(mode webhook.Mode) *merchant {
	other := *m
	other.mode = mode
	return &other
}

// viaSecondNode is the same account through another API process, where the
// set-up can have one.
func (m *merchant) viaSecondNode() *merchant {
	other := *m
	if m.engine.setup == production {
		other.url = testbed.NewBarid(m.t, testbed.RoleAPI, m.engine.settings).URL()
	}
	return &other
}

func (m *merchant) path(rest string) string { return "/v1/accounts/" + string(m.account) + rest }

// A shop is an endpoint and the server behind it.
type shop struct {
	*testbed.Receiver
	m      *merchant
	id     webhook.EndpointID
	secret webhook.Secret
}

// shop creates an endpoint with these options. A nil handler answers 200.
func (m *merchant) shop(handler http.HandlerFunc, options fields) *shop {
	m.t.Helper()
	receiver := testbed.NewReceiver(m.t, handler)
	body := fields{"url": receiver.URL + "/hooks", "mode": m.mode}
	maps.Copy(body, options)
	created := as[webhook.Endpoint](m.post(m.path("/endpoints"), body), 201)
	s := &shop{Receiver: receiver, m: m, id: created.ID, secret: created.Secret}
	// What is left pending must not go to a later test that gets this port.
	m.t.Cleanup(func() { m.do(http.MethodDelete, s.path(""), nil) })
	return s
}

func (s *shop) path(rest string) string { return "/v1/endpoints/" + s.id.String() + rest }

func (s *shop) endpoint() webhook.Endpoint {
	s.m.t.Helper()
	return as[webhook.Endpoint](s.m.get(s.path("")), 200)
}

// act posts to /enable, /rotate-secret and the like.
func (s *shop) act(action string, body any) webhook.Endpoint {
	s.m.t.Helper()
	return as[webhook.Endpoint](s.m.post(s.path(action), body), 200)
}

func (s *shop) patch(changes fields) webhook.Endpoint {
	s.m.t.Helper()
	return as[webhook.Endpoint](s.m.do(http.MethodPatch, s.path(""), changes), 200)
}

// deliveries lists the endpoint's deliveries of one status, newest first.
func (s *shop) deliveries(status webhook.DeliveryStatus) []webhook.Delivery {
	s.m.t.Helper()
	return all[webhook.Delivery](s.m.caller, fmt.Sprintf("/v1/deliveries?limit=200&endpoint=%s&status=%s", s.id, status))
}

// drained waits until the endpoint has nothing pending.
func (s *shop) drained() {
	s.m.t.Helper()
	testbed.Eventually(s.m.t, "the backlog to drain", func() bool { return s.endpoint().Health.Backlog == 0 })
}

func (s *shop) awaitDisabled() (e webhook.Endpoint) {
	s.m.t.Helper()
	testbed.Eventually(s.m.t, "the endpoint to be disabled", func() bool {
		e = s.endpoint()
		return e.Status == webhook.Disabled
	})
	return e
}

// gotOnce checks that exactly these events arrived, once each, in any order.
func (s *shop) gotOnce(events ...webhook.Receipt) {
	s.m.t.Helper()
	expect.Same(s.m.t, "events received", sorted(each(s.Requests(), testbed.Request.Event)), sorted(ids(events)))
}

func ids(events []webhook.Receipt) []string {
	return each(events, func(r webhook.Receipt) string { return r.ID.String() })
}

func sorted(items []string) []string { return slices.Sorted(slices.Values(items)) }

// event is the body of a publish, with any further members.
func (m *merchant) event(eventType, payload string, more ...string) string {
	members := append([]string{fmt.Sprintf(`"account":%q,"mode":%q,"type":%q,"payload":%s`, m.account, m.mode, eventType, payload)}, more...)
	return "{" + strings.Join(members, ",") + "}"
}

func (m *merchant) publish(eventType, payload string, more ...string) webhook.Receipt {
	m.t.Helper()
	return as[webhook.Receipt](m.post("/v1/events", m.event(eventType, payload, more...)), 202)
}

// pay publishes a payment that has exactly one delivery, and returns that.
func (m *merchant) pay() webhook.DeliveryID {
	m.t.Helper()
	receipt := m.publish(paid, payment)
	if len(receipt.Deliveries) != 1 {
		m.t.Fatalf("got the deliveries %+v, want one", receipt.Deliveries)
	}
	return receipt.Deliveries[0].ID
}

func (m *merchant) batch(events ...string) []webhook.BatchResult {
	m.t.Helper()
	type results struct{ Results []webhook.BatchResult }
	return as[results](m.post("/v1/events/batch", `{"events":[`+strings.Join(events, ",")+`]}`), 200).Results
}

// payMany publishes n payments in one batch.
func (m *merchant) payMany(n int) []webhook.Receipt {
	m.t.Helper()
	return each(m.batch(slices.Repeat([]string{m.event(paid, payment)}, n)...), func(r webhook.BatchResult) webhook.Receipt {
		if r.Event == nil {
			m.t.Fatalf("an item of the batch failed: %+v", r.Error)
		}
		return *r.Event
	})
}

func (m *merchant) readEvent(id webhook.EventID) webhook.Event {
	m.t.Helper()
	return as[webhook.Event](m.get("/v1/events/"+id.String()), 200)
}

func (m *merchant) delivery(id webhook.DeliveryID) webhook.Delivery {
	m.t.Helper()
	return as[webhook.Delivery](m.get("/v1/deliveries/"+id.String()), 200)
}

// attempted waits until a delivery has made n attempts.
func (m *merchant) attempted(id webhook.DeliveryID, n int) (d webhook.Delivery) {
	m.t.Helper()
	testbed.Eventually(m.t, fmt.Sprint("attempt ", n, " of ", id), func() bool {
		d = m.delivery(id)
		return d.AttemptCount >= n
	})
	return d
}

// ends waits for a delivery's final status, which must be this one after so
// many attempts.
func (m *merchant) ends(id webhook.DeliveryID, status webhook.DeliveryStatus, attempts int) (d webhook.Delivery) {
	m.t.Helper()
	timeout := testbed.Poll(testbed.Patience, "a final status", func() bool {
		d = m.delivery(id)
		return d.Status != webhook.Pending
	})
	if timeout != nil || d.Status != status || d.AttemptCount != attempts || len(d.Attempts) != attempts {
		m.t.Fatalf("want %s after %d attempts, got %+v", status, attempts, d)
	}
	return d
}

func resendPath(id webhook.DeliveryID) string { return "/v1/deliveries/" + id.String() + "/resend" }

func (m *merchant) resend(id webhook.DeliveryID) webhook.DeliveryID {
	m.t.Helper()
	return as[webhook.Delivery](m.post(resendPath(id), nil), 202).ID
}

// probe sends the fixed test event.
func (s *shop) probe() webhook.Delivery {
	s.m.t.Helper()
	return as[webhook.Delivery](s.m.post(s.path("/test"), nil), 202)
}

// settle gives the engine its chance to do something that it must not: it
// takes another account's event through a failure, a gap and a success.
func (m *merchant) settle() {
	m.t.Helper()
	witness := m.neighbour()
	witness.shop(testbed.Statuses(503, 200), nil)
	witness.ends(witness.pay(), webhook.Succeeded, 2)
}

// always answers every request with one status.
func always(status int) http.HandlerFunc { return testbed.Statuses(status) }

// heldThen keeps requests open until release is closed, then answers status.
func heldThen(release <-chan struct{}, status int) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		testbed.Hold(release)(w, r)
		w.WriteHeader(status)
	}
}
