package mail

import (
	"cmp"
	"errors"
	"sync"
)

const (
	// maxPartialTries outlasts greylisting. After that, one full mailbox must
	// not keep alive a notice that the others have read.
	maxPartialTries = 6
	maxPartialSends = 1024
)

// partialSends remembers the notices that reached only some recipients, because
// the server put the others off. Forgetting one, as a restart does, costs a
// second copy under the same Message-ID.
type partialSends struct {
	mu   sync.Mutex
	byID map[string]partialSend
}

type partialSend struct {
	reached []string
	tries   int
	total   int // of the notice that the first of them got
}

func (p *partialSends) get(id string) partialSend {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.byID[id]
}

// settle adds one try to the earlier ones, and returns the outcome of them all.
func (p *partialSends) settle(n Notice, reached []string, err error) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	send := p.byID[n.ID]
	send.reached, send.tries, send.total = append(reached, send.reached...), send.tries+1, cmp.Or(send.total, n.Total)
	if len(send.reached) == 0 {
		return err
	}
	if err == nil || errors.Is(err, ErrRejected) || send.tries == maxPartialTries {
		delete(p.byID, n.ID)
		return nil
	}
	if p.byID == nil || len(p.byID) >= maxPartialSends {
		p.byID = map[string]partialSend{}
	}
	p.byID[n.ID] = send
	return err
}

// Covers returns how many of n's failures every recipient will have been told
// of once Send succeeds. It is fewer than all if some had an earlier try.
func (m *Mailer) Covers(n Notice) int { return cmp.Or(m.partial.get(n.ID).total, n.Total) }
