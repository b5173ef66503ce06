package store

import (
	"testing"
	"time"

	"github.com/barid/barid/webhook"
)

func TestMirrorFollowsADatabaseThatHasLostCommits(t *testing.T) {
	onBoth(t, func(_ *testing.T, f *fixture) {
		targets := func() (to []webhook.EndpointID) {
			for _, d := range f.publish(payment()).Deliveries {
				to = append(to, d.Endpoint)
			}
			return to
		}
		lose := func(id webhook.EndpointID, backTo int64) {
			f.ok(f.db.write(f.ctx, sqlf(`DELETE FROM endpoints WHERE id = $1`, id), sqlf(`UPDATE catalog SET version = $1`, backTo)))
		}
		kept := f.addEndpoint(shop, webhook.Live)
		version := f.endpoint(kept).version
		lost := f.addEndpoint(shop, webhook.Live)
		f.same("before the loss", targets(), []webhook.EndpointID{kept, lost})

		lose(lost, version)
		f.same("after the loss", targets(), []webhook.EndpointID{kept})

		// A change that follows a loss at once must not hide behind a version that was seen before.
		elsewhere := f.addEndpoint("other", webhook.Live)
		f.ok(f.Refresh(f.ctx))
		lose(elsewhere, version)
		f.advance(time.Second)
		added := f.node().addEndpoint(shop, webhook.Live)
		f.same("after a new endpoint", targets(), []webhook.EndpointID{kept, added})

		// Nor may a later change hide a loss, when the server is another.
		lose(added, version)
		f.advance(time.Second)
		f.node().addEndpoint("other", webhook.Live)
		f.catalog.server = "the old primary"
		f.same("after a failover", targets(), []webhook.EndpointID{kept})
	})
}

func TestTypesAreRecordedAgainAfterAFailoverThatLostThem(t *testing.T) {
	onBoth(t, func(_ *testing.T, f *fixture) {
		f.addEndpoint(shop, webhook.Live)
		f.publish(payment())
		f.ok(f.db.write(f.ctx, sqlf(`DELETE FROM event_types`)))
		f.catalog.server, f.publisher.seenOn = "the old primary", "the old primary"
		f.publish(payment())
		types, err := f.EventTypes(f.ctx, shop, webhook.Live)
		f.ok(err)
		f.same("types", types, []webhook.EventType{paid})
	})
}

func TestPresentIsNeverBeforeAStoredEvent(t *testing.T) {
	onBoth(t, func(_ *testing.T, f *fixture) {
		f.advance(time.Hour)
		published := webhook.IDTime(f.publish(payment()).ID)
		for _, c := range []struct{ step, after time.Duration }{{-time.Hour, 0}, {2 * time.Hour, time.Hour}} {
			f.advance(c.step)
			present, err := f.Present(f.ctx)
			f.ok(err)
			f.same("time since the event", present.Sub(published), c.after)
		}
	})
}

func TestNodeThatWasForgottenTakesANewNumber(t *testing.T) {
	t.Parallel()
	f := newFixture(t, emptyPostgres(t))
	f.stop() // It freezes.
	f.background.Wait()
	f.advance(nodeForgotten + time.Second)
	newcomer := f.node()
	f.same("the newcomer's number", newcomer.Store.node.number.Load(), f.Store.node.number.Load())

	f.ok(f.Offer(f.ctx, 7))
	f.ok(newcomer.Offer(f.ctx, 9))
	f.same("nodes that offer sockets", f.count(`nodes WHERE sockets > 0`), 2)
}
