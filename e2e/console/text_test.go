package console

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/barid/barid/api/client"
	"github.com/barid/barid/e2e/testbed"
	"github.com/barid/barid/e2e/testbed/expect"
	"github.com/barid/barid/webhook"
)

// hostile returns text that breaks out of any context in which it is not
// escaped. It is short enough for every field, and says which one it was in.
func hostile(field string) string {
	return `"'></textarea></pre><img src=x class=planted>{{.}}` + field
}

func TestHostileTextStaysTextOnEveryPage(t *testing.T) {
	t.Parallel()
	// On the shared engine, other tests' rows could push these off a list's first page.
	s := newShop(t, testbed.NewBarid(t, testbed.RoleAll, testbed.Embedded(t).With(schedules)))
	ctx := t.Context()
	const override = "\u202e"
	s.server.Handle(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/html")
		w.Header().Set("Server", hostile("header"))
		answering(500, hostile("response")+"\x1b[2J<script>throw 1</script>")(w, nil)
	})
	_, err := s.api.PutAccount(ctx, s.account, client.AccountChange{
		Name: new(hostile("name")), Members: []webhook.Member{{Email: "o'{{.}}&lt@shop.example", Role: "owner"}},
	})
	expect.OK(t, err)
	target := "/hooks?" + strings.ReplaceAll(hostile("url"), " ", "/")
	e := s.addEndpoint(client.NewEndpoint{URL: target, Mode: webhook.Live, Profile: "patient", Description: hostile("description") + override})
	quoted := strings.ReplaceAll(hostile("payload"), `"`, `\"`)
	paid := s.publish(webhook.Publication{
		Mode: webhook.Live, Type: webhook.EventType(strings.Repeat("long", 60)), APIVersion: hostile("version"), IdempotencyKey: hostile("idempotency"),
		References: map[string]string{hostile("label"): hostile("reference")},
		Payload:    []byte(`{"` + quoted + `":"` + quoted + override + `","long":"` + strings.Repeat("long", 200) + `"}`),
	})
	s.awaitAttempts(paid.Deliveries[0].ID, 2)
	recovery, err := s.api.Recover(ctx, e.ID, client.RecoveryPlan{Since: time.Now().Add(-time.Hour), Reason: hostile("reason")})
	expect.OK(t, err)
	testbed.Eventually(t, "the recovery to end", func() bool {
		r, err := s.api.Recovery(ctx, recovery.ID)
		return err == nil && r.Status != webhook.RecoveryRunning
	})
	s.addEndpoint(client.NewEndpoint{URL: target + "-other", Mode: webhook.Live})

	b := newTab(t)
	b.open(s.url(""))
	b.fill("API key", s.key(client.NewKey{Name: hostile("key"), Role: webhook.RoleAdmin}).Key)
	b.follow("Sign in with the key")
	account, endpoint, typed := string(s.account), "/endpoints/"+e.ID.String(), url.QueryEscape(hostile("typed"))
	for path, shown := range map[string][]string{
		"":                              {e.URL},
		"/events?account=" + account:    {hostile("label"), hostile("reference")},
		"/events?type=" + typed:         {"Check the filters"},
		"/events?reference=" + typed:    {"No live event matches"},
		"/events/" + typed:              {"is not an event id"},
		"/endpoints?account=" + account: {e.URL},
		"/events/" + paid.ID.String(): {
			e.URL, hostile("header"), hostile("response") + "U+001B", quoted + "U+202E",
			hostile("version"), hostile("idempotency"), hostile("label"), hostile("reference"),
		},
		endpoint:                              {e.URL, hostile("description") + "[U+202E]", hostile("reference")},
		endpoint + "/edit":                    {e.URL},
		endpoint + "/recover":                 {e.URL},
		"/recoveries/" + recovery.ID.String(): {e.URL, hostile("reference")},
		"/accounts":                           {hostile("name")},
		"/accounts/" + account:                {hostile("name"), "o'{{.}}&lt@shop.example"},
		"/search?q=" + typed:                  {hostile("typed")},
		"/search?q=" + account:                {hostile("name"), e.URL},
		"/keys":                               {hostile("key")},
		"/sessions":                           {hostile("key")},
		"/audit?account=" + account:           {hostile("reason")},
	} {
		b.open(s.url(path))
		eval[int](b, `[...document.querySelectorAll('details')].map((d) => d.open = true).length`)
		expect.Contains(t, path, b.text("main"), shown...)
		b.lacks(override)
		expect.Same(t, path+": planted elements", eval[int](b, `document.querySelectorAll('.planted, body script').length`), 0)
		for _, width := range []int64{800, 360} {
			b.do(chromedp.EmulateViewport(width, 740))
			expect.Same(t, fmt.Sprint(path, ": too wide for ", width), eval[[]string](b, overflowing), []string{})
		}
		expect.Same(t, path+": controls with no name", eval[[]string](b, unnamedControls), []string{})
	}

	// The script must not undo that when it shows a refusal, or a new page.
	b.open(s.url("/accounts/" + account))
	b.press("Edit account")
	b.fill("Members", "<img/class=planted> owner")
	b.press("Save changes")
	b.seesIn("[role=alert]", "<img/class=planted>")
	b.fill("Members", "dev@shop.example owner")
	b.press("Save changes")
	b.seesIn("main table", "dev@shop.example")
	b.seesIn("h1", hostile("name"))
	expect.Same(t, "planted elements", eval[int](b, `document.querySelectorAll('.planted').length`), 0)
}

const overflowing = `[...document.querySelectorAll('html, .card')].filter((e) => e.scrollWidth > e.clientWidth).map((e) => e.cloneNode().outerHTML)`

const unnamedControls = `[...document.querySelectorAll('a, button, input:not([type=hidden]), select, textarea, progress, dialog')]
	.filter((e) => !e.ariaLabel && !e.labels?.length && !(e.matches('a, button') && e.textContent.trim())).map((e) => e.outerHTML)`

func TestArabicReadsRightToLeftAndTimesAreLocal(t *testing.T) {
	t.Parallel()
	s := newShop(t, shared)
	const name, item = "مخبز الشام 2!", "كعك بالسمسم."
	_, err := s.api.PutAccount(t.Context(), s.account, client.AccountChange{Name: new(name)})
	expect.OK(t, err)
	paid := s.publish(webhook.Publication{Mode: webhook.Live, Type: "payment.succeeded", Payload: []byte(`{"item":"` + item + `"}`)})
	const direction = `getComputedStyle([...document.querySelectorAll('main *')].findLast((e) => e.textContent === %s)).direction`

	b := newTab(t)
	b.open(s.portalLink())
	b.follow("Account")
	expect.Same(t, "the name's direction", eval[string](b, direction, name), "rtl")
	b.search(paid.ID.String())
	expect.Same(t, "the direction in a payload", eval[string](b, direction, item), "rtl")

	cairo, err := time.LoadLocation("Africa/Cairo")
	expect.OK(t, err)
	created := webhook.IDTime(paid.ID)
	expect.Contains(t, "the time", b.text("aside time"), created.In(cairo).Format(time.TimeOnly))
	b.press("Times in UTC")
	b.follow("Events")
	expect.Contains(t, "the time in UTC", b.text("main time"), created.Format(time.TimeOnly))
}
