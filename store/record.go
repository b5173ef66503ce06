package store

import (
	"context"
	"slices"

	"github.com/barid/barid/schedule"
	"github.com/barid/barid/webhook"
)

// Outcome is what became of a job: an attempt, or a reason to cancel it.
type Outcome struct {
	Job
	Cancel  webhook.CancelReason
	Attempt *webhook.Attempt
	Profile webhook.Profile
	// Ended is when the attempt was over, and Retry when the next is due, if any.
	Ended, Retry schedule.Instant
	// Result is what admission learns from it.
	Result schedule.Result
}

func (o *Outcome) succeeded() bool { return o.Attempt != nil && o.Attempt.Succeeded() }
func (o *Outcome) failed() bool    { return o.Attempt != nil && !o.Attempt.Succeeded() }

// firstAttempt returns when the delivery's first attempt began.
func (o *Outcome) firstAttempt() schedule.Instant {
	if o.Attempts == 0 {
		return schedule.At(o.Attempt.StartedAt)
	}
	return o.FirstAttempt
}

type recording struct {
	Outcome
	err error
}

func (r *recording) size() int      { return 0 }
func (r *recording) fail(err error) { r.err = err }

// Record writes an outcome with all that follows from it, in one transaction
// shared with concurrent calls. It does nothing if the ticket is void, so it
// is safe to repeat after an error, and a late worker changes nothing.
func (s *Store) Record(ctx context.Context, o Outcome) error {
	r := &recording{Outcome: o}
	if err := s.records.do(ctx, r); err != nil {
		return err
	}
	return r.err
}

func (s *Store) commitRecords(ctx context.Context, items []*recording) error {
	return s.Update(ctx, func(tx *Tx) error {
		items, err := tx.excuseDuringPause(ctx, items)
		if err == nil {
			err = tx.lockOriginals(ctx, items)
		}
		if err != nil {
			return err
		}
		good, void, err := tx.redeem(ctx, items)
		if err != nil {
			return err
		}
		for _, step := range []func(context.Context, []*Outcome) error{tx.writeHistory, tx.handleFailures, tx.handleResends} {
			if err := step(ctx, good); err != nil {
				return err
			}
		}
		return tx.keepCancelledAttempts(ctx, void)
	})
}

// excuseDuringPause releases the attempts that got no answer while sending is
// paused, and returns the others. A pause means an outage of ours.
func (tx *Tx) excuseDuringPause(ctx context.Context, items []*recording) ([]*recording, error) {
	unanswered := func(it *recording) bool { return it.failed() && it.Attempt.StatusCode == nil }
	if !slices.ContainsFunc(items, unanswered) {
		return items, nil
	}
	var paused bool
	if err := tx.db.run(ctx, sqlf(`SELECT paused FROM catalog`).into(&paused)); err != nil || !paused {
		return items, err
	}
	var excused []schedule.Ticket
	for _, it := range items {
		if unanswered(it) {
			excused = append(excused, it.Ticket)
		}
	}
	return slices.DeleteFunc(slices.Clone(items), unanswered), tx.release(ctx, excused)
}

// lockOriginals takes the pending rows that a recovery's successes will cancel
// before any other lock. A worker that is recording one of them would else
// wait for our health rows while we wait for it.
func (tx *Tx) lockOriginals(ctx context.Context, items []*recording) error {
	var recovered []webhook.EventID
	for _, it := range items {
		if it.Recovery != 0 && it.succeeded() {
			recovered = append(recovered, it.Event)
		}
	}
	if len(recovered) == 0 {
		return nil
	}
	lock := sqlf(`SELECT id FROM pending WHERE id = ANY(ARRAY(SELECT id FROM deliveries WHERE event = ANY($1))) ORDER BY id FOR UPDATE`, recovered)
	lock.postgresOnly = true
	return tx.db.run(ctx, lock)
}

// redeem uses up the outcomes' tickets, and tells those that were still good
// from the void. A delivery leaves pending unless it has a retry to come.
func (tx *Tx) redeem(ctx context.Context, items []*recording) (good, void []*Outcome, err error) {
	var ending, going []schedule.Ticket
	for _, it := range items {
		if it.Retry == 0 {
			ending = append(ending, it.Ticket)
		} else {
			going = append(going, it.Ticket)
		}
		tx.hint.Done = append(tx.hint.Done, schedule.Done{Ticket: it.Ticket, Result: it.Result})
	}
	// What was redeemed: a delivery, at which turn, and whether it ended.
	type use struct {
		delivery webhook.DeliveryID
		turn     int32
		ended    bool
	}
	used := make(map[use]bool, len(items))
	note := func(ended bool) func(row) error {
		return func(r row) error {
			u := use{ended: ended}
			err := r.Scan(&u.delivery, &u.turn)
			used[u] = true
			return err
		}
	}
	err = tx.db.run(ctx, slices.Concat(
		forTickets(`DELETE FROM pending WHERE turn = $1 AND id = ANY($2) RETURNING id, turn`, ending, note(true)),
		forTickets(`UPDATE pending SET turn = turn + 1 WHERE turn = $1 AND id = ANY($2) RETURNING id, turn - 1`, going, note(false)),
	)...)
	for _, it := range items {
		if u := (use{it.Delivery, it.Turn, it.Retry == 0}); used[u] {
			delete(used, u)
			good = append(good, &it.Outcome)
		} else {
			void = append(void, &it.Outcome)
		}
	}
	return good, void, err
}

func (tx *Tx) writeHistory(ctx context.Context, outcomes []*Outcome) error {
	attempts, misses := insertInto("attempts", attemptColumns, ""), insertMisses()
	for _, o := range outcomes {
		if o.Attempt == nil {
			addMiss(&misses, o.Ticket, webhook.Cancelled, o.Cancel, tx.now)
			continue
		}
		addAttempt(&attempts, o.Delivery, o.Attempt)
		if o.failed() && o.Retry == 0 {
			addMiss(&misses, o.Ticket, webhook.Failed, "", tx.now)
		}
	}
	return tx.db.run(ctx, attempts, misses, updateHealth(outcomes), updateTallies(outcomes))
}

// keepCancelledAttempts records the attempts that were in flight when their
// deliveries were cancelled. The merchant saw them, so support should too.
func (tx *Tx) keepCancelledAttempts(ctx context.Context, void []*Outcome) error {
	var tickets []schedule.Ticket
	for _, o := range void {
		tickets = append(tickets, o.Ticket)
	}
	var cancelled []webhook.DeliveryID
	scan := collect(statement{}, &cancelled, scanOne).scan
	if err := tx.db.run(ctx, forTickets(`SELECT id FROM misses WHERE turn = $1 AND id = ANY($2) AND cancel_reason <> ''`, tickets, scan)...); err != nil {
		return err
	}
	attempts := insertInto("attempts", attemptColumns, "ON CONFLICT DO NOTHING")
	for _, o := range void {
		if o.Attempt != nil && slices.Contains(cancelled, o.Delivery) {
			addAttempt(&attempts, o.Delivery, o.Attempt)
		}
	}
	return tx.db.run(ctx, attempts)
}
