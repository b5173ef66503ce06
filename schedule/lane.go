package schedule

import "time"

const (
	minRead = 4
	maxRead = 1024
	// readGrid delays reads of future retries a little, so that those due close
	// together share one.
	readGrid = Instant(20 * time.Millisecond / time.Microsecond)
)

// lane is what memory holds of a lane in SQL: a few deliveries from its
// front, and one time for all the rest.
type lane struct {
	ready fifo[Waiting]
	// stored is the earliest that a delivery known only to SQL can be due, or zero.
	stored   Instant
	inFlight int
	// appetite is how many to read next. It follows how many were due last time.
	appetite int
	// reading is set from when the lane asks for a read until it is filled.
	reading bool
}

// behind reports whether SQL holds deliveries that are due.
func (l *lane) behind(now Instant) bool { return l.stored != 0 && l.stored <= now }

// readAt returns when the lane next needs reading, or zero.
func (l *lane) readAt(now Instant) Instant {
	switch {
	case len(l.ready) > 0 || l.reading:
		return 0
	case l.stored > now:
		return (l.stored/readGrid + 1) * readGrid
	default:
		return l.stored
	}
}

// oldest returns when the lane's first delivery that is not in flight is due, or zero.
func (l *lane) oldest() Instant {
	if len(l.ready) > 0 {
		return l.ready[0].Due
	}
	return l.stored
}

// due reports whether w may go now. Only retries wait for their time; the
// others carry their publisher's reading of the clock, which may be a hair ahead.
func (w Waiting) due(now Instant) bool { return w.Due <= now || w.Lane != Retry && w.Lane != Scout }
