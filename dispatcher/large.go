package dispatcher

import (
	"context"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/barid/barid/schedule"
	"github.com/barid/barid/store"
	"github.com/barid/barid/webhook"
)

const (
	// maxLoads keeps reads of large payloads from taking all of the database's connections.
	maxLoads = 2
	// loadWithin is how long a task's jobs may wait for their turns. It is well inside
	// pacedWithin: were payloads read for jobs too old to send, a deep backlog would never move.
	loadWithin = 500 * time.Millisecond
)

// loadTurns lets accounts take turns at reading large payloads. Each has one
// place in the line, however deep its backlog.
type loadTurns struct {
	line   *semaphore.Weighted
	places sync.Map // of webhook.AccountID to *semaphore.Weighted
}

// take runs load in the account's turn, unless ctx ends first.
func (t *loadTurns) take(ctx context.Context, account webhook.AccountID, load func()) {
	place, _ := t.places.LoadOrStore(account, semaphore.NewWeighted(1))
	for _, gate := range []*semaphore.Weighted{place.(*semaphore.Weighted), t.line} {
		if gate.Acquire(ctx, 1) != nil {
			return
		}
		defer gate.Release(1)
	}
	load()
}

// startLarge starts each of an account's jobs as soon as its payload is read,
// and gives back those whose turn does not come in time.
func (w *worker) startLarge(account webhook.AccountID, jobs []*store.Job, start func(*store.Job)) {
	waiting, cancel := context.WithTimeout(w.alive, loadWithin)
	defer cancel()
	var left []schedule.Ticket
	var fault error
	for _, job := range jobs {
		if !job.Loaded() && fault == nil {
			w.loads.take(waiting, account, func() { fault = w.Store.Load(w.alive, job) })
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
