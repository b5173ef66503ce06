package console

import (
	"crypto/rand"
	"fmt"
	"slices"
	"time"

	"github.com/barid/barid/api/ops"
	"github.com/barid/barid/store"
	"github.com/barid/barid/webhook"
)

type eventPage struct {
	Event     *webhook.Event
	Timelines []timeline
	// Others are the account's endpoints that never had the event.
	Others          []webhook.Endpoint
	Indented, Exact []byte
	Summary         string
	// Once is the idempotency key of a resend from this copy of the page.
	Once string
}

func (eventPage) file() string { return "event.html" }

// Cut reports whether the payload is too long to be shown whole.
func (p eventPage) Cut() bool { return len(p.Exact) < len(p.Event.Payload) }

func showEvent(v *visit, id webhook.EventID) error {
	story, err := v.ops.Timeline(v.ctx, v.Caller, id)
	if err != nil {
		return err
	}
	event := story.Event
	endpoints, err := v.ops.Endpoints(v.ctx, v.Caller, ops.EndpointFilter{Account: event.Account, Mode: event.Mode}, store.Paging{Limit: store.MaxPageItems})
	if err != nil {
		return err
	}
	p := eventPage{Event: event, Indented: indent(event.Payload), Exact: head(event.Payload), Once: rand.Text()}
	for _, leg := range story.Legs {
		p.Timelines = append(p.Timelines, newTimeline(leg))
	}
	p.Others = slices.DeleteFunc(endpoints.Data, func(e webhook.Endpoint) bool {
		return e.Blocked || slices.ContainsFunc(story.Legs, func(leg ops.Leg) bool { return leg.Endpoint.ID == e.ID })
	})
	p.Summary = summarize(event, p.Timelines)
	v.pin(event.Mode)
	v.follow(event.Deliveries...)
	return v.show(p)
}

// follow keeps a page up to date, and closely so while an attempt is near.
func (v *visit) follow(deliveries ...webhook.Delivery) {
	soon := v.ops.Now().Add(pollIdle)
	v.Poll = pollIdle
	for _, d := range deliveries {
		// A long wait for a slot or the rate limit is no reason to hurry.
		if at := d.NextAttemptAt; d.Status == webhook.Pending && !held(d) && (at == nil || at.Before(soon) && soon.Sub(*at) < time.Minute) {
			v.Poll = pollBusy
		}
	}
}

// showDelivery leads to the delivery's latest attempt, on its event's page.
func showDelivery(v *visit, id webhook.DeliveryID) error {
	d, err := v.ops.Delivery(v.ctx, v.Caller, id)
	if err != nil {
		return err
	}
	anchor := d.Endpoint.String()
	if n := len(d.Attempts); n > 0 {
		anchor = attemptAnchor(id, d.Attempts[n-1].Number)
	}
	return v.redirect(eventPath(d.Event) + "#" + anchor)
}

// downloadBody gives the exact bytes of the payload, or of the request to an endpoint.
func downloadBody(v *visit, id webhook.EventID) error {
	story, err := v.ops.Timeline(v.ctx, v.Caller, id)
	if err != nil {
		return err
	}
	body, name := []byte(story.Event.Payload), "payload"
	if to := v.Field("endpoint"); to != "" {
		i := slices.IndexFunc(story.Legs, func(leg ops.Leg) bool { return leg.Endpoint.ID.String() == to })
		if i < 0 {
			return webhook.NotFound("this event has no delivery to that endpoint")
		}
		body, name = story.Legs[i].Body, "request"
	}
	v.w.Header().Set("Content-Type", "application/json")
	v.w.Header().Set("Content-Disposition", fmt.Sprintf(`attachment; filename="%s-%s.json"`, id, name))
	_, _ = v.w.Write(body) // Nobody is left to tell.
	return nil
}

func resend(v *visit, id webhook.DeliveryID) error {
	d, err := v.ops.Resend(v.ctx, v.Caller, id, v.Field("reason"), v.Field("once"))
	if err != nil {
		return err
	}
	return v.redirect(eventPath(d.Event))
}

func sendEvent(v *visit, id webhook.EventID) error {
	to, err := idField[webhook.EndpointID](v, "endpoint")
	if err != nil {
		return err
	}
	if _, err := v.ops.Send(v.ctx, v.Caller, id, to, v.Field("reason")); err != nil {
		return err
	}
	return v.redirect(eventPath(id))
}
