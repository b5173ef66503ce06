package store

import (
	"encoding/json"
	"sync"
	"testing"
	"time"

	"github.com/barid/barid/schedule"
	"github.com/barid/barid/webhook"
)

func (f *fixture) takeMail() *Mail {
	f.t.Helper()
	m, err := f.TakeMail(f.ctx, time.Minute)
	f.ok(err)
	return m
}

// failAmongSuccesses has n deliveries use up their schedules while the endpoint takes another.
func (f *fixture) failAmongSuccesses(n int) []webhook.DeliveryID {
	f.t.Helper()
	ids := f.pay(n)
	f.attempt(500, ids...)
	f.attempt(200, f.pay(1)...)
	f.attempt(500, ids...)
	f.attempt(500, ids...)
	return ids
}

func TestEndpointIsDisabledOnlyByAWholeScheduleWithNoSuccess(t *testing.T) {
	onBoth(t, func(_ *testing.T, f *fixture) {
		id := f.addEndpoint(shop, webhook.Live)
		for name, between := range map[string]func(failing webhook.DeliveryID){
			"another event's success": func(webhook.DeliveryID) { f.attempt(200, f.pay(1)...) },
			"a resend's success":      func(d webhook.DeliveryID) { f.attempt(200, f.resend(d)) },
			"a new URL": func(webhook.DeliveryID) {
				f.change(id, func(e *Endpoint) { e.SetURL("https://new.example/", f.Now()) })
			},
			"enabling it again": func(webhook.DeliveryID) { f.disable(id); f.enable(id) },
		} {
			d := f.pay(1)[0]
			f.attempt(500, d)
			between(d)
			f.attempt(500, d)
			f.attempt(500, d)
			f.is(d, webhook.Failed, 3)
			f.same("status after "+name, f.endpoint(id).Status, webhook.Enabled)
		}
		f.attempt(500, f.sendTest(id))
		f.same("status after a failed test", f.endpoint(id).Status, webhook.Enabled)

		ids := f.pay(2)
		f.exhaust(ids[0])
		f.same("reason", f.endpoint(id).DisabledReason, webhook.DisabledFailing)
		f.same("the other delivery waits for", f.is(ids[1], webhook.Pending, 0).WaitingFor, webhook.WaitEnable)
	})
}

func TestGoneDisablesAStandardEndpointAtOnce(t *testing.T) {
	onBoth(t, func(_ *testing.T, f *fixture) {
		id := f.addEndpoint(shop, webhook.Live)
		f.attempt(410, f.pay(1)...)
		f.same("status under xpay", f.endpoint(id).Status, webhook.Enabled)
		o := f.outcome(f.take(f.task(f.pay(1)...))[0], 410)
		o.Profile = webhook.Standard
		f.ok(f.Record(f.ctx, o))
		f.same("reason", f.endpoint(id).DisabledReason, webhook.DisabledGone)
	})
}

func TestOneWitnessOfAnOutageKeepsTheScoutLane(t *testing.T) {
	onBoth(t, func(_ *testing.T, f *fixture) {
		f.addEndpoint(shop, webhook.Live)
		lanes := func(ids ...webhook.DeliveryID) (lanes []schedule.Lane) {
			for _, p := range f.pending(ids...) {
				lanes = append(lanes, p.Lane)
			}
			return lanes
		}
		ids := f.pay(3)
		f.attempt(500, ids[:2]...)
		f.attempt(500, ids[2])
		f.same("lanes", lanes(ids...), []schedule.Lane{schedule.Scout, schedule.Retry, schedule.Retry})

		f.attempt(200, ids[1])
		later := f.pay(1)[0]
		f.attempt(500, later)
		f.attempt(500, ids[0])
		f.same("lanes after a success", lanes(ids[0], later), []schedule.Lane{schedule.Retry, schedule.Scout})
	})
}

func TestTwentyDeliveriesEndingTogetherDisableAndMailOnce(t *testing.T) {
	onBoth(t, func(t *testing.T, f *fixture) {
		id := f.addEndpoint(shop, webhook.Live)
		f.addEndpoint(shop, webhook.Live, webhook.TypePattern(webhook.TypeDisabled))
		ids, nodes := f.pay(20), []*fixture{f, f.node()}
		f.attempt(500, ids...)
		f.attempt(500, ids...)
		var workers sync.WaitGroup
		for i, job := range nodes[1].take(f.task(ids...)) {
			workers.Go(func() {
				if err := nodes[i%2].Record(f.ctx, f.outcome(job, 500)); err != nil {
					t.Error(err)
				}
			})
		}
		workers.Wait()
		f.same("status", f.endpoint(id).Status, webhook.Disabled)
		f.same("failures, audit records and notices",
			[]int{f.count("misses"), f.count("audit"), len(f.events(EventFilter{Type: webhook.TypePattern(webhook.TypeDisabled)}))}, []int{20, 1, 1})
		f.same("the mail is about the disable", f.takeMail().Disabled, true)
		f.same("a second mail", f.takeMail(), nil)
	})
}

func TestFailureMailComesAtOnceAndThenHourly(t *testing.T) {
	onBoth(t, func(_ *testing.T, f *fixture) {
		id := f.addEndpoint(shop, webhook.Live)
		first := f.delivery(f.failAmongSuccesses(1)[0])
		mail := f.takeMail()
		f.same("failures", mail.Failures, []MailedFailure{{first.Event, paid, webhook.CauseStatus, "The server answered 500."}})
		f.same("the same mail for another worker", f.node().takeMail(), nil)

		f.ok(f.PostponeMail(f.ctx, mail, 30*time.Second))
		backlog, err := f.MailBacklog(f.ctx)
		f.ok(err)
		f.same("backlog", backlog, 1)
		f.advance(30 * time.Second)
		mail = f.takeMail()
		f.same("tries", mail.Tries, 2)

		f.failAmongSuccesses(12)
		f.finishMail(mail, MailSent)
		f.finishMail(mail, MailSent)
		f.advance(59 * time.Minute)
		f.same("a mail within the hour", f.takeMail(), nil)
		f.advance(time.Minute)
		digest := f.takeMail()
		f.same("counted and listed", []int{digest.Total, len(digest.Failures)}, []int{12, maxListedFailures})

		f.finishMail(digest, MailNobodyTold)
		health, err := f.Health(f.ctx, id)
		f.ok(err)
		f.same("nobody told", health[id].NobodyTold, true)
	})
}

func TestNoMailInTestModeOrOnceAResendGotThrough(t *testing.T) {
	onBoth(t, func(_ *testing.T, f *fixture) {
		trial := f.addEndpoint(shop, webhook.Test)
		f.exhaust(f.publish(draftOf(shop, webhook.Test, paid)).Deliveries[0].ID)
		f.same("status in test mode", f.endpoint(trial).Status, webhook.Disabled)

		f.addEndpoint(shop, webhook.Live)
		id := f.pay(1)[0]
		f.attempt(500, id)
		f.attempt(200, f.resend(id))
		f.attempt(500, id)
		f.attempt(500, id)
		f.same("mail", f.takeMail(), nil)
	})
}

func TestOperationalEventsReachOtherEndpointsAndCauseNothingFurther(t *testing.T) {
	onBoth(t, func(_ *testing.T, f *fixture) {
		both := []webhook.TypePattern{webhook.TypePattern(webhook.TypeDeliveryFailed), webhook.TypePattern(webhook.TypeDisabled)}
		dead, watcher := f.addEndpoint(shop, webhook.Live, append(both, "payment.*")...), f.addEndpoint(shop, webhook.Live, both...)
		f.addEndpoint(shop, webhook.Live, "webhook_endpoint.*")
		failed := f.pay(1)[0]
		f.exhaust(failed)
		f.finishMail(f.takeMail(), MailSent)

		notices := f.events(EventFilter{Type: "webhook_endpoint.*"})
		f.same("notices", len(notices), 2)
		for _, e := range notices {
			var trouble webhook.Trouble
			f.ok(json.Unmarshal(e.Payload, &trouble))
			f.same("about", []any{trouble.Endpoint, trouble.Delivery, trouble.AttemptCount}, []any{dead, failed, 3})
			f.same("to", []any{len(e.Deliveries), e.Deliveries[0].Endpoint}, []any{1, watcher})
			f.exhaust(e.Deliveries[0].ID)
		}
		f.same("afterwards", []any{f.endpoint(watcher).Status, f.count("events"), f.takeMail()}, []any{webhook.Enabled, 3, nil})
	})
}

func (f *fixture) finishMail(m *Mail, fate MailFate) {
	f.t.Helper()
	f.ok(f.FinishMail(f.ctx, m, fate, m.Total))
}
