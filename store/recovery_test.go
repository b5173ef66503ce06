package store

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/barid/barid/e2e/testbed"
	"github.com/barid/barid/schedule"
	"github.com/barid/barid/webhook"
)

func (f *fixture) startRecovery(id webhook.EndpointID, backfill bool) (rec webhook.Recovery) {
	f.t.Helper()
	f.advance(time.Second)
	plan := webhook.Recovery{Since: f.Now().Add(-day), Until: f.Now(), Backfill: backfill, Rate: 50}
	var err error
	plan.Total, err = f.CountMissed(f.ctx, f.endpoint(id), webhook.XPay, plan)
	f.ok(err)
	f.withEndpoint(id, func(tx *Tx, e *Endpoint) (err error) {
		rec, err = tx.StartRecovery(f.ctx, e, plan)
		return err
	})
	return rec
}

// advanceRecovery returns the resends that are waiting afterwards, oldest first.
func (f *fixture) advanceRecovery(id webhook.EndpointID) (resends []webhook.DeliveryID) {
	f.t.Helper()
	_, err := f.AdvanceRecovery(f.ctx, f.endpoint(id), webhook.XPay)
	f.ok(err)
	query := sqlf(`SELECT id FROM pending WHERE endpoint = $1 AND lane = $2 ORDER BY due, id`, id, schedule.Recovery)
	f.ok(f.db.run(f.ctx, collect(query, &resends, scanOne)))
	return resends
}

// finishRecovery answers every resend with status, and returns their events in order.
func (f *fixture) finishRecovery(id webhook.EndpointID, status int) (events []webhook.EventID) {
	f.t.Helper()
	for f.endpoint(id).Recovery != 0 {
		resends := f.advanceRecovery(id)
		for _, p := range f.pending(resends...) {
			events = append(events, p.Event)
		}
		f.attempt(status, resends...)
	}
	return events
}

func (f *fixture) recoveryIs(id webhook.RecoveryID, status webhook.RecoveryStatus, total, succeeded, failed int) {
	f.t.Helper()
	rec, err := f.Recovery(f.ctx, id)
	f.ok(err)
	f.same("recovery", []any{rec.Status, rec.Total, rec.Succeeded, rec.Failed}, []any{status, total, succeeded, failed})
}

func TestRecoveryResendsWhatIsUndeliveredOldestFirst(t *testing.T) {
	onBoth(t, func(t *testing.T, f *fixture) {
		early := f.publish(payment()).ID
		id := f.addEndpoint(shop, webhook.Live)
		f.attempt(200, f.pay(1)...)
		f.attempt(500, f.sendTest(id))
		waiting := f.pay(130)
		f.exhaust(waiting[0])
		skipped := f.pay(1)[0]
		f.enable(id)

		rec := f.startRecovery(id, false)
		if events := f.finishRecovery(id, 200); len(events) != 131 || !slices.IsSorted(events) {
			t.Errorf("resent %v", events)
		}
		f.recoveryIs(rec.ID, webhook.RecoveryFinished, 131, 131, 0)
		f.is(waiting[0], webhook.Failed, 3)
		f.same("reason", f.is(waiting[1], webhook.Cancelled, 0).CancelReason, webhook.CancelRecovered)
		f.is(skipped, webhook.Skipped, 0)
		f.same("undelivered", f.events(EventFilter{Undelivered: true}), []webhook.Event{})

		f.same("total of a second run with backfill", f.startRecovery(id, true).Total, 1)
		f.same("backfilled", f.finishRecovery(id, 200), []webhook.EventID{early})
	})
}

func TestRecoveryOfAServerThatIsStillDownDoesNoHarm(t *testing.T) {
	onBoth(t, func(_ *testing.T, f *fixture) {
		id := f.addEndpoint(shop, webhook.Live)
		ids := f.pay(30)
		f.attempt(500, ids...)
		before := f.pending(ids...)

		rec := f.startRecovery(id, false)
		resends := f.advanceRecovery(id)
		f.attempt(500, resends[:schedule.RecoveryFailureLimit-1]...)
		f.recoveryIs(rec.ID, webhook.RecoveryRunning, 30, 0, 19)
		f.attempt(500, resends[schedule.RecoveryFailureLimit-1])
		f.recoveryIs(rec.ID, webhook.RecoveryStopped, 30, 0, 20)
		f.same("reason", f.is(resends[29], webhook.Cancelled, 0).CancelReason, webhook.CancelRecoveryEnded)
		f.same("originals", f.pending(ids...), before)
		f.same("endpoint and mail", []any{f.endpoint(id).Status, f.takeMail()}, []any{webhook.Enabled, nil})
	})
}

func TestRecoverySurvivesARestartAndCanBeCancelled(t *testing.T) {
	onBoth(t, func(_ *testing.T, f *fixture) {
		id := f.addEndpoint(shop, webhook.Live)
		f.pay(3)
		rec := f.startRecovery(id, false)
		resends := f.advanceRecovery(id)
		f.attempt(200, resends[0])
		f.shut()
		f.open()
		f.same("resends", f.advanceRecovery(id), resends[1:])
		f.withEndpoint(id, func(tx *Tx, e *Endpoint) error { return tx.CancelRecovery(f.ctx, e) })
		f.recoveryIs(rec.ID, webhook.RecoveryCancelled, 3, 1, 0)
		f.same("resends left", f.pending(resends...), []Pending{})
	})
}

func TestResendInFlightWhenItsRecoveryIsCancelledStillCounts(t *testing.T) {
	onBoth(t, func(_ *testing.T, f *fixture) {
		id := f.addEndpoint(shop, webhook.Live)
		originals := f.pay(3)
		rec := f.startRecovery(id, false)
		resends := f.advanceRecovery(id)
		answered, lost := f.take(f.task(resends[0])), f.task(resends[1])
		f.take(lost)
		f.withEndpoint(id, func(tx *Tx, e *Endpoint) error { return tx.CancelRecovery(f.ctx, e) })
		f.is(resends[2], webhook.Cancelled, 0)

		f.ok(f.Record(f.ctx, f.outcome(answered[0], 200)))
		f.same("verdict", f.history(answered[0].Event).Verdict.State, webhook.VerdictDelivered)
		f.is(originals[0], webhook.Cancelled, 0)
		f.recoveryIs(rec.ID, webhook.RecoveryCancelled, 3, 1, 0)

		// The other one's worker dies, and the sweep takes what it leaves.
		f.ok(f.Forget(f.ctx, []TaskID{lost.ID}))
		_, err := f.CancelOrphans(f.ctx, id)
		f.ok(err)
		f.is(resends[1], webhook.Cancelled, 0)
	})
}

// The worker that holds the original goes on to write the endpoint's health.
func TestRecoveredEventWaitsForItsOriginalWithNoLockOnHealth(t *testing.T) {
	t.Parallel()
	f := newFixture(t, emptyPostgres(t))
	id := f.addEndpoint(shop, webhook.Live)
	original := f.pay(1)[0]
	f.attempt(500, original)
	f.startRecovery(id, false)
	success := f.outcome(f.take(f.task(f.advanceRecovery(id)...))[0], 200)

	recorded := make(chan error, 1)
	f.ok(f.db.transact(f.ctx, func(tx runner) error {
		f.ok(tx.run(f.ctx, sqlf(`SELECT id FROM pending WHERE id = $1 FOR UPDATE`, original)))
		go func() { recorded <- f.Record(f.ctx, success) }()
		testbed.Eventually(t, "the record to wait", func() bool {
			f.ok(tx.run(f.ctx, sqlf(`SELECT 1`))) // An idle transaction would be ended.
			return f.count(`pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'`) > 0
		})
		return tx.run(f.ctx, sqlf(`SELECT endpoint FROM health FOR UPDATE NOWAIT`))
	}))
	f.ok(<-recorded)
	f.is(original, webhook.Cancelled, 1)
}

func TestBackfillThatIsCalledOffLeavesNothingOwed(t *testing.T) {
	onBoth(t, func(_ *testing.T, f *fixture) {
		event := f.publish(payment()).ID
		id := f.addEndpoint(shop, webhook.Live)
		f.startRecovery(id, true)
		f.same("queued", len(f.advanceRecovery(id)), 1)
		f.withEndpoint(id, func(tx *Tx, e *Endpoint) error { return tx.CancelRecovery(f.ctx, e) })

		arrears, err := f.Arrears(f.ctx, id, 10)
		f.ok(err)
		f.same("arrears", arrears.Count, 0)
		f.same("verdict", f.history(event).Verdict.State, webhook.VerdictNoEndpoint)
		f.same("undelivered", len(f.events(EventFilter{Undelivered: true})), 0)
		f.same("a plain recovery's total", f.startRecovery(id, false).Total, 0)
	})
}

func TestRecoveryMayReachBackTo1970(t *testing.T) {
	onBoth(t, func(_ *testing.T, f *fixture) {
		f.withEndpoint(f.addEndpoint(shop, webhook.Live), func(tx *Tx, e *Endpoint) error {
			rec, err := tx.StartRecovery(f.ctx, e, webhook.Recovery{Since: time.Unix(0, 0), Until: f.Now()})
			if !rec.Since.Equal(time.Unix(0, 0)) {
				return fmt.Errorf("since is %s", rec.Since)
			}
			return err
		})
	})
}
