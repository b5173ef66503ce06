package dispatcher

import (
	"sync"
	"time"
)

// spareFor is how long a crew keeps a goroutine that has nothing to do.
const spareFor = time.Second

// crew runs each piece of work at once on a goroutine of its own, and keeps
// that for the next, since a new one must first grow its stack.
type crew struct {
	next    chan func()
	ending  chan struct{}
	running sync.WaitGroup
}

func newCrew() *crew { return &crew{next: make(chan func()), ending: make(chan struct{})} }

func (c *crew) start(work func()) {
	select {
	case c.next <- work:
	default:
		c.running.Go(func() { c.serve(work) })
	}
}

func (c *crew) serve(work func()) {
	idle := time.NewTimer(spareFor)
	for {
		work()
		idle.Reset(spareFor)
		select {
		case work = <-c.next:
		case <-idle.C:
			return
		case <-c.ending:
			return
		}
	}
}

// finish waits for all work, and lets the spare goroutines go.
func (c *crew) finish() {
	close(c.ending)
	c.running.Wait()
}
