package ops

import (
	"context"
	"net/mail"
	"regexp"
	"strings"

	"github.com/barid/barid/store"
	"github.com/barid/barid/webhook"
)

const (
	maxMembers    = 100
	maxEmailBytes = 254
)

// AccountChange changes the fields that are set.
type AccountChange struct {
	Name              Field[string]           `json:"name,omitzero" doc:"Only from an admin."`
	Members           Field[[]webhook.Member] `json:"members,omitzero" doc:"Replaces all members. Only from an admin."`
	MuteFailureEmails Field[bool]             `json:"mute_failure_emails,omitzero" doc:"The mail about a disabled endpoint still goes out."`
}

// PutAccount changes an account, and creates it if this is its first use.
func (s *Service) PutAccount(ctx context.Context, c Caller, id webhook.AccountID, change AccountChange) (a webhook.Account, err error) {
	err = c.requireIn(Manage, id)
	switch {
	case err != nil:
	case change.Name.Set || change.Members.Set:
		err = first(c.Require(Administer), checkLine("name", change.Name.Value, maxNameBytes), checkMembers(change.Members.Value))
	case change.MuteFailureEmails.Set && c.Mode == webhook.Test:
		err = onField("mute_failure_emails", webhook.Forbidden("mail is about live mode, which this key does not reach"))
	}
	if err != nil {
		return a, err
	}
	err = s.store.Update(ctx, func(tx *store.Tx) (err error) {
		if a, err = tx.LockAccount(ctx, id); err != nil {
			return err
		}
		change.Name.applyTo(&a.Name)
		change.Members.applyTo(&a.Members)
		change.MuteFailureEmails.applyTo(&a.MuteFailureEmails)
		a.Members = append([]webhook.Member{}, a.Members...) // An empty list is not null.
		if err := tx.SaveAccount(ctx, a); err != nil {
			return err
		}
		return c.audit(ctx, tx, webhook.AuditRecord{Action: webhook.ActionUpdateAccount, Target: string(id), Account: id})
	})
	return a, err
}

// memberRole is lower case, since an "Owner" would silently get no mail.
var memberRole = regexp.MustCompile(`^[a-z][a-z0-9_-]{0,63}$`)

func checkMembers(members []webhook.Member) error {
	if len(members) > maxMembers {
		return webhook.Invalid("members", "there are %d; give at most %d", len(members), maxMembers)
	}
	seen := map[string]bool{}
	for _, m := range members {
		address, err := mail.ParseAddress(m.Email)
		switch {
		case err != nil || address.Address != m.Email || checkLine("email", m.Email, maxEmailBytes) != nil:
			return webhook.Invalid("members", "%.64q is not an email address; write it like dev@shop.example, with no name", m.Email)
		case !memberRole.MatchString(string(m.Role)):
			return webhook.Invalid("members", "the role of %s must be one lower-case word; owner, admin and developer get mail", m.Email)
		case seen[strings.ToLower(m.Email)]:
			return webhook.Invalid("members", "%s is listed twice; keep one", m.Email)
		}
		seen[strings.ToLower(m.Email)] = true
	}
	return nil
}

// Account returns an account that has been used.
func (s *Service) Account(ctx context.Context, c Caller, id webhook.AccountID) (webhook.Account, error) {
	if err := c.requireIn(Read, id); err != nil {
		return webhook.Account{}, err
	}
	return s.store.Account(ctx, id)
}

// Accounts lists the accounts that c can reach, newest first.
func (s *Service) Accounts(ctx context.Context, c Caller, p store.Paging) (page webhook.Page[webhook.Account], err error) {
	if err := first(c.Require(Read), checkPaging(&p)); err != nil {
		return page, err
	}
	if c.Account == "" {
		return s.store.Accounts(ctx, p)
	}
	own, err := s.store.Account(ctx, c.Account)
	page.Data = []webhook.Account{own}
	return page, err
}
