package client

import (
	"context"
	"iter"
	"net/http"

	"github.com/barid/barid/webhook"
)

// NewKey describes an API key to create. Account and Mode confine it.
type NewKey struct {
	Name    string            `json:"name"`
	Role    webhook.Role      `json:"role"`
	Account webhook.AccountID `json:"account,omitempty"`
	Mode    webhook.Mode      `json:"mode,omitempty"`
}

// CreateKey returns the new key with its token, which is not shown again.
func (c *Client) CreateKey(ctx context.Context, key NewKey) (webhook.Key, error) {
	return call[webhook.Key](ctx, c, post("/v1/keys", key))
}

// Keys yields the API keys, newest first.
func (c *Client) Keys(ctx context.Context) iter.Seq2[webhook.Key, error] {
	return list[webhook.Key](ctx, c, "/v1/keys", nil)
}

// RevokeKey ends a key and the sessions that came from it.
func (c *Client) RevokeKey(ctx context.Context, id webhook.KeyID) error {
	_, err := call[struct{}](ctx, c, request{method: http.MethodDelete, path: "/v1/keys/" + id.String()})
	return err
}

// ConsoleLink returns a link that signs in to the console, once, with the authority of the client's key.
func (c *Client) ConsoleLink(ctx context.Context) (webhook.PortalLink, error) {
	return call[webhook.PortalLink](ctx, c, post("/v1/console-links", nil))
}
