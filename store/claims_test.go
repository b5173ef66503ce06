package store

import (
	"bytes"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/barid/barid/schedule"
	"github.com/barid/barid/webhook"
)

func TestSchedulerFindsEachLaneInOrderOfDueTime(t *testing.T) {
	onBoth(t, func(_ *testing.T, f *fixture) {
		id := f.addEndpoint(shop, webhook.Live)
		published := f.instant()
		ids := f.pay(4)
		f.attempt(500, ids[0])
		heads, err := f.Heads(f.ctx)
		f.ok(err)
		fresh := schedule.LaneID{Endpoint: id, Lane: schedule.Fresh}
		f.same("heads", heads, []schedule.Head{
			{LaneID: schedule.LaneID{Endpoint: id, Lane: schedule.Scout}, Due: f.instant().Add(time.Minute + 4*time.Millisecond)},
			{LaneID: fresh, Due: published},
		})
		fronts, err := f.ReadLanes(f.ctx, []schedule.Read{{LaneID: fresh, Limit: 2}})
		f.ok(err)
		want := f.pending(ids[1:3]...)
		f.same("front", fronts, [][]schedule.Waiting{{want[0].Waiting, want[1].Waiting}})
	})
}

func TestTaskIsTakenOnce(t *testing.T) {
	onBoth(t, func(_ *testing.T, f *fixture) {
		f.addEndpoint(shop, webhook.Live)
		task := f.task(f.pay(3)...)
		f.same("jobs", len(f.take(task)), 3)
		f.same("jobs of its double", len(f.node().take(task)), 0)
		claims, err := f.Claims(f.ctx)
		f.ok(err)
		f.same("claims", claims, []Claim{{task.ID, f.instant().Add(40 * time.Second), task.Tickets}})
	})
}

func TestDeposedSchedulerHasNoSay(t *testing.T) {
	onBoth(t, func(t *testing.T, f *fixture) {
		f.addEndpoint(shop, webhook.Live)
		ids := f.pay(1)
		task, next := f.task(ids...), f.node()
		if !f.Embedded() {
			epoch, err := next.Lead(f.ctx)
			f.ok(err)
			f.same("epoch while the lease holds", epoch, 0)
		}
		f.advance(leaseTerm + time.Second)
		state, err := f.Sending(f.ctx)
		f.ok(err)
		f.same("stall", state.Stall, "no worker is scheduling")

		next.lead()
		f.same("jobs of the old epoch", len(f.take(task)), 0)
		if err := f.Renew(f.ctx, f.epoch, Report{}); !errors.Is(err, ErrLeaseLost) {
			t.Errorf("renew: %v", err)
		}
		f.same("jobs of the new epoch", len(f.take(next.task(ids...))), 1)

		f.ok(next.Renew(f.ctx, next.epoch, Report{OldestDue: f.instant().Add(-time.Minute)}))
		state, err = f.Sending(f.ctx)
		f.ok(err)
		f.same("state", state, Sending{Late: time.Minute})
		f.ok(next.Resign(f.ctx, next.epoch))
		f.lead()
	})
}

func TestOnlyAnUntakenTaskIsRecalled(t *testing.T) {
	onBoth(t, func(_ *testing.T, f *fixture) {
		f.addEndpoint(shop, webhook.Live)
		ids := f.pay(1)
		recall := func(task Task) bool {
			f.ok(f.Recall(f.ctx, task))
			return f.pending(ids...)[0].Turn > task.Tickets[0].Turn
		}
		queued := f.task(ids...)
		f.same("recalled", recall(queued), true)
		f.same("jobs of the recalled task", len(f.take(queued)), 0)

		taken := f.task(ids...)
		job := f.take(taken)[0]
		f.same("recalled once taken", recall(taken), false)
		f.ok(f.Record(f.ctx, f.outcome(job, 200)))
		f.is(ids[0], webhook.Succeeded, 1)
	})
}

func TestReleaseSpendsNoAttemptAndRefusesTheLateWorker(t *testing.T) {
	onBoth(t, func(_ *testing.T, f *fixture) {
		f.addEndpoint(shop, webhook.Live)
		id := f.pay(1)[0]
		task := f.task(id)
		late := f.take(task)[0]
		f.ok(f.Release(f.ctx, task.Tickets))
		f.same("jobs of the void tickets", len(f.take(f.NewTask(f.epoch, task.Tickets))), 0)
		for _, status := range []int{200, 500} {
			f.ok(f.Record(f.ctx, f.outcome(late, status)))
			f.same("due", *f.is(id, webhook.Pending, 0).NextAttemptAt, late.Due.Time())
		}
		f.attempt(200, id)
		f.ok(f.Record(f.ctx, f.outcome(late, 500)))
		f.is(id, webhook.Succeeded, 1)
	})
}

func TestRepeatedRecordCountsOnce(t *testing.T) {
	onBoth(t, func(_ *testing.T, f *fixture) {
		f.addEndpoint(shop, webhook.Live)
		id := f.pay(1)[0]
		for i, status := range []webhook.DeliveryStatus{webhook.Pending, webhook.Pending, webhook.Failed} {
			o := f.outcome(f.take(f.task(id))[0], 503)
			f.ok(f.records.do(f.ctx, &recording{Outcome: o}, &recording{Outcome: o}))
			f.ok(f.Record(f.ctx, o))
			f.is(id, status, i+1)
		}
		tallies, err := f.Tallies(f.ctx, webhook.Live, f.Now(), time.Hour)
		f.ok(err)
		f.same("failures tallied", tallies[0].Failed, 3)
	})
}

func TestDeleteCancelsPendingDeliveriesAndKeepsTheAttemptInFlight(t *testing.T) {
	onBoth(t, func(_ *testing.T, f *fixture) {
		id := f.addEndpoint(shop, webhook.Live)
		ids := f.pay(101)
		inFlight := f.take(f.task(ids[0]))[0]
		f.remove(id)
		f.ok(f.Record(f.ctx, f.outcome(inFlight, 200)))
		f.same("reason", f.is(ids[0], webhook.Cancelled, 1).CancelReason, webhook.CancelEndpointDeleted)
		f.same("cancelled", len(f.deliveries(DeliveryFilter{Endpoint: id, Status: webhook.Cancelled})), 101)
		f.same("secret", string(f.endpoint(id).Credentials.Secret), "")
	})
}

func TestResendWithOneKeyIsMadeOnce(t *testing.T) {
	onBoth(t, func(_ *testing.T, f *fixture) {
		f.addEndpoint(shop, webhook.Live)
		original := f.delivery(f.pay(1)[0])
		resend := func(key string) (id webhook.DeliveryID) {
			f.withEndpoint(original.Endpoint, func(tx *Tx, e *Endpoint) (err error) {
				id, _, err = tx.AddManual(f.ctx, Manual{original.Event, e.ID, webhook.KindResend, original.ID, key})
				return err
			})
			return id
		}
		first := resend("a")
		f.same("the same key, and another", []bool{resend("a") == first, resend("b") == first}, []bool{true, false})
		f.attempt(500, first)
		f.is(first, webhook.Failed, 1)
		f.is(original.ID, webhook.Pending, 0)
	})
}

func TestLargePayloadIsReadApartFromItsTask(t *testing.T) {
	onBoth(t, func(_ *testing.T, f *fixture) {
		f.addEndpoint(shop, webhook.Live)
		large := payment()
		large.Payload = webhook.Payload(`{"a":"` + strings.Repeat("x", maxTakenPayload) + `"}`)
		jobs := f.take(f.task(f.pay(1)[0], f.publish(large).Deliveries[0].ID))
		f.same("bytes that came with the task", len(jobs[0].Content.Payload)+len(jobs[1].Content.Payload), len(payment().Payload))
		f.ok(f.Load(f.ctx, &jobs[1]))
		f.same("loaded whole", bytes.Equal(jobs[1].Content.Payload, large.Payload), true)
	})
}

func TestTaskAbandonedOrRecalledAfterATakeoverVoidsNobodysAttempt(t *testing.T) {
	onBoth(t, func(_ *testing.T, f *fixture) {
		f.addEndpoint(shop, webhook.Live)
		id := f.pay(1)[0]
		failed := f.task(id)
		f.advance(time.Minute)
		f.lead()
		job := f.take(f.task(id))[0]
		f.ok(f.Abandon(f.ctx, failed))
		f.ok(f.Recall(f.ctx, failed))
		f.ok(f.Record(f.ctx, f.outcome(job, 200)))
		f.is(id, webhook.Succeeded, 1)
	})
}

func TestAttemptThatGetsNoAnswerDuringAPauseIsNotSpent(t *testing.T) {
	onBoth(t, func(_ *testing.T, f *fixture) {
		f.addEndpoint(shop, webhook.Live)
		ids := f.pay(2)
		jobs := f.take(f.task(ids...))
		f.ok(f.Update(f.ctx, func(tx *Tx) error { return tx.SetPaused(f.ctx, true) }))
		silence := f.outcome(jobs[0], 500)
		silence.Attempt.StatusCode, silence.Attempt.Cause = nil, webhook.CauseTimeout
		f.ok(f.Record(f.ctx, silence))
		f.ok(f.Record(f.ctx, f.outcome(jobs[1], 500)))
		f.is(ids[0], webhook.Pending, 0)
		f.is(ids[1], webhook.Pending, 1)
	})
}
