package store

import (
	"context"
	"errors"
	"time"

	"github.com/barid/barid/schedule"
)

// leaseTerm is how long a silent scheduler keeps its place.
const leaseTerm = 6 * time.Second

// ErrLeaseLost means that another worker is the scheduler now.
var ErrLeaseLost = errors.New("another worker took over as scheduler")

// Epoch numbers the schedulers. Tasks of an earlier one cannot be taken.
type Epoch int64

// Report is what the scheduler tells the other nodes.
type Report struct {
	// OldestDue is when the longest overdue delivery that may be sent was due.
	OldestDue schedule.Instant
	// Trouble says, fit for the public, why nothing can be sent.
	Trouble string
}

// Lead makes the caller the scheduler if nobody is, and else returns zero.
// Once it has, every claim of an earlier epoch is either visible or never will be.
func (s *Store) Lead(ctx context.Context) (epoch Epoch, err error) {
	var expires schedule.Instant
	if !s.Embedded() { // There, any other holder is dead.
		err := s.db.run(ctx, sqlf(`SELECT expires_at FROM scheduler`).into(&expires))
		if err != nil || expires > s.instant() {
			return 0, err
		}
	}
	err = s.db.write(ctx, lockLease.exclusive(),
		sqlf(`UPDATE scheduler SET epoch = epoch + 1, expires_at = $1 WHERE expires_at = $2 OR $3 RETURNING epoch`,
			s.instant().Add(leaseTerm), expires, s.Embedded()).into(&epoch))
	return epoch, err
}

// Renew extends the lease of an epoch.
func (s *Store) Renew(ctx context.Context, epoch Epoch, r Report) error {
	var held Epoch
	err := s.db.write(ctx, sqlf(`UPDATE scheduler SET expires_at = $1, oldest_due = $2, trouble = $3 WHERE epoch = $4 RETURNING epoch`,
		s.instant().Add(leaseTerm), r.OldestDue, r.Trouble, epoch).into(&held))
	if err == nil && held == 0 {
		return ErrLeaseLost
	}
	return err
}

// Resign lets another worker take over at once.
func (s *Store) Resign(ctx context.Context, epoch Epoch) error {
	return s.db.write(ctx, sqlf(`UPDATE scheduler SET expires_at = $1 WHERE epoch = $2`, s.instant().Add(-time.Second), epoch))
}

// Sending is the state of sending across all nodes.
type Sending struct {
	Paused bool
	// Stall says, fit for the public, why nothing is being sent, if so.
	Stall string
	// Late is how long the oldest due delivery has waited. Those of disabled
	// endpoints do not count.
	Late time.Duration
}

// Sending returns what the scheduler last reported.
func (s *Store) Sending(ctx context.Context) (state Sending, err error) {
	var expires, oldest schedule.Instant
	err = s.db.run(ctx, sqlf(`SELECT expires_at, oldest_due, trouble, (SELECT paused FROM catalog) FROM scheduler`).
		into(&expires, &oldest, &state.Stall, &state.Paused))
	if oldest != 0 {
		reported := expires.Add(-leaseTerm)
		state.Late = max(reported.Sub(oldest), 0)
	}
	if expires < s.instant() {
		state.Stall = "no worker is scheduling"
	}
	return state, err
}
