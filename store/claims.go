package store

import (
	"context"
	"encoding/binary"
	"slices"
	"time"

	"github.com/barid/barid/schedule"
	"github.com/barid/barid/webhook"
)

// TaskID names a task, and the claim that a worker makes by taking it.
type TaskID int64

// Task is a batch of tickets on its way from the scheduler to any one worker.
type Task struct {
	ID      TaskID
	Epoch   Epoch
	Tickets []schedule.Ticket
}

// NewTask gives tickets an id. Nothing is written until a worker takes it.
func (s *Store) NewTask(epoch Epoch, tickets []schedule.Ticket) Task {
	return Task{ID: TaskID(s.newIDs(1)), Epoch: epoch, Tickets: tickets}
}

// Job is a claimed delivery with the part of its event that is sent.
type Job struct {
	Pending
	// Content may lack its payload until Load has been called.
	Content *webhook.Event
}

// maxTakenPayload is the largest payload that comes with its task. Larger ones
// are read one by one, so that the rest of the task does not wait for them.
const maxTakenPayload = 64 << 10

// Loaded reports whether the job has its payload.
func (j *Job) Loaded() bool { return len(j.Content.Payload) > 0 }

// Load reads a payload that was too large to come with its task, for all of
// that task's jobs of the same event.
func (s *Store) Load(ctx context.Context, job *Job) error {
	whole, err := s.Event(ctx, job.Event)
	if err == nil {
		job.Content.Payload = whole.Payload
	}
	return err
}

// Claim says that a worker has a task's tickets until Expires.
type Claim struct {
	Task    TaskID
	Expires schedule.Instant
	Tickets []schedule.Ticket
}

// claim sets won if the task had no claim yet and its scheduler is still in office.
func claim(task Task, expires schedule.Instant, won *TaskID) []statement {
	return []statement{
		lockLease.shared(),
		sqlf(`INSERT INTO claims (id, expires_at, tickets) SELECT $1, $2, $3 FROM scheduler WHERE epoch = $4
			ON CONFLICT DO NOTHING RETURNING id`, task.ID, expires, encodeTickets(task.Tickets), task.Epoch).into(won),
	}
}

// Take claims a task for the length of a lease. It returns the jobs whose
// tickets are still good, and leaves the catalog as new as the claim. A task
// that was taken before, or comes from a deposed scheduler, has no jobs.
func (s *Store) Take(ctx context.Context, task Task, lease time.Duration) ([]Job, error) {
	var (
		taken   TaskID
		version int64
		pending []Pending
	)
	ids := make([]webhook.EventID, len(task.Tickets))
	for i, t := range task.Tickets {
		ids[i] = t.Event
	}
	events := make(map[webhook.EventID]*webhook.Event, len(ids))
	load := []statement{
		sqlf(`SELECT version FROM catalog`).into(&version),
		sqlf(`SELECT id, type, api_version, CASE WHEN length(payload) <= $2 THEN payload END FROM events WHERE id = ANY($1)`, ids, maxTakenPayload).each(func(r row) error {
			var e webhook.Event
			err := r.Scan(&e.ID, &e.Type, &e.APIVersion, (*[]byte)(&e.Payload))
			e.Mode, e.CreatedAt = e.ID.Mode(), webhook.IDTime(e.ID)
			events[e.ID] = &e
			return err
		}),
	}
	// The claim need not be synced: losing it with the database repeats only what was in flight.
	err := s.db.noteThenRead(ctx, claim(task, s.instant().Add(lease), &taken), append(selectPending(task.Tickets, &pending), load...))
	if err != nil || taken == 0 {
		return nil, err
	}

	good := make(map[schedule.Ticket]Pending, len(pending))
	for _, p := range pending {
		good[p.Ticket] = p
	}
	var stale Hint
	jobs := make([]Job, 0, len(good))
	for _, t := range task.Tickets {
		if p, ok := good[t]; ok && events[t.Event] != nil {
			jobs = append(jobs, Job{p, events[t.Event]})
		} else {
			stale.Done = append(stale.Done, schedule.Done{Ticket: t})
		}
	}
	s.hint(stale)
	return jobs, s.CatchUp(ctx, version)
}

// Claims returns every claim. Some or all of a claim's tickets may be used up.
func (s *Store) Claims(ctx context.Context) ([]Claim, error) { return readClaims(ctx, s.db) }

func readClaims(ctx context.Context, db runner) (claims []Claim, err error) {
	err = db.run(ctx, collect(sqlf(`SELECT id, expires_at, tickets FROM claims ORDER BY id`), &claims, func(r row) (c Claim, err error) {
		var encoded []byte
		if err := r.Scan(&c.Task, &c.Expires, &encoded); err != nil {
			return c, err
		}
		c.Tickets = make([]schedule.Ticket, len(encoded)/binary.Size(schedule.Ticket{}))
		_, err = binary.Decode(encoded, binary.LittleEndian, c.Tickets)
		return c, err
	}))
	return claims, err
}

// unclaimed returns those of the deliveries that no claim names.
func unclaimed(ctx context.Context, db runner, ids []webhook.DeliveryID) ([]webhook.DeliveryID, error) {
	claims, err := readClaims(ctx, db)
	claimed := map[webhook.DeliveryID]bool{}
	for _, c := range claims {
		for _, t := range c.Tickets {
			claimed[t.Delivery] = true
		}
	}
	return slices.DeleteFunc(ids, func(id webhook.DeliveryID) bool { return claimed[id] }), err
}

func encodeTickets(tickets []schedule.Ticket) []byte {
	encoded, _ := binary.Append([]byte{}, binary.LittleEndian, tickets) // Tickets have a fixed size.
	return encoded
}

// Forget deletes claims whose tickets are all used up.
func (s *Store) Forget(ctx context.Context, tasks []TaskID) error {
	if len(tasks) == 0 {
		return nil
	}
	return s.db.write(ctx, sqlf(`DELETE FROM claims WHERE id = ANY($1)`, tasks))
}

// Release voids tickets and spends no attempt. Whoever still holds one can no
// longer send with it or record for it. The deliveries keep their place in line.
func (s *Store) Release(ctx context.Context, tickets []schedule.Ticket) error {
	return s.Update(ctx, func(tx *Tx) error { return tx.release(ctx, tickets) })
}

// Abandon releases the tickets of a task whose Take failed. If that made no
// claim and its scheduler is deposed, the next one may have given the same
// tickets to another worker, so they are left alone.
func (s *Store) Abandon(ctx context.Context, task Task) error {
	return s.Update(ctx, func(tx *Tx) error {
		var ours bool
		query := sqlf(`SELECT epoch = $1 OR EXISTS (SELECT 1 FROM claims WHERE id = $2) FROM scheduler`, task.Epoch, task.ID)
		if err := tx.db.run(ctx, lockLease.shared(), query.into(&ours)); err != nil || !ours {
			return err
		}
		return tx.release(ctx, task.Tickets)
	})
}

// Recall releases the tickets of a task, unless a worker has taken it or its
// scheduler is deposed: either way an attempt may be using them.
func (s *Store) Recall(ctx context.Context, task Task) error {
	return s.Update(ctx, func(tx *Tx) error {
		// A worker that comes now waits for this claim, and then finds the task taken.
		var mine TaskID
		if err := tx.db.run(ctx, claim(task, 0, &mine)...); err != nil || mine == 0 {
			return err
		}
		return tx.release(ctx, task.Tickets)
	})
}

func (tx *Tx) release(ctx context.Context, tickets []schedule.Ticket) error {
	for _, t := range tickets {
		tx.hint.Done = append(tx.hint.Done, schedule.Done{Ticket: t})
	}
	return tx.db.run(ctx, forTickets(`UPDATE pending SET turn = turn + 1 WHERE turn = $1 AND id = ANY($2) RETURNING `+pendingColumns,
		tickets, func(r row) error {
			p, err := scanPending(r)
			tx.hint.Ready = append(tx.hint.Ready, p.Waiting)
			return err
		})...)
}
