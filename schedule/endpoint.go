package schedule

import "github.com/barid/barid/webhook"

// Limits is what admission needs to know of an endpoint.
type Limits struct {
	webhook.Stream
	MaxInFlight int
	// Rate and RecoveryRate are attempts a second. Zero is no limit.
	Rate, RecoveryRate int
	// Open says which lanes may be sent.
	Open [Lanes]bool
}

// laneTurns shares an endpoint's slots among the lanes that compete for them.
var laneTurns = [...]Lane{Fresh, Fresh, Retry, Fresh, Fresh, Retry, Recovery}

// endpoint is one endpoint's side of admission: its own limits, and how it
// has been answering.
type endpoint struct {
	id       webhook.EndpointID
	limits   Limits
	account  *account
	lanes    [Lanes]lane
	turn     int // in laneTurns
	inFlight int
	lastUsed Instant

	// withheld is how far timeouts or an outage have lowered MaxInFlight.
	withheld int
	// earned is how many slots it has lately shown that it gives back.
	earned             int
	timeouts, failures int // in a row

	rate, recoveryRate pacer
	ramp               ramp

	// Where Admission has put it.
	touched, inLine bool
	parked          [obstacles]bool
	alarm           Instant
	alarmIndex      int
}

// slots returns how many attempts the endpoint may have in flight today.
func (e *endpoint) slots() int { return max(e.limits.MaxInFlight-e.withheld, 1) }

// room returns how many deliveries a lane may hold in memory.
func (e *endpoint) room() int { return min(max(8*e.slots(), minRead), maxRead) }

// suspect reports whether the endpoint keeps timing out.
func (e *endpoint) suspect() bool { return e.timeouts >= 2 }

// allowedAt returns when the endpoint's own limits let a lane's first
// delivery go, or zero if that depends on something other than time.
func (e *endpoint) allowedAt(id Lane, now Instant) Instant {
	l, limit := &e.lanes[id], e.limits.MaxInFlight
	if len(l.ready) == 0 || e.inFlight >= limit {
		return 0
	}
	at := max(now, e.rate.allowedAt())
	if id == Manual || id == Scout { // They probe an endpoint that gets few slots.
		return at
	}
	// Bulk work leaves some slots to fresh events.
	bulk := e.lanes[Retry].inFlight + e.lanes[Recovery].inFlight
	if e.inFlight >= e.slots() || id != Fresh && bulk >= limit-limit/8 || id == Recovery && l.inFlight >= max(limit/2, 1) {
		return 0
	}
	if id == Recovery {
		return max(at, e.recoveryRate.allowedAt())
	}
	if e.ramp.rate(l.ready[0].Due, now) > 0 {
		return max(at, e.ramp.allowedAt())
	}
	return at
}

// nextLane returns the lane to send from, and the turn that follows it.
func (e *endpoint) nextLane(now Instant) (id Lane, turn int, ok bool) {
	for _, id := range [...]Lane{Manual, Scout} {
		if e.allowedAt(id, now) == now {
			return id, e.turn, true
		}
	}
	for i := range laneTurns {
		turn := (e.turn + i) % len(laneTurns)
		if id := laneTurns[turn]; e.allowedAt(id, now) == now {
			return id, turn + 1, true
		}
	}
	return 0, 0, false
}

// take removes a lane's first delivery, and charges it to the endpoint's rates.
func (e *endpoint) take(id Lane, now Instant) Waiting {
	w := e.lanes[id].ready.pop()
	e.rate.spend(now, e.limits.Rate)
	if id == Recovery {
		e.recoveryRate.spend(now, e.limits.RecoveryRate)
	} else {
		e.ramp.spend(now, e.ramp.rate(w.Due, now))
	}
	return w
}

// learn adjusts the endpoint's slots to an attempt that is still counted as
// in flight. A timeout halves them. Each answer gives one back, so they
// double with every round trip.
func (e *endpoint) learn(result Result, now Instant) {
	switch result {
	case Unknown:
		return
	case TimedOut:
		e.timeouts++
		e.withheld, e.earned = e.limits.MaxInFlight-max(e.slots()/2, 1), e.earned/2
	default:
		e.timeouts, e.withheld = 0, max(e.withheld-1, 0)
		if e.earned < 2*e.inFlight {
			e.earned++
		} else if e.earned > 4*e.inFlight {
			e.earned--
		}
	}
	if result != Accepted {
		e.failures++
		return
	}
	if e.failures >= outageFailures {
		e.rampUp(now)
	}
	e.failures = 0
}

// rampUp eases an endpoint that has come back into its backlog.
func (e *endpoint) rampUp(now Instant) {
	e.withheld, e.failures = max(e.limits.MaxInFlight-2, 0), 0
	if now.Sub(e.ramp.began) >= rampLength {
		e.ramp = ramp{began: now}
	}
}
