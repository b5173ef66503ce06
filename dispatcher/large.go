package dispatcher

import (
	"context"
	"time"

	"github.com/barid/barid/schedule"
	"github.com/barid/barid/store"
)

const (
	// maxLoaders keeps reads of large payloads from taking all of the database's connections.
	maxLoaders = 2
	// loadWithin is how long a task may go on waiting for a loader. It is well inside
	// pacedWithin: were payloads read for jobs too old to send, a deep backlog would never move.
	loadWithin = 500 * time.Millisecond
)

// startLarge starts each job as soon as its payload is read, and gives back those
// that it has no time for. Tasks take turns, a payload each, so a small one is not kept
// behind a backlog.
func (w *worker) startLarge(jobs []*store.Job, start func(*store.Job)) {
	waiting, cancel := context.WithTimeout(w.alive, loadWithin)
	defer cancel()
	var left []schedule.Ticket
	var fault error
	for _, job := range jobs {
		if !job.Loaded() && fault == nil && w.loaders.Acquire(waiting, 1) == nil {
			fault = w.Store.Load(w.alive, job)
			w.loaders.Release(1)
		}
		if job.Loaded() {
			start(job)
		} else {
			left = append(left, job.Ticket)
		}
	}
	if len(left) > 0 {
		w.giveBack(fault, left...)
	}
}
