package ops

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/barid/barid/store"
	"github.com/barid/barid/webhook"
)

const keyPrefix = "barid_"

// NewKey describes an API key to create.
type NewKey struct {
	Name    string            `json:"name" doc:"The actor in the audit log."`
	Role    webhook.Role      `json:"role"`
	Account webhook.AccountID `json:"account,omitempty" doc:"Confines the key. A merchant key needs it."`
	Mode    webhook.Mode      `json:"mode,omitempty" doc:"Confines the key."`
}

func (n NewKey) check() error {
	whole := n.Role == webhook.RoleAdmin || n.Role == webhook.RoleMonitor
	switch {
	case strings.TrimSpace(n.Name) == "" || n.Name == webhook.SystemActor:
		return webhook.Invalid("name", "must say who or what holds the key, and cannot be %s", webhook.SystemActor)
	case grants[n.Role] == nil:
		return webhook.Invalid("role", "must be one of %s", slices.Sorted(maps.Keys(grants)))
	case whole && n.Account != "":
		return webhook.Invalid("account", "the role %s cannot be confined; leave this out", n.Role)
	case whole && n.Mode != "":
		return webhook.Invalid("mode", "the role %s cannot be confined; leave this out", n.Role)
	case n.Role == webhook.RoleMerchant && n.Account == "":
		return webhook.Invalid("account", "is required for the role merchant")
	default:
		return checkLine("name", n.Name, maxNameBytes)
	}
}

// CreateKey returns the new key with its token. Only the token's hash is kept.
func (s *Service) CreateKey(ctx context.Context, c Caller, n NewKey) (key webhook.Key, err error) {
	if err := first(c.confine(Administer, &n.Account, &n.Mode), n.check()); err != nil {
		return key, err
	}
	token := keyPrefix + newToken()
	err = s.store.Update(ctx, func(tx *store.Tx) error {
		key = webhook.Key{Name: n.Name, Role: n.Role, Account: n.Account, Mode: n.Mode, Key: token}
		if err := tx.AddKey(ctx, &key, hashToken(token)); err != nil {
			return err
		}
		return c.auditKey(ctx, tx, webhook.ActionCreateKey, key)
	})
	return key, err
}

// Keys lists the API keys, newest first. The admin key of the settings is not among them.
func (s *Service) Keys(ctx context.Context, c Caller, p store.Paging) (page webhook.Page[webhook.Key], err error) {
	if err := first(c.Require(Administer), checkPaging(&p)); err != nil {
		return page, err
	}
	return s.store.Keys(ctx, p)
}

// RevokeKey ends a key, and the links and sessions that came from it.
func (s *Service) RevokeKey(ctx context.Context, c Caller, id webhook.KeyID) error {
	if err := c.Require(Administer); err != nil {
		return err
	}
	var hash store.TokenHash
	err := s.store.Update(ctx, func(tx *store.Tx) (err error) {
		var key webhook.Key
		if key, hash, err = tx.DeleteKey(ctx, id); err != nil {
			return err
		}
		return c.auditKey(ctx, tx, webhook.ActionRevokeKey, key)
	})
	s.keys.entries.Delete(hash)
	return err
}

// auditKey notes the key's name and role, which outlive it only there.
func (c Caller) auditKey(ctx context.Context, tx *store.Tx, action webhook.AuditAction, key webhook.Key) error {
	return c.audit(ctx, tx, webhook.AuditRecord{
		Action: action, Target: key.ID.String(), Account: key.Account, Mode: key.Mode, Reason: key.Name + " (" + string(key.Role) + ")",
	})
}
