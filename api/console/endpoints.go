package console

import (
	"time"

	"github.com/barid/barid/api/ops"
	"github.com/barid/barid/store"
	"github.com/barid/barid/webhook"
)

type endpointsPage struct {
	Endpoints []webhook.Endpoint
	Pager     pager
}

func (endpointsPage) file() string { return "endpoints.html" }

func listEndpoints(v *visit) error {
	f := ops.EndpointFilter{Account: webhook.AccountID(v.Field("account")), Mode: v.Mode, Status: webhook.EndpointStatus(v.Field("status"))}
	page, err := v.ops.Endpoints(v.ctx, v.Caller, f, v.paging())
	if err != nil {
		return err
	}
	return v.show(endpointsPage{page.Data, v.pager(page.NextCursor)})
}

// mostCounted keeps the page quick for an endpoint that has missed millions.
const mostCounted = 500

type endpointPage struct {
	Endpoint    webhook.Endpoint
	Profile     webhook.Profile // zero if it has left the settings
	Undelivered store.Arrears
	Activity    []ops.Activity
	Pager       pager
	Recoveries  []webhook.Recovery
	// Test is the state of the test event that the address names.
	Test   *step
	Secret *secret
}

func (endpointPage) file() string { return "endpoint.html" }

// Statuses returns those by which deliveries can be filtered.
func (endpointPage) Statuses() []webhook.DeliveryStatus {
	return []webhook.DeliveryStatus{webhook.Succeeded, webhook.Pending, webhook.Failed, webhook.Skipped}
}

// OneSignature reports whether a request has no room for a second signature during a rotation.
func (p endpointPage) OneSignature() bool { return p.Profile.Scheme == webhook.SchemeBody }

// Recovering returns the recovery that is running, if one is.
func (p endpointPage) Recovering() *webhook.Recovery {
	if len(p.Recoveries) > 0 && p.Recoveries[0].Status == webhook.RecoveryRunning {
		return &p.Recoveries[0]
	}
	return nil
}

// Stranded reports whether some events are undelivered with no attempt to come.
func (p endpointPage) Stranded() bool { return p.Undelivered.Count > p.Endpoint.Health.Backlog }

func (p endpointPage) UndeliveredLink() string {
	return undeliveredLink(p.Endpoint, time.Time{}, time.Time{})
}

func showEndpoint(v *visit, id webhook.EndpointID) error { return showEndpointWith(v, id, nil) }

func showEndpointWith(v *visit, id webhook.EndpointID, shown *secret) (err error) {
	p := endpointPage{Secret: shown}
	v.Poll = pollIdle
	// The test is read first, so that the health beside its result includes it.
	if p.Test, err = followTest(v, id); err != nil {
		return err
	}
	if p.Endpoint, err = v.ops.Endpoint(v.ctx, v.Caller, id); err != nil {
		return err
	}
	v.pin(p.Endpoint.Mode)
	for _, profile := range v.ops.Profiles() {
		if profile.Name == p.Endpoint.Profile {
			p.Profile = profile
		}
	}
	if p.Undelivered, err = v.ops.Arrears(v.ctx, v.Caller, id, mostCounted); err != nil {
		return err
	}
	if p.Recoveries, err = v.ops.Recoveries(v.ctx, v.Caller, id); err != nil {
		return err
	}
	f := store.DeliveryFilter{Endpoint: id, Status: webhook.DeliveryStatus(v.Field("status"))}
	page, err := v.ops.Activity(v.ctx, v.Caller, f, v.paging())
	if err != nil {
		return err
	}
	p.Activity, p.Pager = page.Data, v.pager(page.NextCursor)
	return v.show(p)
}

func followTest(v *visit, endpoint webhook.EndpointID) (*step, error) {
	id, err := idField[webhook.DeliveryID](v, "test")
	if err != nil || id == 0 {
		return nil, err
	}
	d, err := v.ops.Delivery(v.ctx, v.Caller, id)
	if err != nil || d.Endpoint != endpoint || d.Kind != webhook.KindTest {
		return nil, err
	}
	v.follow(d)
	switch {
	case len(d.Attempts) > 0:
		return new(attemptStep(d, &d.Attempts[0])), nil
	case d.Status == webhook.Pending:
		return new(pendingStep(d)), nil
	default:
		return nil, nil
	}
}

// revealSecret answers the form that made an endpoint's secret.
func revealSecret(v *visit, e webhook.Endpoint) error {
	shown := &secret{"Copy the signing secret now", "It is not shown again. The server needs it to check that a request is genuine.", string(e.Secret)}
	return v.reveal(shown, endpointPath(e.ID), func() error { return showEndpointWith(v, e.ID, shown) })
}

// backTo answers a form that changed an endpoint.
func (v *visit) backTo(e webhook.Endpoint, err error) error {
	if err != nil {
		return err
	}
	return v.redirect(endpointPath(e.ID))
}

func testEndpoint(v *visit, id webhook.EndpointID) error {
	test := webhook.TestEvent{Type: webhook.EventType(v.Field("type")), Payload: webhook.Payload(v.Field("payload"))}
	d, err := v.ops.TestEndpoint(v.ctx, v.Caller, id, test)
	if err != nil {
		return err
	}
	return v.redirect(endpointPath(id) + "?test=" + d.ID.String())
}

func enableEndpoint(v *visit, id webhook.EndpointID) error {
	return v.backTo(v.ops.EnableEndpoint(v.ctx, v.Caller, id, v.Field("reason")))
}

func disableEndpoint(v *visit, id webhook.EndpointID) error {
	return v.backTo(v.ops.DisableEndpoint(v.ctx, v.Caller, id, v.Field("reason"), v.checked("block")))
}

func finishRotation(v *visit, id webhook.EndpointID) error {
	return v.backTo(v.ops.FinishRotation(v.ctx, v.Caller, id, v.Field("reason")))
}

func rotateSecret(v *visit, id webhook.EndpointID) error {
	e, err := v.ops.RotateSecret(v.ctx, v.Caller, id, ops.Rotation{Overlap: v.Field("overlap"), Reason: v.Field("reason")})
	if err != nil {
		return err
	}
	return revealSecret(v, e)
}

func deleteEndpoint(v *visit, id webhook.EndpointID) error {
	if err := v.ops.DeleteEndpoint(v.ctx, v.Caller, id); err != nil {
		return err
	}
	return v.redirect(v.Link("/console/endpoints"))
}
