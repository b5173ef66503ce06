package e2e

import (
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/barid/barid/e2e/testbed"
	"github.com/barid/barid/e2e/testbed/expect"
	"github.com/barid/barid/webhook"
)

func longAgo() time.Time { return time.Now().Add(-72 * time.Hour) }

func (s *shop) askToRecover(options fields) reply {
	body := fields{"since": longAgo()}
	maps.Copy(body, options)
	return s.m.post(s.path("/recover"), body)
}

func (s *shop) preview(options fields) int {
	s.m.t.Helper()
	body := fields{"dry_run": true}
	maps.Copy(body, options)
	return as[struct{ Total int }](s.askToRecover(body), 200).Total
}

func (s *shop) recover(options fields) webhook.RecoveryID {
	s.m.t.Helper()
	return as[webhook.Recovery](s.askToRecover(options), 202).ID
}

// recovered waits for a recovery to end, which it must with this status.
func (m *merchant) recovered(id webhook.RecoveryID, status webhook.RecoveryStatus) (r webhook.Recovery) {
	m.t.Helper()
	timeout := testbed.Poll(testbed.Patience, "the recovery to end", func() bool {
		r = as[webhook.Recovery](m.get("/v1/recoveries/"+id.String()), 200)
		return r.Status != webhook.RecoveryRunning
	})
	if timeout != nil || r.Status != status {
		m.t.Fatalf("want the status %s, got %+v", status, r)
	}
	return r
}

// missed publishes n events while the endpoint is disabled.
func (s *shop) missed(n int) []webhook.Receipt {
	s.m.t.Helper()
	s.act("/disable", nil)
	events := s.m.payMany(n)
	s.act("/enable", nil)
	return events
}

// After 63 hours on the live schedule nothing has failed yet: every delivery
// is pending, hours from its next attempt. The patient profile gives that state.
func TestRecoveryAfterAWeekendOutage(t *testing.T) {
	onShared(t, func(t *testing.T, m *merchant) {
		const n = 100
		s := m.shop(always(503), fields{"profile": "patient", "max_in_flight": 4})
		events := m.payMany(n)
		s.Wait(t, n)
		var waiting []webhook.Delivery
		testbed.Eventually(t, "every first attempt to be recorded", func() bool {
			waiting = s.deliveries(webhook.Pending)
			return !slices.ContainsFunc(waiting, func(d webhook.Delivery) bool { return d.AttemptCount == 0 })
		})
		expect.Same(t, "preview", s.preview(nil), n)

		// The server is still down, so the recovery must give up and do no harm.
		stopped := m.recovered(s.recover(nil), webhook.RecoveryStopped)
		testbed.Eventually(t, "its last resends to end", func() bool { return s.endpoint().Health.Backlog == n })
		if sent := s.Count() - n; stopped.Failed < 20 || stopped.Succeeded != 0 || sent > n/2 {
			t.Errorf("after %d resends the recovery is %+v; want it to stop at about 20", sent, stopped)
		}
		expect.Same(t, "the originals", s.deliveries(webhook.Pending), waiting)
		expect.Same(t, "status", s.endpoint().Status, webhook.Enabled)

		s.Handle(nil)
		before := s.Count()
		finished := m.recovered(s.recover(fields{"rate": 500}), webhook.RecoveryFinished)
		expect.Same(t, "total, succeeded, failed", [3]int{finished.Total, finished.Succeeded, finished.Failed}, [3]int{n, n, 0})
		expect.Same(t, "events received", sorted(each(s.Requests()[before:], testbed.Request.Event)), sorted(ids(events)))
		expect.Same(t, "cancel_reason", m.ends(waiting[0].ID, webhook.Cancelled, 1).CancelReason, webhook.CancelRecovered)
		expect.Same(t, "backlog", s.endpoint().Health.Backlog, 0)
		expect.Same(t, "undelivered events", len(m.events("&undelivered=true")), 0)

		expect.Same(t, "total of a second run", m.recovered(s.recover(nil), webhook.RecoveryFinished).Total, 0)
		expect.Same(t, "requests", s.Count(), before+n)
	})
}

func TestRecoverySendsWhatIsUndeliveredOldestFirst(t *testing.T) {
	onShared(t, func(t *testing.T, m *merchant) {
		m.publish("refund.created", payment)
		early := m.publish(paid, payment)
		s := m.shop(nil, fields{"event_types": []string{"payment.*"}, "max_in_flight": 1})
		m.ends(m.pay(), webhook.Succeeded, 1)
		s.Handle(always(500))
		failed := m.ends(m.pay(), webhook.Failed, liveAttempts)
		m.ends(s.probe().ID, webhook.Failed, 1)
		s.Handle(nil)
		skipped := m.payMany(3)
		m.ends(m.resend(skipped[1].Deliveries[0].ID), webhook.Succeeded, 1)

		s.askToRecover(nil).refused(409, "enable")
		expect.Same(t, "preview while disabled", s.preview(nil), 3)
		expect.Same(t, "preview with backfill", s.preview(fields{"backfill": true}), 4)
		between := failed.Attempts[1].StartedAt
		expect.Same(t, "previews before and after", [2]int{s.preview(fields{"until": between}), s.preview(fields{"since": between})}, [2]int{1, 2})

		s.act("/enable", nil)
		before := s.Count()
		m.recovered(s.recover(fields{"backfill": true}), webhook.RecoveryFinished)
		expect.Same(t, "events received", each(s.Requests()[before:], testbed.Request.Event),
			each([]webhook.EventID{early.ID, failed.Event, skipped[0].ID, skipped[2].ID}, webhook.EventID.String))
		m.ends(failed.ID, webhook.Failed, liveAttempts)
	})
}

func TestRecoveryIsPacedBehindFreshEventsAndCanBeCancelled(t *testing.T) {
	onShared(t, func(t *testing.T, m *merchant) {
		const n, rate = 300, 3
		s := m.shop(nil, nil)
		s.missed(n)
		start := time.Now()
		id := s.recover(fields{"rate": rate})
		s.askToRecover(nil).refused(409)
		withinRate(t, s.Wait(t, 3*rate), start, rate)

		m.ends(m.pay(), webhook.Succeeded, 1)
		m.post("/v1/recoveries/"+id.String()+"/cancel", nil).is(200)
		m.recovered(id, webhook.RecoveryCancelled)
		s.drained()
		m.settle()
		sent := s.Count() - 1
		expect.Same(t, "left to recover", s.preview(nil), n-sent)
		for _, d := range s.deliveries(webhook.Cancelled) {
			expect.Same(t, "cancel_reason", d.CancelReason, webhook.CancelRecoveryEnded)
		}
	})
}

func TestRecoverySurvivesARestart(t *testing.T) {
	onOwn(t, nil, func(t *testing.T, m *merchant) {
		s := m.shop(nil, nil)
		events := s.missed(30)
		id := s.recover(fields{"rate": 10})
		s.Wait(t, 1)
		expect.OK(t, m.engine.restart())

		expect.Same(t, "succeeded", m.recovered(id, webhook.RecoveryFinished).Succeeded, len(events))
		s.gotOnce(events...)
	})
}
