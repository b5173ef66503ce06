package console

import (
	"cmp"
	"time"

	"github.com/barid/barid/store"
	"github.com/barid/barid/webhook"
)

type eventsPage struct {
	timeRange
	Types    []webhook.EventType
	Filtered bool
	Endpoint *webhook.Endpoint
	Refusal  *webhook.Problem
	Events   []webhook.Event
	Pager    pager
}

func (eventsPage) file() string { return "events.html" }

func listEvents(v *visit) (err error) {
	var p eventsPage
	if p.Types, err = v.ops.EventTypes(v.ctx, v.Caller, "", v.Mode); err != nil {
		return err
	}
	if p.Refusal, err = refusal(p.find(v)); err != nil {
		return err
	}
	return v.show(p)
}

func (p *eventsPage) find(v *visit) (err error) {
	f := store.EventFilter{
		Account: webhook.AccountID(v.Field("account")), Type: webhook.TypePattern(v.Field("type")),
		Reference: v.Field("reference"), Undelivered: v.checked("undelivered"),
	}
	p.timeRange, err = v.timeRange()
	f.Since, f.Until = p.Since.At, p.Until.At
	if p.Filtered = err != nil || f != (store.EventFilter{}); err != nil {
		return err
	}
	if f.Undelivered { // The form keeps the endpoint when the status is changed.
		if f.Endpoint, err = idField[webhook.EndpointID](v, "endpoint"); err != nil {
			return err
		}
	}
	if f.Endpoint != 0 {
		e, err := v.ops.Endpoint(v.ctx, v.Caller, f.Endpoint)
		if err != nil {
			return err
		}
		p.Endpoint, f.Account = &e, cmp.Or(f.Account, e.Account)
		v.pin(e.Mode)
	}
	f.Mode = v.Mode
	page, err := v.ops.Events(v.ctx, v.Caller, f, v.paging())
	p.Events, p.Pager = page.Data, v.pager(page.NextCursor)
	return err
}

// undeliveredLink leads to the events of a range that an endpoint has yet to accept.
func undeliveredLink(e webhook.Endpoint, since, until time.Time) string {
	return link(e.Mode, "/console/events", "undelivered", "true", "endpoint", e.ID.String(), "since", instant(since), "until", instant(until))
}
