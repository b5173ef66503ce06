package e2e

import (
	"testing"

	"github.com/barid/barid/e2e/testbed"
	"github.com/barid/barid/e2e/testbed/expect"
	"github.com/barid/barid/webhook"
)

func TestResendIsOneAttemptThatLeavesTheOriginalAlone(t *testing.T) {
	onShared(t, func(t *testing.T, m *merchant) {
		s := m.shop(testbed.Statuses(500, 500, 200), fields{"profile": "patient"})
		original := m.attempted(m.pay(), 1)

		failed := m.ends(m.resend(original.ID), webhook.Failed, 1)
		if failed.Kind != webhook.KindResend || failed.ResendOf == nil || *failed.ResendOf != original.ID || failed.Event != original.Event {
			t.Errorf("the sibling is %+v", failed)
		}
		expect.Same(t, "status", s.endpoint().Status, webhook.Enabled)
		expect.Same(t, "verdict", m.readEvent(original.Event).Verdict.State, webhook.VerdictPending)

		succeeded := m.ends(m.resend(original.ID), webhook.Succeeded, 1)
		expect.Same(t, "verdict", m.readEvent(original.Event).Verdict.State, webhook.VerdictDelivered)
		expect.Same(t, "the original", m.delivery(original.ID), original)

		last := s.Requests()[2]
		expect.Same(t, "ids of the resend", [3]string{last.Event(), last.Header.Get("Barid-Delivery-Id"), last.Header.Get("Barid-Attempt")},
			[3]string{original.Event.String(), succeeded.ID.String(), "1"})
	})
}

func TestResendWorksAfterSuccessAndWhileDisabled(t *testing.T) {
	onShared(t, func(t *testing.T, m *merchant) {
		s := m.shop(nil, nil)
		succeeded := m.ends(m.pay(), webhook.Succeeded, 1).ID
		s.act("/disable", nil)
		skipped := m.ends(m.pay(), webhook.Skipped, 0).ID

		sibling := m.ends(m.resend(succeeded), webhook.Succeeded, 1).ID
		m.ends(m.resend(sibling), webhook.Succeeded, 1)
		m.ends(m.resend(skipped), webhook.Succeeded, 1)
		m.ends(s.probe().ID, webhook.Succeeded, 1)
		expect.Same(t, "status", s.endpoint().Status, webhook.Disabled)
	})
}

func TestResendIsMadeOnceForEachIdempotencyKey(t *testing.T) {
	onShared(t, func(t *testing.T, m *merchant) {
		s := m.shop(nil, nil)
		one, other := m.pay(), m.pay()
		resend := func(id webhook.DeliveryID, key string) webhook.DeliveryID {
			return as[webhook.Delivery](m.post(resendPath(id), fields{"reason": "ticket 7"}, "Idempotency-Key", key), 202).ID
		}
		expect.Same(t, "the sibling for a repeated key", resend(one, "a"), resend(one, "a"))
		resend(one, "b")
		resend(other, "a") // a key belongs to its delivery
		s.drained()
		expect.Same(t, "requests", s.Count(), 2+3)
	})
}

func TestEventCanBeSentToAnEndpointThatNeverHadIt(t *testing.T) {
	onShared(t, func(t *testing.T, m *merchant) {
		event := m.publish(paid, payment)
		expect.Same(t, "verdict", m.readEvent(event.ID).Verdict.State, webhook.VerdictNoEndpoint)
		send := func(to *shop) reply {
			return m.post("/v1/events/"+event.ID.String()+"/send", fields{"endpoint": to.id, "reason": "added late"})
		}

		s := m.shop(testbed.Statuses(500, 200), nil)
		m.ends(as[webhook.Delivery](send(s), 202).ID, webhook.Failed, 1)
		m.ends(as[webhook.Delivery](send(s), 202).ID, webhook.Succeeded, 1)
		expect.Same(t, "verdict", m.readEvent(event.ID).Verdict.State, webhook.VerdictDelivered)

		for _, stranger := range []*shop{m.in(webhook.Test).shop(nil, nil), m.neighbour().shop(nil, nil)} {
			send(stranger).refused(404, "endpoint")
		}
	})
}

func TestLiveEndpointGetsOnlyTheFixedTestEvent(t *testing.T) {
	onShared(t, func(t *testing.T, m *merchant) {
		const forged = `{"type":"` + paid + `","payload":{"amount": 10.10}}`
		live, bystander := m.shop(nil, nil), m.shop(nil, nil)
		m.post(live.path("/test"), forged).refused(422)
		m.ends(live.probe().ID, webhook.Succeeded, 1)
		expect.Contains(t, "body", string(live.Requests()[0].Body), `"type":"webhook_endpoint.test"`)

		trial := m.in(webhook.Test).shop(nil, nil)
		m.ends(as[webhook.Delivery](m.post(trial.path("/test"), forged), 202).ID, webhook.Succeeded, 1)
		expect.Contains(t, "body", string(trial.Requests()[0].Body), `"type":"`+paid+`","livemode":false`, `{"amount": 10.10}`)
		bystander.gotOnce()
	})
}
