package api

import (
	"fmt"
	"net/http"
	"reflect"
	"strconv"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"github.com/barid/barid/webhook"
)

const introduction = "Services publish events, merchants receive them as signed POSTs, and support resends what went missing. " +
	"Send a key as Authorization: Bearer <key>. Times are RFC 3339. Unknown fields are refused. " +
	"An error names the field and the cure; repeat a call that got a 503 after its Retry-After."

// description is the OpenAPI document of the routes and of the webhooks that Barid sends.
type description struct {
	*huma.OpenAPI
	Calls []*huma.Operation // in the order of the routes
}

func describeAPI(routes []route) description {
	s := newSchemas()
	document := &huma.OpenAPI{
		OpenAPI:  "3.1.0",
		Info:     &huma.Info{Title: "Barid", Version: "v1", Description: introduction},
		Security: []map[string][]string{{"key": {}}},
		Components: &huma.Components{
			Schemas: s.Registry, SecuritySchemes: map[string]*huma.SecurityScheme{"key": {Type: "http", Scheme: "bearer"}},
		},
		Webhooks: s.webhooks(),
	}
	calls := make([]*huma.Operation, len(routes))
	for i, r := range routes {
		calls[i] = s.operation(r)
		document.AddOperation(calls[i])
	}
	return description{document, calls}
}

func (s schemas) operation(r route) *huma.Operation {
	op := &huma.Operation{
		Method: r.method, Path: r.path, OperationID: r.name, Summary: r.summary, Description: rolesOf(r),
		Responses: map[string]*huma.Response{
			"default": {Description: "An error", Content: content(typeProblem[0], s.ref(reflect.TypeFor[webhook.Problem]()))},
		},
	}
	for _, variable := range []string{"account", "id"} {
		if strings.Contains(r.path, "{"+variable+"}") {
			op.Parameters = append(op.Parameters, textParameter("path", variable, true, ""))
		}
	}
	if r.idempotent {
		op.Parameters = append(op.Parameters, textParameter("header", idempotencyHeader, false, "A repeat with the same key has no further effect."))
	}
	switch {
	case r.input == reflect.TypeFor[none]():
	case r.method == http.MethodGet:
		op.Parameters = append(op.Parameters, queryParameters(r.input)...)
	default:
		body := s.ref(r.input)
		op.RequestBody = &huma.RequestBody{Required: len(s.SchemaFromRef(body.Ref).Required) > 0, Content: content(typeJSON[0], body)}
	}
	for status, t := range r.replies {
		response := &huma.Response{Description: http.StatusText(status)}
		if t != reflect.TypeFor[none]() {
			response.Content = content(typeJSON[0], s.ref(t))
		}
		op.Responses[strconv.Itoa(status)] = response
	}
	return op
}

func rolesOf(r route) string {
	if r.needs == anyKey {
		return "Roles: all."
	}
	return "Roles: " + strings.ReplaceAll(strings.Trim(fmt.Sprint(r.needs.Roles()), "[]"), " ", ", ") + "."
}

// queryParameters returns a parameter for each field of a struct, which itself stays out of the document.
func queryParameters(t reflect.Type) (parameters []*huma.Param) {
	scratch := newSchemas()
	object := scratch.SchemaFromRef(scratch.ref(t).Ref)
	for _, field := range reflect.VisibleFields(t) {
		if property := object.Properties[jsonName(field)]; property != nil {
			parameters = append(parameters, &huma.Param{In: "query", Name: jsonName(field), Description: property.Description, Schema: property})
			property.Description = ""
		}
	}
	return parameters
}

func textParameter(in, name string, required bool, description string) *huma.Param {
	return &huma.Param{In: in, Name: name, Required: required, Description: description, Schema: &huma.Schema{Type: huma.TypeString}}
}

func content(mediaType string, schema *huma.Schema) map[string]*huma.MediaType {
	return map[string]*huma.MediaType{mediaType: {Schema: schema}}
}

// webhooks describes the request of each built-in profile, and the two operational events.
func (s schemas) webhooks() map[string]*huma.PathItem {
	header := func(name, description string) *huma.Param { return textParameter("header", name, true, description) }
	outgoing := func(summary, accepted string, body *huma.Schema, signature ...*huma.Param) *huma.PathItem {
		return &huma.PathItem{Post: &huma.Operation{
			Method: http.MethodPost, Summary: summary, Security: []map[string][]string{{}},
			Parameters: append(signature,
				header("Barid-Event-Id", "The same on every attempt and resend. It is not signed, so deduplicate on the id in the body."),
				header("Barid-Delivery-Id", ""), header("Barid-Attempt", "From 1 in each delivery.")),
			RequestBody: &huma.RequestBody{Required: true, Content: content(typeJSON[0], body)},
			Responses:   map[string]*huma.Response{accepted: {Description: "Delivered. Any other answer is a failure."}},
		}}
	}
	envelope := s.ref(reflect.TypeFor[webhook.Envelope]())
	trouble := &huma.Schema{AllOf: []*huma.Schema{envelope, objectWith("data", objectWith("object", s.ref(reflect.TypeFor[webhook.Trouble]())))}}
	return map[string]*huma.PathItem{
		string(webhook.XPay.Name): outgoing("An event, to an endpoint with the profile xpay", "2XX", envelope,
			header(webhook.XPay.SignatureHeader, "t=<unix seconds>,v1=<hex HMAC-SHA256 of t, a dot and the body>; two v1 during a rotation.")),
		string(webhook.Qvard.Name): outgoing("An event's bare payload, to an endpoint with the profile qvard", "200", anyObject{}.Schema(s),
			header(webhook.Qvard.SignatureHeader, "The hex HMAC-SHA256 of the body.")),
		string(webhook.Standard.Name): outgoing("An event, to an endpoint with the profile standard (Standard Webhooks)", "2XX", envelope,
			header("webhook-id", "The event's id."), header("webhook-timestamp", "Unix seconds."), header("webhook-signature", "v1,<base64>; two during a rotation.")),
		string(webhook.TypeDeliveryFailed): outgoing("A delivery to another endpoint used up its schedule; signed as the profile says", "2XX", trouble),
		string(webhook.TypeDisabled):       outgoing("Another endpoint was disabled for failing; signed as the profile says", "2XX", trouble),
	}
}

func objectWith(name string, property *huma.Schema) *huma.Schema {
	return &huma.Schema{Type: huma.TypeObject, Properties: map[string]*huma.Schema{name: property}, Required: []string{name}}
}
