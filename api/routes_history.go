package api

import (
	"context"
	"net/http"
	"time"

	"github.com/barid/barid/api/ops"
	"github.com/barid/barid/store"
	"github.com/barid/barid/webhook"
)

// Paging is the part of a query that every list has.
type Paging struct {
	Cursor webhook.Cursor `json:"cursor,omitempty" doc:"The next_cursor of the page before."`
	Limit  int            `json:"limit,omitempty" minimum:"1" maximum:"200" doc:"50 unless given."`
}

type eventQuery struct {
	Account     webhook.AccountID   `json:"account,omitempty"`
	Mode        webhook.Mode        `json:"mode,omitempty"`
	Type        webhook.TypePattern `json:"type,omitempty" doc:"A type, or a prefix such as charge.*."`
	Reference   string              `json:"reference,omitempty" doc:"Any reference value, or the payload's top-level id."`
	Since       time.Time           `json:"since,omitzero"`
	Until       time.Time           `json:"until,omitzero"`
	Undelivered bool                `json:"undelivered,omitempty" doc:"Only events that some endpoint has yet to accept."`
	Endpoint    webhook.EndpointID  `json:"endpoint,omitzero" doc:"Narrows undelivered to one endpoint."`
	Paging
}

type deliveryQuery struct {
	Account  webhook.AccountID      `json:"account,omitempty"`
	Mode     webhook.Mode           `json:"mode,omitempty"`
	Endpoint webhook.EndpointID     `json:"endpoint,omitzero"`
	Event    webhook.EventID        `json:"event,omitzero"`
	Status   webhook.DeliveryStatus `json:"status,omitempty"`
	Paging
}

type feedQuery struct {
	Mode webhook.Mode `json:"mode,omitempty" doc:"Required, unless the key is confined to one."`
	Paging
}

type auditQuery struct {
	Account webhook.AccountID `json:"account,omitempty"`
	Paging
}

func (s *server) historyRoutes() []route {
	return []route{
		expose("GET /v1/events", http.StatusOK, ops.Read, "listEvents", "List events, newest first", global(s.events)),
		expose("GET /v1/events/{id}", http.StatusOK, ops.Read, "getEvent", "Read an event, with its deliveries and a verdict", bare(s.Ops.Event)),
		expose("GET /v1/deliveries", http.StatusOK, ops.Read, "listDeliveries", "List deliveries, newest first", global(s.deliveries)),
		expose("GET /v1/deliveries/{id}", http.StatusOK, ops.Read, "getDelivery", "Read a delivery, with its attempts", bare(s.Ops.Delivery)),
		expose("GET /v1/accounts/{account}/feed", http.StatusOK, ops.Read, "readFeed", "Follow an account's events, oldest first; the cursor now skips the past", s.feed),
		expose("GET /v1/audit", http.StatusOK, ops.Read, "listAudit", "List who changed what, newest first", global(s.audit)),
	}
}

func (s *server) events(ctx context.Context, c ops.Caller, q eventQuery) (webhook.Page[webhook.Event], error) {
	return s.Ops.Events(ctx, c, store.EventFilter{
		Account: q.Account, Mode: q.Mode, Type: q.Type, Reference: q.Reference,
		Since: q.Since, Until: q.Until, Undelivered: q.Undelivered, Endpoint: q.Endpoint,
	}, store.Paging(q.Paging))
}

func (s *server) deliveries(ctx context.Context, c ops.Caller, q deliveryQuery) (webhook.Page[webhook.Delivery], error) {
	filter := store.DeliveryFilter{Account: q.Account, Mode: q.Mode, Endpoint: q.Endpoint, Event: q.Event, Status: q.Status}
	return s.Ops.Deliveries(ctx, c, filter, store.Paging(q.Paging))
}

func (s *server) feed(ctx context.Context, c ops.Caller, account webhook.AccountID, q feedQuery) (webhook.Page[webhook.Event], error) {
	return s.Ops.Feed(ctx, c, account, q.Mode, store.Paging(q.Paging))
}

func (s *server) audit(ctx context.Context, c ops.Caller, q auditQuery) (webhook.Page[webhook.AuditRecord], error) {
	return s.Ops.Audit(ctx, c, q.Account, store.Paging(q.Paging))
}
