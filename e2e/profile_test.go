package e2e

import (
	"net/http"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/barid/barid/e2e/testbed"
	"github.com/barid/barid/e2e/testbed/expect"
	"github.com/barid/barid/webhook"
)

var qvard = fields{"profile": "qvard", "event_types": []string{paid}}

func TestQvardSendsTheBarePayloadAndAcceptsOnly200(t *testing.T) {
	onShared(t, func(t *testing.T, m *merchant) {
		s := m.shop(testbed.Statuses(200, 204), qvard)
		m.ends(m.pay(), webhook.Succeeded, 1)
		got := s.Requests()[0]
		expect.Same(t, "body", string(got.Body), payment)
		expect.Same(t, "accepted", qvardAccepts(got, s.secret), true)

		refused := m.attempted(m.pay(), 1)
		expect.Contains(t, "message", refused.Attempts[0].Message, "204", "200")
		nextAttemptIn(t, refused, time.Hour) // the short schedule

		probe := m.ends(s.probe().ID, webhook.Failed, 1)
		expect.Same(t, "test event", string(s.Requests()[2].Body), `{"id":"`+probe.Event.String()+`","status":"test"}`)
	})
}

func TestQvardEndpointIsNeverDisabled(t *testing.T) {
	onShared(t, func(t *testing.T, m *merchant) {
		s := m.shop(always(410), fields{"profile": "brisk-qvard", "event_types": []string{paid}})
		m.ends(m.pay(), webhook.Failed, testAttempts)
		expect.Same(t, "status", s.endpoint().Status, webhook.Enabled)
	})
}

func TestQvardEndpointGetsNothingThatItCouldMistakeForAPayment(t *testing.T) {
	onShared(t, func(t *testing.T, m *merchant) {
		m = m.in(webhook.Test)
		s := m.shop(nil, qvard)
		create := fields{"url": s.URL + "/other", "mode": m.mode, "profile": "qvard"}
		m.post(m.path("/endpoints"), create).refused(422, "event_types")
		for _, types := range [][]string{{"*"}, {"payment.*"}, {paid, string(webhook.TypeDisabled)}, nil} {
			create["event_types"] = types
			m.post(m.path("/endpoints"), create).refused(422, "event_types")
			m.do(http.MethodPatch, s.path(""), fields{"event_types": types}).refused(422, "event_types")
		}
		for _, profile := range []string{"qvard", "xpay"} {
			twin := fields{"url": s.URL, "mode": webhook.Live, "profile": profile, "event_types": []string{paid}, "secret": s.secret}
			if r := m.post(m.path("/endpoints"), twin); r.status != 409 {
				r.refused(422, "secret")
			}
		}

		// Deliveries made while the type was listed are another route to it.
		old := m.ends(m.pay(), webhook.Succeeded, 1)
		s.missed(1)
		s.patch(fields{"event_types": []string{"payout.paid"}})
		for _, r := range []reply{
			m.post(resendPath(old.ID), nil),
			m.post("/v1/events/"+old.Event.String()+"/send", fields{"endpoint": s.id}),
			m.post(s.path("/test"), `{"type":"`+paid+`","payload":{}}`),
		} {
			if r.status != 409 {
				r.refused(422)
			}
		}
		m.recovered(s.recover(fields{"backfill": true}), webhook.RecoveryFinished)
		s.drained()
		expect.Same(t, "requests", s.Count(), 1)
	})
}

func TestQvardRetryStopsWhenItsTypeIsNoLongerListed(t *testing.T) {
	onShared(t, func(t *testing.T, m *merchant) {
		release := make(chan struct{})
		s := m.shop(heldThen(release, 500), fields{"profile": "brisk-qvard", "event_types": []string{paid}})
		id := m.pay()
		s.Wait(t, 1)
		s.patch(fields{"event_types": []string{"payout.paid"}})
		close(release)
		s.drained()
		m.settle()
		expect.Same(t, "cancel_reason", m.delivery(id).CancelReason, webhook.CancelUnsubscribed)
		expect.Same(t, "requests", s.Count(), 1)
	})
}

func TestOnlyStandardHeedsGoneAndRetryAfter(t *testing.T) {
	onShared(t, func(t *testing.T, m *merchant) {
		busy := func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Retry-After", "7200")
			w.WriteHeader(429)
		}
		s := m.shop(busy, fields{"profile": "standard"})
		waiting := m.attempted(m.pay(), 1)
		nextAttemptIn(t, waiting, 2*time.Hour)

		s.Handle(always(410))
		m.ends(m.resend(waiting.ID), webhook.Failed, 1)
		expect.Same(t, "status after a resend got 410", s.endpoint().Status, webhook.Enabled)
		m.attempted(m.pay(), 1)
		expect.Same(t, "disabled_reason", s.endpoint().DisabledReason, webhook.DisabledGone)

		m = m.neighbour()
		s = m.shop(busy, fields{"profile": "patient"})
		nextAttemptIn(t, m.attempted(m.pay(), 1), time.Hour)
		s.Handle(always(410))
		m.attempted(m.pay(), 1)
		expect.Same(t, "status of an xpay endpoint after 410", s.endpoint().Status, webhook.Enabled)
	})
}

func TestProfileFromTheConfigFileCanBeTheDefault(t *testing.T) {
	t.Parallel()
	file := filepath.Join(t.TempDir(), "barid.yaml")
	expect.OK(t, os.WriteFile(file, []byte("\ufeffdefault_profile: acme\r\napi_version: 2026-05-01\r\n"+
		"profiles:\r\n  acme:\r\n    base: xpay\r\n    signature_header: Acme-Signature\r\n"), 0o600))
	m := newMerchant(t, &engine{api: testbed.NewBarid(t, testbed.RoleAll, testbed.Embedded(t), "--config", file)})

	s := m.shop(nil, nil)
	m.pay()
	got := s.Wait(t, 1)[0]
	expect.Contains(t, "body", string(got.Body), `"api_version":"2026-05-01"`)
	expect.Same(t, "the base's header", got.Header.Get("XPay-Signature"), "")
	got.Header.Set("XPay-Signature", got.Header.Get("Acme-Signature"))
	expect.Same(t, "accepted", stripeAccepts(got, s.secret), true)
}
