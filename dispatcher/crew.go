package dispatcher

import (
	"sync"
	"sync/atomic"
)

// maxSpare bounds the goroutines that a crew keeps with nothing to do.
const maxSpare = 256

// crew runs each piece of work at once on a goroutine of its own, and keeps
// some for the next: a new one spends a twentieth of a send growing its stack.
type crew struct {
	next    chan func()
	ending  chan struct{}
	spare   atomic.Int32
	running sync.WaitGroup
}

func newCrew() *crew { return &crew{next: make(chan func()), ending: make(chan struct{})} }

func (c *crew) start(work func()) {
	select {
	case c.next <- work:
	default:
		c.running.Go(func() {
			for work != nil {
				work()
				work = c.await()
			}
		})
	}
}

func (c *crew) await() func() {
	defer c.spare.Add(-1)
	if c.spare.Add(1) > maxSpare {
		return nil
	}
	select {
	case work := <-c.next:
		return work
	case <-c.ending:
		return nil
	}
}

// finish waits for all work, and lets the spare goroutines go.
func (c *crew) finish() {
	close(c.ending)
	c.running.Wait()
}
