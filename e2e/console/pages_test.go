package console

import (
	"fmt"
	"html"
	"net/url"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/barid/barid/api/client"
	"github.com/barid/barid/e2e/testbed"
	"github.com/barid/barid/e2e/testbed/expect"
	"github.com/barid/barid/webhook"
)

func TestSearchLeadsToWhatAnIDNames(t *testing.T) {
	t.Parallel()
	s := newShop(t, shared)
	order := "order-of-" + string(s.account)
	things := s.furnish(order)
	v := newVisitor(t)
	v.get(s.adminLink())
	event, endpoint := "/console/events/"+things.event.String(), "/console/endpoints/"+things.endpoint.ID.String()
	for query, want := range map[string]string{
		" " + things.event.String() + " ": event, things.delivery.String(): event,
		things.endpoint.ID.String(): endpoint, things.endpoint.URL: endpoint, things.recovery.String(): endpoint,
	} {
		expect.Same(t, query, v.get(s.url("/search?q="+url.QueryEscape(query))).path(), want)
	}
	inTest := s.pay(webhook.Test, order)
	expect.Contains(t, "an order in both modes", v.get(s.url("/search?q="+order)).body, event, inTest.ID.String())
	expect.Contains(t, "an account", v.get(s.url("/search?q="+string(s.account))).body, "/console/accounts/"+string(s.account), endpoint)
}

func TestEventFiltersAndPagesLiveInTheAddress(t *testing.T) {
	t.Parallel()
	s := newShop(t, shared)
	const total = 30
	for i := range total {
		s.pay(webhook.Test, fmt.Sprint(i))
	}
	s.pay(webhook.Live, "live")
	v := newVisitor(t)
	v.get(s.portalLink())
	older := regexp.MustCompile(`href="([^"]+)" rel="next"`)
	future := url.QueryEscape(time.Now().Add(time.Hour).Format(time.RFC3339))
	for query, want := range map[string]int{
		"": 1, "mode=test": total, "mode=test&type=payment.*&until=" + future: total, "mode=test&reference=7": 1,
		"mode=test&type=refund.created": 0, "mode=test&since=" + future: 0, "mode=test&undelivered=true": 0,
	} {
		rows := 0
		for next := []string{"", "/console/events?" + query}; next != nil; {
			body := v.get(s.engine.URL() + html.UnescapeString(next[1])).body
			rows, next = rows+strings.Count(body, `href="/console/events/evt_`), older.FindStringSubmatch(body)
		}
		expect.Same(t, "events for "+query, rows, want)
	}
	expect.Contains(t, "a bad time", v.get(s.url("/events?since=friday")).body, "Since: must be a time")
}

func TestEditingAnEndpointKeepsWhatTheFormCannotShow(t *testing.T) {
	t.Parallel()
	s := newShop(t, shared)
	types := []webhook.TypePattern{"charge.*", "payment.succeeded", "webhook_endpoint.disabled"}
	e, err := s.api.CreateEndpoint(t.Context(), s.account, client.NewEndpoint{
		URL: strings.Replace(s.server.URL, "//", "//user:hunter2@", 1), Mode: webhook.Test, EventTypes: types,
		Headers: map[string]string{"X-Api-Key": "unseen-value"}, RateLimit: 7,
	})
	expect.OK(t, err)
	b := newTab(t)
	b.open(s.portalLink())
	b.follow("Test")
	b.follow(e.URL)
	b.sees("Test mode. Nothing here is a real payment")
	b.follow("Edit")
	b.lacks("hunter2", "unseen-value")
	b.fill("Description", "Staging")
	b.press("Save changes")
	b.seesIn("#heading", "Staging")
	saved := s.endpoint(e.ID)
	expect.Same(t, "event types", saved.EventTypes, types)
	expect.Same(t, "the rate limit", saved.RateLimit, new(7))

	b.press("Send test event")
	b.press("Send your own event")
	b.fill("Type", "charge.refunded")
	b.fill("Payload", payload)
	b.press("Send now")
	sent := s.server.Wait(t, 1)[0]
	expect.Contains(t, "the body", string(sent.Body), "charge.refunded", payload)
	expect.Same(t, "credentials", []string{sent.Header.Get("X-Api-Key"), sent.Header.Get("Authorization")}, []string{"unseen-value", "Basic dXNlcjpodW50ZXIy"})

	b.seesIn("#result", "got through")
	b.press("Delete")
	b.press("Delete for good")
	b.sees("No test endpoints yet")
}

func TestALongPayloadIsCutOnThePageAndWholeInTheDownload(t *testing.T) {
	t.Parallel()
	s := newShop(t, shared)
	long := `{"text":"` + strings.Repeat("ب", 300_000) + `"}`
	paid := s.publish(webhook.Publication{Mode: webhook.Live, Type: "payment.succeeded", Payload: []byte(long)})
	late := s.addEndpoint(client.NewEndpoint{Mode: webhook.Live})
	v := newVisitor(t)
	v.get(s.portalLink())
	event := s.url("/events/" + paid.ID.String())
	page := v.post(event+"/send", url.Values{"endpoint": {late.ID.String()}}).body
	expect.Contains(t, "the page", page, "of 600,011 bytes")
	expect.Same(t, "the page is under 128 KiB", len(page) < 128<<10, true)
	expect.Same(t, "the payload is whole", v.get(event+"/body").body == long, true)
	expect.Same(t, "the request is whole", v.get(event+"/body?endpoint="+late.ID.String()).body == string(s.server.Wait(t, 1)[0].Body), true)
}

func TestAnAdminPausesMakesKeysAndSeesAnOutage(t *testing.T) {
	t.Parallel()
	s := newShop(t, testbed.NewBarid(t, testbed.RoleAll, testbed.Embedded(t)))
	b := newTab(t)
	b.open(s.adminLink())
	b.sees("No live endpoints yet")
	b.press("Pause sending")
	b.fill("Ticket", "incident 12")
	b.press("Pause everything")
	b.sees("All sending is paused")

	b.follow("API keys")
	b.press("Create key")
	b.fill("Name", "checkout")
	b.press("Create now")
	b.sees("Copy the key now")
	publisher, err := client.New(s.engine.URL(), b.copy("Copy"))
	expect.OK(t, err)
	s.addEndpoint(client.NewEndpoint{Mode: webhook.Live})
	paid, err := publisher.Publish(t.Context(), webhook.Publication{Account: s.account, Mode: webhook.Live, Type: "payment.succeeded", Payload: []byte(payload)})
	expect.OK(t, err)
	b.search(paid.ID.String())
	b.sees("Waits for sending to be resumed")

	b.follow("Overview")
	b.press("Resume sending")
	b.press("Resume now")
	s.server.Wait(t, 1)
	b.sees("Pause sending")
	b.follow("Audit log")
	b.sees("Paused all sending", "incident 12", "Created a key", "Resumed sending")

	b.open(s.url("/accounts/" + string(s.account)))
	b.press("Make a portal link")
	b.sees("Copy the portal link now")
	expect.Contains(t, "the portal", newVisitor(t).get(b.text("#secret")).body, "Merchant portal")

	b.follow("Overview")
	b.press("Pause sending")
	b.fill("Ticket", "typed before the outage")
	s.engine.Kill()
	b.press("Pause everything")
	b.sees("No answer came from the server", "This page is not being updated")
	expect.Same(t, "the input", eval[string](b, `document.querySelector('dialog[open] input').value`), "typed before the outage")
}
