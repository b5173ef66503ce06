package faults

import (
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/barid/barid/e2e/testbed"
	"github.com/barid/barid/e2e/testbed/expect"
	"github.com/barid/barid/webhook"
)

// A holdUp keeps event 0 from committing until it is released.
type holdUp func(*rig) (held func() bool, release func())

// holdOnTheWire stops the event, which has its id by then, short of Postgres.
func holdOnTheWire(r *rig) (held func() bool, release func()) {
	var caught atomic.Bool
	gate := make(chan struct{})
	r.sqlTap.meddle(func(request, reply []byte) bool {
		if reply == nil && holds(request, string(payloadOf(0))) {
			caught.Store(true)
			<-gate
		}
		return false
	})
	return caught.Load, func() { close(gate) }
}

// holdInItsCommit stops the event after its last statement, as a slow disk would.
func holdInItsCommit(r *rig) (held func() bool, release func()) {
	conn, err := r.db.Conn(r.t.Context())
	expect.OK(r.t, err)
	_, err = conn.ExecContext(r.t.Context(), `
		CREATE FUNCTION linger() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_advisory_xact_lock(1); RETURN NULL; END';
		CREATE CONSTRAINT TRIGGER linger AFTER INSERT ON events INITIALLY DEFERRED
			FOR EACH ROW WHEN (NEW.idempotency_key = 'key-0') EXECUTE FUNCTION linger();
		SELECT pg_advisory_lock(1)`)
	expect.OK(r.t, err)
	return func() bool { return r.lockWaiters() > 0 }, func() {
		defer conn.Close()
		_, _ = conn.ExecContext(r.t.Context(), `SELECT pg_advisory_unlock(1)`) // if this fails, so does the publish
	}
}

func (r *rig) lockWaiters() int64 {
	n, err := r.db.number(r.t.Context(), `SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'advisory'`)
	expect.OK(r.t, err)
	return n
}

func TestFeedReturnsAnEventThatCommitsAfterALaterOne(t *testing.T) {
	t.Parallel()
	for name, hold := range map[string]holdUp{"on the wire": holdOnTheWire, "in its commit": holdInItsCommit} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, production, plan{tapped: true, roles: []testbed.Role{testbed.RoleAPI, testbed.RoleAll}}, *seed)
			r.addMerchant("shop", webhook.XPay, always(accept))
			r.publisher.accounts = []webhook.AccountID{"shop"}
			a, b := r.publisher.reserve(1), r.publisher.reserve(1)
			// The first events of a type wait for each other, so neither may be one.
			expect.OK(t, r.publisher.insist(t.Context(), 0, r.publisher.reserve(1), 1))
			var read []webhook.EventID
			feed := r.publisher.nodes[1].Feed("shop", webhook.Live, "now")
			poll := func() error {
				for event, err := range feed.Events(t.Context()) {
					if err != nil {
						return err
					}
					read = append(read, event.ID)
				}
				return nil
			}
			expect.OK(t, poll())

			held, release := hold(r)
			release = sync.OnceFunc(release)
			defer release()
			var calls errgroup.Group
			calls.Go(func() error { return r.publisher.insist(t.Context(), 0, a, 1) })
			r.await("A to be held", held)
			expect.OK(t, r.publisher.insist(t.Context(), 1, b, 1))

			var passedB atomic.Bool
			calls.Go(func() (err error) {
				defer passedB.Store(true)
				for err == nil && len(read) == 0 {
					err = poll()
				}
				return err
			})
			r.await("the feed to return B, or to wait for A", func() bool { return passedB.Load() || r.lockWaiters() > 1 })
			release()
			expect.OK(t, calls.Wait())

			r.await("the feed to return both", func() bool {
				expect.OK(t, poll())
				return len(read) >= 2
			})
			want := []webhook.EventID{r.ledger.acks[a].event, r.ledger.acks[b].event}
			if slices.Sort(want); !slices.Equal(read, want) {
				t.Errorf("the feed returned %s, want %s", read, want)
			}
			r.report("Feed: an event held " + name + " while a later one commits")
		})
	}
}
