package cli

import (
	"io"
	"net/http"
	"strings"
	"testing"
	"unicode"

	"github.com/barid/barid/api/client"
	"github.com/barid/barid/e2e/testbed"
	"github.com/barid/barid/e2e/testbed/expect"
	"github.com/barid/barid/webhook"
)

func TestSupportFindsAnOrderAndResendsIt(t *testing.T) {
	u := newUser(t)
	shop, endpoint := u.shop(webhook.Live, testbed.Statuses(503))
	receipt := u.publish(webhook.Live, "payment.succeeded", "1042")
	event, delivery := receipt.ID.String(), receipt.Deliveries[0].ID.String()
	u.attempted(receipt)

	u.barid("events", "find", "1042", "--account", u.account).exits(0).prints(event, "pending", shop.URL, "attempt 1: 503", "attempt 2 is due")
	u.barid("events", "find", "1043", "--account", u.account).exits(4)
	u.barid("events", "--account", u.account, "--undelivered", "--since", "1h").exits(0).prints("VERDICT", event, "pending", "order=1042")
	if got := u.barid("events", "show", event, "--payload").exits(0).stdout.String(); got != oddPayload {
		t.Errorf("the payload is shown as %s", got)
	}

	u.barid("resend", delivery).exits(1).prints("resend to "+endpoint.ID.String()+": failed", "503")
	shop.Handle(testbed.Statuses(200))
	if resend := object[webhook.Delivery](u, "resend", event, "--reason", "ticket 7781"); resend.Status != webhook.Succeeded || resend.ResendOf.String() != delivery {
		t.Errorf("got %+v", resend)
	}
	if shown := object[webhook.Event](u, "events", "show", event); shown.Verdict.State != webhook.VerdictDelivered || shop.Count() != 3 {
		t.Errorf("%+v after %d requests", shown.Verdict, shop.Count())
	}

	newcomer, other := u.shop(webhook.Live, nil)
	u.barid("resend", event, "--endpoint", other.ID.String()).exits(0).prints("succeeded")
	if newcomer.Count() != 1 || shop.Count() != 3 {
		t.Errorf("--endpoint reached the new shop %d times, and the old has %d requests", newcomer.Count(), shop.Count())
	}

	shop.Handle(testbed.Hang)
	u.barid("resend", delivery, "--wait", "50ms").exits(1).prints("pending", "waits for")
}

// missed returns a shop that has failed n live events once each.
func (u user) missed(n int) (*testbed.Receiver, string) {
	shop, endpoint := u.shop(webhook.Live, testbed.Statuses(503))
	for range n {
		u.attempted(u.publish(webhook.Live, "payment.succeeded", "1"))
	}
	return shop, endpoint.ID.String()
}

func TestRecoverPreviewsAsksAndFollowsToTheEnd(t *testing.T) {
	u := newUser(t)
	shop, endpoint := u.missed(3)
	if preview := object[struct{ Total int }](u, "recover", endpoint, "--since", "1d", "--dry-run"); preview.Total != 3 {
		t.Errorf("the preview counts %d", preview.Total)
	}
	u.barid("recover", endpoint, "--since", "1d").exits(2).warns("3 events", "--yes")
	u.barid("recover", endpoint, "--since", "1d").types("n\n").exits(1).warns("nothing was done")
	if shop.Count() != 3 {
		t.Fatalf("%d requests before anyone agreed", shop.Count()-3)
	}

	u.barid("recover", endpoint, "--since", "1d", "--yes").exits(1).prints("0 of 3 delivered, 3 failed")
	shop.Handle(testbed.Statuses(200))
	u.barid("recover", endpoint, "--since", "1d").types("y\r\n").exits(0).prints("finished: 3 of 3 delivered")
	u.barid("recover", endpoint, "--since", "1d").exits(0).prints("0 events")
}

func TestARecoveryOutlivesItsCommandAndCanBeCancelled(t *testing.T) {
	u := newUser(t)
	shop, endpoint := u.missed(2)
	shop.Handle(testbed.Hang)
	id := object[webhook.Recovery](u, "recover", endpoint, "--since", "1d", "--yes", "--detach").ID.String()
	shop.Wait(t, 3)
	u.barid("recover", "cancel", id).exits(0).prints("cancelled")
	u.barid("recover", "watch", id).exits(1).prints("cancelled")
}

func TestTailShowsNewEventsAndTheirAttemptsOnce(t *testing.T) {
	u := newUser(t)
	u.shop(webhook.Test, testbed.Statuses(200, 503, 200))
	past := u.publish(webhook.Test, "payment.succeeded", "1")
	u.attempted(past)
	people, scripts := u.barid("tail", "--account", u.account), u.barid("tail", "--account", u.account, "--type", "refund.*", "--json")
	people.await("Waiting")
	scripts.await("Waiting")

	payment := u.publish(webhook.Test, "payment.succeeded", "2").ID.String()
	people.await(payment + ` attempt 1 at \S+ 503(?s:.*)` + payment + ` attempt 2 at \S+ 200`)
	refund := u.publish(webhook.Live, "refund.created", "3").ID
	people.await("order=3")
	scripts.await(refund.String())

	if shown := people.interrupted(0).stdout.String(); strings.Count(shown, "\n") != 4 || strings.Contains(shown, past.ID.String()) {
		t.Errorf("want two events and two attempts:\n%s", shown)
	}
	if events := objects[webhook.Event](scripts.interrupted(0)); len(events) != 1 || events[0].ID != refund {
		t.Errorf("got %+v", events)
	}
}

func TestTailGetsOverAFlood(t *testing.T) {
	u, _ := newUserWithEngine(t)
	u.barid("publish").types(strings.Repeat(u.line("flood", `{}`), 1001)).exits(0)
	tail := u.barid("tail", "--account", u.account)
	tail.await("Waiting")
	for _, order := range []string{"1", "2"} {
		u.publish(webhook.Test, "payment.succeeded", order)
		tail.await("order=" + order)
	}
	if notes := tail.interrupted(0).stderr.String(); strings.Contains(notes, "Too many") {
		t.Errorf("the past was taken for a flood:\n%s", notes)
	}
}

func TestMerchantsTextCannotDriveTheTerminal(t *testing.T) {
	u := newUser(t)
	const hostile = "\x1b[2J\x1b]0;owned\a\rforged\u009b31m\u202e"
	_, endpoint := u.shop(webhook.Live, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Location", "/\u009b31m\u202e")
		w.WriteHeader(http.StatusFound)
		_, _ = io.WriteString(w, "said"+hostile)
	})
	receipt, err := u.api.Publish(t.Context(), webhook.Publication{
		Account: endpoint.Account, Mode: webhook.Live, Type: "a.b",
		References: map[string]string{"order": "1\u202e2"}, Payload: webhook.Payload("{\"s\":\"\u009b31m\u202e\"}"),
	})
	expect.OK(u, err)
	_, err = u.api.UpdateEndpoint(t.Context(), endpoint.ID, client.EndpointChange{Description: new("shop\u202e")})
	expect.OK(u, err)
	u.attempted(receipt)

	event := receipt.ID.String()
	for _, c := range []*command{
		u.barid("events", "show", event).exits(0).prints(`said\x1b[2J`),
		u.barid("events", "show", event, "--json").exits(0).prints(`\u009b31m\u202e`),
		u.barid("events", "--account", u.account).exits(0).prints(`order=1\u202e2`),
		u.barid("endpoints", "show", endpoint.ID.String()).exits(0).prints(`shop\u202e`),
		u.barid("resend", event).exits(1).prints(`said\x1b[2J`),
		u.barid("publish").types(`{"\u001b[2J":1}`).exits(2).warns(`\x1b[2J: unknown field`),
	} {
		if strings.ContainsFunc(c.stdout.String()+c.stderr.String(), func(r rune) bool { return r != '\n' && unicode.IsControl(r) || r == '\u202e' }) {
			t.Errorf("a control character got through: %q", c)
		}
	}
}
