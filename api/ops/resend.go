package ops

import (
	"bytes"
	"cmp"
	"context"

	"github.com/barid/barid/store"
	"github.com/barid/barid/webhook"
)

// Resend makes a sibling of a delivery, with one attempt. Calls that repeat an
// idempotency key for the same delivery get the same sibling.
func (s *Service) Resend(ctx context.Context, c Caller, id webhook.DeliveryID, reason, idempotencyKey string) (webhook.Delivery, error) {
	if err := first(c.Require(Repair), checkReason(reason), checkText("Idempotency-Key", idempotencyKey, maxIdempotencyKeyBytes)); err != nil {
		return webhook.Delivery{}, err
	}
	original, err := s.Delivery(ctx, c, id)
	if err != nil {
		return webhook.Delivery{}, err
	}
	m := store.Manual{Event: original.Event, Endpoint: original.Endpoint, Kind: webhook.KindResend, ResendOf: id, RequestKey: idempotencyKey}
	return s.sendOnce(ctx, c, m, reason)
}

// Send makes one attempt of an event at an endpoint that need not have had it.
func (s *Service) Send(ctx context.Context, c Caller, id webhook.EventID, to webhook.EndpointID, reason string) (webhook.Delivery, error) {
	if err := first(c.Require(Repair), checkReason(reason)); err != nil {
		return webhook.Delivery{}, err
	}
	if to == 0 {
		return webhook.Delivery{}, webhook.Invalid("endpoint", "is required; give the id of an endpoint of the event's account and mode")
	}
	return s.sendOnce(ctx, c, store.Manual{Event: id, Endpoint: to, Kind: webhook.KindSend}, reason)
}

func (s *Service) sendOnce(ctx context.Context, c Caller, m store.Manual, reason string) (webhook.Delivery, error) {
	event, err := c.event(ctx, m.Event, s.store.Event)
	if err != nil {
		return webhook.Delivery{}, err
	}
	var id webhook.DeliveryID
	var replayed bool
	err = s.store.Update(ctx, func(tx *store.Tx) error {
		e, err := tx.HoldEndpoint(ctx, m.Endpoint)
		ours := func() bool { return e.Account == event.Account && e.Mode == event.Mode }
		missing := webhook.NotFound("the event's account has no endpoint %s in %s mode", m.Endpoint, event.Mode)
		if err := hidden(err, ours, onField("endpoint", missing)); err != nil {
			return err
		}
		if err := s.checkSendable(e, event.Type, bytes.Equal(event.Payload, webhook.TestPayload(event.ID))); err != nil {
			return err
		}
		if id, replayed, err = tx.AddManual(ctx, m); err != nil || replayed {
			return err
		}
		if m.Kind == webhook.KindResend {
			return c.auditAt(ctx, tx, e, webhook.ActionResend, m.ResendOf, reason)
		}
		return c.auditAt(ctx, tx, e, webhook.ActionSend, m.Event, reason)
	})
	switch {
	case err != nil:
		return webhook.Delivery{}, err
	case replayed:
		return s.store.Delivery(ctx, id)
	default:
		return queued(id, m), nil
	}
}

// queued describes a delivery as it was committed. Reading it back could fail,
// and a caller who then tried again would send it twice.
func queued(id webhook.DeliveryID, m store.Manual) webhook.Delivery {
	created := webhook.IDTime(id)
	d := webhook.Delivery{
		ID: id, Event: m.Event, Endpoint: m.Endpoint, Kind: m.Kind, Status: webhook.Pending,
		NextAttemptAt: &created, CreatedAt: created, Attempts: []webhook.Attempt{},
	}
	if m.ResendOf != 0 {
		d.ResendOf = &m.ResendOf
	}
	return d
}

// checkSendable says whether somebody may have an event sent to e by hand.
func (s *Service) checkSendable(e *store.Endpoint, t webhook.EventType, fixedTestPayload bool) error {
	profile, err := s.profile(e)
	switch {
	case e.Status == webhook.Deleted:
		return webhook.Conflict("endpoint %s is deleted; send the event to another endpoint instead", e.ID)
	case e.Blocked:
		return errBlocked(e)
	case err != nil:
		return err
	case !profile.Carries(&e.Endpoint, t) || profile.Body == webhook.BodyPayload && t == webhook.TypeTest && !fixedTestPayload:
		return webhook.Conflict("endpoint %s gets bare payloads, and would take this %s event for one of its event_types; send only those", e.ID, t)
	default:
		return nil
	}
}

func errBlocked(e *store.Endpoint) error {
	return webhook.Conflict("endpoint %s is blocked; an admin must enable it first", e.ID)
}

// TestEndpoint sends a test event, with one attempt. A live endpoint gets only
// the fixed one, so that nobody can forge a payment.
func (s *Service) TestEndpoint(ctx context.Context, c Caller, id webhook.EndpointID, test webhook.TestEvent) (webhook.Delivery, error) {
	d := Draft{Publication: webhook.Publication{Type: cmp.Or(test.Type, webhook.TypeTest), Payload: test.Payload}}
	if d.Type != webhook.TypeTest {
		d.Reject(checkType(d.Type))
	}
	if len(d.Payload) > 0 {
		d.scan()
	}
	if err := first(c.Require(Repair), d.flaw, checkReason(test.Reason)); err != nil {
		return webhook.Delivery{}, err
	}
	var delivery webhook.DeliveryID
	var m store.Manual
	err := s.withEndpoint(ctx, c, id, func(tx *store.Tx, e *store.Endpoint) (err error) {
		const fixedOnly = "a live endpoint gets only the fixed test event; leave this out, or use an endpoint in test mode"
		switch {
		case e.Mode == webhook.Live && d.Type != webhook.TypeTest:
			return webhook.Invalid("type", fixedOnly)
		case e.Mode == webhook.Live && len(d.Payload) > 0:
			return webhook.Invalid("payload", fixedOnly)
		}
		if err := s.checkSendable(e, d.Type, len(d.Payload) == 0); err != nil {
			return err
		}
		d.Account, d.Mode = e.Account, e.Mode
		if delivery, m, err = tx.AddTest(ctx, s.checked(&d), id); err != nil {
			return err
		}
		return c.auditAt(ctx, tx, e, webhook.ActionTest, id, test.Reason)
	})
	if err != nil {
		return webhook.Delivery{}, err
	}
	return queued(delivery, m), nil
}
