package e2e

import (
	"bytes"
	"io"
	"net/http"
	"strconv"
	"testing"
	"time"

	"github.com/barid/barid/e2e/testbed"
	"github.com/barid/barid/e2e/testbed/expect"
	"github.com/barid/barid/webhook"
)

const poison = `{"poison":true}`

// choking answers 200, but hands events that hold poison to another handler.
func choking(onPoison http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if body, _ := io.ReadAll(r.Body); bytes.Contains(body, []byte(poison)) {
			onPoison(w, r)
		}
	}
}

// holdingLast fails every attempt, and keeps the last of the live schedule open
// until release is closed.
func holdingLast(release <-chan struct{}) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Barid-Attempt") == strconv.Itoa(liveAttempts) {
			testbed.Hold(release)(w, r)
		}
		w.WriteHeader(500)
	}
}

func TestDeadEndpointIsDisabledUntilEnabled(t *testing.T) {
	onShared(t, func(t *testing.T, m *merchant) {
		for mode, attempts := range map[webhook.Mode]int{webhook.Live: liveAttempts, webhook.Test: testAttempts} {
			m := m.in(mode)
			s := m.shop(always(500), nil)
			m.ends(m.pay(), webhook.Failed, attempts)
			// No wait here: the disable is part of the same transaction.
			e := s.endpoint()
			if e.Status != webhook.Disabled || e.DisabledReason != webhook.DisabledFailing || e.Health.FailingSince == nil {
				t.Fatalf("the endpoint is %+v", e)
			}

			skipped := m.ends(m.pay(), webhook.Skipped, 0)
			expect.Same(t, "verdict", m.readEvent(skipped.Event).Verdict.State, webhook.VerdictEndpointDisabled)

			s.Handle(nil)
			expect.Same(t, "status", s.act("/enable", nil).Status, webhook.Enabled)
			m.ends(m.pay(), webhook.Succeeded, 1)
			m.ends(skipped.ID, webhook.Skipped, 0)
			expect.Same(t, "requests", s.Count(), attempts+1)
			if health := s.endpoint().Health; health.FailingSince != nil || health.LastSuccessAt == nil {
				t.Errorf("after a success the health is %+v", health)
			}
		}
	})
}

func TestAnySignOfLifeDuringTheScheduleKeepsAnEndpointEnabled(t *testing.T) {
	onShared(t, func(t *testing.T, m *merchant) {
		for name, sign := range map[string]func(s *shop, earlier webhook.DeliveryID){
			"another event succeeds": func(s *shop, _ webhook.DeliveryID) { s.m.ends(s.m.pay(), webhook.Succeeded, 1) },
			"a resend succeeds":      func(s *shop, earlier webhook.DeliveryID) { s.m.ends(s.m.resend(earlier), webhook.Succeeded, 1) },
			"the URL changes":        func(s *shop, _ webhook.DeliveryID) { s.patch(fields{"url": s.URL + "/new"}) },
			"it is enabled again": func(s *shop, _ webhook.DeliveryID) {
				s.act("/disable", nil)
				s.act("/enable", nil)
			},
		} {
			m := m.neighbour()
			release := make(chan struct{})
			s := m.shop(choking(holdingLast(release)), nil)
			earlier := m.ends(m.pay(), webhook.Succeeded, 1).ID
			bad := m.publish(paid, poison).Deliveries[0].ID
			s.Wait(t, 1+liveAttempts)

			sign(s, earlier)
			close(release)
			m.ends(bad, webhook.Failed, liveAttempts)
			expect.Same(t, "status when "+name, s.endpoint().Status, webhook.Enabled)
		}
	})
}

func TestFailedProbesAndABriefOutageDisableNothing(t *testing.T) {
	onShared(t, func(t *testing.T, m *merchant) {
		s := m.shop(always(500), fields{"profile": "patient"})
		m.ends(s.probe().ID, webhook.Failed, 1)
		events := m.payMany(500)
		s.Wait(t, 501)
		m.attempted(events[499].Deliveries[0].ID, 1)

		e := s.endpoint()
		expect.Same(t, "status", e.Status, webhook.Enabled)
		expect.Same(t, "backlog", e.Health.Backlog, 500)
	})
}

func TestPendingDeliveryWaitsOutADisableWithoutSpendingAttempts(t *testing.T) {
	onShared(t, func(t *testing.T, m *merchant) {
		release := make(chan struct{})
		s := m.shop(heldThen(release, 500), nil)
		id := m.pay()
		s.Wait(t, 1)
		expect.Same(t, "disabled_reason", s.act("/disable", fields{"reason": "maintenance"}).DisabledReason, webhook.DisabledManual)
		close(release)
		ended := m.attempted(id, 1).Attempts[0].EndedAt()

		time.Sleep(time.Until(ended.Add(time.Second))) // until the whole schedule has passed
		m.settle()
		if d := m.delivery(id); d.Status != webhook.Pending || d.WaitingFor != webhook.WaitEnable || s.Count() != 1 {
			t.Fatalf("after %d requests the delivery is %+v", s.Count(), d)
		}
		s.Handle(nil)
		s.act("/enable", nil)
		m.ends(id, webhook.Succeeded, 2)
	})
}

func TestBlockStopsEverySendUntilAnAdminLiftsIt(t *testing.T) {
	onShared(t, func(t *testing.T, m *merchant) {
		release := make(chan struct{})
		s := m.shop(testbed.Hold(release), fields{"max_in_flight": 1})
		first := m.delivery(m.pay())
		s.Wait(t, 1)
		queued := m.resend(first.ID)
		expect.Same(t, "blocked", s.act("/disable", fields{"block": true, "reason": "hijacked"}).Blocked, true)
		close(release)
		m.ends(first.ID, webhook.Succeeded, 1)

		m.post(resendPath(first.ID), nil).refused(409)
		m.post(s.path("/test"), nil).refused(409)
		m.post("/v1/events/"+first.Event.String()+"/send", fields{"endpoint": s.id}).refused(409)
		m.post(s.path("/recover"), fields{"since": longAgo()}).refused(409)
		m.ends(m.pay(), webhook.Skipped, 0)
		for _, role := range []webhook.Role{webhook.RoleSupport, webhook.RoleMerchant} {
			staff, _ := m.newKey(role)
			staff.post(s.path("/disable"), nil) // an ordinary disable must not wash the block out
			staff.post(s.path("/enable"), nil).refused(403)
		}
		m.settle()
		expect.Same(t, "requests while blocked", s.Count(), 1)

		expect.Same(t, "blocked", s.act("/enable", nil).Blocked, false)
		m.ends(queued, webhook.Succeeded, 1)
	})
}

func TestDeadEndpointIsDisabledOnTimeHoweverDeepItsBacklog(t *testing.T) {
	onShared(t, func(t *testing.T, m *merchant) {
		s := m.shop(always(500), fields{"rate_limit": 5})
		const backlog = 200 // 40 s of first attempts alone, against a schedule of 0.6 s
		m.payMany(backlog)
		if e := s.awaitDisabled(); s.Count() >= backlog || e.Health.Backlog < backlog/2 {
			t.Errorf("disabled only after %d requests, with %d left", s.Count(), e.Health.Backlog)
		}
	})
}
