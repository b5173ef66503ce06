package dispatcher

import (
	"context"
	"slices"
	"time"

	"github.com/barid/barid/schedule"
	"github.com/barid/barid/store"
	"github.com/barid/barid/webhook"
)

const (
	reconcileEvery = time.Second
	// recallAfter is how long a task may go untaken before it counts as lost.
	recallAfter = 3 * time.Second
	// A survey is followed by this much rest for each lane that it found, up to maxSurveyRest.
	restPerLane   = time.Millisecond
	maxSurveyRest = 10 * time.Second
)

// takeOver counts what earlier schedulers left in flight, so that every
// endpoint's cap holds across the change.
func (s *scheduler) takeOver(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, roundTimeout)
	defer cancel()
	claims, err := s.Store.Claims(ctx)
	if err != nil {
		return err
	}
	var tickets []schedule.Ticket
	for _, c := range claims {
		tickets = append(tickets, c.Tickets...)
	}
	if s.Store.Embedded() && s.epoch == s.firstEpoch {
		// The claims were made by the process before this one, which is dead.
		if err := s.Store.Release(ctx, tickets); err != nil {
			return err
		}
	}
	pending, err := s.Store.StillPending(ctx, tickets)
	if err == nil {
		err = s.countSockets(ctx)
	}
	s.update(func(now schedule.Instant) {
		for _, c := range claims {
			s.tasks = append(s.tasks, sentTask{Task: store.Task{ID: c.Task, Epoch: s.epoch, Tickets: c.Tickets}})
		}
		for _, p := range pending {
			s.admission.Adopt(p.Waiting, now)
		}
	})
	return err
}

// countSockets learns what the workers offer, and refreshes the catalog.
func (s *scheduler) countSockets(ctx context.Context) error {
	offers, err := s.Store.Workers(ctx)
	if err == nil {
		err = s.Store.Refresh(ctx)
	}
	if err != nil || len(offers) == 0 {
		return err
	}
	s.hasRivals.Store(len(offers) > 1)
	// A worker takes a task whole or not at all. With a task's worth spare for
	// all workers but one, some worker always has room.
	size, total := min(max(slices.Min(offers)/16, 1), maxTaskTickets), 0
	for _, sockets := range offers {
		total += sockets
	}
	s.update(func(schedule.Instant) {
		s.taskSize = size
		s.admission.SetSockets(total - (len(offers)-1)*(size-1))
	})
	return nil
}

// reconcileLanes finds the pending deliveries whose hints were lost.
func (s *scheduler) reconcileLanes(ctx context.Context) (time.Duration, error) {
	heads, err := s.Store.Heads(ctx)
	if err != nil {
		return 0, err
	}
	if err := s.Store.Refresh(ctx); err != nil {
		return 0, err
	}
	s.update(func(now schedule.Instant) {
		for _, head := range heads {
			s.admission.Expect(head, now)
		}
	})
	for _, head := range heads {
		if e := s.Store.Catalog().Endpoint(head.Endpoint); e != nil && (e.Status == webhook.Deleted || head.Lane == schedule.Recovery && e.Recovery == 0) {
			s.sweepLater(e.ID)
		}
	}
	return surveyRest(len(heads)), nil
}

// surveyRest follows the cost of a survey, which is its number of lanes. How
// long it took is no guide: a database that has just stalled is when hints get lost.
func surveyRest(lanes int) time.Duration {
	return min(max(time.Duration(lanes)*restPerLane, reconcileEvery), maxSurveyRest)
}

// reconcileClaims frees the slots of tasks that were lost, of workers that
// died, and of attempts whose end was not heard of.
func (s *scheduler) reconcileClaims(ctx context.Context) (time.Duration, error) {
	finished, lingering := s.reviewTasks()
	if err := s.Store.Forget(ctx, finished); err != nil {
		return 0, err // They are deleted when they expire.
	}
	claims, err := s.Store.Claims(ctx)
	if err != nil {
		return 0, err
	}
	taken := make(map[store.TaskID]bool, len(claims))
	for _, c := range claims {
		taken[c.Task] = true
		if c.Expires < s.now() {
			if err := s.revoke(ctx, c); err != nil {
				return 0, err
			}
		}
	}
	var tickets []schedule.Ticket
	for _, task := range lingering {
		tickets = append(tickets, task.Tickets...)
		if !taken[task.ID] && time.Since(task.at) > recallAfter {
			if err := s.Store.Recall(ctx, task.Task); err != nil {
				return 0, err
			}
		}
	}
	spent, err := s.Store.Spent(ctx, tickets)
	if err != nil {
		return 0, err
	}
	s.inbox.put(store.Hint{Done: spent})
	return reconcileEvery, s.countSockets(ctx)
}

// revoke takes back a claim that has expired.
func (s *scheduler) revoke(ctx context.Context, c store.Claim) error {
	if err := s.Store.Release(ctx, c.Tickets); err != nil {
		return err
	}
	return s.Store.Forget(ctx, []store.TaskID{c.Task})
}

// reviewTasks takes finished tasks off the books. It also returns those that
// have been out for a while, with the tickets that are still in flight.
func (s *scheduler) reviewTasks() (finished []store.TaskID, lingering []sentTask) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.tasks = slices.DeleteFunc(s.tasks, func(task sentTask) bool {
		var flying []schedule.Ticket
		for _, t := range task.Tickets {
			if s.admission.InFlight(t) {
				flying = append(flying, t)
			}
		}
		if len(flying) == 0 {
			finished = append(finished, task.ID)
			return true
		}
		if task.Tickets = flying; time.Since(task.at) > reconcileEvery/2 {
			lingering = append(lingering, task)
		}
		return false
	})
	return finished, lingering
}
