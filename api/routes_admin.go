package api

import (
	"context"
	"net/http"

	"github.com/barid/barid/api/ops"
	"github.com/barid/barid/store"
	"github.com/barid/barid/webhook"
)

type portalRequest struct {
	TTL string `json:"ttl,omitempty" doc:"How long the link can be used: 15m unless given, at most 24h."`
}

type pauseState struct {
	Paused bool `json:"paused"`
}

func (s *server) adminRoutes() []route {
	return []route{
		expose("GET /v1/accounts", http.StatusOK, ops.Read, "listAccounts", "List accounts, newest first", paged(s.Ops.Accounts)),
		expose("GET /v1/accounts/{account}", http.StatusOK, ops.Read, "getAccount", "Read an account", bare(s.Ops.Account)),
		expose("PUT /v1/accounts/{account}", http.StatusOK, ops.Manage, "putAccount", "Set an account's name, members or muting: absent fields stay", s.Ops.PutAccount),
		expose("POST /v1/accounts/{account}/portal-links", http.StatusCreated, ops.IssuePortal, "createPortalLink", "Make a link that signs a merchant in to the portal, once", s.portalLink),
		expose("POST /v1/console-links", http.StatusCreated, ops.Read, "createConsoleLink", "Make a link that signs this key's holder in to the console, once", global(s.consoleLink)),
		expose("POST /v1/keys", http.StatusCreated, ops.Administer, "createKey", "Create a key, and show it", global(s.Ops.CreateKey)),
		expose("GET /v1/keys", http.StatusOK, ops.Administer, "listKeys", "List keys, newest first", paged(s.Ops.Keys)),
		expose("DELETE /v1/keys/{id}", http.StatusNoContent, ops.Administer, "revokeKey", "Revoke a key, with its links and sessions", silent(s.Ops.RevokeKey)),
		expose("GET /v1/me", http.StatusOK, anyKey, "getCaller", "Show this key's name, role and reach", global(whoAmI)),
		expose("POST /v1/pause", http.StatusOK, ops.Administer, "pause", "Stop all sending; publishing goes on", s.setPaused(true)),
		expose("POST /v1/resume", http.StatusOK, ops.Administer, "resume", "Restart sending", s.setPaused(false)),
	}
}

// paged adapts a list that has no filter.
func paged[Item any](list func(context.Context, ops.Caller, store.Paging) (webhook.Page[Item], error)) operation[none, Paging, webhook.Page[Item]] {
	return func(ctx context.Context, c ops.Caller, _ none, p Paging) (webhook.Page[Item], error) {
		return list(ctx, c, store.Paging(p))
	}
}

func (s *server) portalLink(ctx context.Context, c ops.Caller, account webhook.AccountID, in portalRequest) (webhook.PortalLink, error) {
	return s.Ops.PortalLink(ctx, c, account, in.TTL)
}

func (s *server) consoleLink(ctx context.Context, c ops.Caller, _ none) (webhook.PortalLink, error) {
	return s.Ops.ConsoleLink(ctx, c)
}

func whoAmI(_ context.Context, c ops.Caller, _ none) (ops.Caller, error) { return c, nil }

func (s *server) setPaused(paused bool) operation[none, note, pauseState] {
	return func(ctx context.Context, c ops.Caller, _ none, in note) (pauseState, error) {
		return pauseState{paused}, s.Ops.SetPaused(ctx, c, paused, in.Reason)
	}
}
