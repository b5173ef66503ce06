package store

import (
	"context"
	"slices"
	"sync"
	"testing"

	"github.com/barid/barid/webhook"
)

// poll reads one page of the shop's live feed, and moves the cursor on.
func (f *fixture) poll(cursor *webhook.Cursor, limit int) []webhook.EventID {
	f.t.Helper()
	page, err := f.Feed(f.ctx, shop, webhook.Live, Paging{*cursor, limit})
	f.ok(err)
	*cursor = *page.NextCursor
	return eventIDs(page.Data)
}

func TestFeedHasOneAccountsPublishedEventsOldestFirst(t *testing.T) {
	onBoth(t, func(_ *testing.T, f *fixture) {
		start, fromNow := webhook.Cursor(""), feedFromNow
		f.same("an empty feed", f.poll(&start, 2), "[]")
		past := f.publishAll(payment(), draftOf(shop, webhook.Test, paid), payment(), draftOf("other", webhook.Live, paid))
		f.sendTest(f.addEndpoint(shop, webhook.Live))
		f.same("from now", f.poll(&fromNow, 2), "[]")
		next := f.publish(payment()).ID

		f.same("first page", f.poll(&start, 2), []webhook.EventID{past[0].ID, past[2].ID})
		f.same("second page", f.poll(&start, 2), []webhook.EventID{next})
		f.same("third page", f.poll(&start, 2), "[]")
		f.same("from then", f.poll(&fromNow, 2), []webhook.EventID{next})
	})
}

// heldWrites is a database whose next write waits to be let go.
type heldWrites struct {
	database
	once          sync.Once
	held, release chan struct{}
}

func (h *heldWrites) write(ctx context.Context, statements ...statement) error {
	if len(statements) > 1 { // not a heartbeat
		h.once.Do(func() {
			close(h.held)
			<-h.release
		})
	}
	return h.database.write(ctx, statements...)
}

// publishSlowly starts a publish that has made its id, and waits for commit to be called.
func (f *fixture) publishSlowly() (commit func() webhook.EventID) {
	gate := &heldWrites{database: f.db, held: make(chan struct{}), release: make(chan struct{})}
	slow := &Store{db: gate, sealer: f.sealer, clock: clock{fixed: f.options.Now}}
	slow.node.number.Store(maxNodes - 1)
	it := &publishing{draft: new(payment())}
	committed := make(chan error)
	go func() { committed <- slow.commitPublishes(f.ctx, []*publishing{it}) }()
	<-gate.held
	return func() webhook.EventID {
		close(gate.release)
		f.ok(<-committed)
		return it.Receipt.ID
	}
}

func TestFeedNeverPassesAnEventThatCommitsLate(t *testing.T) {
	onBoth(t, func(_ *testing.T, f *fixture) {
		commitA := f.publishSlowly()
		f.advance(day)
		b := f.publish(payment()).ID
		var cursor webhook.Cursor
		f.same("before A commits", f.poll(&cursor, 10), []webhook.EventID{b})
		a := commitA()
		f.same("after A commits", f.poll(&cursor, 10), []webhook.EventID{a})
	})
}

func TestFeedMissesNothingWhileTwoNodesPublish(t *testing.T) {
	onBoth(t, func(t *testing.T, f *fixture) {
		const each = 60
		var publishers sync.WaitGroup
		for _, n := range []*fixture{f, f.node()} {
			publishers.Go(func() {
				for range each {
					if results, err := n.Publish(f.ctx, payment()); err != nil || results[0].Err != nil {
						t.Errorf("publish: %+v, %v", results, err)
					}
				}
			})
		}
		ctx, done := context.WithCancel(f.ctx)
		go func() {
			publishers.Wait()
			done()
		}()
		var cursor webhook.Cursor
		var seen []webhook.EventID
		for last := false; !last; {
			last = ctx.Err() != nil
			seen = append(seen, f.poll(&cursor, 2*each)...)
		}
		slices.Reverse(seen)
		f.same("the feed", seen, eventIDs(f.events(EventFilter{})))
	})
}
