package e2e

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/barid/barid/e2e/testbed"
	"github.com/barid/barid/e2e/testbed/expect"
	"github.com/barid/barid/webhook"
)

// events lists the account's events, with a filter such as "&mode=live".
func (m *merchant) events(filter string) []webhook.Event {
	m.t.Helper()
	return all[webhook.Event](m.caller, "/v1/events?account="+string(m.account)+filter)
}

func eventIDs(events []webhook.Event) []string {
	return each(events, func(e webhook.Event) string { return e.ID.String() })
}

func (m *merchant) audit() []webhook.AuditRecord {
	m.t.Helper()
	return all[webhook.AuditRecord](m.caller, "/v1/audit?account="+string(m.account))
}

// newKey makes a key that is named for its role and confined to the account.
func (m *merchant) newKey(role webhook.Role) (caller, webhook.KeyID) {
	m.t.Helper()
	key := as[webhook.Key](m.post("/v1/keys", fields{"name": role, "role": role, "account": m.account}), 201)
	return caller{m.t, m.url, key.Key}, key.ID
}

func TestSupportFindsAnEventByWhatTheMerchantKnows(t *testing.T) {
	onShared(t, func(t *testing.T, m *merchant) {
		m.shop(choking(always(500)), fields{"profile": "patient"})
		m.neighbour().publish(paid, payment, `"references":{"order":"1042"}`)
		order := m.publish(paid, payment, `"references":{"order":"1042","note":"طلب 100%"}`)
		m.ends(order.Deliveries[0].ID, webhook.Succeeded, 1)
		stuck := m.publish("charge.dispute.created", poison)
		later := url.QueryEscape(m.attempted(stuck.Deliveries[0].ID, 1).Attempts[0].EndedAt().Format(time.RFC3339Nano))
		m.settle()
		trial := m.in(webhook.Test).publish("charge.failed", `{"id":77}`)

		for filter, want := range map[string][]webhook.Receipt{
			"&limit=1":         {trial, stuck, order},
			"&mode=live":       {stuck, order},
			"&type=charge.*":   {trial, stuck},
			"&type=" + paid:    {order},
			"&reference=1042":  {order},
			"&reference=pay_1": {order},
			"&reference=77":    {trial},
			"&reference=%25":   nil,
			"&reference=" + url.QueryEscape("طلب 100%"): {order},
			"&mode=live&undelivered=true":               {stuck},
			"&since=" + later:                           {trial},
			"&until=" + later:                           {stuck, order},
		} {
			expect.Same(t, "events for "+filter, eventIDs(m.events(filter)), ids(want))
		}
		for filter, want := range map[string]int{"account=" + string(m.account): 2, "event=" + order.ID.String(): 1, "status=pending&account=" + string(m.account): 1} {
			expect.Same(t, "deliveries for "+filter, len(all[webhook.Delivery](m.caller, "/v1/deliveries?limit=1&"+filter)), want)
		}
		m.get("/v1/events?limit=201").refused(422, "limit")
		m.get("/v1/events?cursor=%00").refused(422, "cursor")
	})
}

func TestVerdictIsTheWorstStateAmongTheEndpoints(t *testing.T) {
	onShared(t, func(t *testing.T, m *merchant) {
		verdictIs := func(want webhook.VerdictState, settled ...*shop) {
			id := m.publish(paid, payment).ID
			for _, s := range settled {
				s.drained()
			}
			if got := m.readEvent(id).Verdict; got.State != want || got.Text == "" {
				t.Errorf("the verdict is %+v, want %s", got, want)
			}
		}
		verdictIs(webhook.VerdictNoEndpoint)
		healthy := m.shop(nil, nil)
		verdictIs(webhook.VerdictDelivered, healthy)
		m.shop(always(500), fields{"profile": "patient"})
		verdictIs(webhook.VerdictPending, healthy)
		failing := m.shop(always(500), fields{"profile": "tolerant"})
		verdictIs(webhook.VerdictFailed, healthy, failing)
		m.shop(nil, nil).act("/disable", nil)
		verdictIs(webhook.VerdictEndpointDisabled, healthy, failing)
	})
}

func TestFeedMissesNothingWhilePublishersRace(t *testing.T) {
	onShared(t, func(t *testing.T, m *merchant) {
		past := m.publish(paid, payment)
		m.in(webhook.Test).publish(paid, payment)
		read := func(cursor *webhook.Cursor, into *[]string) {
			page := as[webhook.Page[webhook.Event]](m.get(m.path("/feed?mode=live&limit=20&cursor="+url.QueryEscape(string(*cursor)))), 200)
			if page.NextCursor == nil {
				t.Fatal("the feed's next_cursor is null")
			}
			*cursor, *into = *page.NextCursor, append(*into, eventIDs(page.Data)...)
		}
		var live, replay []string
		now, start := webhook.Cursor("now"), webhook.Cursor("")
		read(&now, &live)

		nodes := []*merchant{m, m.viaSecondNode()}
		replies := make([]reply, 80)
		var wg sync.WaitGroup
		defer wg.Wait()
		for publisher := range 8 {
			wg.Go(func() {
				for i := publisher; i < len(replies); i += 8 {
					replies[i] = nodes[i%2].post("/v1/events", m.event(paid, fmt.Sprintf(`{"n":%d}`, i)))
				}
			})
		}
		timeout := testbed.Poll(testbed.Patience, "the whole feed", func() bool {
			read(&now, &live)
			return len(live) >= len(replies)
		})
		wg.Wait()
		published := each(replies, func(r reply) webhook.Receipt { return as[webhook.Receipt](r, 202) })
		expect.Same(t, "events in the feed", sorted(live), sorted(ids(published)))
		expect.OK(t, timeout)

		testbed.Eventually(t, "the feed from its start", func() bool {
			read(&start, &replay)
			return len(replay) > len(replies)
		})
		expect.Same(t, "the feed from its start", replay, append([]string{past.ID.String()}, live...))
	})
}

func TestPurgeTakesOldEventsButNoPendingDelivery(t *testing.T) {
	onOwn(t, testbed.Settings{"retention": "5s"}, func(t *testing.T, m *merchant) {
		retrying, parked := m.neighbour(), m.neighbour()
		retrying.shop(always(500), fields{"profile": "patient"})
		stillPending := retrying.attempted(retrying.pay(), 1)
		disabled := parked.shop(always(500), fields{"profile": "patient"})
		expiring := parked.attempted(parked.pay(), 1)
		disabled.act("/disable", nil)

		const payload, key = `{"id":"forget-me"}`, `"idempotency_key":"forget-my-key"`
		s := m.shop(nil, nil)
		release := make(chan struct{})
		s.Handle(func(w http.ResponseWriter, r *http.Request) {
			testbed.Hold(release)(w, r)
			fmt.Fprint(w, "forget-my-answer")
		})
		old := m.publish(paid, payload, key, `"references":{"order":"forget-my-order"}`)
		expect.Contains(t, "the database", m.engine.dump(t), payload)
		close(release)

		testbed.Eventually(t, "the purge", func() bool { return m.get("/v1/events/"+old.ID.String()).status == 404 })
		m.post(resendPath(old.Deliveries[0].ID), nil).refused(404)
		expect.Same(t, "events by reference", len(m.events("&reference=forget-my-order")), 0)
		expect.Lacks(t, "the database", m.engine.dump(t), "forget-m")
		expect.Same(t, "replayed", m.publish(paid, payment, key).Replayed, false)

		expect.Same(t, "the retrying delivery", m.delivery(stillPending.ID), stillPending)
		expect.Same(t, "cancel_reason", m.ends(expiring.ID, webhook.Cancelled, 1).CancelReason, webhook.CancelExpired)
		expect.Same(t, "the expired event's payload", string(m.readEvent(expiring.Event).Payload), payment)
	})
}

func TestAuditSaysWhoDidWhatAndWhy(t *testing.T) {
	onShared(t, func(t *testing.T, m *merchant) {
		s := m.shop(nil, nil)
		id := m.ends(m.pay(), webhook.Succeeded, 1).ID
		support, keyID := m.newKey(webhook.RoleSupport)
		before := len(m.audit())

		support.post(resendPath(id), fields{"reason": "ticket 1"}).is(202)
		s.act("/disable", fields{"reason": "ticket 2"})
		support.post(s.path("/enable"), fields{"reason": "ticket 3"}).is(200)
		support.post(s.path("/recover"), fields{"since": longAgo(), "reason": "ticket 4"}).is(202)
		support.post(s.path("/rotate-secret"), nil).refused(403)
		s.preview(nil)
		rotated := s.act("/rotate-secret", nil)
		s.patch(fields{"description": "main"})

		records := m.audit()
		slices.Reverse(records)
		expect.Same(t, "records", each(records[before:], func(r webhook.AuditRecord) string {
			return fmt.Sprintf("%s %q by support: %t", r.Action, r.Reason, r.Actor == "support" && r.ActorID == keyID)
		}), []string{
			`delivery.resend "ticket 1" by support: true`,
			`endpoint.disable "ticket 2" by support: false`,
			`endpoint.enable "ticket 3" by support: true`,
			`recovery.start "ticket 4" by support: true`,
			`endpoint.rotate_secret "" by support: false`,
			`endpoint.update "" by support: false`,
		})
		expect.Lacks(t, "the audit log", fmt.Sprint(records), string(rotated.Secret), support.key)
	})
}
