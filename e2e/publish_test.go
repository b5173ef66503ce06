package e2e

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/barid/barid/e2e/testbed/expect"
	"github.com/barid/barid/webhook"
)

func TestEventGoesToTheMatchingEndpointsOfItsAccountAndMode(t *testing.T) {
	onShared(t, func(t *testing.T, m *merchant) {
		everything := m.shop(nil, nil)
		family := m.shop(nil, fields{"event_types": []string{"payment.*", paid}})
		exact := m.shop(nil, fields{"event_types": []string{"refund.created"}})
		otherMode := m.in(webhook.Test).shop(nil, nil)
		otherAccount := m.neighbour().shop(nil, nil)

		succeeded, refund, lookalike := m.publish(paid, payment), m.publish("refund.created", payment), m.publish("payments.x", payment)
		for _, s := range []*shop{everything, family, exact, otherMode, otherAccount} {
			s.drained()
		}
		everything.gotOnce(succeeded, refund, lookalike)
		family.gotOnce(succeeded)
		exact.gotOnce(refund)
		otherMode.gotOnce()
		otherAccount.gotOnce()
		expect.Same(t, "deliveries in the receipt", len(succeeded.Deliveries), 2)
	})
}

func TestIdempotencyKeyReturnsTheFirstEvent(t *testing.T) {
	onShared(t, func(t *testing.T, m *merchant) {
		const key, payload = `"idempotency_key":"order-1042"`, `{"a":10.10,"b":[1,{"c":null}]}`
		s := m.shop(nil, nil)
		first := m.publish(paid, payload, key)

		respaced := m.publish(paid, `{ "b": [1, {"c": null}], "a": 10.10 }`, key)
		byHeader := as[webhook.Receipt](m.post("/v1/events", m.event(paid, payload), "Idempotency-Key", "order-1042"), 202)
		for _, again := range []webhook.Receipt{respaced, byHeader} {
			if again.ID != first.ID || !again.Replayed || first.Replayed || len(again.Deliveries) != 1 || again.Deliveries[0].ID != first.Deliveries[0].ID {
				t.Errorf("first %+v, then %+v", first, again)
			}
		}

		for _, other := range []string{
			m.event(paid, strings.Replace(payload, "10.10", "10.1", 1), key),
			m.event("payment.failed", payload, key),
			m.event(paid, payload, key, `"references":{"order":"1"}`),
			m.event(paid, payload, key, `"api_version":"v2"`),
		} {
			m.post("/v1/events", other).refused(409, first.ID.String())
		}

		expect.Same(t, "replayed in the other mode", m.in(webhook.Test).publish(paid, payload, key).Replayed, false)
		expect.Same(t, "replayed for another account", m.neighbour().publish(paid, payload, key).Replayed, false)
		s.drained()
		s.gotOnce(first)
	})
}

func TestParallelPublishesOfOneKeyOverTwoNodesMakeOneEvent(t *testing.T) {
	onShared(t, func(t *testing.T, m *merchant) {
		s := m.shop(nil, nil)
		nodes := []*merchant{m, m.viaSecondNode()}
		replies := make([]reply, 50)
		var wg sync.WaitGroup
		for i := range replies {
			wg.Go(func() { replies[i] = nodes[i%2].post("/v1/events", m.event(paid, payment), "Idempotency-Key", "once") })
		}
		wg.Wait()

		receipts := each(replies, func(r reply) webhook.Receipt { return as[webhook.Receipt](r, 202) })
		expect.Same(t, "distinct events", len(slices.Compact(ids(receipts))), 1)
		fresh := slices.DeleteFunc(receipts, func(r webhook.Receipt) bool { return r.Replayed })
		s.drained()
		s.gotOnce(fresh...)
	})
}

func nested(levels int) string {
	return strings.Repeat(`{"a":`, levels-1) + "{}" + strings.Repeat("}", levels-1)
}

func payloadOfSize(n int) string { return `{"a":"` + strings.Repeat("x", n-len(`{"a":""}`)) + `"}` }

func TestBadEventIsRefusedByNameAndStoresNothing(t *testing.T) {
	onShared(t, func(t *testing.T, m *merchant) {
		good := m.event(paid, payment)
		for _, bad := range []struct {
			body   string
			status int
			field  string
		}{
			{good[:len(good)-1], 400, ""},
			{strings.Replace(good, `"mode":"live",`, "", 1), 422, "mode"},
			{m.in("staging").event(paid, payment), 422, "mode"},
			{strings.Replace(good, string(m.account), "no spaces", 1), 422, "account"},
			{m.event("payment..x", payment), 422, "type"},
			{m.event(string(webhook.TypeDisabled), payment), 422, "type"},
			{strings.Replace(good, paid, `a\u0000b`, 1), 422, "type"},
			{m.event(paid, `[1]`), 422, "payload"},
			{m.event(paid, `null`), 422, "payload"},
			{m.event(paid, "{\"a\":\"\xff\"}"), 422, "UTF-8"},
			{m.event(paid, nested(webhook.MaxPayloadDepth+1)), 422, "payload"},
			{m.event(paid, payloadOfSize(webhook.MaxPayloadBytes+1)), 413, "payload"},
			{m.event(paid, payment, `"references":{"order":1042}`), 422, "references"},
			{m.event(paid, payment, `"references":{"order":"a\u0000b"}`), 422, "references"},
			{m.event(paid, payment, `"idempotency_key":"a\u0000b"`), 422, "idempotency_key"},
			{m.event(paid, payment, `"colour":"red"`), 422, "colour"},
		} {
			m.post("/v1/events", bad.body).refused(bad.status, bad.field)
		}
		caller{t, m.url, ""}.post("/v1/events", good).refused(401)
		caller{t, m.url, m.key + "x"}.post("/v1/events", good).refused(401)
		expect.Same(t, "events stored", len(m.events("")), 0)
	})
}

func TestPayloadAtTheLimitsIsDelivered(t *testing.T) {
	// On a busy machine a mebibyte can keep the writer long enough to turn other tests away.
	onOwn(t, nil, func(t *testing.T, m *merchant) {
		s := m.shop(nil, nil)
		for i, payload := range []string{nested(webhook.MaxPayloadDepth), payloadOfSize(webhook.MaxPayloadBytes)} {
			m.publish(paid, payload)
			if !strings.HasSuffix(string(s.Wait(t, i+1)[i].Body), `{"object":`+payload+`}}`) {
				t.Errorf("the payload of %d bytes changed", len(payload))
			}
		}
	})
}

func TestBadItemOfABatchFailsAlone(t *testing.T) {
	onShared(t, func(t *testing.T, m *merchant) {
		const key = `"idempotency_key":"k"`
		s := m.shop(nil, nil)
		results := m.batch(
			m.event(paid, `{"n":1}`, key),
			m.event("not a type", payment),
			m.event(paid, `{"n":1}`, key),
			m.event(paid, `{"n":2}`, key),
			m.event(paid, payment, `"references":{"order":"\u0000"}`),
			m.event(paid, payment, `"colour":"red"`),
			m.event(paid, `{"id":"\u0000"}`),
		)
		outcomes := each(results, func(r webhook.BatchResult) string {
			if r.Error != nil {
				return fmt.Sprint(r.Status/100, "xx conflict=", r.Status == 409)
			}
			return fmt.Sprint(r.Status, " replayed=", r.Event.Replayed)
		})
		const stored, refused = "202 replayed=false", "4xx conflict=false"
		expect.Same(t, "results", outcomes, []string{stored, refused, "202 replayed=true", "4xx conflict=true", refused, refused, stored})
		if !t.Failed() {
			s.drained()
			s.gotOnce(*results[0].Event, *results[6].Event)
		}

		tooMany := strings.Repeat(m.event(paid, "{}")+",", webhook.MaxBatchEvents) + m.event(paid, "{}")
		if r := m.post("/v1/events/batch", `{"events":[`+tooMany+`]}`); r.status != 413 {
			r.refused(422, "500")
		}
		expect.Same(t, "events stored", len(m.events("")), 2)
	})
}
