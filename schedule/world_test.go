package schedule

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/barid/barid/webhook"
)

type failer interface {
	Fatalf(format string, args ...any)
}

// world runs an Admission against lanes, receivers and a clock of its own. It
// fails the test at once if a delivery goes early, twice, or past a cap.
type world struct {
	t         failer
	admission *Admission
	now       Instant
	sockets   int
	merchants map[webhook.EndpointID]*merchant
	lanes     map[LaneID][]Waiting
	flights   []flight // by end
	lastID    webhook.DeliveryID
	rowsRead  int
}

// merchant is an endpoint with its receiver.
type merchant struct {
	id webhook.EndpointID
	Limits
	takes      time.Duration
	result     Result
	open, peak int
	got        []flight
}

type flight struct {
	Waiting
	start, end Instant
	result     Result
}

var allOpen = [Lanes]bool{true, true, true, true, true}

func newWorld(t failer, sockets int) *world {
	w := &world{t: t, now: At(noon), sockets: sockets, merchants: map[webhook.EndpointID]*merchant{}, lanes: map[LaneID][]Waiting{}}
	w.admission = NewAdmission(func(id webhook.EndpointID) Limits { return w.merchants[id].Limits }, w.now.Add(-time.Hour))
	w.admission.SetSockets(sockets)
	return w
}

// merchant adds a live endpoint, in an account of its own, that accepts after takes.
func (w *world) merchant(takes time.Duration) *merchant {
	id := webhook.EndpointID(len(w.merchants) + 1)
	limits := Limits{Stream: webhook.Stream{Account: webhook.AccountID(fmt.Sprint(id)), Mode: webhook.Live}, MaxInFlight: 32, Open: allOpen}
	w.merchants[id] = &merchant{id: id, Limits: limits, takes: takes, result: Accepted}
	return w.merchants[id]
}

func (w *world) hanging() *merchant {
	m := w.merchant(30 * time.Second)
	m.result = TimedOut
	return m
}

// store makes deliveries pending with no hint.
func (w *world) store(m *merchant, lane Lane, n int, due Instant) (added []Waiting) {
	for range n {
		w.lastID++
		added = append(added, Waiting{Ticket{Delivery: w.lastID, Endpoint: m.id}, lane, due})
	}
	id := LaneID{m.id, lane}
	at, _ := slices.BinarySearchFunc(w.lanes[id], due+1, func(p Waiting, due Instant) int { return cmp.Compare(p.Due, due) })
	w.lanes[id] = slices.Insert(w.lanes[id], at, added...)
	return added
}

func (w *world) publish(m *merchant, lane Lane, n int) {
	for _, p := range w.store(m, lane, n, w.now) {
		w.admission.Offer(p, w.now)
	}
}

func (w *world) survey() {
	for id := webhook.EndpointID(1); w.merchants[id] != nil; id++ {
		for lane := range Lanes {
			if rows := w.lanes[LaneID{id, lane}]; len(rows) > 0 {
				w.admission.Expect(Head{LaneID{id, lane}, rows[0].Due}, w.now)
			}
		}
	}
	w.admission.Survey(w.now)
}

func (w *world) run(span time.Duration) {
	for end := w.now.Add(span); ; {
		for len(w.flights) > 0 && w.flights[0].end <= w.now {
			f := w.flights[0]
			id := LaneID{f.Endpoint, f.Lane}
			i := slices.Index(w.lanes[id], f.Waiting)
			copy(w.lanes[id][1:], w.lanes[id][:i])
			w.flights, w.lanes[id] = w.flights[1:], w.lanes[id][1:]
			w.merchants[f.Endpoint].open--
			w.admission.Finish(Done{f.Ticket, f.result}, w.now)
		}
		for _, ticket := range w.admission.Admit(w.now) {
			w.send(ticket)
		}
		for _, read := range w.admission.Reads(64) {
			front := w.lanes[read.LaneID][:min(read.Limit, len(w.lanes[read.LaneID]))]
			w.rowsRead += len(front)
			w.admission.Fill(read, front, w.now)
		}
		next := w.admission.Wake(w.now)
		if len(w.flights) > 0 {
			next = earliest(next, w.flights[0].end)
		}
		if next == 0 || next > end {
			w.now = end
			return
		}
		w.now = next
	}
}

func (w *world) send(ticket Ticket) {
	m, p := w.merchants[ticket.Endpoint], w.admission.tickets[ticket]
	rows := w.lanes[LaneID{m.id, p.lane}]
	i := slices.IndexFunc(rows, func(row Waiting) bool { return row.Ticket == ticket })
	m.open++
	m.peak = max(m.peak, m.open)
	if i < 0 || rows[i].Due > w.now || !m.Open[p.lane] || m.open > m.MaxInFlight || len(w.flights) >= w.sockets {
		w.t.Fatalf("%+v went out, though it is not pending, not due, closed or over a cap: %d open, %d sockets used", ticket, m.open, len(w.flights))
	}
	f := flight{rows[i], w.now, w.now.Add(m.takes), m.result}
	at, _ := slices.BinarySearchFunc(w.flights, f.end+1, func(f flight, end Instant) int { return cmp.Compare(f.end, end) })
	w.flights, m.got = slices.Insert(w.flights, at, f), append(m.got, f)
}

// longestWait returns the most that a delivery in a lane started after it was due.
func (m *merchant) longestWait(lane Lane) (longest time.Duration) {
	for _, f := range m.got {
		if f.Lane == lane {
			longest = max(longest, f.start.Sub(f.Due))
		}
	}
	return longest
}

// busiestSecond returns the most attempts that began within a second.
func (m *merchant) busiestSecond() (most int) {
	first := 0
	for i, f := range m.got {
		for f.start.Sub(m.got[first].start) >= time.Second {
			first++
		}
		most = max(most, i-first+1)
	}
	return most
}
