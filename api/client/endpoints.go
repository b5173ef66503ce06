package client

import (
	"context"
	"encoding/json"
	"iter"
	"net/http"
	"strconv"
	"time"

	"github.com/barid/barid/webhook"
)

// NewEndpoint describes an endpoint to create. Only URL and Mode are required.
type NewEndpoint struct {
	URL         string                `json:"url"`
	Mode        webhook.Mode          `json:"mode"`
	EventTypes  []webhook.TypePattern `json:"event_types,omitempty"`
	Profile     webhook.ProfileName   `json:"profile,omitempty"`
	Secret      webhook.Secret        `json:"secret,omitempty"`
	Description string                `json:"description,omitempty"`
	Headers     map[string]string     `json:"headers,omitempty"`
	MaxInFlight Limit                 `json:"max_in_flight,omitzero"`
	RateLimit   Limit                 `json:"rate_limit,omitzero"`
}

// EndpointChange changes the fields that are not nil.
type EndpointChange struct {
	URL         *string               `json:"url,omitzero"`
	EventTypes  []webhook.TypePattern `json:"event_types,omitzero"`
	Description *string               `json:"description,omitzero"`
	Headers     map[string]string     `json:"headers,omitzero"`
	MaxInFlight *Limit                `json:"max_in_flight,omitzero"`
	RateLimit   *Limit                `json:"rate_limit,omitzero"`
}

// Limit is a limit of an endpoint's own. Zero means that it has none.
type Limit int

// MarshalJSON implements json.Marshaler.
func (l Limit) MarshalJSON() ([]byte, error) {
	if l == 0 {
		return []byte("null"), nil
	}
	return strconv.AppendInt(nil, int64(l), 10), nil
}

func endpointPath(id webhook.EndpointID) string { return "/v1/endpoints/" + id.String() }

// CreateEndpoint returns the new endpoint with its secret, which is not shown again.
func (c *Client) CreateEndpoint(ctx context.Context, account webhook.AccountID, e NewEndpoint) (webhook.Endpoint, error) {
	return call[webhook.Endpoint](ctx, c, post(accountPath(account)+"/endpoints", e))
}

// Endpoints yields the endpoints of an account and mode, newest first. An empty one stands for all.
func (c *Client) Endpoints(ctx context.Context, account webhook.AccountID, mode webhook.Mode) iter.Seq2[webhook.Endpoint, error] {
	path := "/v1"
	if account != "" {
		path = accountPath(account)
	}
	return list[webhook.Endpoint](ctx, c, path+"/endpoints", query{"mode": string(mode)})
}

// Endpoint returns an endpoint with its health.
func (c *Client) Endpoint(ctx context.Context, id webhook.EndpointID) (webhook.Endpoint, error) {
	return call[webhook.Endpoint](ctx, c, get(endpointPath(id)))
}

// UpdateEndpoint applies a change. Attempts from then on use the new values.
func (c *Client) UpdateEndpoint(ctx context.Context, id webhook.EndpointID, change EndpointChange) (webhook.Endpoint, error) {
	return call[webhook.Endpoint](ctx, c, request{method: http.MethodPatch, path: endpointPath(id), body: change, repeatable: true})
}

// DeleteEndpoint cancels an endpoint's pending deliveries and keeps its history.
func (c *Client) DeleteEndpoint(ctx context.Context, id webhook.EndpointID) error {
	_, err := call[struct{}](ctx, c, request{method: http.MethodDelete, path: endpointPath(id)})
	return err
}

// EnableEndpoint lets an endpoint's waiting deliveries resume.
func (c *Client) EnableEndpoint(ctx context.Context, id webhook.EndpointID, reason string) (webhook.Endpoint, error) {
	return call[webhook.Endpoint](ctx, c, post(endpointPath(id)+"/enable", note{reason}))
}

// DisableEndpoint stops automatic deliveries, and with block manual ones too.
func (c *Client) DisableEndpoint(ctx context.Context, id webhook.EndpointID, reason string, block bool) (webhook.Endpoint, error) {
	return call[webhook.Endpoint](ctx, c, post(endpointPath(id)+"/disable", struct {
		Block bool `json:"block,omitempty"`
		note
	}{block, note{reason}}))
}

// RotateSecret returns the endpoint with a new secret. The old one goes on signing during overlap.
func (c *Client) RotateSecret(ctx context.Context, id webhook.EndpointID, overlap time.Duration) (webhook.Endpoint, error) {
	return call[webhook.Endpoint](ctx, c, post(endpointPath(id)+"/rotate-secret", struct {
		Overlap string `json:"overlap"`
	}{overlap.String()}))
}

// FinishRotation ends the overlap now.
func (c *Client) FinishRotation(ctx context.Context, id webhook.EndpointID) (webhook.Endpoint, error) {
	return call[webhook.Endpoint](ctx, c, post(endpointPath(id)+"/finish-rotation", nil))
}

// TestEndpoint sends a test event, once.
func (c *Client) TestEndpoint(ctx context.Context, id webhook.EndpointID, event webhook.TestEvent) (webhook.Delivery, error) {
	if problem := checkPayload(event.Payload); problem != nil {
		return webhook.Delivery{}, problem
	}
	body, err := event.AppendJSON(nil)
	if err != nil {
		return webhook.Delivery{}, err
	}
	return call[webhook.Delivery](ctx, c, post(endpointPath(id)+"/test", json.RawMessage(body)))
}
