package store

import (
	"context"
	"errors"
	"sync/atomic"
	"time"
)

const (
	// maxQueuedCalls bounds the callers that wait for a group commit.
	maxQueuedCalls = 8192
	// A commit takes no further call once it has this many items or bytes.
	maxGroupItems = 1024
	maxGroupBytes = 8 << 20
	commitTimeout = 10 * time.Second
)

// item is one thing to commit.
type item interface {
	size() int
	fail(err error)
}

// group lets concurrent callers share a commit. Nothing waits for a group to
// fill: it is whatever queued up during the commit before.
type group[T item] struct {
	commit  func(context.Context, []T) error
	calls   chan *call[T]
	stopped chan struct{}
	// working is when the oldest call of the commit under way came, if any.
	working atomic.Pointer[time.Time]
}

type call[T item] struct {
	items     []T
	came      time.Time
	abandoned atomic.Bool
	done      chan struct{}
}

func newGroup[T item](commit func(context.Context, []T) error) *group[T] {
	return &group[T]{commit: commit, calls: make(chan *call[T], maxQueuedCalls), stopped: make(chan struct{})}
}

// do returns nil once each item is committed or has been failed. After an
// error the items may yet be committed, and the caller must not touch them.
func (g *group[T]) do(ctx context.Context, items ...T) error {
	c := &call[T]{items: items, came: time.Now(), done: make(chan struct{})}
	calls := g.calls
	for {
		select {
		case calls <- c:
			calls = nil
		case <-c.done:
			return nil
		case <-ctx.Done():
			c.abandoned.Store(true)
			return ctx.Err()
		case <-g.stopped:
			return errClosed
		}
	}
}

// delay returns how long the calls now being committed have waited.
func (g *group[T]) delay() time.Duration {
	if came := g.working.Load(); came != nil {
		return time.Since(*came)
	}
	return 0
}

func (g *group[T]) run(ctx context.Context) {
	defer close(g.stopped)
	for {
		select {
		case <-ctx.Done():
			return
		case first := <-g.calls:
			g.working.Store(&first.came)
			calls, items := g.gather(first)
			g.commitOrSplit(ctx, items)
			g.working.Store(nil)
			for _, c := range calls {
				close(c.done)
			}
		}
	}
}

func (g *group[T]) gather(c *call[T]) (calls []*call[T], items []T) {
	for bytes := 0; ; c = <-g.calls {
		if !c.abandoned.Load() {
			calls, items = append(calls, c), append(items, c.items...)
			for _, it := range c.items {
				bytes += it.size()
			}
		}
		if len(g.calls) == 0 || len(items) >= maxGroupItems || bytes >= maxGroupBytes {
			return calls, items
		}
	}
}

// commitOrSplit halves a group that the database refused for its content,
// until the bad item fails alone.
func (g *group[T]) commitOrSplit(ctx context.Context, items []T) {
	if len(items) == 0 {
		return
	}
	round, cancel := context.WithTimeout(ctx, commitTimeout)
	err := g.commit(round, items)
	cancel()
	switch {
	case len(items) > 1 && (errors.Is(err, errBadValue) || errors.Is(err, errConflict)):
		g.commitOrSplit(ctx, items[:len(items)/2])
		g.commitOrSplit(ctx, items[len(items)/2:])
	case err != nil:
		for _, it := range items {
			it.fail(err)
		}
	}
}

// takeWaiting adds to taken what can be received at once, up to limit.
func takeWaiting[T any](from <-chan T, taken []T, limit int) []T {
	for len(taken) < limit {
		select {
		case next := <-from:
			taken = append(taken, next)
		default:
			return taken
		}
	}
	return taken
}
