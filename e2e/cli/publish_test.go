package cli

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/barid/barid/e2e/testbed"
	"github.com/barid/barid/e2e/testbed/expect"
	"github.com/barid/barid/webhook"
)

// line returns one line of a file of events.
func (u user) line(order, payload string) string {
	return fmt.Sprintf(`{"account":%q,"mode":"test","type":"payment.succeeded","references":{"order":%q},"payload":%s}`+"\n", u.account, order, payload)
}

func TestPublishFromFlagsDeliversThePayloadUnchanged(t *testing.T) {
	u := newUser(t)
	shop, _ := u.shop(webhook.Test, nil)
	publish := func(payload string) []string {
		return []string{"publish", "--account", u.account, "--mode", "test", "--type", "payment.succeeded",
			"--reference", "order=1042", "--idempotency-key", "pay_1", "--payload", payload}
	}
	receipt := object[webhook.Receipt](u, publish(oddPayload)...)
	if got := shop.Wait(t, 1)[0]; got.Event() != receipt.ID.String() || !strings.Contains(string(got.Body), oddPayload) {
		t.Errorf("the shop got %s", got.Body)
	}
	saved := u.file("payload.json", "\ufeff"+oddPayload+"\r\n")
	u.barid(publish("@" + saved)...).exits(0).prints("Already published as " + receipt.ID.String())
	u.barid(publish("@-")...).types(`{"other":1}`).exits(5).warns(receipt.ID.String())
	u.barid(publish("{\n\"a\":}")...).exits(2).warns("payload: must be a JSON object: on its line 2")
}

func TestAFileAsPeopleSaveItIsTheSameAsACleanOne(t *testing.T) {
	u := newUser(t)
	clean := u.line("طلب-١", oddPayload) + u.line("2", "{\n  \"name\": \"مخبز\"\n}")
	u.barid("publish", u.file("clean.jsonl", clean), "--idempotency-key", "k").exits(0).prints("Published 2 events", "2 matched no endpoint")

	// The engine calls it a replay only if the content is the same.
	saved := "\ufeff\r\n" + strings.ReplaceAll(clean, "\n", "\r\n") + "  \r\n"
	u.barid("publish", u.file("أحداث مايو.jsonl", saved), "--idempotency-key", "k").exits(0).prints("Published 0 events", "2 had been published")

	events := u.events(webhook.Test)
	if len(events) != 2 || string(events[0].Payload) != oddPayload || events[0].References["order"] != "طلب-١" {
		t.Errorf("got %+v", events)
	}
}

func TestABadLineIsNamedAndTheRestArePublished(t *testing.T) {
	u := newUser(t)
	input := u.line("1", `{}`) + "\n" + `{"account":"cut` + "\n" + strings.Replace(u.line("2", `{}`), `"test"`, `"prod"`, 1) +
		u.line("3", `{"s":"`+strings.Repeat("x", webhook.MaxPayloadBytes)+`"}`) + `{"payload":{}}`
	c := u.barid("publish", "--json", "--account", u.account, "--mode", "test", "--type", "from.flags").types(input).exits(2).
		warns("line 3: not valid JSON", "line 4: mode", "line 5: payload", "3 of 5 events refused")

	type outcome struct{ Line, Status int }
	if got := fmt.Sprint(objects[outcome](c)); got != "[{1 202} {3 400} {4 422} {5 413} {6 202}]" {
		t.Errorf("got %s", got)
	}
	if events := u.events(webhook.Test); len(events) != 2 || events[0].Type != "payment.succeeded" || events[1].Type != "from.flags" {
		t.Errorf("got %+v", events)
	}
}

func TestCorrectingAFileAndRunningItAgainPublishesEachEventOnce(t *testing.T) {
	u := newUser(t)
	a, b, c := u.line("a", `{}`), u.line("b", `{}`), u.line("c", `{}`)
	publish := func(text string) *command { return u.barid("publish", "--idempotency-key", "k").types(text) }
	publish(a+"# exported on Monday\n"+b+c).exits(2).prints("Published 1 event").warns("line 2:", "from line 3 on were not published")
	publish(a + strings.Replace(b, `"mode"`, `"mood"`, 1) + c).exits(2).prints("Published 1 event").warns("line 2: mood")
	publish(a+b+c).exits(0).prints("Published 1 event", "2 had been published")
	if events := u.events(webhook.Test); len(events) != 3 {
		t.Errorf("got %d events, want 3", len(events))
	}
}

func TestALongFileIsPublishedWholeAndInOrder(t *testing.T) {
	u, _ := newUserWithEngine(t)
	const n = 2*webhook.MaxBatchEvents + 1
	var input strings.Builder
	for i := range n {
		input.WriteString(u.line(strconv.Itoa(i), `{}`))
	}
	u.barid("publish").types(input.String()).exits(0).prints(fmt.Sprintf("Published %d events", n))
	events := u.events(webhook.Test)
	for i, event := range events {
		if event.References["order"] != strconv.Itoa(i) {
			t.Fatalf("event %d is order %s", i, event.References["order"])
		}
	}
	listed := objects[webhook.Event](u.barid("events", "--account", u.account, "--limit", "0", "--json").exits(0))
	if len(events) != n || len(listed) != n {
		t.Errorf("the feed has %d events and the list %d, want %d", len(events), len(listed), n)
	}
}

func TestAPipeIsPublishedAsItComesAndCtrlCSaysWhereItStopped(t *testing.T) {
	u := newUser(t)
	c := u.barid("publish", "--json")
	c.types(u.line("1", `{}`)).await(`"line":1,"status":202`)
	c.types(u.line("2", `{}`)).await(`"line":2,"status":202`)
	c.interrupted(130).warns("after line 2")
}

func TestAnImportRidesOutARestartOfTheEngine(t *testing.T) {
	u, engine := newUserWithEngine(t)
	c := u.barid("publish", "--json")
	c.types(u.line("1", `{}`)).await(`"line":1`)
	engine.Kill()
	c.types(u.line("2", `{}`))
	expect.OK(u, engine.Restart())
	c.exits(0)
	if events := u.events(webhook.Test); len(events) != 2 {
		t.Errorf("got %d events, want 2", len(events))
	}
}

func TestAnImportUnderWayOutlastsMoreRefusalsThanAnyOtherCall(t *testing.T) {
	u := newUser(t)
	engine, err := url.Parse(u.env["url"])
	expect.OK(t, err)
	var refusals atomic.Int64
	gate := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if refusals.Add(-1) >= 0 {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		httputil.NewSingleHostReverseProxy(engine).ServeHTTP(w, r)
	}))
	defer gate.Close()
	c := u.with(testbed.Settings{"url": gate.URL}).barid("publish", "--json", "--idempotency-key", "k")
	c.types(u.line("1", `{}`)).await(`"line":1`)
	refusals.Store(int64(u.api.Retries) + 1)
	c.types(u.line("2", `{}`)).exits(0).prints(`"line":2,"status":202`)
}
