package store

import "github.com/barid/barid/schedule"

// Hint tells the scheduler what a commit changed. Hints only save time: the
// scheduler finds the same facts in SQL when it reconciles.
type Hint struct {
	// Catalog is the version of the catalog that the writer knew.
	Catalog int64
	// Ready holds deliveries that are now pending, whether due or not.
	Ready []schedule.Waiting
	// Done holds tickets that are used up.
	Done []schedule.Done
}

// OnHint has send called after each commit that the scheduler should know of.
// It must not block.
func (s *Store) OnHint(send func(Hint)) { s.onHint.Store(&send) }

func (s *Store) hint(h Hint) {
	if send := s.onHint.Load(); send != nil && (h.Catalog > 0 || len(h.Ready) > 0 || len(h.Done) > 0) {
		h.Catalog = max(h.Catalog, s.catalog.Version())
		(*send)(h)
	}
}
