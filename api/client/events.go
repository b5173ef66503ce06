package client

import (
	"context"
	"iter"
	"time"

	"github.com/barid/barid/webhook"
)

// EventFilter narrows a list of events. Its zero value matches all.
type EventFilter struct {
	Account webhook.AccountID
	Mode    webhook.Mode
	Type    webhook.TypePattern
	// Reference is any value of an event's references, or its payload's top-level id.
	Reference    string
	Since, Until time.Time
	Undelivered  bool
}

// Events yields the matching events, newest first.
func (c *Client) Events(ctx context.Context, f EventFilter) iter.Seq2[webhook.Event, error] {
	filter := query{
		"account": string(f.Account), "mode": string(f.Mode), "type": string(f.Type),
		"reference": f.Reference, "since": timeText(f.Since), "until": timeText(f.Until),
	}
	if f.Undelivered {
		filter["undelivered"] = "true"
	}
	return list[webhook.Event](ctx, c, "/v1/events", filter)
}

// Event returns an event with its deliveries and verdict.
func (c *Client) Event(ctx context.Context, id webhook.EventID) (webhook.Event, error) {
	return call[webhook.Event](ctx, c, get("/v1/events/"+id.String()))
}

// DeliveryFilter narrows a list of deliveries. Its zero value matches all.
type DeliveryFilter struct {
	Account  webhook.AccountID
	Endpoint webhook.EndpointID
	Event    webhook.EventID
	Status   webhook.DeliveryStatus
}

// Deliveries yields the matching deliveries, newest first, without their attempts.
func (c *Client) Deliveries(ctx context.Context, f DeliveryFilter) iter.Seq2[webhook.Delivery, error] {
	return list[webhook.Delivery](ctx, c, "/v1/deliveries", query{
		"account": string(f.Account), "endpoint": idText(f.Endpoint), "event": idText(f.Event), "status": string(f.Status),
	})
}

// Delivery returns a delivery with its attempts.
func (c *Client) Delivery(ctx context.Context, id webhook.DeliveryID) (webhook.Delivery, error) {
	return call[webhook.Delivery](ctx, c, get("/v1/deliveries/"+id.String()))
}

// Await returns a delivery once it is no longer pending. It suits deliveries
// of one attempt; an automatic one can take days, so give ctx a deadline.
func (c *Client) Await(ctx context.Context, id webhook.DeliveryID) (webhook.Delivery, error) {
	for wait := 10 * time.Millisecond; ; wait = min(wait*3/2, time.Second) {
		delivery, err := c.Delivery(ctx, id)
		if err != nil || delivery.Status != webhook.Pending {
			return delivery, err
		}
		select {
		case <-time.After(wait):
		case <-ctx.Done():
			return delivery, ctx.Err()
		}
	}
}

// note is the body of a call that takes only a reason for the audit log.
type note struct {
	Reason string `json:"reason,omitempty"`
}

// Resend makes a sibling of a delivery with one attempt, and returns the
// sibling. However often the request is retried, there is only one.
func (c *Client) Resend(ctx context.Context, id webhook.DeliveryID, reason string) (webhook.Delivery, error) {
	r := post("/v1/deliveries/"+id.String()+"/resend", note{reason})
	r.idempotencyKey = newIdempotencyKey()
	return call[webhook.Delivery](ctx, c, r)
}

// Send makes one attempt of an event at an endpoint that need not have had it.
func (c *Client) Send(ctx context.Context, id webhook.EventID, to webhook.EndpointID, reason string) (webhook.Delivery, error) {
	return call[webhook.Delivery](ctx, c, post("/v1/events/"+id.String()+"/send", struct {
		Endpoint webhook.EndpointID `json:"endpoint"`
		note
	}{to, note{reason}}))
}
