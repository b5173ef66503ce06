package faults

import (
	"fmt"
	"sync"
	"time"

	"github.com/barid/barid/webhook"
)

// A moment is a time since the start of the run, by the monotonic clock.
type moment = time.Duration

// forever ends a span that has no end.
const forever moment = 1<<63 - 1

type span struct{ from, to moment }

// A run is all the evidence of one scenario. Events are numbered from zero in
// the order of publishing. The long lists hold no bodies, so a million fit.
type run struct {
	timeout     time.Duration
	gaps        []time.Duration
	maxInFlight int
	purging     bool // retention is so short that ended deliveries vanish

	endpoints []*endpoint
	outages   []outage
	// freezes came unbidden. Each repeats the attempts that were waiting for their deadline.
	freezes int

	acks     []ack // by event number
	receipts []receipt
	arrivals []arrival

	sightings map[webhook.DeliveryID]sighting
	stored    map[webhook.DeliveryID]*stored
}

// A ledger is a run that is still being written.
type ledger struct {
	began time.Time

	mu sync.Mutex
	run
}

func (l *ledger) now() moment { return time.Since(l.began) }

func (l *ledger) with(use func(*run)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	use(&l.run)
}

// An endpoint subscribes to all events of its account, from before the first.
type endpoint struct {
	id      webhook.EndpointID
	account webhook.AccountID
	profile webhook.Profile
	conduct conduct

	retired []moment // when each secret but the last was rotated out
	closed  []span   // while it was surely disabled or deleted
}

func (e *endpoint) deleted() bool {
	return len(e.closed) > 0 && e.closed[len(e.closed)-1].to == forever
}

// An outage is a fault from its first blow until it was mended, or left to the other nodes.
type outage struct {
	span
	owed    moment // it is made up for once all that was due by then has arrived
	repeats int    // see fault
}

// An ack is a publish that was answered with 202.
type ack struct {
	event   webhook.EventID
	account webhook.AccountID
}

// A receipt is a delivery that the answer to a publish or a resend named.
type receipt struct {
	delivery webhook.DeliveryID
	endpoint webhook.EndpointID
	number   int
	asked    moment // the caller's first try
	resend   bool
}

// An arrival is a request that reached a merchant.
type arrival struct {
	at       moment
	delivery webhook.DeliveryID
	event    webhook.EventID
	endpoint webhook.EndpointID
	body     uint64 // a hash
	number   int32  // read from the payload
	open     int16  // how many the merchant then had in hand, this one included
	attempt  int8
	secret   int8 // which of the endpoint's secrets signed it, or noSecret
	intact   bool // the body holds that number's payload, byte for byte
	astray   bool // it was sent to another path than the endpoint's
}

const noSecret = -1

// A sighting is the first time that a delivery was seen in a final status.
type sighting struct {
	status webhook.DeliveryStatus
	at     moment
}

// stored is a delivery as the database has it at the end.
type stored struct {
	status   webhook.DeliveryStatus
	attempts []attempt
}

// An attempt is timed by the database's clock.
type attempt struct {
	number         int
	started, ended time.Duration // since 1970
	cause          webhook.Cause
}

// payloadStart opens every payload, and the event's number follows it.
const payloadStart = `{"number":`

// payloadOf holds what a trip through a JSON library would change.
func payloadOf(number int) webhook.Payload {
	return fmt.Appendf(nil, `%s%d,  "amount": 10.10, "ledger":7615917337495251231,"note":"<a>&ñ دفعة \u00e9","filler":"%0200d"}`,
		payloadStart, number, number)
}
