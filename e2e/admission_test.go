package e2e

import (
	"bytes"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/barid/barid/e2e/testbed"
	"github.com/barid/barid/e2e/testbed/expect"
	"github.com/barid/barid/webhook"
)

// withinRate checks that from start on, requests never outran the rate and one
// second's burst. Delays on a busy machine cannot make this fail.
func withinRate(t *testing.T, requests []testbed.Request, start time.Time, rate int) {
	t.Helper()
	for i, r := range requests {
		if elapsed := r.At.Sub(start); float64(i+1) > float64(rate)*(1+elapsed.Seconds()) {
			t.Fatalf("request %d came after only %s, at a rate of %d", i+1, elapsed, rate)
		}
	}
}

func (s *shop) peak() int {
	_, peak := s.Open()
	return peak
}

func (s *shop) awaitWaiting(reason webhook.Wait) {
	s.m.t.Helper()
	testbed.Eventually(s.m.t, "a delivery that waits for "+string(reason), func() bool {
		return slices.ContainsFunc(s.deliveries(webhook.Pending), func(d webhook.Delivery) bool { return d.WaitingFor == reason })
	})
}

func TestReceiverNeverSeesMoreThanItsCapInFlight(t *testing.T) {
	onShared(t, func(t *testing.T, m *merchant) {
		release := make(chan struct{})
		own, standard := m.shop(testbed.Hold(release), fields{"max_in_flight": 3}), m.shop(testbed.Hold(release), nil)
		events := m.payMany(50)
		own.Wait(t, 3)
		standard.Wait(t, 32)
		own.awaitWaiting(webhook.WaitSlot)
		m.settle()
		own.Handle(testbed.Slow(10 * time.Millisecond))
		close(release)

		for s, limit := range map[*shop]int{own: 3, standard: 32} {
			s.drained()
			s.gotOnce(events...)
			expect.Same(t, "most in flight", s.peak(), limit)
		}
	})
}

func TestReceiverNeverSeesMoreThanItsRate(t *testing.T) {
	onShared(t, func(t *testing.T, m *merchant) {
		const rate = 5
		s := m.shop(nil, fields{"rate_limit": rate})
		start := time.Now()
		events := m.payMany(200)
		s.awaitWaiting(webhook.WaitRateLimit)
		withinRate(t, s.Wait(t, 3*rate), start, rate)

		s.patch(fields{"rate_limit": nil})
		s.drained()
		s.gotOnce(events...)
	})
}

func TestCapAndRateHoldAcrossASchedulerTakeover(t *testing.T) {
	t.Parallel()
	const rate = 10
	e := ownEngine(t, production, nil)
	m := newMerchant(t, e)
	m.settle() // so one of the first two workers is the scheduler
	for range 2 {
		testbed.NewBarid(t, testbed.RoleWorker, e.settings)
	}

	release := make(chan struct{})
	capped, paced := m.shop(testbed.Hold(release), fields{"max_in_flight": 3}), m.shop(nil, fields{"rate_limit": rate})
	start := time.Now()
	events := m.payMany(5 * rate)
	capped.Wait(t, 3)
	paced.Wait(t, rate+2)

	// The old workers linger for their open requests, which the new scheduler must count.
	for _, worker := range e.processes[1:] {
		expect.OK(t, worker.Signal(syscall.SIGTERM))
	}
	paced.drained()
	m.settle()
	close(release)
	capped.drained()

	withinRate(t, paced.Requests(), start, rate)
	expect.Same(t, "most in flight", capped.peak(), 3)
	capped.gotOnce(events...)
	paced.gotOnce(events...)
	for _, worker := range e.processes[1:] {
		expect.OK(t, worker.Wait())
	}
}

// With a timeout of ten minutes no hung attempt ends during the test, so the
// others get through only if they need nothing that those attempts hold.
func TestHangingEndpointsDelayNobodyElse(t *testing.T) {
	onOwn(t, testbed.Settings{"delivery.timeout": "10m"}, func(t *testing.T, m *merchant) {
		sibling := m.shop(nil, fields{"event_types": []string{"refund.created"}})
		var hanging []*shop
		for range 10 {
			hanging = append(hanging, m.shop(testbed.Hang, fields{"event_types": []string{paid}}))
		}
		m.payMany(200)
		for _, s := range hanging {
			s.Wait(t, 1)
		}

		other := m.neighbour()
		healthy := other.shop(nil, nil)
		events, refund := other.payMany(50), m.publish("refund.created", payment)
		healthy.drained()
		healthy.gotOnce(events...)
		sibling.drained()
		sibling.gotOnce(refund)
	})
}

func TestBacklogOfRetriesDoesNotStarveAFreshEvent(t *testing.T) {
	onShared(t, func(t *testing.T, m *merchant) {
		const backlog = 30
		release := make(chan struct{})
		s := m.shop(heldThen(release, 500), fields{"profile": "tolerant"})
		m.payMany(backlog)
		s.Wait(t, backlog)
		s.patch(fields{"rate_limit": 2})
		m.settle()
		s.Handle(nil)
		close(release)
		s.Wait(t, backlog+3)

		m.ends(m.pay(), webhook.Succeeded, 1)
		if s.endpoint().Health.Backlog == 0 {
			t.Error("the fresh event waited for every retry")
		}
	})
}

func TestPauseHoldsEverySendAcrossARestartAndSpendsNothing(t *testing.T) {
	onOwn(t, nil, func(t *testing.T, m *merchant) {
		release := make(chan struct{})
		s := m.shop(heldThen(release, 500), nil)
		retry := m.pay()
		s.Wait(t, 1)
		// A pause has two seconds to take hold, and an idle engine two to send.
		twoSeconds := func() { time.Sleep(2 * time.Second) }

		m.post("/v1/pause", nil).is(200)
		twoSeconds()
		s.Handle(nil)
		close(release)
		m.attempted(retry, 1)
		fresh, resend := m.pay(), m.resend(retry)
		expect.OK(t, m.engine.restart())
		twoSeconds()

		expect.Same(t, "requests while paused", s.Count(), 1)
		expect.Same(t, "waiting_for", m.delivery(fresh).WaitingFor, webhook.WaitResume)
		testbed.Eventually(t, "/readyz to be ready and paused", func() bool {
			r := m.get("/readyz")
			return r.status == 200 && bytes.Contains(r.body, []byte("paused"))
		})

		m.post("/v1/resume", nil).is(200)
		m.ends(retry, webhook.Succeeded, 2)
		m.ends(fresh, webhook.Succeeded, 1)
		m.ends(resend, webhook.Succeeded, 1)
	})
}
