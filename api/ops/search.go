package ops

import (
	"context"
	"strings"

	"github.com/barid/barid/store"
	"github.com/barid/barid/webhook"
)

const (
	maxFound      = 20
	maxQueryBytes = 2048
)

// Found holds the first few matches of each kind.
type Found struct {
	Events []webhook.Event
	// MoreEvents reports that Events with a Reference filter would find more.
	MoreEvents bool
	// Delivery is set when the query was its id. Its event is in Events.
	Delivery  webhook.DeliveryID
	Endpoints []webhook.Endpoint
	Accounts  []webhook.Account
}

// Search takes the id of an event, delivery, endpoint, recovery or account, a
// part of a URL, or a reference. It looks in every mode that c can reach, since
// a customer's question seldom says which.
func (s *Service) Search(ctx context.Context, c Caller, query string) (found Found, err error) {
	query = strings.TrimSpace(query)
	if err := first(c.Require(Read), checkText("query", query, maxQueryBytes)); err != nil || query == "" {
		return found, err
	}
	// A publisher's references may look like our ids, so a miss goes on to the rest.
	if found, err = s.searchID(ctx, c, []byte(query)); !isNotFound(err) {
		return found, err
	}
	found = Found{}
	if len(query) <= maxReferenceBytes {
		page, err := s.Events(ctx, c, store.EventFilter{Reference: query}, store.Paging{Limit: maxFound})
		if err != nil {
			return found, err
		}
		found.Events, found.MoreEvents = page.Data, page.NextCursor != nil
	}
	if id := webhook.AccountID(query); id.Valid() {
		if account, err := s.Account(ctx, c, id); err == nil {
			found.Accounts = []webhook.Account{account}
		} else if !isNotFound(err) {
			return found, err
		}
	}
	// A bare number would match ports and addresses.
	part, likeURL := strings.ToLower(query), strings.Trim(query, "0123456789") != ""
	endpoints, err := s.selectEndpoints(ctx, EndpointFilter{Account: c.Account, Mode: c.Mode}, func(e *store.Endpoint) bool {
		return string(e.Account) == query || likeURL && strings.Contains(strings.ToLower(e.URL), part)
	})
	if err != nil {
		return found, err
	}
	found.Endpoints, err = s.withHealth(ctx, endpoints[:min(len(endpoints), maxFound)]...)
	return found, err
}

// searchID fails as not found unless text is the id of something that c can see.
func (s *Service) searchID(ctx context.Context, c Caller, text []byte) (found Found, err error) {
	var (
		event    webhook.EventID
		endpoint webhook.EndpointID
		recovery webhook.RecoveryID
	)
	switch {
	case event.UnmarshalText(text) == nil, endpoint.UnmarshalText(text) == nil:
	case found.Delivery.UnmarshalText(text) == nil:
		var d webhook.Delivery
		d, err = s.Delivery(ctx, c, found.Delivery)
		event = d.Event
	case recovery.UnmarshalText(text) == nil:
		var r webhook.Recovery
		r, err = s.Recovery(ctx, c, recovery)
		endpoint = r.Endpoint
	default:
		err = webhook.NotFound("the query is not an id")
	}
	if err != nil {
		return Found{}, err
	}
	if endpoint != 0 {
		e, err := s.Endpoint(ctx, c, endpoint)
		return Found{Endpoints: []webhook.Endpoint{e}}, err
	}
	e, err := s.Event(ctx, c, event)
	if err != nil {
		return Found{}, err
	}
	found.Events = []webhook.Event{*e}
	return found, nil
}
