package faults

import (
	"errors"
	"net/http"
	"time"

	"github.com/barid/barid/e2e/testbed/expect"
	"github.com/barid/barid/webhook"
)

var (
	raceChanges = fault{strike: (*rig).raceChanges}
	racePurge   = fault{strike: (*rig).racePurge}
)

// raceChanges changes the two slow endpoints while they have requests in hand.
func (r *rig) raceChanges() {
	first, second := r.merchants[0], r.merchants[2]
	for range 3 {
		r.dawdle()
		r.rotate(first)
		r.rotate(second)
		for back := range progress {
			expect.OK(r.t, r.resend(r.receipt(func(n int) int { return n - 1 - back })))
		}
		r.disable(first, r.dawdle)
	}
	r.disable(first, func() {
		r.delete(second)
		time.Sleep(timeout) // from here on, not even a request that was under way is excused
		r.awaitAcks()
	})
}

func (r *rig) awaitInHand(m *merchant) {
	r.await("the merchant to have a request in hand", func() bool { return m.open.Load() > 0 })
}

func (r *rig) rotate(m *merchant) {
	r.awaitInHand(m)
	m.mu.Lock()
	defer m.mu.Unlock()
	rotated, err := r.admin.RotateSecret(r.t.Context(), m.id, 0)
	expect.OK(r.t, err)
	m.secrets, m.retired = append(m.secrets, rotated.Secret), append(m.retired, r.ledger.now())
}

func (r *rig) disable(m *merchant, meanwhile func()) {
	r.awaitInHand(m)
	_, err := r.admin.DisableEndpoint(r.t.Context(), m.id, "", false)
	expect.OK(r.t, err)
	from := r.ledger.now()
	meanwhile()
	m.closed = append(m.closed, span{from, r.ledger.now()})
	_, err = r.admin.EnableEndpoint(r.t.Context(), m.id, "")
	expect.OK(r.t, err)
}

func (r *rig) delete(m *merchant) {
	r.awaitInHand(m)
	expect.OK(r.t, r.admin.DeleteEndpoint(r.t.Context(), m.id))
	m.closed = append(m.closed, span{r.ledger.now(), forever})
}

// receipt returns the one that pick chooses of the n so far.
func (r *rig) receipt(pick func(n int) int) (picked receipt) {
	r.ledger.with(func(run *run) { picked = run.receipts[pick(len(run.receipts))] })
	return picked
}

func (r *rig) resend(of receipt) error {
	of.asked, of.resend = r.ledger.now(), true
	sibling, err := r.admin.Resend(r.t.Context(), of.delivery, "")
	if err == nil {
		of.delivery = sibling.ID
		r.ledger.with(func(run *run) { run.receipts = append(run.receipts, of) })
	}
	return err
}

// racePurge resends events while the purge takes them. Each resend must be
// either refused as not found, or sent.
func (r *rig) racePurge() {
	gone := 0
	r.await("resends to meet the purge", func() bool {
		for range 3 {
			err := r.resend(r.receipt(r.random.IntN))
			if problem, ok := errors.AsType[*webhook.Problem](err); ok && problem.Status == http.StatusNotFound {
				gone++
			} else {
				expect.OK(r.t, err)
			}
		}
		return gone >= progress
	})
}
