package e2e

import (
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/barid/barid/e2e/testbed"
	"github.com/barid/barid/e2e/testbed/expect"
	"github.com/barid/barid/webhook"
)

func TestPatchKeepsAbsentFieldsAndClearsNullOnes(t *testing.T) {
	onShared(t, func(t *testing.T, m *merchant) {
		s := m.shop(nil, fields{"description": "main", "rate_limit": 7, "max_in_flight": 2, "event_types": []string{"payment.*"}})
		want := s.endpoint()
		want.RateLimit, want.MaxInFlight = nil, new(5)
		s.patch(fields{"rate_limit": nil, "max_in_flight": 5})
		expect.Same(t, "endpoint", s.endpoint(), want)

		m.do(http.MethodPatch, s.path(""), fields{"profile": "standard"}).refused(422, "profile")
		m.post(m.path("/endpoints"), fields{"url": want.URL, "mode": m.mode}).refused(409)
		owner, _ := m.newKey(webhook.RoleMerchant)
		if r := owner.do(http.MethodPatch, s.path(""), fields{"max_in_flight": 33}); r.status != 403 {
			r.refused(422, "max_in_flight")
		}
		s.patch(fields{"max_in_flight": 33})
	})
}

func TestCredentialsReachTheMerchantAndNobodyElse(t *testing.T) {
	onShared(t, func(t *testing.T, m *merchant) {
		s := m.shop(always(500), fields{"headers": fields{"X-Token": "token-" + private}})
		s.patch(fields{"url": strings.Replace(s.URL, "//", "//user:p%40ss-"+private+"@", 1)})
		m.hire()
		d := m.ends(m.pay(), webhook.Failed, liveAttempts)

		got := s.Requests()[0]
		user, password, _ := (&http.Request{Header: got.Header}).BasicAuth()
		expect.Same(t, "credentials", [3]string{user, password, got.Header.Get("X-Token")}, [3]string{"user", "p@ss-" + private, "token-" + private})
		secrets := []string{"-" + private, got.Header.Get("Authorization"), string(s.secret)}
		for _, path := range []string{s.path(""), m.path("/endpoints"), "/v1/deliveries/" + d.ID.String(), "/v1/events/" + d.Event.String(), "/v1/audit?account=" + string(m.account)} {
			expect.Lacks(t, path, string(m.get(path).is(200).body), secrets...)
		}
		mail := m.awaitMail()
		expect.Lacks(t, "mail", mail.Subject+mail.Text, secrets...)

		for _, headers := range []fields{{"XPay-Signature": "x"}, {"content-length": "1"}, {"X-A": "a\r\nX-B: b"}} {
			m.do(http.MethodPatch, s.path(""), fields{"headers": headers}).refused(422, "headers")
		}
	})
}

func TestChangeThroughOneNodeAppliesAtOnceToAnother(t *testing.T) {
	onShared(t, func(t *testing.T, m *merchant) {
		warm := m.viaSecondNode()
		s := m.shop(nil, nil)
		warm.ends(warm.pay(), webhook.Succeeded, 1)

		s.patch(fields{"url": s.URL + "/new", "headers": fields{"X-Token": "new"}})
		rotated := s.act("/rotate-secret", fields{"overlap": "0s"})
		warm.ends(warm.pay(), webhook.Succeeded, 1)
		got := s.Requests()[1]
		expect.Same(t, "path and header", got.Path+" "+got.Header.Get("X-Token"), "/new new")
		expect.Same(t, "accepted with the new secret", stripeAccepts(got, rotated.Secret), true)

		m.shop(nil, nil)
		expect.Same(t, "deliveries with a second endpoint", len(warm.publish(paid, payment).Deliveries), 2)
		s.patch(fields{"event_types": []string{"refund.*"}})
		expect.Same(t, "deliveries once the first unsubscribes", len(warm.publish(paid, payment).Deliveries), 1)

		publisher, id := warm.newKey(webhook.RolePublisher)
		publisher.post("/v1/events", m.event(paid, payment)).is(202)
		m.do(http.MethodDelete, "/v1/keys/"+id.String(), nil).is(204)
		testbed.Eventually(t, "the revoked key to be refused", func() bool { return publisher.post("/v1/events", "{}").status == 401 })
	})
}

func TestDeleteCancelsWhatIsPendingAndKeepsHistory(t *testing.T) {
	onShared(t, func(t *testing.T, m *merchant) {
		s := m.shop(nil, fields{"max_in_flight": 1})
		delivered := m.ends(m.pay(), webhook.Succeeded, 1)
		release := make(chan struct{})
		s.Handle(heldThen(release, 500))
		m.payMany(101)
		s.Wait(t, 2)

		m.do(http.MethodDelete, s.path(""), nil).is(204)
		close(release)
		testbed.Eventually(t, "all to be cancelled", func() bool { return len(s.deliveries(webhook.Cancelled)) == 101 })
		for _, d := range s.deliveries(webhook.Cancelled) {
			expect.Same(t, "cancel_reason", d.CancelReason, webhook.CancelEndpointDeleted)
		}
		m.settle()
		expect.Same(t, "requests", s.Count(), 2)
		expect.Same(t, "history", m.delivery(delivered.ID), delivered)
		m.get(s.path("")).refused(404)
		m.post(resendPath(delivered.ID), nil).refused(409)
		expect.Same(t, "deliveries of a later event", len(m.publish(paid, payment).Deliveries), 0)
		m.shop(nil, fields{"url": s.URL + "/hooks"})
	})
}

func TestByDefaultOnlyPublicAddressesAreDialled(t *testing.T) {
	onOwn(t, testbed.Settings{"delivery.allow_networks": "", "max_endpoints": "1"}, func(t *testing.T, m *merchant) {
		inside := testbed.NewReceiver(t, nil)
		named := strings.Replace(inside.URL, "127.0.0.1", "localhost", 1)
		m.post(m.path("/endpoints"), fields{"url": inside.URL, "mode": webhook.Test}).refused(422, "delivery.allow_networks")
		m.post(m.path("/endpoints"), fields{"url": named, "mode": webhook.Live}).refused(422, "https")

		m = m.in(webhook.Test)
		m.shop(nil, fields{"url": named})
		attempt := m.attempted(m.pay(), 1).Attempts[0]
		expect.Same(t, "cause", attempt.Cause, webhook.CauseBlocked)
		expect.Contains(t, "message", attempt.Message, "delivery.allow_networks")
		expect.Same(t, "requests", inside.Count(), 0)

		if r := m.post(m.path("/endpoints"), fields{"url": named + "/second", "mode": m.mode}); r.status != 409 {
			r.refused(422, "max_endpoints")
		}
	})
}

func TestRequestsLeaveThroughTheEgressProxy(t *testing.T) {
	var tunnels sync.Map
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		tunnels.Store(r.Method+" http://"+r.Host, true)
		merchant, err := net.Dial("tcp", r.Host)
		if err != nil {
			w.WriteHeader(http.StatusBadGateway)
			return
		}
		defer merchant.Close()
		barid, buffered, err := http.NewResponseController(w).Hijack()
		if err != nil {
			return
		}
		defer barid.Close()
		_, _ = io.WriteString(barid, "HTTP/1.1 200 OK\r\n\r\n")
		go func() { _, _ = io.Copy(barid, merchant) }()
		_, _ = io.Copy(merchant, buffered)
	}))
	t.Cleanup(proxy.Close)

	onOwn(t, testbed.Settings{"delivery.proxy_url": proxy.URL}, func(t *testing.T, m *merchant) {
		s := m.shop(nil, nil)
		m.ends(m.pay(), webhook.Succeeded, 1)
		_, tunnelled := tunnels.Load("CONNECT " + s.URL)
		expect.Same(t, "tunnelled", tunnelled, true)
	})
}
