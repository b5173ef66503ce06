package console

import (
	"cmp"
	"slices"
	"strings"

	"github.com/barid/barid/api/ops"
	"github.com/barid/barid/webhook"
)

const allTypes webhook.TypePattern = "*"

// endpointFormPage adds an endpoint if Endpoint has no id, and else edits it.
type endpointFormPage struct {
	Endpoint webhook.Endpoint
	All      bool
	Choices  []choice
	Profiles []webhook.Profile
}

type choice struct {
	Pattern webhook.TypePattern
	Picked  bool
}

func (endpointFormPage) file() string { return "endpoint_form.html" }

func showNewEndpoint(v *visit) error {
	account := cmp.Or(webhook.AccountID(v.Field("account")), v.Caller.Account)
	return showEndpointForm(v, webhook.Endpoint{Account: account, Mode: v.Mode, EventTypes: []webhook.TypePattern{allTypes}})
}

func showEditEndpoint(v *visit, id webhook.EndpointID) error {
	e, err := v.ops.Endpoint(v.ctx, v.Caller, id)
	if err != nil {
		return err
	}
	v.pin(e.Mode)
	return showEndpointForm(v, e)
}

func showEndpointForm(v *visit, e webhook.Endpoint) error {
	if err := v.Caller.Require(ops.Manage); err != nil {
		return err
	}
	// Types of either mode are offered: a new live endpoint has seen only tests.
	seen, err := v.ops.EventTypes(v.ctx, v.Caller, e.Account, "")
	if err != nil {
		return err
	}
	patterns := slices.Clone(e.EventTypes)
	for _, t := range seen {
		if !t.Reserved() {
			patterns = append(patterns, webhook.TypePattern(t))
		}
	}
	slices.Sort(patterns)
	p := endpointFormPage{Endpoint: e, All: slices.Contains(e.EventTypes, allTypes), Profiles: v.ops.Profiles()}
	for _, pattern := range slices.Compact(patterns) {
		if pattern != allTypes && !webhook.EventType(pattern).Operational() {
			p.Choices = append(p.Choices, choice{pattern, slices.Contains(e.EventTypes, pattern)})
		}
	}
	return v.show(p)
}

// Alerts returns the operational events, which "all events" does not cover.
func (p endpointFormPage) Alerts() (alerts []choice) {
	for _, t := range []webhook.EventType{webhook.TypeDeliveryFailed, webhook.TypeDisabled} {
		alerts = append(alerts, choice{webhook.TypePattern(t), p.Endpoint.Subscribes(t)})
	}
	return alerts
}

// endpointInput reads what the forms to add and to edit have in common.
func endpointInput(v *visit) (n ops.NewEndpoint, err error) {
	n = ops.NewEndpoint{URL: v.Field("url"), Description: restoreReordering(v.Field("description"))}
	types := []string{string(allTypes)}
	if !v.checked("all") {
		types = slices.Concat(v.r.Form["type"], strings.Fields(strings.ReplaceAll(v.Field("event_types"), ",", " ")))
	}
	for _, t := range slices.Concat(types, v.r.Form["alert"]) {
		n.EventTypes = append(n.EventTypes, webhook.TypePattern(t))
	}
	if len(n.EventTypes) == 0 {
		return n, webhook.Invalid("event_types", "pick at least one, or all events")
	}
	if n.Headers, err = parseHeaders(v.lines("headers")); err != nil {
		return n, err
	}
	if n.MaxInFlight, err = v.number("max_in_flight"); err != nil {
		return n, err
	}
	n.RateLimit, err = v.number("rate_limit")
	return n, err
}

// parseHeaders never quotes a line, which may hold a credential.
func parseHeaders(lines []string) (map[string]string, error) {
	headers := map[string]string{}
	for i, line := range lines {
		name, value, ok := strings.Cut(line, ":")
		name = strings.TrimSpace(name)
		if _, repeated := headers[name]; !ok || repeated {
			return nil, webhook.Invalid("headers", "write line %d as Name: value, with a name of its own", i+1)
		}
		headers[name] = strings.TrimSpace(value)
	}
	return headers, nil
}

func createEndpoint(v *visit) error {
	n, err := endpointInput(v)
	if err != nil {
		return err
	}
	n.Mode, n.Profile, n.Secret = v.Mode, webhook.ProfileName(v.Field("profile")), webhook.Secret(v.Field("secret"))
	e, err := v.ops.CreateEndpoint(v.ctx, v.Caller, cmp.Or(webhook.AccountID(v.Field("account")), v.Caller.Account), n)
	if err != nil {
		return err
	}
	return revealSecret(v, e)
}

func updateEndpoint(v *visit, id webhook.EndpointID) error {
	n, err := endpointInput(v)
	if err != nil {
		return err
	}
	change := ops.EndpointChange{
		URL: ops.Set(n.URL), Description: ops.Set(n.Description), EventTypes: ops.Set(n.EventTypes),
		MaxInFlight: ops.Set(n.MaxInFlight), RateLimit: ops.Set(n.RateLimit),
	}
	// The form cannot show the present headers, so an empty field keeps them.
	if len(n.Headers) > 0 || v.checked("drop_headers") {
		change.Headers = ops.Set(n.Headers)
	}
	return v.backTo(v.ops.UpdateEndpoint(v.ctx, v.Caller, id, change))
}
