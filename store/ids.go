package store

import (
	"sync"

	"github.com/barid/barid/webhook"
)

// Below its time, an id holds the number of the node that made it and a
// counter, so nodes make ids without asking one another.
const (
	nodeBits     = 10
	sequenceBits = webhook.IDCounterBits - nodeBits
	maxNodes     = 1 << nodeBits
	millisecond  = 1 << webhook.IDCounterBits
)

// newestID is SQL for the highest id of an event, a delivery or the feed's fence.
const newestID = `greatest((SELECT fence FROM feed), coalesce((SELECT max(id) FROM events), 0), coalesce((SELECT max(id) FROM deliveries), 0))`

// idSource makes ids that only ever rise.
type idSource struct {
	mu       sync.Mutex
	tick     int64 // the first id of the current millisecond
	sequence int64 // the next to use in it
}

// newIDs returns the first of n consecutive ids, 4,096 at most. It is even.
func (s *Store) newIDs(n int) int64 {
	now, ids := webhook.FirstIDAt(s.Now()), &s.ids
	ids.mu.Lock()
	defer ids.mu.Unlock()
	if now > ids.tick || ids.sequence+int64(n) > 1<<sequenceBits {
		ids.tick, ids.sequence = max(now, ids.tick+millisecond), 0
	}
	first := ids.tick | s.node.number.Load()<<sequenceBits | ids.sequence
	ids.sequence += int64(n + n%2)
	return first
}

// newEventID returns the id of an event, and reserves the ids right after it
// for its deliveries. So automatic deliveries sort as their events do.
func (s *Store) newEventID(mode webhook.Mode, deliveries int) webhook.EventID {
	id := webhook.EventID(s.newIDs(2 + deliveries))
	if id.Mode() != mode {
		id++
	}
	return id
}

// pass makes every later id higher than id.
func (ids *idSource) pass(id int64) {
	ids.mu.Lock()
	defer ids.mu.Unlock()
	if tick := id &^ (millisecond - 1); tick >= ids.tick {
		ids.tick, ids.sequence = tick+millisecond, 0
	}
}
