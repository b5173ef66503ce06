package schedule

import (
	"time"

	"github.com/barid/barid/webhook"
)

// forgetAfter is how long an idle endpoint's record of answering is kept.
const forgetAfter = 10 * time.Minute

// Admission decides which pending deliveries go out, and when. It holds only
// the front of each lane, so its memory does not grow with a backlog, and an
// endpoint costs nothing while it waits. It is not safe for concurrent use.
//
// Tell it what is pending (Offer, Expect) and what has ended (Finish); call
// Admit; answer its Reads with Fill; and call Admit again by Wake.
type Admission struct {
	limitsOf func(webhook.EndpointID) Limits
	began    Instant

	endpoints map[webhook.EndpointID]*endpoint
	accounts  map[webhook.Stream]*account
	tickets   map[Ticket]holding
	sockets   sockets

	touched fifo[*endpoint]
	rota    rota
	parked  [obstacles]fifo[*endpoint]
	freed   bool // a socket, since the last Admit
	alarms  alarms
	reads   fifo[LaneID]
}

// holding is the state of a ticket that is ready or in flight.
type holding struct {
	lane               Lane
	inFlight, unproven bool
	era                int // of the sockets, when it was launched
}

// NewAdmission starts with no sockets. limitsOf gives zero Limits for an
// endpoint that it does not know yet.
func NewAdmission(limitsOf func(webhook.EndpointID) Limits, now Instant) *Admission {
	return &Admission{
		limitsOf: limitsOf, began: now,
		endpoints: map[webhook.EndpointID]*endpoint{}, accounts: map[webhook.Stream]*account{}, tickets: map[Ticket]holding{},
	}
}

// SetSockets sets how many attempts the workers can have in flight together.
func (a *Admission) SetSockets(total int) {
	a.freed = a.freed || total > a.sockets.offered
	a.sockets.offer(total)
}

// Reload takes in changed limits.
func (a *Admission) Reload(now Instant) {
	for _, e := range a.endpoints {
		was, is := e.limits, a.limitsOf(e.id)
		if is == was {
			continue
		}
		e.limits, e.withheld = is, min(e.withheld, max(is.MaxInFlight-1, 0))
		if is.Rate != was.Rate {
			e.rate = pacer{}
		}
		if is.Open[Fresh] && !was.Open[Fresh] {
			e.rampUp(now)
		}
		for id := range Lanes {
			for l := &e.lanes[id]; !is.Open[id] && len(l.ready) > 0; {
				w := l.ready.pop()
				l.stored = earliest(l.stored, w.Due)
				delete(a.tickets, w.Ticket)
			}
		}
		a.touch(e)
	}
}

// Offer tells of a delivery that is pending. Repeating one does no harm.
func (a *Admission) Offer(w Waiting, now Instant) {
	e := a.endpoint(w.Endpoint, now)
	if _, known := a.tickets[w.Ticket]; known || e == nil {
		return
	}
	if l := &e.lanes[w.Lane]; w.due(now) && e.limits.Open[w.Lane] && !l.behind(now) && len(l.ready) < e.room() {
		a.hold(l, w)
	} else {
		l.stored = earliest(l.stored, w.Due)
	}
	a.touch(e)
}

// Expect tells of a lane in SQL that may hold deliveries nobody offered.
func (a *Admission) Expect(h Head, now Instant) {
	if e := a.endpoint(h.Endpoint, now); e != nil {
		e.lanes[h.Lane].stored = earliest(e.lanes[h.Lane].stored, h.Due)
		a.touch(e)
	}
}

// Adopt counts a delivery that an earlier scheduler put in flight.
func (a *Admission) Adopt(w Waiting, now Instant) {
	if e := a.endpoint(w.Endpoint, now); e != nil && !a.InFlight(w.Ticket) {
		a.launch(e, w, true)
	}
}

// InFlight reports whether a ticket was admitted and is not finished.
func (a *Admission) InFlight(t Ticket) bool { return a.tickets[t].inFlight }

// Finish frees a ticket's slot. Repeating one does no harm.
func (a *Admission) Finish(d Done, now Instant) {
	h := a.tickets[d.Ticket]
	if !h.inFlight {
		return
	}
	delete(a.tickets, d.Ticket)
	e := a.endpoints[d.Endpoint]
	e.learn(d.Result, now)
	a.count(e, h, -1)
	e.lastUsed, a.freed = now, true
	a.touch(e)
}

// Admit returns the tickets to send now, and counts them as in flight.
func (a *Admission) Admit(now Instant) (admitted []Ticket) {
	for at := a.alarms.next(); at != 0 && at <= now; at = a.alarms.next() {
		a.touch(a.alarms[0])
		a.alarms.set(a.alarms[0], 0)
	}
	// Those that waited for a socket go ahead of the endpoint that freed it.
	for o := range obstacles {
		for a.freed && a.sockets.clear(o) && len(a.parked[o]) > 0 {
			e := a.parked[o].pop()
			e.parked[o] = false
			a.review(e, now)
		}
	}
	a.freed = false
	for len(a.touched) > 0 {
		e := a.touched.pop()
		e.touched = false
		a.review(e, now)
	}
	for a.sockets.used < a.sockets.total {
		e := a.rota.pop()
		if e == nil {
			break
		}
		if w, ok := a.serve(e, now); ok {
			admitted = append(admitted, w.Ticket)
		}
	}
	return admitted
}

// serve gives an endpoint its turn.
func (a *Admission) serve(e *endpoint, now Instant) (w Waiting, admitted bool) {
	if id, turn, ok := e.nextLane(now); ok {
		granted, unproven, o := a.sockets.request(e, id)
		if !granted {
			if !e.parked[o] {
				e.parked[o] = true
				a.parked[o].push(e)
			}
			return w, false
		}
		w, admitted, e.turn = e.take(id, now), true, turn
		a.launch(e, w, unproven)
	}
	a.review(e, now)
	return w, admitted
}

// review puts an endpoint in line if it can send, asks for the reads that it
// needs, and sets its alarm for whatever it waits for.
func (a *Admission) review(e *endpoint, now Instant) {
	var alarm Instant
	for id := range Lanes {
		l := &e.lanes[id]
		if !e.limits.Open[id] {
			continue
		}
		if at := l.readAt(now); at > now {
			alarm = earliest(alarm, at)
		} else if at != 0 {
			l.reading = true
			a.reads.push(LaneID{e.id, id})
		}
		if at := e.allowedAt(id, now); at > now {
			alarm = earliest(alarm, at)
		} else if at != 0 && !e.inLine {
			a.rota.push(e, id)
		}
	}
	a.alarms.set(e, alarm)
}

// Reads returns up to limit lanes to read from SQL. Each must be given to Fill.
func (a *Admission) Reads(limit int) (reads []Read) {
	for len(reads) < limit && len(a.reads) > 0 {
		id := a.reads.pop()
		e := a.endpoints[id.Endpoint]
		l := &e.lanes[id.Lane]
		// The deliveries in flight are still at the front in SQL.
		reads = append(reads, Read{id, l.inFlight + len(l.ready) + min(max(l.appetite, minRead), e.room())})
	}
	return reads
}

// Fill takes the answer to a Read.
func (a *Admission) Fill(read Read, front []Waiting, now Instant) {
	e := a.endpoints[read.Endpoint]
	l := &e.lanes[read.Lane]
	l.reading, l.stored, l.appetite = false, 0, 0
	for i, w := range front {
		if !w.due(now) || !e.limits.Open[read.Lane] {
			l.stored = w.Due
			break
		}
		if _, known := a.tickets[w.Ticket]; !known {
			a.hold(l, w)
			l.appetite += 4
		}
		if i == read.Limit-1 {
			l.stored = w.Due
		}
	}
	a.touch(e)
}

// Wake returns when Admit must be called again if nothing else happens, or zero.
func (a *Admission) Wake(now Instant) Instant {
	if len(a.touched) > 0 || len(a.reads) > 0 {
		return now
	}
	return a.alarms.next()
}

// Survey forgets idle endpoints, and returns when the longest overdue
// delivery that may be sent was due, or zero. Recoveries are never overdue.
func (a *Admission) Survey(now Instant) (oldest Instant) {
	for _, e := range a.endpoints {
		idle := e.inFlight == 0 && !e.touched && !e.inLine && e.parked == [obstacles]bool{}
		for id := range Lanes {
			due := e.lanes[id].oldest()
			idle = idle && !e.lanes[id].reading && (due == 0 || !e.limits.Open[Manual])
			if due <= now && id != Recovery && e.limits.Open[id] {
				oldest = earliest(oldest, due)
			}
		}
		if idle && now.Sub(e.lastUsed) > forgetAfter {
			a.forget(e)
		}
	}
	return oldest
}

// endpoint returns an endpoint's state, or nil if its limits are not known
// yet. Then the next Expect tells of its deliveries again.
func (a *Admission) endpoint(id webhook.EndpointID, now Instant) *endpoint {
	e := a.endpoints[id]
	if e == nil {
		limits := a.limitsOf(id)
		if limits.MaxInFlight == 0 {
			return nil
		}
		key := limits.Stream
		if a.accounts[key] == nil {
			a.accounts[key] = &account{}
		}
		e = &endpoint{id: id, limits: limits, account: a.accounts[key]}
		// The scheduler before this one may just have spent the endpoint's burst.
		e.rate.spend(a.began.Add(burst), limits.Rate)
		e.account.endpoints++
		a.endpoints[id] = e
	}
	e.lastUsed = now
	return e
}

func (a *Admission) forget(e *endpoint) {
	a.alarms.set(e, 0)
	delete(a.endpoints, e.id)
	if e.account.endpoints--; e.account.endpoints == 0 {
		delete(a.accounts, e.limits.Stream)
	}
}

func (a *Admission) touch(e *endpoint) {
	if !e.touched {
		e.touched = true
		a.touched.push(e)
	}
}

func (a *Admission) hold(l *lane, w Waiting) {
	l.ready.push(w)
	a.tickets[w.Ticket] = holding{lane: w.Lane}
}

func (a *Admission) launch(e *endpoint, w Waiting, unproven bool) {
	h := holding{lane: w.Lane, inFlight: true, unproven: unproven, era: a.sockets.era}
	a.tickets[w.Ticket] = h
	a.count(e, h, 1)
}

func (a *Admission) count(e *endpoint, h holding, n int) {
	e.inFlight += n
	e.lanes[h.lane].inFlight += n
	e.account.inFlight += n
	a.sockets.count(h, n)
}
