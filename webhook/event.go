package webhook

import (
	"bytes"
	"encoding/json"
	"time"
)

// Limits on what is published.
const (
	MaxPayloadBytes = 1 << 20
	MaxPayloadDepth = 128
	MaxRequestBytes = 16 << 20
	MaxBatchEvents  = 500
)

// Payload is a JSON object, byte for byte as it was published.
//
// encoding/json keeps those bytes when it reads but compacts them when it
// writes, so the types that hold a payload are written with their AppendJSON.
type Payload []byte

// MarshalJSON implements json.Marshaler.
func (p Payload) MarshalJSON() ([]byte, error) { return json.RawMessage(p).MarshalJSON() }

// UnmarshalJSON implements json.Unmarshaler.
func (p *Payload) UnmarshalJSON(text []byte) error {
	*p = bytes.Clone(text)
	return nil
}

// appendWith appends the JSON object of fields with p as its last member.
func appendWith[T Event | Publication | TestEvent](dst []byte, fields T, p Payload) ([]byte, error) {
	object, err := json.Marshal(fields)
	if err != nil || len(p) == 0 {
		return append(dst, object...), err
	}
	dst = append(dst, object[:len(object)-1]...)
	if len(object) > len("{}") {
		dst = append(dst, ',')
	}
	return append(append(append(dst, `"payload":`...), p...), '}'), nil
}

// Publication is an event as a service hands it in.
type Publication struct {
	Account        AccountID         `json:"account"`
	Mode           Mode              `json:"mode"`
	Type           EventType         `json:"type"`
	References     map[string]string `json:"references,omitempty" doc:"The merchant's own numbers, by which support finds the event."`
	APIVersion     string            `json:"api_version,omitempty"`
	IdempotencyKey string            `json:"idempotency_key,omitempty"`
	Payload        Payload           `json:"payload,omitempty" required:"true"`
}

// AppendJSON appends p as JSON with its payload unchanged.
func (p Publication) AppendJSON(dst []byte) ([]byte, error) {
	payload := p.Payload
	p.Payload = nil
	return appendWith(dst, p, payload)
}

// Receipt says that an event is durable, and where it is going.
type Receipt struct {
	ID         EventID           `json:"id"`
	Replayed   bool              `json:"replayed" doc:"The idempotency key was used before, and this is that first event."`
	Deliveries []DeliveryReceipt `json:"deliveries"`
}

// DeliveryReceipt is one line of a Receipt.
type DeliveryReceipt struct {
	ID       DeliveryID     `json:"id"`
	Endpoint EndpointID     `json:"endpoint"`
	Status   DeliveryStatus `json:"status"`
}

// BatchResult is what a single publish of one item of a batch would have answered.
type BatchResult struct {
	Status int      `json:"status"`
	Event  *Receipt `json:"event,omitempty"`
	Error  *Problem `json:"error,omitempty"`
}

// Origin says who made an event.
type Origin string

// The origins of events.
const (
	OriginPublished   Origin = "published"
	OriginTest        Origin = "test"
	OriginOperational Origin = "operational"
)

// Event is something that happened to one account in one mode.
type Event struct {
	ID             EventID           `json:"id"`
	Account        AccountID         `json:"account"`
	Mode           Mode              `json:"mode"`
	Type           EventType         `json:"type"`
	Origin         Origin            `json:"origin"`
	APIVersion     string            `json:"api_version"`
	CreatedAt      time.Time         `json:"created_at"`
	References     map[string]string `json:"references,omitempty"`
	IdempotencyKey string            `json:"idempotency_key,omitempty"`
	Deliveries     []Delivery        `json:"deliveries,omitzero" doc:"Oldest first. The feed leaves them out."`
	Verdict        Verdict           `json:"verdict,omitzero"`
	Payload        Payload           `json:"payload,omitempty" required:"true"`
}

// AppendJSON appends e as JSON with its payload unchanged.
func (e Event) AppendJSON(dst []byte) ([]byte, error) {
	payload := e.Payload
	e.Payload = nil
	return appendWith(dst, e, payload)
}

// TestEvent is what a test sends. Left empty, it is the fixed TypeTest event.
type TestEvent struct {
	Type    EventType `json:"type,omitempty" doc:"Test mode only."`
	Reason  string    `json:"reason,omitempty" doc:"For the audit log."`
	Payload Payload   `json:"payload,omitempty" doc:"Test mode only."`
}

// AppendJSON appends t as JSON with its payload unchanged.
func (t TestEvent) AppendJSON(dst []byte) ([]byte, error) {
	return appendWith(dst, TestEvent{Type: t.Type, Reason: t.Reason}, t.Payload)
}

// TestPayload returns the payload of the fixed test event, which no handler
// can take for a payment.
func TestPayload(id EventID) Payload {
	return Payload(`{"id":"` + id.String() + `","status":"test"}`)
}

// Verdict answers "did the merchant get it?".
type Verdict struct {
	State VerdictState `json:"state"`
	Text  string       `json:"text" doc:"A sentence to paste into a ticket."`
}

// VerdictState is the worst state of an event among its endpoints.
type VerdictState string

// The verdicts, worst first.
const (
	VerdictEndpointDisabled VerdictState = "endpoint_disabled"
	VerdictFailed           VerdictState = "failed"
	VerdictPending          VerdictState = "pending"
	VerdictDelivered        VerdictState = "delivered"
	VerdictNoEndpoint       VerdictState = "no_endpoint"
)

// Trouble is the payload of both operational events: an endpoint, and the
// delivery that failed there.
type Trouble struct {
	Endpoint       EndpointID     `json:"endpoint"`
	URL            string         `json:"url"`
	Status         EndpointStatus `json:"endpoint_status"`
	DisabledReason DisabledReason `json:"disabled_reason,omitempty"`
	Event          EventID        `json:"event"`
	EventType      EventType      `json:"event_type"`
	Delivery       DeliveryID     `json:"delivery"`
	AttemptCount   int            `json:"attempt_count"`
	Cause          Cause          `json:"cause"`
	Message        string         `json:"message"`
}
