// Package handler posts events to a merchant's handler straight from this
// machine, through the sender that the engine uses, so that the handler sees
// the same request and a failure gets the same words.
package handler

import (
	"context"
	"math/rand/v2"
	"net/netip"
	"time"

	"github.com/barid/barid/dispatcher/outbound"
	"github.com/barid/barid/webhook"
)

// The guard keeps merchants out of the engine's network. Here the person who
// types the URL sends from their own machine, mostly to that very machine.
var anywhere = outbound.Guard{Allow: []netip.Prefix{netip.MustParsePrefix("0.0.0.0/0"), netip.MustParsePrefix("::/0")}}

// Handler is where and how to post.
type Handler struct {
	URL       string
	Headers   map[string]string
	Profile   webhook.Profile
	Secret    webhook.Secret
	Timeout   time.Duration
	UserAgent string
}

// Validate returns a *webhook.Problem if nothing could be posted to h.
func (h Handler) Validate() error {
	if err := anywhere.CheckURL(h.URL, webhook.Test); err != nil {
		return err
	}
	if _, err := h.Profile.Scheme.Key(h.Secret); err != nil {
		return webhook.Invalid("secret", "%v", err)
	}
	return outbound.CheckHeaders(h.Headers, h.Profile)
}

// Post makes one attempt, signed as of signedAt.
func (h Handler) Post(ctx context.Context, event *webhook.Event, signedAt time.Time) (webhook.Attempt, error) {
	// A connection of its own for each, since a handler under development restarts often.
	sender := outbound.NewSender(outbound.Options{
		Guard: anywhere, Timeout: h.Timeout, Sockets: 1, UserAgent: h.UserAgent,
		Now: func() time.Time { return signedAt },
	})
	defer sender.Close()
	return sender.Send(ctx, outbound.Request{
		URL: h.URL, Headers: h.Headers, Secrets: []webhook.Secret{h.Secret}, Profile: h.Profile,
		Event: event, Delivery: webhook.DeliveryID(NewID()), Number: 1,
	})
}

// NewID returns an id of this moment, for something that no engine has stored.
func NewID() int64 { return webhook.FirstIDAt(time.Now()) | rand.Int64N(1<<webhook.IDCounterBits) }
