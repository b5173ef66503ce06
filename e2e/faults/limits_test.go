package faults

import (
	"testing"

	"github.com/barid/barid/api/client"
	"github.com/barid/barid/e2e/testbed/expect"
	"github.com/barid/barid/webhook"
)

// The dead scheduler's counts die with it. Its successor finds two backlogs,
// which it must not send any faster for having been away.
func TestCapAndRateHoldWhenTheSchedulerIsKilled(t *testing.T) {
	t.Parallel()
	const slots, rate, backlog = 4, 5, 50
	r := newRig(t, production, plan{}, *seed)
	capped, paced := r.addMerchant("shop", webhook.XPay, always(acceptSlowly)), r.addMerchant("shop", webhook.XPay, always(accept))
	r.change(capped, client.EndpointChange{MaxInFlight: new(client.Limit(slots))})
	r.change(paced, client.EndpointChange{RateLimit: new(client.Limit(rate))})
	r.publisher.accounts = []webhook.AccountID{"shop"}
	scheduler := r.awaitScheduler()
	expect.OK(t, r.publisher.insist(t.Context(), 0, r.publisher.reserve(backlog), backlog))
	r.await("the backlogs to move", func() bool { return r.arrived() >= progress })

	var vacant moment // the last time that surely nobody was the scheduler
	r.suffer(fault{repeats: 1, strike: func(r *rig) {
		scheduler.Kill()
		vacant = r.ledger.now()
		r.outage.to = vacant
		r.await("another scheduler", func() bool {
			asked := r.ledger.now()
			_, found := r.findNode(isScheduler)
			if !found {
				vacant = asked
			}
			return found
		})
		expect.OK(t, scheduler.Restart())
	}})
	r.report("Barid: the scheduler killed under a cap and a rate")

	var peak, sent int
	for _, a := range r.ledger.arrivals {
		switch {
		case a.endpoint == capped.id:
			peak = max(peak, int(a.open))
		case a.at > vacant:
			// A busy machine can only delay requests, so it cannot make this fail.
			if sent++; float64(sent) > rate*(1+(a.at-vacant).Seconds()) {
				t.Fatalf("%d requests came within %s of the takeover, at a rate of %d", sent, a.at-vacant, rate)
			}
		}
	}
	if peak != slots {
		t.Errorf("the merchant had up to %d requests in hand, want %d", peak, slots)
	}
	if sent < 2*rate {
		t.Errorf("only %d requests were left for the new scheduler to pace", sent)
	}
}

func (r *rig) change(m *merchant, c client.EndpointChange) {
	_, err := r.admin.UpdateEndpoint(r.t.Context(), m.id, c)
	expect.OK(r.t, err)
}
