// Package store keeps everything that Barid must not lose, in SQLite or
// Postgres. Each query is written once; the database interface hides what
// differs.
//
// An error that wraps a *webhook.Problem is the caller's to fix. Any other
// means that the database could not do the work just now.
package store

import (
	"context"
	"errors"
	"log/slog"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"
)

// Options says which database to open.
type Options struct {
	// DatabaseURL names a Postgres database. Without it, SQLite is kept in DataDir.
	DatabaseURL   string
	DataDir       string
	EncryptionKey []byte
	Log           *slog.Logger
	// Moving opens a DataDir even if MoveTo has retired it, so that a move can be repeated.
	Moving bool
	// Now replaces the database's clock, so that tests can run through days.
	Now func() time.Time
}

// Store is safe for concurrent use.
type Store struct {
	db      database
	log     *slog.Logger
	sealer  sealer
	clock   clock
	ids     idSource
	node    node
	catalog Catalog
	purger  purger

	publisher publisher
	publishes *group[*publishing]
	records   *group[*recording]
	onHint    atomic.Pointer[func(Hint)]

	stop       context.CancelFunc
	background sync.WaitGroup
}

// Open migrates the database, checks the encryption key against it, and joins
// it as a node.
func Open(ctx context.Context, o Options) (_ *Store, err error) {
	s := &Store{log: o.Log, clock: clock{fixed: o.Now}}
	if s.log == nil {
		s.log = slog.New(slog.DiscardHandler)
	}
	s.node.token = rand.Int64()
	if s.sealer, err = newSealer(o.EncryptionKey); err != nil {
		return nil, err
	}
	if o.DatabaseURL != "" {
		s.db, err = openPostgres(ctx, o.DatabaseURL)
	} else {
		s.db, err = openSQLite(o.DataDir, o.Moving)
	}
	if err != nil {
		return nil, err
	}
	for _, step := range []func(context.Context) error{s.db.migrate, s.checkKey, s.setClock, s.join, s.Refresh} {
		if err := step(ctx); err != nil {
			return nil, errors.Join(err, s.db.close())
		}
	}

	s.node.lastBeat.Store(&beat{at: time.Now()})
	s.publishes = newGroup(s.commitPublishes)
	s.records = newGroup(s.commitRecords)
	ctx, s.stop = context.WithCancel(context.WithoutCancel(ctx))
	s.background.Go(func() { s.publishes.run(ctx) })
	s.background.Go(func() { s.records.run(ctx) })
	s.background.Go(func() { s.heartbeat(ctx) })
	return s, nil
}

// Close leaves the database. Calls that are still under way fail.
func (s *Store) Close() error {
	s.stop()
	s.background.Wait()
	s.leave()
	return s.db.close()
}

// Embedded reports whether this process has the database to itself.
func (s *Store) Embedded() bool {
	_, ok := s.db.(*sqlite)
	return ok
}
