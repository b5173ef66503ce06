package store

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"github.com/barid/barid/webhook"
)

const (
	// Past these, publishers are turned away at once instead of queueing.
	maxPublishDelay  = 2 * time.Second
	maxQueuedPayload = 128 << 20
	publishTimeout   = 5 * time.Second
	// maxSeenTypes bounds the memory of which types are already on record.
	maxSeenTypes = 200_000
)

// Draft is a publication that has been checked.
type Draft struct {
	webhook.Publication
	// PayloadID is the payload's top-level id, by which the event is found too.
	PayloadID string
	// DefaultAPIVersion applies when the publication has none.
	DefaultAPIVersion string
}

func (d *Draft) apiVersion() string { return cmp.Or(d.APIVersion, d.DefaultAPIVersion) }

// Published is a durable event's receipt, or why there is none.
type Published struct {
	Receipt webhook.Receipt
	Err     error
}

type publishing struct {
	Published
	draft *Draft
	hash  []byte // of the idempotency key, if there is one
}

func (p *publishing) size() int      { return len(p.draft.Payload) }
func (p *publishing) fail(err error) { p.Published = Published{Err: err} }

// publisher is the state of the goroutine that commits publishes, bar queued.
type publisher struct {
	queued atomic.Int64 // bytes of payload
	// careful is set while publishers repeat keys, so that no write is tried in vain.
	careful bool
	// seen holds types that are on record, unless a failover from seenOn has lost them.
	seen   map[seenType]bool
	seenOn string
}

type seenType struct {
	webhook.Stream
	eventType webhook.EventType
}

// Publish makes events durable, with a delivery for each endpoint that
// subscribes, and returns a result for each draft. An error for the whole call
// leaves open whether they were stored. The drafts must not change afterwards.
func (s *Store) Publish(ctx context.Context, drafts ...Draft) ([]Published, error) {
	var bytes int64
	items := make([]*publishing, len(drafts))
	for i := range drafts {
		d := &drafts[i]
		items[i] = &publishing{draft: d, hash: idempotencyHash(d)}
		bytes += int64(len(d.Payload))
	}
	defer s.publisher.queued.Add(-bytes)
	if s.publisher.queued.Add(bytes) > maxQueuedPayload || s.publishes.delay() > maxPublishDelay {
		return nil, webhook.Unavailable("the database is behind and nothing was stored; send the request again shortly")
	}
	ctx, cancel := context.WithTimeout(ctx, publishTimeout)
	defer cancel()
	if err := s.publishes.do(ctx, items...); err != nil {
		return nil, err
	}
	results := make([]Published, len(items))
	for i, it := range items {
		results[i] = it.Published
	}
	return results, nil
}

// Publishing reports whether publishers are waiting for a commit in this process.
func (s *Store) Publishing() bool { return s.publisher.queued.Load() > 0 }

// commitPublishes first bets that the catalog is current and no key is a
// repeat, which takes one round trip. The database refuses a lost bet whole,
// and then we look before we write.
func (s *Store) commitPublishes(ctx context.Context, items []*publishing) error {
	err := errConflict
	if !s.publisher.careful {
		err = s.insertEvents(ctx, items, s.assertRoutes(items))
	}
	for try := 0; try < maxTries && errors.Is(err, errConflict); try++ {
		err = s.publishCarefully(ctx, items)
	}
	return err
}

// assertRoutes holds while no endpoint of these accounts has changed, and
// the database cannot have lost a change.
func (s *Store) assertRoutes(items []*publishing) statement {
	accounts := make([]string, len(items))
	for i, it := range items {
		accounts[i] = string(it.draft.Account)
	}
	known := s.catalog.current()
	// The concatenation keeps the planner on the version index, which finds nothing as a rule.
	return assertNone(`FROM catalog WHERE version < $1 OR `+serverRun+` <> $3 OR version > $1 AND EXISTS (
		SELECT 1 FROM endpoints WHERE version > $1 AND account || '' = ANY($2))`, known.version, accounts, known.server)
}

func (s *Store) publishCarefully(ctx context.Context, items []*publishing) error {
	// Every change that was acknowledged before these calls came is now seen.
	if err := s.Refresh(ctx); err != nil {
		return err
	}
	firsts, err := s.firstUses(ctx, items)
	if err != nil {
		return err
	}
	var fresh, repeats []*publishing
	for _, it := range items {
		if firsts[string(it.hash)] != nil {
			repeats = append(repeats, it)
			continue
		}
		fresh = append(fresh, it)
		if it.hash != nil {
			firsts[string(it.hash)] = it
		}
	}
	s.publisher.careful = len(repeats) > 0
	if err := s.insertEvents(ctx, fresh); err != nil {
		return err
	}
	for _, it := range repeats {
		it.Published = replay(firsts[string(it.hash)], it.draft)
	}
	return nil
}

func (s *Store) insertEvents(ctx context.Context, items []*publishing, checks ...statement) error {
	if len(items) == 0 {
		return nil
	}
	if p, server := &s.publisher, s.catalog.current().server; p.seen == nil || len(p.seen) > maxSeenTypes || p.seenOn != server {
		p.seen, p.seenOn = map[seenType]bool{}, server
	}
	rows := startRows(s.instant())
	var unseen []seenType
	for _, it := range items {
		kind := seenType{webhook.Stream{Account: it.draft.Account, Mode: it.draft.Mode}, it.draft.Type}
		to := s.catalog.subscribers(kind.Stream, kind.eventType)
		it.Receipt = rows.addEvent(s.newEventID(kind.Mode, len(to)), it.draft, webhook.OriginPublished, it.hash, to)
		if !s.publisher.seen[kind] {
			unseen = append(unseen, kind)
		}
	}
	// The fence comes last, so that its lock is held only while the commit syncs.
	fence := []statement{lockFeed.shared(), assertNone(`FROM feed WHERE fence >= $1`, items[0].Receipt.ID)}
	if err := s.db.write(ctx, slices.Concat(checks, rows.noteTypes(unseen...), rows.statements(), fence)...); err != nil {
		return err
	}
	for _, kind := range unseen {
		s.publisher.seen[kind] = true
	}
	// If we die here the scheduler finds the rows when it reconciles.
	s.hint(Hint{Ready: rows.ready})
	return nil
}

// noteTypes records accounts and event types at their first use, in an order
// that all nodes share so that they cannot deadlock.
func (n *newRows) noteTypes(kinds ...seenType) []statement {
	slices.SortFunc(kinds, func(a, b seenType) int {
		return cmp.Or(cmp.Compare(a.Account, b.Account), cmp.Compare(a.Mode, b.Mode), cmp.Compare(a.eventType, b.eventType))
	})
	accounts, types := insertAccounts(), insertInto("event_types", "account, mode, type", "ON CONFLICT DO NOTHING")
	for _, kind := range kinds {
		accounts.add(kind.Account, n.now)
		types.add(kind.Account, kind.Mode, kind.eventType)
	}
	return []statement{accounts, types}
}
