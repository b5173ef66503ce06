package ops

import (
	"context"
	"slices"

	"github.com/barid/barid/store"
	"github.com/barid/barid/webhook"
)

// Events lists events, newest first.
func (s *Service) Events(ctx context.Context, c Caller, f store.EventFilter, p store.Paging) (page webhook.Page[webhook.Event], err error) {
	err = first(c.confine(Read, &f.Account, &f.Mode), checkPaging(&p), checkText("reference", f.Reference, maxReferenceBytes))
	switch {
	case err != nil:
	case f.Type != "" && !f.Type.Valid():
		err = webhook.Invalid("type", "must be an event type, a prefix such as charge.*, or *")
	case f.Endpoint != 0 && !f.Undelivered:
		err = webhook.Invalid("endpoint", "narrows only undelivered=true; for all of an endpoint's history, list its deliveries")
	case f.Endpoint != 0:
		_, err = s.anyEndpoint(ctx, c, f.Endpoint)
	}
	if err != nil {
		return page, err
	}
	return s.store.Events(ctx, f, p)
}

// Event returns an event with its deliveries, their attempts and its verdict.
func (s *Service) Event(ctx context.Context, c Caller, id webhook.EventID) (*webhook.Event, error) {
	if err := c.Require(Read); err != nil {
		return nil, err
	}
	return c.event(ctx, id, s.store.EventHistory)
}

// event returns what read finds, if c can reach it.
func (c Caller) event(ctx context.Context, id webhook.EventID, read func(context.Context, webhook.EventID) (*webhook.Event, error)) (*webhook.Event, error) {
	e, err := read(ctx, id)
	if err = hidden(err, func() bool { return c.Reaches(e.Account, e.Mode) }, errPurged("event", id.String())); err != nil {
		return nil, err
	}
	return e, nil
}

func errPurged(noun, id string) error {
	return webhook.NotFound("there is no %s %s; if there was, it has passed retention", noun, id)
}

// Deliveries lists deliveries without their attempts, newest first.
func (s *Service) Deliveries(ctx context.Context, c Caller, f store.DeliveryFilter, p store.Paging) (page webhook.Page[webhook.Delivery], err error) {
	statuses := []webhook.DeliveryStatus{webhook.Pending, webhook.Succeeded, webhook.Failed, webhook.Cancelled, webhook.Skipped}
	err = first(c.confine(Read, &f.Account, &f.Mode), checkPaging(&p))
	if err == nil && f.Status != "" && !slices.Contains(statuses, f.Status) {
		err = webhook.Invalid("status", "must be one of %s", statuses)
	}
	if err == nil && f.Endpoint != 0 {
		_, err = s.anyEndpoint(ctx, c, f.Endpoint)
	}
	if err != nil {
		return page, err
	}
	return s.store.Deliveries(ctx, f, p)
}

// Delivery returns a delivery with its attempts.
func (s *Service) Delivery(ctx context.Context, c Caller, id webhook.DeliveryID) (webhook.Delivery, error) {
	if err := c.Require(Read); err != nil {
		return webhook.Delivery{}, err
	}
	d, err := s.store.Delivery(ctx, id)
	if err == nil {
		_, err = s.anyEndpoint(ctx, c, d.Endpoint)
	}
	if isNotFound(err) {
		return webhook.Delivery{}, errPurged("delivery", id.String())
	}
	return d, err
}

// Feed lists an account's published events, oldest first. A caller that is
// confined to a mode need not name it.
func (s *Service) Feed(ctx context.Context, c Caller, account webhook.AccountID, mode webhook.Mode, p store.Paging) (page webhook.Page[webhook.Event], err error) {
	if mode == "" {
		mode = c.Mode
	}
	if err := first(c.requireAt(Read, account, mode), checkPaging(&p)); err != nil {
		return page, err
	}
	return s.store.Feed(ctx, account, mode, p)
}

// EventTypes returns the types that have been seen, for one account or for all.
func (s *Service) EventTypes(ctx context.Context, c Caller, account webhook.AccountID, mode webhook.Mode) ([]webhook.EventType, error) {
	if err := c.confine(Read, &account, &mode); err != nil {
		return nil, err
	}
	return s.store.EventTypes(ctx, account, mode)
}

// Audit lists the changes to one account or to all, newest first.
func (s *Service) Audit(ctx context.Context, c Caller, account webhook.AccountID, p store.Paging) (page webhook.Page[webhook.AuditRecord], err error) {
	var mode webhook.Mode
	if err := first(c.confine(Read, &account, &mode), checkPaging(&p)); err != nil {
		return page, err
	}
	return s.store.AuditRecords(ctx, account, mode, p)
}
