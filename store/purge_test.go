package store

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/barid/barid/webhook"
)

const retention = 90 * day

// purge runs the purge until it has caught up, and returns its steps.
func (f *fixture) purge() (steps int) {
	f.t.Helper()
	for more := true; more; steps++ {
		var err error
		more, err = f.Purge(f.ctx, retention)
		f.ok(err)
	}
	return steps
}

func TestPurgeLeavesNothingOfAnAgedEvent(t *testing.T) {
	onBoth(t, func(t *testing.T, f *fixture) {
		endpoint := f.addEndpoint(shop, webhook.Live)
		d := payment()
		d.References, d.PayloadID, d.IdempotencyKey = map[string]string{"order": "1042", "cart": `"سلة"`}, "pay_1", "k"
		aged := f.publish(d)
		f.attempt(200, f.pay(2*purgeEvents)...)
		f.exhaust(aged.Deliveries[0].ID)
		f.enable(endpoint)
		f.startRecovery(endpoint, false)
		f.finishRecovery(endpoint, 500)
		f.advance(retention - time.Minute)
		d.IdempotencyKey = ""
		young := f.publish(d).ID
		f.purge()
		f.same("events within retention", f.count("events"), 2*purgeEvents+2)

		f.advance(2 * time.Minute)
		f.same("steps", f.purge(), 3)
		for table, want := range map[string]int{
			"events": 1, "event_references": 3, "deliveries": 1, "pending": 1, "misses": 0, "attempts": 0, "tallies": 0, "recoveries": 0,
		} {
			f.same(table, f.count(table), want)
		}
		f.same("found by reference", eventIDs(f.events(EventFilter{Reference: "1042"})), []webhook.EventID{young})
		f.refused(f.Update(f.ctx, func(tx *Tx) error {
			_, _, err := tx.AddManual(f.ctx, Manual{Event: aged.ID, Endpoint: endpoint, Kind: webhook.KindResend})
			return err
		}), 404)
		if d.IdempotencyKey = "k"; f.publish(d).Replayed {
			t.Error("the idempotency key outlived its event")
		}
	})
}

func TestReferencesAreFoundAndPurgedOnEveryShelf(t *testing.T) {
	onBoth(t, func(_ *testing.T, f *fixture) {
		d := payment()
		d.PayloadID = "shared"
		var want []webhook.EventID
		used := map[shelf]bool{}
		for range shelves + 3 {
			id := f.publish(d).ID
			want, used[shelfOf(id)] = slices.Insert(want, 0, id), true
			f.advance(1 << (shelfBits - webhook.IDCounterBits) * time.Millisecond)
		}
		f.same("shelves in use", len(used), shelves)
		f.same("found", eventIDs(allPages(f, 1, func(p Paging) (webhook.Page[webhook.Event], error) {
			return f.Events(f.ctx, EventFilter{Reference: "shared"}, p)
		})), want)
		f.advance(retention)
		f.purge()
		f.same("references left", f.count("event_references"), 0)
	})
}

func TestPurgeNeverTakesAnEventWithAPendingDelivery(t *testing.T) {
	onBoth(t, func(_ *testing.T, f *fixture) {
		f.addEndpoint(shop, webhook.Live)
		d := payment()
		d.PayloadID = "shared"
		receipts := f.publishAll(d, d, d)
		waiting := receipts[1].Deliveries[0].ID
		f.attempt(200, receipts[0].Deliveries[0].ID, receipts[2].Deliveries[0].ID)
		f.advance(2 * retention)
		f.purge()
		f.same("kept", eventIDs(f.events(EventFilter{Reference: "shared"})), []webhook.EventID{receipts[1].ID})
		f.attempt(200, waiting)
		f.purge()
		f.same("events", f.count("events"), 0)
	})
}

func TestDeliveryOnADisabledEndpointExpiresAndStaysAWeek(t *testing.T) {
	onBoth(t, func(_ *testing.T, f *fixture) {
		endpoint := f.addEndpoint(shop, webhook.Live)
		id := f.pay(1)[0]
		f.disable(endpoint)
		f.advance(retention + time.Second)
		f.purge()
		f.advance(expiredGrace - time.Second)
		f.purge()
		f.same("reason", f.is(id, webhook.Cancelled, 0).CancelReason, webhook.CancelExpired)
		f.advance(time.Second)
		f.purge()
		_, err := f.Delivery(f.ctx, id)
		f.refused(err, 404)
	})
}

func TestPurgeLooksAtKeptEventsOnlyNowAndThen(t *testing.T) {
	onBoth(t, func(_ *testing.T, f *fixture) {
		f.addEndpoint(shop, webhook.Live)
		f.pay(purgeEvents + 1)
		f.advance(retention + time.Second)
		steps := []int{f.purge(), f.purge(), f.purge()}
		f.advance((purgeEvents + 1) * revisitPause)
		f.same("steps", append(steps, f.purge(), f.purge()), []int{2, 2, 1, 1, 2})
	})
}

func TestDeletedEndpointStopsCrowdingTheSearchForUndeliveredEvents(t *testing.T) {
	onBoth(t, func(_ *testing.T, f *fixture) {
		f.addEndpoint(shop, webhook.Live)
		gone := f.addEndpoint(shop, webhook.Live)
		f.disable(gone)
		f.exhaust(f.pay(3)[0])
		f.remove(gone)
		f.ok(f.Refresh(f.ctx))
		f.purge()
		f.same("misses, and those unresolved", []int{f.count("misses"), f.count("misses WHERE unresolved")}, []int{4, 1})
	})
}

func TestPurgedPayloadIsGoneFromSQLitesFilesAndItsSpaceIsReused(t *testing.T) {
	t.Parallel()
	f := newFixture(t, emptySQLite(t))
	f.addEndpoint(shop, webhook.Live)
	fill := func(marker string) {
		var drafts []Draft
		for i := range 300 {
			d := payment()
			d.Payload = fmt.Appendf(nil, `{"card":%q}`, strings.Repeat(marker, []int{1, 100, 1000}[i%3]))
			drafts = append(drafts, d)
		}
		for chunk := range slices.Chunk(drafts, 70) {
			var ids []webhook.DeliveryID
			for _, receipt := range f.publishAll(chunk...) {
				ids = append(ids, receipt.Deliveries[0].ID)
			}
			f.attempt(200, ids...)
		}
	}
	files := func() (all []byte) {
		names, err := filepath.Glob(filepath.Join(f.options.DataDir, sqliteFile+"*"))
		f.ok(err)
		for _, name := range names {
			content, err := os.ReadFile(name)
			f.ok(err)
			all = append(all, content...)
		}
		return all
	}
	fill("first-4242")
	f.advance(retention + time.Second)
	fill("other-4242")
	f.same("the files hold the payload", bytes.Contains(files(), []byte("first-4242")), true)
	for f.purge(); f.purger.logged; {
		f.purge()
	}
	f.same("the files hold the payload", bytes.Contains(files(), []byte("first-4242")), false)

	pages := f.sqlitePages()
	fill("third-4242")
	if grown := f.sqlitePages(); grown > pages+pages/10 {
		t.Errorf("the file grew from %d to %d pages", pages, grown)
	}
}

func (f *fixture) sqlitePages() (n int) {
	f.t.Helper()
	f.ok(f.db.run(f.ctx, sqlf(`PRAGMA page_count`).into(&n)))
	return n
}
