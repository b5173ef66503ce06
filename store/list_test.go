package store

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/barid/barid/webhook"
)

func oneOf[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

// mixedHistory leaves events of every kind in every state, and returns them
// newest first as read one by one, with the endpoints.
func (f *fixture) mixedHistory(random *rand.Rand) (events []*webhook.Event, endpoints []webhook.EndpointID) {
	f.t.Helper()
	endpoints = []webhook.EndpointID{
		f.addEndpoint(shop, webhook.Live), f.addEndpoint(shop, webhook.Live, "charge.*"), f.addEndpoint(shop, webhook.Test),
		f.addEndpoint("other", webhook.Live), f.addEndpoint("other", webhook.Live, "refund.made"),
	}
	var ids []webhook.EventID
	for round := range 6 {
		drafts := make([]Draft, 10)
		for i := range drafts {
			drafts[i] = draftOf(oneOf(random, shop, shop, "other", "idle"), oneOf(random, webhook.Live, webhook.Live, webhook.Test),
				oneOf[webhook.EventType](random, "charge.made", "charge.lost", "charge_x", "refund.made"))
			drafts[i].References = map[string]string{"order": oneOf(random, "1", "2", "3")}
		}
		fates := map[string][]webhook.DeliveryID{}
		for _, receipt := range f.publishAll(drafts...) {
			ids = append(ids, receipt.ID)
			for _, d := range receipt.Deliveries {
				if fate := oneOf(random, "accepted", "rejected", "untried"); d.Status == webhook.Pending {
					fates[fate] = append(fates[fate], d.ID)
				}
			}
		}
		f.attempt(200, fates["accepted"]...)
		f.attempt(500, fates["rejected"]...)
		if len(fates["rejected"]) > 0 {
			f.attempt(oneOf(random, 200, 500), f.resend(fates["rejected"][0]))
		}
		if round%2 == 1 {
			f.exhaust(fates["untried"]...)
			f.enable(oneOf(random, endpoints...))
		}
		test := f.sendTest(endpoints[0])
		f.attempt(500, test)
		ids = append(ids, f.delivery(test).Event)
		if f.advance(200 * time.Second); round == 2 { // Rows lie on several shelves, and on both sides of a filing.
			f.file()
		}
	}
	f.remove(endpoints[1])
	for _, id := range slices.Backward(ids) {
		events = append(events, f.history(id))
	}
	return events, endpoints
}

func TestListsAgreeWithFilteringEverythingByHand(t *testing.T) {
	onBoth(t, func(_ *testing.T, f *fixture) {
		random := rand.New(rand.NewPCG(1, 2))
		events, endpoints := f.mixedHistory(random)
		undelivered := func(e *webhook.Event, only webhook.EndpointID) bool {
			return e.Origin != webhook.OriginTest && slices.ContainsFunc(e.Deliveries, func(d webhook.Delivery) bool {
				accepted := func(o webhook.Delivery) bool { return o.Endpoint == d.Endpoint && o.Status == webhook.Succeeded }
				return (only == 0 || d.Endpoint == only) && d.Endpoint != endpoints[1] && !slices.ContainsFunc(e.Deliveries, accepted)
			})
		}
		matched := 0
		for range 80 {
			account, mode, limit := oneOf(random, "", "", shop, "other"), oneOf(random, "", "", webhook.Live, webhook.Test), oneOf(random, 3, 200)
			endpoint := oneOf(random, 0, 0, oneOf(random, endpoints...))
			ef := EventFilter{
				Account: account, Mode: mode, Endpoint: endpoint, Undelivered: random.IntN(2) == 0, Reference: oneOf(random, "", "", "2"),
				Type:  oneOf[webhook.TypePattern](random, "", "", "", "*", "charge.*", "refund.made"),
				Since: oneOf(random, time.Time{}, events[50].CreatedAt), Until: oneOf(random, time.Time{}, events[15].CreatedAt),
			}
			df := DeliveryFilter{
				Account: account, Mode: mode, Endpoint: endpoint, Event: oneOf(random, 0, 0, 0, oneOf(random, events...).ID),
				Status: oneOf(random, "", webhook.Pending, webhook.Succeeded, webhook.Failed, webhook.Cancelled, webhook.Skipped),
			}
			var wantEvents []webhook.EventID
			var wantDeliveries, gotDeliveries []webhook.DeliveryID
			for _, e := range events {
				if account != "" && e.Account != account || mode != "" && e.Mode != mode {
					continue
				}
				if (ef.Type == "" || ef.Type.Matches(e.Type)) && (ef.Reference == "" || e.References["order"] == ef.Reference) &&
					!e.CreatedAt.Before(ef.Since) && (ef.Until.IsZero() || !e.CreatedAt.After(ef.Until)) && (!ef.Undelivered || undelivered(e, endpoint)) {
					wantEvents = append(wantEvents, e.ID)
				}
				for _, d := range e.Deliveries {
					if (endpoint == 0 || d.Endpoint == endpoint) && (df.Event == 0 || d.Event == df.Event) && (df.Status == "" || d.Status == df.Status) {
						wantDeliveries = append(wantDeliveries, d.ID)
					}
				}
			}
			slices.Sort(wantDeliveries)
			slices.Reverse(wantDeliveries)
			gotEvents := allPages(f, limit, func(p Paging) (webhook.Page[webhook.Event], error) { return f.Events(f.ctx, ef, p) })
			for _, d := range allPages(f, limit, func(p Paging) (webhook.Page[webhook.Delivery], error) { return f.Deliveries(f.ctx, df, p) }) {
				gotDeliveries = append(gotDeliveries, d.ID)
			}
			f.same(fmt.Sprintf("events of %+v", ef), eventIDs(gotEvents), wantEvents)
			f.same(fmt.Sprintf("deliveries of %+v", df), gotDeliveries, wantDeliveries)
			matched += min(len(wantEvents), 1) + min(len(wantDeliveries), 1)
		}
		f.same("most filters matched something", matched > 80, true)
	})
}

func TestDeepBacklogIsListedAndCounted(t *testing.T) {
	onBoth(t, func(_ *testing.T, f *fixture) {
		id := f.addEndpoint(shop, webhook.Live)
		ids := f.pay(fewPending + 3)
		f.attempt(200, ids[0], ids[len(ids)-2])
		want := []webhook.DeliveryID{ids[len(ids)-1], ids[len(ids)-3]}

		deliveries, err := f.Deliveries(f.ctx, DeliveryFilter{Endpoint: id, Status: webhook.Pending}, Paging{Limit: 2})
		f.ok(err)
		f.same("pending", []webhook.DeliveryID{deliveries.Data[0].ID, deliveries.Data[1].ID}, want)
		events, err := f.Events(f.ctx, EventFilter{Account: shop, Undelivered: true}, Paging{Limit: 2})
		f.ok(err)
		f.same("undelivered", []webhook.DeliveryID{events.Data[0].Deliveries[0].ID, events.Data[1].Deliveries[0].ID}, want)
		f.same("successes", f.deliveries(DeliveryFilter{Endpoint: id, Status: webhook.Succeeded}), []webhook.DeliveryID{ids[len(ids)-2], ids[0]})

		health, err := f.Health(f.ctx, id)
		f.ok(err)
		f.same("backlog", []any{health[id].Backlog, health[id].BacklogCapped}, []any{fewPending + 1, false})
		health, err = f.Health(f.ctx, id, 1, 2, 3, 4, 5, 6, 7, 8, 9)
		f.ok(err)
		f.same("backlog in a list", []any{health[id].Backlog, health[id].BacklogCapped}, []any{minBacklogCount, true})
	})
}

func TestLargePayloadsShortenAPageAndLoseNothing(t *testing.T) {
	onBoth(t, func(_ *testing.T, f *fixture) {
		d := payment()
		d.Payload = webhook.Payload(`{"a":"` + strings.Repeat("x", webhook.MaxPayloadBytes-8) + `"}`)
		f.publishAll(slices.Repeat([]Draft{d}, 9)...)
		for name, list := range map[string]func(Paging) (webhook.Page[webhook.Event], error){
			"list": func(p Paging) (webhook.Page[webhook.Event], error) { return f.Events(f.ctx, EventFilter{}, p) },
			"feed": func(p Paging) (webhook.Page[webhook.Event], error) { return f.Feed(f.ctx, shop, webhook.Live, p) },
		} {
			first, err := list(Paging{})
			f.ok(err)
			second, err := list(Paging{Cursor: *first.NextCursor})
			f.ok(err)
			f.same("pages of the "+name, []int{len(first.Data), len(second.Data)}, []int{8, 1})
			_, err = list(Paging{Cursor: "page-2"})
			f.refused(err, 422)
		}
	})
}

func TestVerdictTellsSupportWhatHappenedAndWhatIsNext(t *testing.T) {
	onBoth(t, func(_ *testing.T, f *fixture) {
		const url = "https://shop.example/hooks"
		verdictIs := func(event webhook.EventID, state webhook.VerdictState, text string) {
			f.same("verdict", f.history(event).Verdict, webhook.Verdict{State: state, Text: text})
			f.same("verdict in a list", f.events(EventFilter{})[0].Verdict, webhook.Verdict{State: state, Text: text})
		}
		verdictIs(f.publish(payment()).ID, webhook.VerdictNoEndpoint,
			"Not sent: when this event came, account shop had no live endpoint that subscribed to payment.succeeded.")

		id := f.addEndpoint(shop, webhook.Live)
		d := f.delivery(f.pay(1)[0])
		f.attempt(503, d.ID)
		verdictIs(d.Event, webhook.VerdictPending, "Not yet delivered to "+url+". One attempt failed, on 1 Mar 2027 at 12:00:01 UTC. "+
			"The server answered 503. The next attempt is due on 1 Mar 2027 at 12:01:01 UTC.")
		f.attempt(503, d.ID)
		f.attempt(500, d.ID)
		const failures = "3 attempts failed, the last on 1 Mar 2027 at 12:00:03 UTC. The server answered 500. "
		verdictIs(d.Event, webhook.VerdictEndpointDisabled, "Not delivered to "+url+": the endpoint has been disabled since 1 Mar 2027 at 12:00:03 UTC, "+
			"because it failed every attempt for a whole retry schedule. "+failures+"Enable it once the server is ready, then resend the event or run a recovery.")
		f.enable(id)
		verdictIs(d.Event, webhook.VerdictFailed, "Not delivered to "+url+". "+failures+"No further attempt is planned; a resend will try again.")
		f.attempt(200, f.resend(d.ID))
		verdictIs(d.Event, webhook.VerdictDelivered, "Delivered to "+url+" on 1 Mar 2027 at 12:00:04 UTC by a resend; the server answered 200.")

		second := f.addEndpoint(shop, webhook.Live)
		d = f.delivery(f.pay(1)[0])
		f.attempt(200, d.ID)
		f.same("with one of two pending", f.history(d.Event).Verdict.State, webhook.VerdictPending)
		f.remove(second)
		verdictIs(d.Event, webhook.VerdictDelivered,
			"Delivered to "+url+" on 1 Mar 2027 at 12:00:05 UTC; the server answered 200. It has reached 1 of its 2 endpoints.")
	})
}

func TestPendingDeliverySaysWhatItWaitsFor(t *testing.T) {
	onBoth(t, func(_ *testing.T, f *fixture) {
		endpoint := f.addEndpoint(shop, webhook.Live)
		id := f.pay(1)[0]
		waitsFor := func(want webhook.Wait) { f.same("waiting for", f.delivery(id).WaitingFor, want) }
		waitsFor(webhook.WaitSlot)
		job := f.take(f.task(id))[0]
		waitsFor(webhook.WaitResponse)
		f.ok(f.Record(f.ctx, f.outcome(job, 500)))
		waitsFor(webhook.WaitSchedule)
		f.advance(time.Hour)
		f.change(endpoint, func(e *Endpoint) { e.RateLimit = new(5) })
		waitsFor(webhook.WaitRateLimit)
		f.ok(f.Update(f.ctx, func(tx *Tx) error { return tx.SetPaused(f.ctx, true) }))
		waitsFor(webhook.WaitResume)
		f.disable(endpoint)
		waitsFor(webhook.WaitEnable)
	})
}

func TestAttemptReadsBackWithTheHeadersOfItsDelivery(t *testing.T) {
	onBoth(t, func(_ *testing.T, f *fixture) {
		f.addEndpoint(shop, webhook.Live)
		id := f.pay(1)[0]
		f.attempt(500, id)
		f.attempt(200, id)
		d := f.is(id, webhook.Succeeded, 2)
		a := d.Attempts[1]
		f.same("request", a.RequestHeaders, map[string]string{
			"Barid-Attempt": "2", "Barid-Delivery-Id": id.String(), "Barid-Event-Id": d.Event.String(),
			"Content-Type": "application/json", "User-Agent": "Barid/test",
		})
		f.same("response", []any{*a.StatusCode, a.ResponseHeaders["Server"], a.ResponseBody}, []any{200, "a:b", "شكرا"})
	})
}

func TestOverviewComesFromRolledUpCounts(t *testing.T) {
	onBoth(t, func(_ *testing.T, f *fixture) {
		start, live, trial := f.Now(), f.addEndpoint(shop, webhook.Live), f.addEndpoint("other", webhook.Test)
		f.attempt(200, f.pay(2)...)
		f.advance(10 * time.Minute)
		f.attempt(500, f.publish(draftOf("other", webhook.Test, "refund.made")).Deliveries[0].ID)
		f.attempt(500, f.pay(1)...)

		tallies, err := f.Tallies(f.ctx, webhook.Live, start.Add(time.Second), 5*time.Minute)
		f.ok(err)
		f.same("tallies", tallies, []Tally{
			{start, 2, 0, 4 * time.Millisecond, time.Second},
			{Start: start.Add(5 * time.Minute)},
			{start.Add(10 * time.Minute), 0, 1, 4 * time.Millisecond, time.Second},
		})
		failing, err := f.FailingEndpoints(f.ctx)
		f.ok(err)
		f.same("failing", failing, []webhook.EndpointID{trial, live})
		health, err := f.Health(f.ctx, live)
		f.ok(err)
		h := health[live]
		f.same("health", []any{h.LastSuccessAt.Sub(start), h.FailingSince.Sub(f.Now()), h.LastCause, h.Backlog}, []any{"1.004s", "4ms", webhook.CauseStatus, 1})

		for of, want := range map[webhook.Stream]string{
			{}: "[payment.succeeded refund.made]", {Mode: webhook.Test}: "[refund.made]", {Mode: webhook.Live}: "[payment.succeeded]",
			{Account: shop}: "[payment.succeeded]", {Account: shop, Mode: webhook.Test}: "[]",
		} {
			types, err := f.EventTypes(f.ctx, of.Account, of.Mode)
			f.ok(err)
			f.same(fmt.Sprint("types of ", of), types, want)
		}
	})
}
