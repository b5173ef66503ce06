package faults

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/barid/barid/webhook"
)

// A promise is one of the six in docs/faults.md.
type promise int

const (
	nothingLost promise = iota + 1
	faithfulRepeats
	finalIsFinal
	onSchedule
	isolation
	signedAndAllowed
)

const (
	// clockError is how far two nodes' readings of the database's clock may differ.
	clockError = 100 * time.Millisecond
	// takeover, plus the timeout, is how soon a dead worker's deliveries go out again.
	takeover = 15 * time.Second
	// maxExamples bounds what is kept of each promise's breaches.
	maxExamples = 5
)

// A verdict is what the checker makes of a run.
type verdict struct {
	events     int
	lost       int
	duplicated int
	// recovery is the longest time from the end of an outage to a request
	// that was owed by then, repeats included.
	recovery time.Duration
	// delay is the longest time from when a request was due, which for a first
	// attempt is the publisher's first try, to its arrival or its repeat's.
	delay time.Duration

	breaches map[promise]int
	examples []string
}

func (v *verdict) breach(p promise, format string, args ...any) {
	if v.breaches[p]++; v.breaches[p] <= maxExamples {
		v.examples = append(v.examples, fmt.Sprintf("promise %d: ", p)+fmt.Sprintf(format, args...))
	}
}

// A history is all that is known of one delivery.
type history struct {
	receipt
	to       *endpoint
	stored   *stored   // nil if the database lacks it
	arrivals []arrival // oldest first
}

type checker struct {
	*run
	verdict
	bodies  map[bodyKey]uint64
	repeats map[webhook.EndpointID]int
}

type bodyKey struct {
	event    webhook.EventID
	endpoint webhook.EndpointID
}

// check holds a finished run against the promises.
func check(r *run) verdict {
	c := &checker{
		run:     r,
		verdict: verdict{events: len(r.acks), breaches: map[promise]int{}},
		bodies:  map[bodyKey]uint64{},
		repeats: map[webhook.EndpointID]int{},
	}
	c.checkFanOut()
	for _, h := range c.histories() {
		c.checkOutcome(h)
		c.checkFinality(h)
		c.checkAttempts(h)
		c.checkRequests(h)
		c.checkTiming(h)
	}
	c.checkRepeats()
	return c.verdict
}

// histories joins the evidence by delivery. Every call was repeated until it
// was answered, so a delivery with no receipt is one too many.
func (c *checker) histories() map[webhook.DeliveryID]*history {
	endpoints := map[webhook.EndpointID]*endpoint{}
	for _, e := range c.endpoints {
		endpoints[e.id] = e
	}
	all := make(map[webhook.DeliveryID]*history, len(c.receipts))
	for _, r := range c.receipts {
		all[r.delivery] = &history{receipt: r, to: endpoints[r.endpoint], stored: c.stored[r.delivery]}
	}
	for id := range c.stored {
		if all[id] == nil {
			c.breach(faithfulRepeats, "%s is stored, but no answer named it", id)
		}
	}
	slices.SortFunc(c.arrivals, func(a, b arrival) int { return cmp.Compare(a.at, b.at) })
	for _, a := range c.arrivals {
		if h := all[a.delivery]; h != nil {
			h.arrivals = append(h.arrivals, a)
		} else {
			c.breach(faithfulRepeats, "%s arrived, but no answer named it", a.delivery)
		}
	}
	return all
}

// checkFanOut wants one delivery of each event for each endpoint of its account.
func (c *checker) checkFanOut() {
	reached := make([][]webhook.EndpointID, len(c.acks))
	for _, r := range c.receipts {
		if !r.resend {
			reached[r.number] = append(reached[r.number], r.endpoint)
		}
	}
	for number, a := range c.acks {
		matched := 0
		for _, e := range c.endpoints {
			switch {
			case e.account != a.account:
			case slices.Contains(reached[number], e.id):
				matched++
			case !e.deleted():
				c.lose("%s has no delivery to %s", a.event, e.id)
			}
		}
		if matched < len(reached[number]) {
			c.breach(signedAndAllowed, "%s of %s goes to %s", a.event, a.account, reached[number])
		}
	}
}

func (c *checker) lose(format string, args ...any) {
	c.lost++
	c.breach(nothingLost, format, args...)
}

func (c *checker) attemptsAllowed(h *history) int {
	if h.resend {
		return 1
	}
	return len(c.gaps) + 1
}

// checkOutcome wants the delivery accepted, or ended for a reason that is true.
func (c *checker) checkOutcome(h *history) {
	accepted, exhausted := false, false
	for _, a := range h.arrivals {
		accepted = accepted || h.to.conduct(h.number, int(a.attempt)).accepts()
		exhausted = exhausted || int(a.attempt) == c.attemptsAllowed(h)
	}
	if h.stored == nil {
		if !c.purging || !accepted && !exhausted {
			c.lose("%s is not in the database", h.delivery)
		}
		return
	}
	var earned bool
	switch h.stored.status {
	case webhook.Succeeded:
		earned = accepted
	case webhook.Failed:
		earned = len(h.stored.attempts) == c.attemptsAllowed(h)
	case webhook.Cancelled:
		earned = h.to.deleted()
	case webhook.Skipped:
		earned = len(h.to.closed) > 0
	}
	if !earned {
		c.lose("%s is %s after %d attempts and %d requests", h.delivery, h.stored.status, len(h.stored.attempts), len(h.arrivals))
	}
}

// checkFinality compares the end with what was seen on the way. A request may
// trail a status by the timeout, since it may have been under way.
func (c *checker) checkFinality(h *history) {
	seen, ok := c.sightings[h.delivery]
	if !ok {
		return
	}
	if h.stored != nil && h.stored.status != seen.status {
		c.breach(finalIsFinal, "%s was %s at %s and is %s now", h.delivery, seen.status, seen.at, h.stored.status)
	}
	broken := finalIsFinal
	if seen.status == webhook.Succeeded {
		broken = faithfulRepeats
	}
	for _, a := range h.arrivals {
		if a.at > seen.at+c.timeout {
			c.breach(broken, "%s was %s at %s and was sent at %s", h.delivery, seen.status, seen.at, a.at)
		}
	}
}

// checkAttempts wants the record to show what the merchant did, and no more.
func (c *checker) checkAttempts(h *history) {
	if h.stored == nil {
		return
	}
	attempts := h.stored.attempts
	for i, a := range attempts {
		if a.number != i+1 || a.number > c.attemptsAllowed(h) || i > 0 && attempts[i-1].cause == "" {
			c.breach(finalIsFinal, "%s has an attempt out of turn: %+v", h.delivery, attempts)
			return
		}
		if want := h.to.conduct(h.number, a.number).cause(); a.cause != want {
			c.breach(onSchedule, "%s spent attempt %d on cause %q after %s; the merchant's answer means %q",
				h.delivery, a.number, a.cause, a.ended-a.started, want)
		}
		if i > 0 {
			c.checkGap(h, a.number, a.started-attempts[i-1].ended)
		}
	}
	if h.stored.status == webhook.Succeeded && (len(attempts) == 0 || attempts[len(attempts)-1].cause != "") {
		c.breach(finalIsFinal, "%s succeeded with no successful attempt: %+v", h.delivery, attempts)
	}
}

func (c *checker) checkGap(h *history, number int, waited time.Duration) {
	if gap := c.gaps[number-2]; waited < gap-clockError {
		c.breach(onSchedule, "attempt %d of %s came %s after the one before; the gap is %s", number, h.delivery, waited, gap)
	}
}

// checkRequests wants each request to be the event as published, rightly
// signed, at an endpoint that may have it.
func (c *checker) checkRequests(h *history) {
	event := c.acks[h.number].event
	for _, a := range h.arrivals {
		key := bodyKey{event, h.endpoint}
		if _, ok := c.bodies[key]; !ok {
			c.bodies[key] = a.body
		}
		if a.event != event || int(a.number) != h.number || !a.intact || a.body != c.bodies[key] {
			c.breach(faithfulRepeats, "%s of %s arrived with another id or body: %+v", h.delivery, event, a)
		}

		// A change binds what is asked for after it, and within the timeout all else.
		after := func(change moment) bool { return h.asked > change || a.at > change+c.timeout }
		switch {
		case a.secret == noSecret:
			c.breach(signedAndAllowed, "%s arrived with a bad signature", h.delivery)
		case int(a.secret) < len(h.to.retired) && after(h.to.retired[a.secret]):
			c.breach(signedAndAllowed, "%s was signed at %s with a secret retired at %s", h.delivery, a.at, h.to.retired[a.secret])
		case a.astray || a.endpoint != h.endpoint || h.to.conduct(h.number, int(a.attempt)) == badCertificate:
			c.breach(signedAndAllowed, "%s went to an address that must not have it: %+v", h.delivery, a)
		}
		for _, closed := range h.to.closed {
			if after(closed.from) && a.at < closed.to && (!h.resend || closed.to == forever) {
				c.breach(signedAndAllowed, "%s was sent at %s to an endpoint closed at %s", h.delivery, a.at, closed.from)
			}
		}
	}
}

// checkTiming goes by the merchant's clock, and so needs no trust in Barid's.
func (c *checker) checkTiming(h *history) {
	first, last := map[int]moment{}, map[int]moment{}
	for _, a := range h.arrivals {
		number := int(a.attempt)
		if _, again := first[number]; again {
			c.duplicated++
			if c.freezes == 0 || h.to.conduct(h.number, number).cause() != webhook.CauseTimeout {
				c.repeats[h.endpoint]++
			}
		} else {
			first[number] = a.at
		}
		last[number] = a.at

		due := h.asked
		if before, ok := first[number-1]; ok && number <= c.attemptsAllowed(h) {
			c.checkGap(h, number, a.at-before)
			due = last[number-1] + c.gaps[number-2]
		} else if number != 1 {
			c.breach(onSchedule, "attempt %d of %s arrived out of turn", number, h.delivery)
		}
		if h.to.conduct(h.number, number).stalls() {
			continue
		}
		c.delay = max(c.delay, a.at-due)
		c.checkLateness(h, due, a.at)
	}
}

// checkLateness allows twice the promised time, so that a busy machine passes
// and a delivery that waits for luck does not.
func (c *checker) checkLateness(h *history, due, arrived moment) {
	broken, excused := isolation, due
	for _, o := range c.outages {
		if o.from < arrived && due < o.owed {
			broken, excused = onSchedule, max(due, o.to)
			c.recovery = max(c.recovery, arrived-o.to)
		}
	}
	if arrived-excused > 2*(c.timeout+takeover) {
		c.breach(broken, "%s was due at %s and arrived at %s, %s after any outage", h.delivery, due, arrived, arrived-excused)
	}
}

// checkRepeats allows each blow to repeat what an endpoint can have in flight.
func (c *checker) checkRepeats() {
	allowed := 0
	for _, o := range c.outages {
		allowed += o.repeats * c.maxInFlight
	}
	for id, n := range c.repeats {
		if n > allowed {
			c.breach(faithfulRepeats, "%s got %d duplicates; these faults allow %d", id, n, allowed)
		}
	}
}
