package client

import (
	"context"
	"iter"
	"net/http"
	"net/url"

	"github.com/barid/barid/webhook"
)

// AccountChange changes the fields that are not nil.
type AccountChange struct {
	Name              *string          `json:"name,omitzero"`
	Members           []webhook.Member `json:"members,omitzero"`
	MuteFailureEmails *bool            `json:"mute_failure_emails,omitzero"`
}

func accountPath(id webhook.AccountID) string { return "/v1/accounts/" + url.PathEscape(string(id)) }

// PutAccount creates or changes an account.
func (c *Client) PutAccount(ctx context.Context, id webhook.AccountID, change AccountChange) (webhook.Account, error) {
	return call[webhook.Account](ctx, c, request{method: http.MethodPut, path: accountPath(id), body: change})
}

// Accounts yields the accounts that the key can reach.
func (c *Client) Accounts(ctx context.Context) iter.Seq2[webhook.Account, error] {
	return list[webhook.Account](ctx, c, "/v1/accounts", nil)
}

// PortalLink returns a link that signs one of the account's people in, once.
func (c *Client) PortalLink(ctx context.Context, id webhook.AccountID) (webhook.PortalLink, error) {
	return call[webhook.PortalLink](ctx, c, post(accountPath(id)+"/portal-links", struct{}{}))
}
