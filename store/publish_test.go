package store

import (
	"strings"
	"sync"
	"testing"

	"github.com/barid/barid/webhook"
)

func TestPublishedEventFansOutAndReadsBackUnchanged(t *testing.T) {
	onBoth(t, func(_ *testing.T, f *fixture) {
		all, payments, off := f.addEndpoint(shop, webhook.Live), f.addEndpoint(shop, webhook.Live, "payment.*"), f.addEndpoint(shop, webhook.Live)
		f.addEndpoint(shop, webhook.Live, "refund.*")
		f.addEndpoint(shop, webhook.Test)
		f.addEndpoint("other", webhook.Live)
		f.disable(off)

		d := payment()
		d.Payload, d.References = webhook.Payload(`{"z":7615917337495251231, "a":"\u0000<ñ>"}`), map[string]string{"order": "طلب 1042"}
		receipt := f.publish(d)
		first := webhook.DeliveryID(receipt.ID) + 1
		f.same("deliveries", receipt.Deliveries, []webhook.DeliveryReceipt{
			{ID: first, Endpoint: all, Status: webhook.Pending},
			{ID: first + 1, Endpoint: payments, Status: webhook.Pending},
			{ID: first + 2, Endpoint: off, Status: webhook.Skipped},
		})
		e := f.history(receipt.ID)
		f.same("event", []any{string(e.Payload), e.References, e.APIVersion, e.CreatedAt}, []any{string(d.Payload), d.References, "v1", f.Now()})
		f.same("payload to send", string(f.take(f.task(first))[0].Content.Payload), string(d.Payload))
	})
}

func TestIdempotencyKeyReplaysTheSameContentAndRefusesOther(t *testing.T) {
	onBoth(t, func(t *testing.T, f *fixture) {
		f.addEndpoint(shop, webhook.Live)
		keyed := func(payload string) Draft {
			d := payment()
			d.IdempotencyKey, d.Payload = "k", webhook.Payload(payload)
			return d
		}
		first := f.publish(keyed(`{"a":1.0,"b":2}`))
		inTestMode := keyed(`{}`)
		inTestMode.Mode = webhook.Test
		results, err := f.Publish(f.ctx, keyed(`{ "b":2, "a":1.0 }`), keyed(`{"a":1,"b":2}`), inTestMode, inTestMode)
		f.ok(err)

		first.Replayed = true
		f.same("replay", results[0], Published{Receipt: first})
		if f.refused(results[1].Err, 409); !strings.Contains(results[1].Err.Error(), first.ID.String()) {
			t.Errorf("the conflict does not name the event: %v", results[1].Err)
		}
		f.same("within one batch", []any{results[2].Receipt.Replayed, results[3].Receipt.Replayed, results[3].Receipt.ID}, []any{false, true, results[2].Receipt.ID})
		f.same("events", f.count("events"), 2)
	})
}

func TestFiftyParallelPublishesOfOneKeyMakeOneEvent(t *testing.T) {
	onBoth(t, func(t *testing.T, f *fixture) {
		f.addEndpoint(shop, webhook.Live)
		nodes, receipts := []*fixture{f, f.node()}, make([]webhook.Receipt, 50)
		var publishers sync.WaitGroup
		for i := range receipts {
			publishers.Go(func() {
				d := payment()
				d.IdempotencyKey = "once"
				results, err := nodes[i%2].Publish(f.ctx, d)
				if err != nil || results[0].Err != nil {
					t.Errorf("publish: %+v, %v", results, err)
					return
				}
				receipts[i] = results[0].Receipt
			})
		}
		publishers.Wait()
		firsts := 0
		for _, r := range receipts {
			f.same("receipt", []any{r.ID, r.Deliveries}, []any{receipts[0].ID, receipts[0].Deliveries})
			if !r.Replayed {
				firsts++
			}
		}
		f.same("firsts, events and deliveries", []int{firsts, f.count("events"), f.count("deliveries")}, []int{1, 1, 1})
	})
}

func TestItemThatTheDatabaseRefusesFailsAlone(t *testing.T) {
	onBoth(t, func(t *testing.T, f *fixture) {
		bad := payment()
		bad.Payload = nil
		results, err := f.Publish(f.ctx, payment(), payment(), bad, payment(), payment())
		f.ok(err)
		for i, r := range results {
			if (r.Err != nil) != (i == 2) {
				t.Errorf("item %d: %v", i, r.Err)
			}
		}
		f.same("events", f.count("events"), 4)
	})
}

func TestNodeWithAStaleCatalogUsesTheNewEndpoints(t *testing.T) {
	onBoth(t, func(_ *testing.T, f *fixture) {
		warm := f.node()
		f.same("deliveries", len(warm.pay(1)), 0)
		id := f.addEndpoint(shop, webhook.Live)
		delivery := warm.pay(1)
		f.same("deliveries", len(delivery), 1)

		f.change(id, func(e *Endpoint) { e.SetURL("https://u:p@new.example/", f.Now()) })
		warm.take(warm.task(delivery...))
		e := warm.Catalog().Endpoint(id)
		f.same("URLs after a claim", []string{e.Credentials.URL, e.URL}, []string{"https://u:p@new.example/", "https://u:xxxxx@new.example/"})

		f.disable(id)
		f.is(warm.pay(1)[0], webhook.Skipped, 0)
	})
}

func TestIDsKeepRisingWhenTheClockIsSetBack(t *testing.T) {
	onBoth(t, func(t *testing.T, f *fixture) {
		before := f.publish(payment()).ID
		f.shut()
		f.advance(-day)
		f.open()
		if after := f.publish(payment()).ID; after <= before {
			t.Errorf("%s came after %s", after, before)
		}
	})
}

func TestContentThatDecodingWouldBlurStillDiffers(t *testing.T) {
	for a, b := range map[string]string{`{"a":"\ud800"}`: `{"a":"\ud801"}`, `{"a":1,"a":2}`: `{"a":3,"a":2}`} {
		if sameJSON([]byte(a), []byte(b)) || !sameJSON([]byte(a), []byte(" "+a)) {
			t.Errorf("%s must differ from %s, and equal itself respaced", a, b)
		}
	}
}
