package schedule

import "github.com/barid/barid/webhook"

// class is a kind of work that takes turns with the others when sockets are short.
type class uint8

const (
	liveClass class = iota
	testClass
	bulkClass // recoveries
	classes
)

// classTurns puts live ahead of test and both ahead of bulk, and starves none.
var classTurns = [...]class{liveClass, liveClass, liveClass, testClass, liveClass, liveClass, liveClass, testClass, bulkClass}

// account is one account's side of admission, in one mode.
type account struct {
	inFlight  int
	endpoints int
	lines     [classes]fifo[*endpoint]
}

// rota gives turns by class, then by account, then by endpoint.
type rota struct {
	lines [classes]fifo[*account]
	turn  int // in classTurns
}

func (r *rota) push(e *endpoint, from Lane) {
	c := liveClass
	if from == Recovery {
		c = bulkClass
	} else if e.limits.Mode == webhook.Test {
		c = testClass
	}
	if len(e.account.lines[c]) == 0 {
		r.lines[c].push(e.account)
	}
	e.account.lines[c].push(e)
	e.inLine = true
}

// pop returns the endpoint whose turn it is, or nil.
func (r *rota) pop() *endpoint {
	for range classTurns {
		c := classTurns[r.turn]
		r.turn = (r.turn + 1) % len(classTurns)
		if len(r.lines[c]) == 0 {
			continue
		}
		a := r.lines[c].pop()
		e := a.lines[c].pop()
		if len(a.lines[c]) > 0 {
			r.lines[c].push(a)
		}
		e.inLine = false
		return e
	}
	return nil
}

// obstacle is a shared limit that holds an endpoint back. They are listed in
// the order in which those that wait for them get their turn.
type obstacle uint8

const (
	firstSlot    obstacle = iota // of an endpoint that has not answered yet
	suspectProbe                 // a scout or a manual delivery to one that keeps timing out
	suspectSlot                  // its other deliveries
	extraSlot                    // more slots than an endpoint has earned
	accountShare
	obstacles
)

// unprovenEighths is how many eighths of all sockets may be unproven before
// each kind of slot is refused.
var unprovenEighths = [accountShare]int{firstSlot: 6, suspectProbe: 5, suspectSlot: 4, extraSlot: 2}

// sockets shares out the workers' total.
//
// Nobody can tell that an endpoint hangs until it is too late, so a slot that
// an endpoint has not earned by answering counts as unproven, and those are
// bounded together. However many endpoints hang, a quarter of the sockets
// stays with those that answer.
type sockets struct {
	offered, total, used, unproven int

	// A worker that leaves takes its sockets, but its attempts count as used
	// until they end. Nobody knows which those are, so total goes on covering
	// that worker's share of the attempts from before it left.
	era, earlier int
	departed     float64
}

func (s *sockets) offer(offered int) {
	if offered < s.offered {
		s.era, s.earlier, s.departed = s.era+1, s.used, 1-float64(offered)/float64(s.total)
	}
	s.offered = offered
	s.count(holding{era: s.era}, 0)
}

func (s *sockets) count(h holding, n int) {
	s.used += n
	if h.unproven {
		s.unproven += n
	}
	if h.era != s.era {
		s.earlier += n
	}
	s.total = s.offered + int(s.departed*float64(s.earlier))
}

// request reports whether e may take a socket for a lane, whether that socket
// would be unproven, and else what stands in the way.
func (s *sockets) request(e *endpoint, id Lane) (ok, unproven bool, o obstacle) {
	// An account may hold four times what is still free, so it takes at most
	// four fifths and leaves more when others are busy. The last eighth is kept
	// for endpoints that have nothing in flight.
	free := s.total - s.used
	if e.inFlight > 0 {
		free -= s.total / 8
	}
	switch {
	case e.account.inFlight > 0 && e.account.inFlight >= 4*free:
		return false, false, accountShare
	case e.suspect() && (id == Scout || id == Manual):
		o = suspectProbe
	case e.suspect():
		o = suspectSlot
	case e.inFlight < e.earned:
		return true, false, 0
	case e.inFlight == 0:
		o = firstSlot
	default:
		o = extraSlot
	}
	return s.clear(o), true, o
}

// clear reports whether an obstacle may be out of the way.
func (s *sockets) clear(o obstacle) bool {
	return o == accountShare || s.unproven < max(s.total*unprovenEighths[o]/8, 1)
}
