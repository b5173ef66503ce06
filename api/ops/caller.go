package ops

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/barid/barid/store"
	"github.com/barid/barid/webhook"
)

// Caller is whoever asks for an operation: a key, or a session of the console.
// The zero value may do nothing.
type Caller struct {
	Name    string            `json:"name" doc:"As the audit log has it."`
	Role    webhook.Role      `json:"role"`
	Account webhook.AccountID `json:"account,omitempty" doc:"The only account that it can reach."`
	Mode    webhook.Mode      `json:"mode,omitempty" doc:"The only mode that it can reach."`
	// Key is zero for the admin key of the settings, and after OIDC.
	Key     webhook.KeyID   `json:"-"`
	Session store.SessionID `json:"-"`
	// Portal marks a session that came from a portal link.
	Portal bool `json:"-"`

	// issuer is the key that this authority ends with, if there is one.
	issuer store.TokenHash
}

// Permission is a group of operations. Its text completes "may not …".
type Permission string

// The permissions.
const (
	Publish     Permission = "publish events"
	Read        Permission = "read history"
	Repair      Permission = "resend, recover, test or enable"
	Manage      Permission = "manage endpoints or mute mail"
	IssuePortal Permission = "issue portal links"
	Administer  Permission = "manage keys, sessions, members, blocks or the pause"
	Monitor     Permission = "read metrics"
)

var grants = map[webhook.Role][]Permission{
	webhook.RoleAdmin:     {Publish, Read, Repair, Manage, IssuePortal, Administer, Monitor},
	webhook.RolePublisher: {Publish},
	webhook.RoleSupport:   {Read, Repair},
	webhook.RoleMerchant:  {Read, Repair, Manage, IssuePortal},
	webhook.RoleMonitor:   {Monitor},
}

// Roles returns the roles that have the permission.
func (p Permission) Roles() (roles []webhook.Role) {
	for role, granted := range grants {
		if slices.Contains(granted, p) {
			roles = append(roles, role)
		}
	}
	slices.Sort(roles)
	return roles
}

// May reports whether c has a permission, within its account and mode.
func (c Caller) May(p Permission) bool {
	// A portal session that could issue links would never have to end.
	return slices.Contains(grants[c.Role], p) && (p != IssuePortal || !c.Portal)
}

// Require is May as an error.
func (c Caller) Require(p Permission) error {
	switch {
	case c.May(p):
		return nil
	case c.Portal:
		return webhook.Forbidden("a portal session may not %s; ask the platform", p)
	default:
		return webhook.Forbidden("the role %s may not %s; use a key with one of the roles %s", c.Role, p, p.Roles())
	}
}

// Reaches reports whether things of an account and mode exist for c.
func (c Caller) Reaches(account webhook.AccountID, mode webhook.Mode) bool {
	return cmp.Or(c.Account, account) == account && cmp.Or(c.Mode, mode) == mode
}

// confine checks a permission, and narrows a choice of account and mode, either
// of which may be empty, to what c can reach.
func (c Caller) confine(p Permission, account *webhook.AccountID, mode *webhook.Mode) error {
	if err := c.Require(p); err != nil {
		return err
	}
	*account, *mode = cmp.Or(*account, c.Account), cmp.Or(*mode, c.Mode)
	switch {
	case *account != "" && !account.Valid():
		return errAccountID()
	case *mode != "" && !mode.Valid():
		return errMode()
	case c.Account != "" && *account != c.Account:
		return onField("account", webhook.NotFound("this key reaches only the account %s", c.Account))
	case c.Mode != "" && *mode != c.Mode:
		return onField("mode", webhook.NotFound("this key reaches only %s mode", c.Mode))
	default:
		return nil
	}
}

// requireIn is confine for an operation on one whole account.
func (c Caller) requireIn(p Permission, account webhook.AccountID) error {
	if err := c.Require(p); err != nil {
		return err
	}
	if account == "" {
		return errAccountID()
	}
	return c.confine(p, &account, new(webhook.Mode))
}

// requireAt is confine for an operation on one account in one mode.
func (c Caller) requireAt(p Permission, account webhook.AccountID, mode webhook.Mode) error {
	switch {
	case !c.May(p) || account == "":
		return c.requireIn(p, account)
	case mode == "":
		return errMode()
	default:
		return c.confine(p, &account, &mode)
	}
}

func (c Caller) audit(ctx context.Context, tx *store.Tx, r webhook.AuditRecord) error {
	r.Actor, r.ActorID = c.Name, c.Key
	return tx.Audit(ctx, r)
}

// auditAt records a change to an endpoint, or to a thing of an endpoint's.
func (c Caller) auditAt(ctx context.Context, tx *store.Tx, e *store.Endpoint, action webhook.AuditAction, target fmt.Stringer, reason string) error {
	return c.audit(ctx, tx, webhook.AuditRecord{Action: action, Target: target.String(), Account: e.Account, Mode: e.Mode, Reason: reason})
}

// hidden returns missing for a thing that a look-up did not find or that is
// not visible, so that nobody can tell another's ids from unused ones.
func hidden(err error, visible func() bool, missing error) error {
	if isNotFound(err) || err == nil && !visible() {
		return missing
	}
	return err
}

func isNotFound(err error) bool {
	problem, ok := errors.AsType[*webhook.Problem](err)
	return ok && problem.Status == http.StatusNotFound
}
