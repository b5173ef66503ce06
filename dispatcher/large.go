package dispatcher

import (
	"cmp"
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
	// A task's jobs may wait for their stream's place, and then in the line. That leaves a third
	// of pacedWithin for the queue and the read: were payloads read for jobs too old to send,
	// a deep backlog would never move.
	placeWait = 200 * time.Millisecond
	lineWait  = 400 * time.Millisecond
)

// loadTurns lets accounts take turns at reading large payloads. Each stream has one place
// in the line, however deep its backlog, so an account's tests do not hold up its payments.
type loadTurns struct {
	line   *semaphore.Weighted
	places sync.Map // of webhook.Stream to *semaphore.Weighted
}

// take runs load in the stream's turn, unless that is too long in coming. ctx bounds only
// the wait for the place: a backlog's jobs get it late, and would else never reach the front.
func (t *loadTurns) take(ctx context.Context, stream webhook.Stream, load func()) {
	stored, _ := t.places.LoadOrStore(stream, semaphore.NewWeighted(1))
	place := stored.(*semaphore.Weighted)
	if place.Acquire(ctx, 1) != nil {
		return
	}
	defer place.Release(1)
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), lineWait)
	defer cancel()
	if t.line.Acquire(ctx, 1) == nil {
		defer t.line.Release(1)
		load()
	}
}

// startLarge starts each of a stream's jobs as soon as its payload is read,
// and gives back those whose turn does not come in time.
func (w *worker) startLarge(stream webhook.Stream, jobs []*store.Job, start func(*store.Job)) {
	waiting, cancel := context.WithTimeout(w.alive, placeWait)
	defer cancel()
	reading, cancel := context.WithTimeout(w.alive, startWithin)
	defer cancel()
	var left []schedule.Ticket
	var fault error
	for _, job := range jobs {
		if !job.Loaded() {
			w.loads.take(waiting, stream, func() { fault = cmp.Or(w.Store.Load(reading, job), fault) })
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
