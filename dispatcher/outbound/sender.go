// Package outbound makes one attempt: it signs a request, sends it to an
// allowed address, and says in plain words what came of it.
//
// It speaks HTTP/1.1 over a pool of its own, in the caller's goroutine, and
// leaves the parsing to net/http. That costs much less CPU than http.Transport,
// which hands each request through two more goroutines, and it has no redirects,
// decompression or proxy variables to turn off.
package outbound

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"time"

	"github.com/barid/barid/webhook"
)

// Options configure a Sender.
type Options struct {
	Guard Guard
	// Timeout covers an attempt from DNS to the excerpt. Zero means 30 s.
	Timeout time.Duration
	// Proxy is an http or https proxy that takes CONNECT, or nil.
	Proxy *url.URL
	// Sockets is how many attempts run at once; more wait their turn. With idle
	// connections, twice as many descriptors may be open. Zero means 4096.
	Sockets   int
	UserAgent string
	// Now dates attempts and signatures. Nil means time.Now.
	Now func() time.Time
}

// Request is what one attempt needs.
type Request struct {
	URL      string
	Headers  map[string]string
	Secrets  []webhook.Secret // the new one, then during a rotation the old
	Profile  webhook.Profile
	Event    *webhook.Event
	Delivery webhook.DeliveryID
	Number   int
}

// Sender makes attempts. It is safe for concurrent use.
type Sender struct {
	timeout   time.Duration
	oversleep time.Duration // see maxOversleep
	userAgent string
	now       func() time.Time
	slots     chan struct{}
	dialer    dialer
	pool      *pool
}

// NewSender returns a Sender with no connections yet.
func NewSender(o Options) *Sender {
	sockets := cmp.Or(o.Sockets, 4096)
	if o.Now == nil {
		o.Now = time.Now
	}
	return &Sender{
		timeout:   cmp.Or(o.Timeout, 30*time.Second),
		oversleep: maxOversleep,
		userAgent: cmp.Or(o.UserAgent, "Barid"),
		now:       o.Now,
		slots:     make(chan struct{}, sockets),
		pool:      newPool(2 * sockets),
		dialer: dialer{
			guard:    o.Guard,
			proxy:    newProxy(o.Proxy),
			lookup:   net.DefaultResolver.LookupNetIP,
			sessions: tls.NewLRUClientSessionCache(2 * sockets),
		},
	}
}

// Close drops the idle connections. Attempts in flight finish, and then drop theirs.
func (s *Sender) Close() { s.pool.close() }

// maxOversleep is how long past its deadline a failure may come to light. Any
// later and we were frozen, perhaps with the merchant's answer waiting unread.
const maxOversleep = time.Second

// Send makes one attempt. Whatever the merchant's side does wrong is in the
// Attempt. An error is a fault of ours, which must not count as an attempt: ctx
// ended, the proxy is down, we were frozen, or we ran out of descriptors. The
// request may have arrived all the same.
//
// The Attempt's RequestHeaders leave out webhook.DeliveryHeaders.
func (s *Sender) Send(ctx context.Context, r Request) (webhook.Attempt, error) {
	select {
	case s.slots <- struct{}{}:
		defer func() { <-s.slots }()
	case <-ctx.Done():
	}
	if err := ctx.Err(); err != nil {
		return webhook.Attempt{}, err
	}

	attempt := webhook.Attempt{Number: r.Number, StartedAt: s.now()}
	began := time.Now()
	err := s.attempt(ctx, &r, &attempt, began.Add(s.timeout))
	attempt.DurationMS = int64((time.Since(began) + time.Millisecond - 1) / time.Millisecond)
	if err == nil {
		return attempt, nil
	}
	if ctx.Err() != nil {
		return webhook.Attempt{}, ctx.Err()
	}
	failed, theirs := errors.AsType[*failure](err)
	if !theirs {
		return webhook.Attempt{}, err
	}
	if late := time.Since(began) - s.timeout; late > s.oversleep {
		return webhook.Attempt{}, fmt.Errorf("this process stood still for at least %s of an attempt", late.Round(time.Second))
	}
	if s.dialer.proxy != nil && failed.silent {
		if err := s.dialer.proxy.ping(ctx); err != nil {
			return webhook.Attempt{}, err
		}
	}
	attempt.Cause, attempt.Message = failed.cause, failed.message
	return attempt, nil
}

// attempt fills in a. It returns an error when no status came.
func (s *Sender) attempt(ctx context.Context, r *Request, a *webhook.Attempt, deadline time.Time) error {
	// Both were checked when they were saved, but they go onto the wire as they
	// are, so a row that was edited by hand must not get past.
	t, err := parseTarget(r.URL, r.Event.Mode)
	if a.URL = r.URL; err != nil || t.url.User != nil {
		a.URL = clean(webhook.MaskURL(r.URL), 3*maxURLBytes)
	}
	if err != nil {
		return fail(webhook.CauseBlocked, "Nothing was sent, because the URL %v.", err)
	}
	if err := CheckHeaders(r.Headers, r.Profile); err != nil {
		return fail(webhook.CauseBlocked, "Nothing was sent, because of the endpoint's %v.", err)
	}

	p, err := newPost(r, t, s.userAgent, a.StartedAt)
	if err != nil {
		return fmt.Errorf("sign %s: %w", r.Delivery, err)
	}
	a.RequestHeaders = p.shownHeaders()
	got, err := s.roundTrip(ctx, &p, deadline)
	if err != nil {
		return err
	}
	got.record(a, p.credentials())
	judge(a, t, r.Profile.Success)
	return nil
}

// staleWithin is how soon a connection that was already dead shows it: a round
// trip, with room to spare. One that breaks later broke over this request.
const staleWithin = 3 * time.Second

// roundTrip sends p on an idle connection, or else on a new one.
func (s *Sender) roundTrip(ctx context.Context, p *post, deadline time.Time) (response, error) {
	if c := s.pool.take(p.target.origin); c != nil {
		sent := time.Now()
		got, err := s.exchange(ctx, c, p, deadline)
		// A server may hang up on an idle connection, some with a 408, just as
		// we write to it. That is nobody's failure, so go again on a new one.
		dropped := errors.Is(err, errHungUp) || got.status == http.StatusRequestTimeout
		if !dropped || time.Since(sent) > staleWithin {
			return got, err
		}
	}
	s.pool.reserve(socketsPerDial)
	c, err := s.dialer.dial(ctx, p.target.origin, deadline)
	if err != nil {
		s.pool.release(socketsPerDial)
		return response{}, err
	}
	s.pool.release(socketsPerDial - 1)
	return s.exchange(ctx, c, p, deadline)
}

// exchange uses c for one request, and then hands it back to the pool.
func (s *Sender) exchange(ctx context.Context, c *conn, p *post, deadline time.Time) (response, error) {
	_ = c.SetDeadline(deadline) // It fails only on a closed socket, as the write then will.
	stop := context.AfterFunc(ctx, c.abort)
	got, err := c.roundTrip(p, deadline)
	if stop() && got.reusable {
		s.pool.put(c)
	} else {
		s.pool.discard(c)
	}
	return got, err
}
