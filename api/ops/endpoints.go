package ops

import (
	"context"
	"slices"

	"github.com/barid/barid/store"
	"github.com/barid/barid/webhook"
)

// EndpointFilter narrows a list of endpoints. A zero field matches all.
type EndpointFilter struct {
	Account webhook.AccountID
	Mode    webhook.Mode
	Status  webhook.EndpointStatus
}

// Endpoints lists endpoints with their health, newest first.
func (s *Service) Endpoints(ctx context.Context, c Caller, f EndpointFilter, p store.Paging) (page webhook.Page[webhook.Endpoint], err error) {
	if err := first(c.confine(Read, &f.Account, &f.Mode), checkPaging(&p)); err != nil {
		return page, err
	}
	if f.Status != "" && f.Status != webhook.Enabled && f.Status != webhook.Disabled {
		return page, webhook.Invalid("status", "must be enabled or disabled")
	}
	var before webhook.EndpointID
	if p.Cursor != "" && before.UnmarshalText([]byte(p.Cursor)) != nil {
		return page, webhook.Invalid("cursor", "must be the next_cursor of an earlier page of this list")
	}
	found, err := s.selectEndpoints(ctx, f, func(e *store.Endpoint) bool { return before == 0 || e.ID < before })
	if err != nil {
		return page, err
	}
	if len(found) > p.Limit {
		found = found[:p.Limit]
		page.NextCursor = new(webhook.Cursor(found[p.Limit-1].ID.String()))
	}
	page.Data, err = s.withHealth(ctx, found...)
	return page, err
}

// selectEndpoints returns, newest first, those that are not deleted and pass both f and keep.
func (s *Service) selectEndpoints(ctx context.Context, f EndpointFilter, keep func(*store.Endpoint) bool) ([]*store.Endpoint, error) {
	if err := s.store.Refresh(ctx); err != nil {
		return nil, err
	}
	scope := Caller{Account: f.Account, Mode: f.Mode}
	return s.store.Catalog().Select(func(e *store.Endpoint) bool {
		return e.Status != webhook.Deleted && scope.Reaches(e.Account, e.Mode) && (f.Status == "" || e.Status == f.Status) && keep(e)
	}), nil
}

// Endpoint returns an endpoint with its health.
func (s *Service) Endpoint(ctx context.Context, c Caller, id webhook.EndpointID) (webhook.Endpoint, error) {
	if err := c.Require(Read); err != nil {
		return webhook.Endpoint{}, err
	}
	e, err := s.endpoint(ctx, c, id)
	if err != nil {
		return webhook.Endpoint{}, err
	}
	shown, err := s.withHealth(ctx, e)
	return shown[0], err
}

// public returns what users see of an endpoint.
func (s *Service) public(e *store.Endpoint) webhook.Endpoint {
	shown := e.Endpoint
	if len(e.Secrets(s.Now())) == 1 {
		shown.RotationEndsAt = nil
	}
	return shown
}

// withHealth is public with health. After an error they lack only that.
func (s *Service) withHealth(ctx context.Context, endpoints ...*store.Endpoint) ([]webhook.Endpoint, error) {
	ids := make([]webhook.EndpointID, len(endpoints))
	for i, e := range endpoints {
		ids[i] = e.ID
	}
	health, err := s.store.Health(ctx, ids...)
	shown := make([]webhook.Endpoint, len(endpoints))
	for i, e := range endpoints {
		shown[i] = s.public(e)
		shown[i].Health = health[e.ID]
	}
	return shown, err
}

func errNoEndpoint(id webhook.EndpointID) error {
	return webhook.NotFound("there is no endpoint %s", id)
}

// anyEndpoint returns an endpoint that c can reach, deleted or not.
func (s *Service) anyEndpoint(ctx context.Context, c Caller, id webhook.EndpointID) (*store.Endpoint, error) {
	e, err := s.store.Endpoint(ctx, id)
	return e, hidden(err, func() bool { return c.Reaches(e.Account, e.Mode) }, errNoEndpoint(id))
}

// endpoint returns an endpoint that c can see.
func (s *Service) endpoint(ctx context.Context, c Caller, id webhook.EndpointID) (*store.Endpoint, error) {
	e, err := s.store.Endpoint(ctx, id)
	return e, hidden(err, func() bool { return c.sees(e) }, errNoEndpoint(id))
}

func (c Caller) sees(e *store.Endpoint) bool {
	return e.Status != webhook.Deleted && c.Reaches(e.Account, e.Mode)
}

// withEndpoint runs work in a transaction that has locked an endpoint that c can see.
func (s *Service) withEndpoint(ctx context.Context, c Caller, id webhook.EndpointID, work func(*store.Tx, *store.Endpoint) error) error {
	return s.store.Update(ctx, func(tx *store.Tx) error {
		e, err := tx.LockEndpoint(ctx, id)
		if err := hidden(err, func() bool { return c.sees(e) }, errNoEndpoint(id)); err != nil {
			return err
		}
		return work(tx, e)
	})
}

// siblings returns the other endpoints of e's account, in both modes, locked.
func siblings(ctx context.Context, tx *store.Tx, e *store.Endpoint) ([]*store.Endpoint, error) {
	all, err := tx.LockAccountEndpoints(ctx, e.Account)
	return slices.DeleteFunc(all, func(other *store.Endpoint) bool { return other.ID == e.ID }), err
}
