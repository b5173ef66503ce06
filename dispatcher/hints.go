package dispatcher

import (
	"context"
	"sync"
	"time"

	"github.com/barid/barid/store"
)

const (
	// maxHinted bounds each list of a mailbox. What is dropped, the scheduler finds in SQL.
	maxHinted   = 1 << 15
	hintTimeout = time.Second
)

// mailbox merges hints until their reader is ready. Writers never wait.
type mailbox struct {
	mu   sync.Mutex
	hint store.Hint
	rung chan struct{}
}

func newMailbox() *mailbox { return &mailbox{rung: make(chan struct{}, 1)} }

func (m *mailbox) put(h store.Hint) {
	m.mu.Lock()
	m.hint.Catalog = max(m.hint.Catalog, h.Catalog)
	if len(m.hint.Ready) < maxHinted {
		m.hint.Ready = append(m.hint.Ready, h.Ready...)
	}
	if len(m.hint.Done) < maxHinted {
		m.hint.Done = append(m.hint.Done, h.Done...)
	}
	m.mu.Unlock()
	select {
	case m.rung <- struct{}{}:
	default:
	}
}

func (m *mailbox) take() (h store.Hint) {
	m.mu.Lock()
	defer m.mu.Unlock()
	h, m.hint = m.hint, h
	return h
}

// hint gets a commit's hint to the scheduler, wherever it is.
func (d *Dispatcher) hint(h store.Hint) {
	if inbox := d.inbox.Load(); inbox != nil {
		inbox.put(h)
	} else {
		d.outbox.put(h)
	}
}

func (d *Dispatcher) forwardHints(ctx context.Context) {
	for ctx.Err() == nil {
		select {
		case <-d.outbox.rung:
		case <-ctx.Done():
		}
		if h := d.outbox.take(); h.Catalog > 0 {
			// The rows are committed. If Redis is down the scheduler finds them
			// when it reconciles, so a lost hint costs only time.
			bounded, cancel := context.WithTimeout(context.WithoutCancel(ctx), hintTimeout)
			if err := d.queue.Hint(bounded, h); err != nil {
				d.Log.DebugContext(ctx, "hint lost", "err", err)
			}
			cancel()
		}
	}
}
