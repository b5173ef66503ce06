package store

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"
)

const (
	heartbeatEvery = time.Second
	// nodeSilence is how long a silent node's sockets still count.
	nodeSilence = 5 * time.Second
	// nodeForgotten is when a silent node's number is given to another.
	nodeForgotten = 5 * time.Minute
)

// node is this process's row in the nodes table.
type node struct {
	number   atomic.Int64
	token    int64
	sockets  atomic.Int64
	lastBeat atomic.Pointer[beat]
}

type beat struct {
	at  time.Time
	err error
}

// join takes the lowest free node number.
func (s *Store) join(ctx context.Context) error {
	return s.db.transact(ctx, func(tx runner) error {
		var taken []int64
		var newest int64
		forgotten := s.instant().Add(-nodeForgotten)
		err := tx.run(ctx, lockNodes.exclusive(),
			sqlf(`DELETE FROM nodes WHERE seen_at < $1 OR token = $2 OR $3`, forgotten, s.node.token, s.Embedded()),
			collect(sqlf(`SELECT number FROM nodes`), &taken, scanOne),
			sqlf(`SELECT `+newestID).into(&newest))
		if err != nil {
			return err
		}
		s.ids.pass(newest) // in case the clock was set back
		for number := range int64(maxNodes) {
			if !slices.Contains(taken, number) {
				if number < s.node.number.Load() {
					s.ids.pass(s.newIDs(1)) // Ids must go on rising.
				}
				s.node.number.Store(number)
				return tx.run(ctx, s.announcement())
			}
		}
		return fmt.Errorf("%d processes have used this database in the last %s; no more can join", maxNodes, nodeForgotten)
	})
}

func (s *Store) announcement() statement {
	return sqlf(`INSERT INTO nodes (number, token, sockets, seen_at) VALUES ($1, $2, $3, $4) ON CONFLICT (number)
		DO UPDATE SET sockets = excluded.sockets, seen_at = excluded.seen_at WHERE nodes.token = excluded.token RETURNING true`,
		s.node.number.Load(), s.node.token, s.node.sockets.Load(), s.instant())
}

// announce says that this node is alive. If it was silent for so long that
// another has its number, it takes a new one.
func (s *Store) announce(ctx context.Context) error {
	var ours bool
	if err := s.db.write(ctx, s.announcement().into(&ours)); err != nil || ours {
		return err
	}
	return s.join(ctx)
}

// Offer tells the scheduler how many attempts this process can have in flight.
func (s *Store) Offer(ctx context.Context, sockets int) error {
	s.node.sockets.Store(int64(sockets))
	return s.announce(ctx)
}

// Workers returns the sockets that each live worker offers.
func (s *Store) Workers(ctx context.Context) (sockets []int, err error) {
	query := sqlf(`SELECT sockets FROM nodes WHERE sockets > 0 AND seen_at > $1`, s.instant().Add(-nodeSilence))
	err = s.db.run(ctx, collect(query, &sockets, scanOne))
	return sockets, err
}

func (s *Store) heartbeat(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(heartbeatEvery):
		}
		round, cancel := context.WithTimeout(ctx, nodeSilence)
		err := s.syncClock(round)
		if err == nil {
			err = s.announce(round)
		}
		cancel()
		last := s.node.lastBeat.Swap(&beat{time.Now(), err})
		if err != nil && last.err == nil && ctx.Err() == nil {
			s.log.ErrorContext(ctx, "the database takes no writes", "err", err)
		} else if err == nil && last.err != nil {
			s.log.InfoContext(ctx, "the database takes writes again")
		}
	}
}

// Writable returns nil if the database took this node's last heartbeat, a
// moment ago. The error is for the operator, not for the public.
func (s *Store) Writable() error {
	last := s.node.lastBeat.Load()
	if last.err == nil && time.Since(last.at) > nodeSilence {
		return errors.New("the database does not answer")
	}
	return last.err
}

func (s *Store) leave() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	// If this fails the row is forgotten in time.
	_ = s.db.write(ctx, sqlf(`DELETE FROM nodes WHERE token = $1`, s.node.token))
}
