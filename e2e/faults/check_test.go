package faults

import (
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/barid/barid/webhook"
)

// The deliveries of soundRun.
const (
	atOnce webhook.DeliveryID = iota + 10
	retried
	repeated
)

// soundRun has three events for a flaky merchant. The first is accepted at
// once and the second at its retry. The third is in flight at a crash, and so
// its first attempt arrives twice.
func soundRun() *run {
	const s = time.Second
	r := &run{
		timeout: 2 * s, gaps: []time.Duration{5 * s, 5 * s}, maxInFlight: 1,
		endpoints: []*endpoint{{id: 1, account: "shop", conduct: flaky}},
		outages:   []outage{{span{101 * s, 103 * s}, 103 * s, 1}},
		sightings: map[webhook.DeliveryID]sighting{atOnce: {webhook.Succeeded, 2 * s}},
		stored:    map[webhook.DeliveryID]*stored{},
	}
	add := func(id webhook.DeliveryID, asked moment, attempts ...moment) {
		number := len(r.acks)
		event := webhook.EventID(100 + 2*number)
		r.acks = append(r.acks, ack{event, "shop"})
		r.receipts = append(r.receipts, receipt{delivery: id, endpoint: 1, number: number, asked: asked})
		r.stored[id] = &stored{status: webhook.Succeeded}
		for i, at := range attempts {
			r.arrivals = append(r.arrivals, arrival{
				at: at, delivery: id, event: event, endpoint: 1, body: uint64(event), number: int32(number), attempt: int8(i + 1), intact: true,
			})
			r.stored[id].attempts = append(r.stored[id].attempts, attempt{i + 1, at, at, flaky(number, i+1).cause()})
		}
	}
	add(atOnce, 0, 1*s)
	add(retried, 2*s, 3*s, 8*s)
	add(repeated, 99*s, 113*s, 118*s, 123*s)
	r.repeat(3, 100*s)
	return r
}

func (r *run) repeat(arrival int, at moment) {
	again := r.arrivals[arrival]
	again.at = at
	r.arrivals = append(r.arrivals, again)
}

func TestCheckerMeasuresASoundRun(t *testing.T) {
	t.Parallel()
	v := check(soundRun())
	if len(v.breaches) > 0 || v.events != 3 || v.lost != 0 || v.duplicated != 1 || v.recovery != 10*time.Second || v.delay != 14*time.Second {
		t.Errorf("got %+v, want 3 events, 1 duplicate, recovery in 10s and a delay of 14s", v)
	}
}

func TestCheckerFailsARunThatBreaksAPromise(t *testing.T) {
	t.Parallel()
	const s = time.Second
	for name, c := range map[string]struct {
		broken promise
		spoil  func(*run)
	}{
		"an event that never arrived":     {nothingLost, func(r *run) { r.arrivals = r.arrivals[1:] }},
		"an event gone from the store":    {nothingLost, func(r *run) { delete(r.stored, retried) }},
		"an event purged before it went":  {nothingLost, func(r *run) { r.purging, r.arrivals = true, r.arrivals[1:]; delete(r.stored, atOnce) }},
		"a delivery left pending":         {nothingLost, func(r *run) { r.stored[retried].status = webhook.Pending }},
		"a delivery failed too soon":      {nothingLost, func(r *run) { r.stored[retried].status = webhook.Failed }},
		"a delivery cancelled for naught": {nothingLost, func(r *run) { r.stored[retried].status = webhook.Cancelled }},
		"an endpoint left out":            {nothingLost, func(r *run) { r.endpoints = append(r.endpoints, &endpoint{id: 2, account: "shop"}) }},

		"a body changed on a retry":        {faithfulRepeats, func(r *run) { r.arrivals[2].body++ }},
		"a changed payload":                {faithfulRepeats, func(r *run) { r.arrivals[0].intact = false }},
		"a duplicate with another id":      {faithfulRepeats, func(r *run) { r.arrivals[6].event += 2 }},
		"two events for one key":           {faithfulRepeats, func(r *run) { r.stored[99] = r.stored[atOnce] }},
		"a send after a recorded success":  {faithfulRepeats, func(r *run) { r.maxInFlight = 9; r.repeat(0, 9*s) }},
		"more repeats than were in flight": {faithfulRepeats, func(r *run) { r.repeat(3, 112*s) }},
		"a repeat with no cause":           {faithfulRepeats, func(r *run) { r.outages[0].repeats = 0 }},

		"a reopened delivery": {finalIsFinal, func(r *run) { r.sightings[retried] = sighting{webhook.Failed, 7 * s} }},
		"a late worker's write": {finalIsFinal, func(r *run) {
			r.stored[atOnce].attempts = append(r.stored[atOnce].attempts, attempt{2, 9 * s, 9 * s, ""})
		}},

		"an early retry at the merchant": {onSchedule, func(r *run) { r.arrivals[2].at -= s }},
		"an early retry on record":       {onSchedule, func(r *run) { r.stored[retried].attempts[1].started -= s }},
		"an attempt spent on our fault":  {onSchedule, func(r *run) { r.stored[retried].attempts[0].cause = webhook.CauseTimeout }},
		"a slow recovery": {onSchedule, func(r *run) {
			for i := 3; i < 6; i++ {
				r.arrivals[i].at += time.Minute
			}
		}},

		"a healthy endpoint held up": {isolation, func(r *run) { r.arrivals[2].at += time.Minute }},

		"a bad signature":             {signedAndAllowed, func(r *run) { r.arrivals[0].secret = noSecret }},
		"a retired secret":            {signedAndAllowed, func(r *run) { r.endpoints[0].retired = []moment{50 * s} }},
		"a redirect followed":         {signedAndAllowed, func(r *run) { r.arrivals[0].astray = true }},
		"another merchant's server":   {signedAndAllowed, func(r *run) { r.arrivals[0].endpoint = 2 }},
		"a send to a closed endpoint": {signedAndAllowed, func(r *run) { r.endpoints[0].closed = []span{{4 * s, 20 * s}} }},
	} {
		t.Run(name, func(t *testing.T) {
			r := soundRun()
			c.spoil(r)
			v := check(r)
			if got := slices.Collect(maps.Keys(v.breaches)); !slices.Equal(got, []promise{c.broken}) {
				t.Errorf("the checker finds promises %v broken, want %d alone: %q", got, c.broken, v.examples)
			}
			if (v.lost > 0) != (c.broken == nothingLost) {
				t.Errorf("the checker counts %d lost", v.lost)
			}
		})
	}
}
