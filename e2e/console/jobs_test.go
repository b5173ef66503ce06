package console

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	stripe "github.com/stripe/stripe-go/v85/webhook"

	"github.com/barid/barid/api/client"
	"github.com/barid/barid/e2e/testbed"
	"github.com/barid/barid/e2e/testbed/expect"
	"github.com/barid/barid/webhook"
)

func answering(status int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

// supportTab signs in with a key.
func supportTab(s *shop) *tab {
	b := newTab(s.t)
	b.open(s.url(""))
	b.fill("API key", s.key(client.NewKey{Name: "support desk", Role: webhook.RoleSupport}).Key)
	b.follow("Sign in with the key")
	return b
}

func TestSupportFindsAnOrderAndResendsItOnce(t *testing.T) {
	t.Parallel()
	s := newShop(t, shared)
	s.server.Handle(answering(500, "no such column: paid_at"))
	e := s.addEndpoint(client.NewEndpoint{
		URL: "/hooks?token=in-the-query", Mode: webhook.Live, Profile: "patient", Headers: map[string]string{"X-Api-Key": "in-a-header"},
	})
	order := "1042-" + string(s.account)
	paid := s.pay(webhook.Live, order)
	s.awaitAttempts(paid.Deliveries[0].ID, 2)

	b := supportTab(s)
	b.search(order)
	b.seesIn("#verdict", "Pending", "Not yet delivered", "2 attempts failed")
	b.seesIn("#timelines", "Attempt 3 Scheduled", "Up to 2 more attempts")
	b.press("Attempt 2")
	sent := s.server.Requests()[1]
	b.seesIn("details[open]", "500 Internal Server Error", "no such column: paid_at", sent.Header.Get("XPay-Signature"))
	expect.Same(t, "the request's body", b.text("details[open] .request-body"), string(sent.Body))
	b.seesIn("#payload", `"z": 7615917337495251231, "a": 10.10,`)
	b.press("Exact bytes")
	expect.Same(t, "the payload", b.text("pre.exact"), payload)
	b.lacks(string(e.Secret), "in-a-header")

	release := make(chan struct{})
	s.server.Handle(testbed.Hold(release))
	eval[bool](b, `window.neverReloaded = true`)
	b.press("Resend")
	b.fill("Ticket", "ticket 7781")
	b.doubleClick("Resend now")
	b.seesIn("#timelines", "waiting for the response")
	b.press("Attempt 1")
	close(release)
	b.seesIn("#verdict", "Delivered", "by a resend")
	b.seesIn("#timelines", "Resend 200 OK", "a resend does not stop the retries")
	b.seesIn("details[open]", "Attempt 1") // What was being read stays open.
	expect.Same(t, "the page was never reloaded", eval[bool](b, `window.neverReloaded === true`), true)
	expect.Same(t, "deliveries", len(s.deliveries(paid.ID)), 2)
	expect.Same(t, "requests", s.server.Count(), 3)
	record := s.audit()[0]
	expect.Same(t, "audit", []string{record.Actor, string(record.Action), record.Reason}, []string{"support desk", "delivery.resend", "ticket 7781"})

	summary := b.copy("Copy summary")
	expect.Contains(t, "the summary", summary, paid.ID.String(), "order: "+order, "Delivered to", "500 Internal Server Error", "200 OK")
	expect.Lacks(t, "the summary", summary, string(e.Secret), "in-the-query", "in-a-header", "ends-4242", "paid_at", "v1=")
}

func TestSupportWidensAFilterAndResendsWhatAColleagueSent(t *testing.T) {
	t.Parallel()
	s := newShop(t, shared)
	paid := s.pay(webhook.Live, "early")
	e := s.addEndpoint(client.NewEndpoint{URL: "/hooks", Mode: webhook.Live})

	b := supportTab(s)
	b.open(s.url("/events?undelivered=true&endpoint=" + e.ID.String() + "&account=" + string(s.account)))
	eval[string](b, `document.querySelector('[name=undelivered]').value = ''`)
	b.follow("Filter")
	b.sees("early")

	b.open(s.url("/events/" + paid.ID.String()))
	rest[webhook.Delivery](s, http.MethodPost, "/v1/events/"+paid.ID.String()+"/send", `{"endpoint":"`+e.ID.String()+`"}`)
	b.seesIn("#timelines", "200 OK")
	b.press("Resend")
	b.press("Resend now")
	s.server.Wait(t, 2)
}

// awaitDisabled has an endpoint fail a whole schedule, and miss n events in all.
func (s *shop) awaitDisabled(id webhook.EndpointID, n int) {
	s.t.Helper()
	s.pay(webhook.Live, "friday")
	testbed.Eventually(s.t, "the endpoint to be disabled", func() bool { return s.endpoint(id).Status == webhook.Disabled })
	for i := range n - 1 {
		s.pay(webhook.Live, fmt.Sprint("weekend-", i))
	}
}

func TestSupportRecoversAWeekend(t *testing.T) {
	t.Parallel()
	const missed = 12
	s := newShop(t, testbed.NewBarid(t, testbed.RoleAll, testbed.Production(t).With(schedules)))
	s.server.Handle(answering(502, ""))
	e := s.addEndpoint(client.NewEndpoint{URL: "/hooks", Mode: webhook.Live})
	s.awaitDisabled(e.ID, missed)

	b := supportTab(s)
	b.seesIn("#attention", "Disabled", e.URL)
	b.follow(e.URL)
	b.seesIn("#trouble", "Disabled since", "Failing since", "502 Bad Gateway", "Nobody was told")
	b.seesIn("#health", fmt.Sprint("Undelivered events ", missed))
	b.lacks("Rotate secret", "Delete for good")
	probe := func(result string) {
		b.press("Send test event")
		b.press("Send now")
		b.seesIn("#result", result)
	}
	probe("The test event failed: 502")
	s.server.Handle(nil)
	probe("The test event got through: 200")
	b.press("Enable")
	b.press("Enable now")
	b.seesIn("h1", "Enabled")

	// The first recovery is held part way, and leaves one event behind.
	before := s.server.Count()
	var stubborn webhook.EventID
	for event, err := range s.api.Events(t.Context(), client.EventFilter{Reference: "weekend-3"}) {
		expect.OK(t, err)
		stubborn = event.ID
	}
	release := make(chan struct{})
	s.server.Handle(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Barid-Event-Id") == stubborn.String() {
			<-release
			w.WriteHeader(422)
		}
	})
	b.follow("Preview a recovery")
	b.sees("12 events would be resent")
	b.press("Backfill")
	expect.Lacks(t, "a preview whose form has changed", b.text("main"), "Start recovery")
	b.follow("Update the preview")
	b.sees("12 events would be resent", "with backfill")
	expect.Same(t, "requests made by the preview", s.server.Count(), before)
	b.press("Start recovery")
	b.seesIn("#progress", "11 of 12 events resent", "Running")
	expect.Same(t, "the bar", eval[float64](b, `document.querySelector('progress').position`), 11.0/12)
	close(release)
	b.seesIn("#outcome", "1 undelivered")
	b.seesIn("#rest", "weekend-3")

	s.server.Handle(nil)
	b.follow("Recover the rest")
	b.sees("1 event would be resent")
	b.press("Start recovery")
	b.seesIn("#outcome", "0 undelivered")
	expect.Same(t, "resends", s.server.Count()-before, missed+1)

	b.follow("Overview")
	b.sees("Nothing needs attention")
	b.seesIn("#figures", fmt.Sprint("Attempts ", s.server.Count()), "On time")
}

func TestAMerchantRunsAnEndpointFromAPortalLink(t *testing.T) {
	t.Parallel()
	s := newShop(t, shared)
	s.pay(webhook.Test, "seen")
	s.publish(webhook.Publication{Mode: webhook.Test, Type: "refund.created", Payload: []byte(payload)})

	// The link comes as a redirect from another site, the platform's dashboard.
	link := s.portalLink()
	dashboard := testbed.NewReceiver(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/webhooks" {
			http.Redirect(w, r, link, http.StatusFound)
			return
		}
		_, _ = io.WriteString(w, `<html><a href="/webhooks">Webhook settings</a>`)
	})
	b := newTab(t)
	b.open(strings.Replace(dashboard.URL, "127.0.0.1", "localhost", 1))
	b.follow("Webhook settings")
	b.sees("No live endpoints yet")
	expect.Same(t, "the address", b.address(), s.url("/endpoints"))
	expect.Same(t, "cookies that scripts can read", eval[string](b, `document.cookie`), "")

	b.follow("Add endpoint")
	b.fill("URL", "ftp://shop.example")
	b.fill("Description", "Orders")
	b.press("All events")
	b.press("payment.succeeded")
	b.press("Create endpoint")
	b.seesIn("[role=alert]", "URL:") // The rest of the form survives a refusal.
	b.fill("URL", s.server.URL+"/hooks")
	b.press("Create endpoint")
	b.sees("Copy the signing secret now", "Orders")
	first := b.copy("Copy")
	page := b.address()
	b.open(page)
	b.lacks(first)
	var e webhook.Endpoint
	for found, err := range s.api.Endpoints(t.Context(), s.account, "") {
		expect.OK(t, err)
		e = found
	}
	expect.Same(t, "event types", e.EventTypes, []webhook.TypePattern{"payment.succeeded"})
	lastSignedWith := func(secret string) {
		t.Helper()
		last := s.server.Requests()[s.server.Count()-1]
		expect.OK(t, stripe.ValidatePayload(last.Body, last.Header.Get("XPay-Signature"), secret))
	}

	b.press("Send test event")
	b.press("Send now")
	b.seesIn("#result", "got through")
	lastSignedWith(first)
	b.follow("Inspect the request")
	expect.Same(t, "the bytes shown", b.text("details[open] .request-body"), string(s.server.Requests()[0].Body))
	expect.Same(t, "the bytes downloaded", eval[string](b, `fetch(document.querySelector('a[download]').href).then((r) => r.text())`), string(s.server.Requests()[0].Body))

	b.open(page)
	b.press("Rotate secret")
	b.press("Rotate now")
	b.sees("Copy the signing secret now", "Both secrets sign until")
	second := b.copy("Copy")
	expect.Same(t, "the secret changed", second != first, true)

	b.follow("Account")
	b.press("Mute failure mail")
	b.sees("Unmute failure mail")
	expect.Same(t, "muted", rest[webhook.Account](s, "GET", "/v1/accounts/"+string(s.account), "").MuteFailureEmails, true)

	s.server.Handle(answering(503, ""))
	s.awaitDisabled(e.ID, 3)
	s.server.Handle(nil)
	b.search("friday")
	b.seesIn("#verdict", "Endpoint disabled")
	b.press("Resend")
	b.press("Resend now")
	b.seesIn("#verdict", "Delivered to")
	lastSignedWith(first)
	lastSignedWith(second)

	b.follow(e.URL)
	b.press("Enable")
	b.press("Enable now")
	b.seesIn("h1", "Enabled")
	b.follow("Recover missed events")
	b.sees("2 events would be resent")
	b.press("Start recovery")
	b.seesIn("#outcome", "0 undelivered")
}
