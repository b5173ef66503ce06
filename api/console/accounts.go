package console

import (
	"slices"
	"strings"

	"github.com/barid/barid/api/ops"
	"github.com/barid/barid/store"
	"github.com/barid/barid/webhook"
)

type accountsPage struct {
	Accounts []webhook.Account
	Pager    pager
}

func (accountsPage) file() string { return "accounts.html" }

func listAccounts(v *visit) error {
	page, err := v.ops.Accounts(v.ctx, v.Caller, v.paging())
	if err != nil {
		return err
	}
	return v.show(accountsPage{page.Data, v.pager(page.NextCursor)})
}

type accountPage struct {
	Account       webhook.Account
	Endpoints     []webhook.Endpoint
	MoreEndpoints bool
	Events        []webhook.Event
	Secret        *secret
}

func (accountPage) file() string { return "account.html" }

// Tells reports whether a member is sent mail.
func (p accountPage) Tells(m webhook.Member) bool {
	return slices.Contains(p.Account.Recipients(), m.Email)
}

func (v *visit) account() webhook.AccountID { return webhook.AccountID(v.r.PathValue("account")) }

func showAccount(v *visit) error { return showAccountWith(v, nil) }

func showAccountWith(v *visit, shown *secret) (err error) {
	few := store.Paging{Limit: 10}
	p := accountPage{Secret: shown}
	if p.Account, err = v.ops.Account(v.ctx, v.Caller, v.account()); err != nil {
		return err
	}
	endpoints, err := v.ops.Endpoints(v.ctx, v.Caller, ops.EndpointFilter{Account: v.account(), Mode: v.Mode}, few)
	if err != nil {
		return err
	}
	events, err := v.ops.Events(v.ctx, v.Caller, store.EventFilter{Account: v.account(), Mode: v.Mode}, few)
	if err != nil {
		return err
	}
	p.Endpoints, p.MoreEndpoints, p.Events = endpoints.Data, endpoints.NextCursor != nil, events.Data
	return v.show(p)
}

func updateAccount(v *visit) error {
	var members []webhook.Member
	for i, line := range v.lines("members") {
		words := strings.Fields(line)
		if len(words) != 2 {
			return webhook.Invalid("members", "write line %d as an address and a role, such as dev@shop.example developer", i+1)
		}
		members = append(members, webhook.Member{Email: words[0], Role: webhook.MemberRole(words[1])})
	}
	return putAccount(v, ops.AccountChange{Name: ops.Set(restoreReordering(v.Field("name"))), Members: ops.Set(members)})
}

func muteAccount(v *visit) error {
	return putAccount(v, ops.AccountChange{MuteFailureEmails: ops.Set(v.checked("mute"))})
}

func putAccount(v *visit, change ops.AccountChange) error {
	if _, err := v.ops.PutAccount(v.ctx, v.Caller, v.account(), change); err != nil {
		return err
	}
	return v.redirect(v.Link(accountPath(v.account())))
}

func makePortalLink(v *visit) error {
	made, err := v.ops.PortalLink(v.ctx, v.Caller, v.account(), "")
	if err != nil {
		return err
	}
	shown := &secret{
		"Copy the portal link now",
		"It signs one person in as this merchant, once, until " + utc(made.ExpiresAt) + ". Opening it in this browser would replace your own session.",
		made.URL,
	}
	return v.reveal(shown, v.Link(accountPath(v.account())), func() error { return showAccountWith(v, shown) })
}
