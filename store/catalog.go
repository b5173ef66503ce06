package store

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"github.com/barid/barid/webhook"
)

// Catalog mirrors the endpoints and the pause in memory, so that publishing
// and sending read neither. It is never trusted blindly: each of those checks
// its version in the round trip that it makes anyway.
//
// The endpoints that it returns are shared and must not be changed.
type Catalog struct {
	mu sync.RWMutex
	mark
	paused   bool
	byID     map[webhook.EndpointID]*Endpoint
	byStream map[webhook.Stream][]*Endpoint // oldest first, without the deleted
}

// Catalog returns the mirror, as of the last Refresh.
func (s *Store) Catalog() *Catalog { return &s.catalog }

// mark is a point in the history of the catalog.
type mark struct {
	version int64
	server  string
}

// serverRun is SQL for a text that changes when Postgres restarts or fails over.
const serverRun = `pg_postmaster_start_time()::text`

// follows is false if commits may have been lost since an earlier mark, as in
// a failover or a restore.
func (m mark) follows(earlier mark) bool {
	return earlier.version == 0 || m.version >= earlier.version && m.server == earlier.server
}

// changes is what has happened to the catalog since some version.
type changes struct {
	mark
	paused    bool
	endpoints []*Endpoint
}

// Refresh brings the catalog up to date with all that is committed.
func (s *Store) Refresh(ctx context.Context) error {
	known := s.catalog.current()
	news, err := s.changesSince(ctx, known.version)
	if err == nil && !news.follows(known) {
		if news, err = s.changesSince(ctx, 0); err == nil {
			s.catalog.replace(known, news)
		}
	}
	if err == nil {
		s.catalog.apply(news)
	}
	return err
}

func (s *Store) changesSince(ctx context.Context, version int64) (news changes, err error) {
	var fence int64
	// The version is read first, so the rows are at least that new.
	err = s.db.run(ctx,
		sqlf(`SELECT version, `+serverRun+`, paused, (SELECT fence FROM feed) FROM catalog`).into(&news.version, &news.server, &news.paused, &fence),
		collect(sqlf(`SELECT `+endpointColumns+` FROM endpoints WHERE version > $1`, version), &news.endpoints, s.scanEndpoint))
	if err == nil {
		s.ids.pass(fence)
	}
	return news, err
}

// CatchUp refreshes the catalog unless it is at version.
func (s *Store) CatchUp(ctx context.Context, version int64) error {
	if s.catalog.Version() == version {
		return nil
	}
	return s.Refresh(ctx)
}

// replace puts the whole catalog in place of what was known, unless a
// concurrent refresh got here first.
func (c *Catalog) replace(known mark, whole changes) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.mark != known {
		return
	}
	// Attempts in flight may still ask for an endpoint that the database has lost.
	for id, e := range c.byID {
		lost := *e
		lost.Status, lost.version = webhook.Deleted, 0
		c.byID[id] = &lost
	}
	clear(c.byStream)
	c.mark = mark{}
	c.merge(whole)
}

func (c *Catalog) apply(news changes) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.merge(news)
}

func (c *Catalog) merge(news changes) {
	if c.byID == nil {
		c.byID, c.byStream = map[webhook.EndpointID]*Endpoint{}, map[webhook.Stream][]*Endpoint{}
	}
	if news.version > c.version || c.version == 0 {
		c.mark, c.paused = news.mark, news.paused
	}
	for _, e := range news.endpoints {
		if known := c.byID[e.ID]; known != nil && known.version >= e.version {
			continue // A concurrent refresh got here first.
		}
		c.byID[e.ID] = e
		key := e.Stream()
		list := slices.DeleteFunc(slices.Clone(c.byStream[key]), func(old *Endpoint) bool { return old.ID == e.ID })
		if e.Status != webhook.Deleted {
			list = append(list, e)
			slices.SortFunc(list, func(a, b *Endpoint) int { return cmp.Compare(a.ID, b.ID) })
		}
		c.byStream[key] = list
	}
}

// Version rises with each change that the catalog has seen.
func (c *Catalog) Version() int64 { return c.current().version }

func (c *Catalog) current() mark {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.mark
}

// Paused reports whether all sending is paused.
func (c *Catalog) Paused() bool {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.paused
}

// Endpoint returns an endpoint, deleted or not, or nil.
func (c *Catalog) Endpoint(id webhook.EndpointID) *Endpoint {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.byID[id]
}

// Select returns the endpoints, deleted ones too, that keep accepts, newest first.
func (c *Catalog) Select(keep func(*Endpoint) bool) []*Endpoint {
	c.mu.RLock()
	defer c.mu.RUnlock()
	var kept []*Endpoint
	for _, e := range c.byID {
		if keep(e) {
			kept = append(kept, e)
		}
	}
	slices.SortFunc(kept, func(a, b *Endpoint) int { return cmp.Compare(b.ID, a.ID) })
	return kept
}

// subscribers returns the endpoints that an event fans out to.
func (c *Catalog) subscribers(s webhook.Stream, t webhook.EventType) []*Endpoint {
	c.mu.RLock()
	defer c.mu.RUnlock()
	var matching []*Endpoint
	for _, e := range c.byStream[s] {
		if e.Subscribes(t) {
			matching = append(matching, e)
		}
	}
	return matching
}
