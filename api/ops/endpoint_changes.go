package ops

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/barid/barid/store"
	"github.com/barid/barid/webhook"
)

// NewEndpoint describes an endpoint to create.
type NewEndpoint struct {
	URL         string                `json:"url" doc:"A user name and password in it are sent as Basic authentication."`
	Mode        webhook.Mode          `json:"mode"`
	EventTypes  []webhook.TypePattern `json:"event_types,omitempty" doc:"All, unless given."`
	Profile     webhook.ProfileName   `json:"profile,omitempty" doc:"The default_profile setting, unless given. It cannot be changed later."`
	Secret      webhook.Secret        `json:"secret,omitempty" doc:"One brought from an earlier system. Else Barid makes one."`
	Description string                `json:"description,omitempty"`
	Headers     map[string]string     `json:"headers,omitempty" doc:"Sent with every request, and never shown."`
	MaxInFlight *int                  `json:"max_in_flight,omitzero" doc:"Above the delivery.max_in_flight setting only from an admin."`
	RateLimit   *int                  `json:"rate_limit,omitzero" doc:"Attempts a second."`
}

// EndpointChange changes the fields that are set.
type EndpointChange struct {
	URL         Field[string]                `json:"url,omitzero" doc:"Masked credentials stand for the present ones, on the same host."`
	EventTypes  Field[[]webhook.TypePattern] `json:"event_types,omitzero" doc:"Null means all."`
	Description Field[string]                `json:"description,omitzero"`
	Headers     Field[map[string]string]     `json:"headers,omitzero" doc:"Replaces all custom headers."`
	MaxInFlight Field[*int]                  `json:"max_in_flight,omitzero"`
	RateLimit   Field[*int]                  `json:"rate_limit,omitzero"`
}

// CreateEndpoint returns the new endpoint with its secret.
func (s *Service) CreateEndpoint(ctx context.Context, c Caller, account webhook.AccountID, n NewEndpoint) (webhook.Endpoint, error) {
	if err := c.requireAt(Manage, account, n.Mode); err != nil {
		return webhook.Endpoint{}, err
	}
	profile, ok := s.options.Profiles[cmp.Or(n.Profile, s.options.DefaultProfile)]
	if !ok {
		return webhook.Endpoint{}, webhook.Invalid("profile", "must be one of %s", slices.Sorted(maps.Keys(s.options.Profiles)))
	}
	settings := EndpointChange{Set(n.URL), Set(n.EventTypes), Set(n.Description), Set(n.Headers), Set(n.MaxInFlight), Set(n.RateLimit)}
	var e *store.Endpoint
	err := s.store.Update(ctx, func(tx *store.Tx) error {
		e = &store.Endpoint{Endpoint: webhook.Endpoint{Account: account, Mode: n.Mode, Profile: profile.Name, Status: webhook.Enabled}}
		e.Credentials.Secret = cmp.Or(n.Secret, webhook.NewSecret())
		others, err := siblings(ctx, tx, e)
		if err != nil {
			return err
		}
		if err := first(s.apply(c, e, settings, others, tx.Now()), s.checkSecret(e, others, tx.Now()), s.checkRoom(e, others)); err != nil {
			return err
		}
		if err := tx.SaveEndpoint(ctx, e); err != nil {
			return err
		}
		return c.auditAt(ctx, tx, e, webhook.ActionCreateEndpoint, e.ID, "")
	})
	if err != nil {
		return webhook.Endpoint{}, err
	}
	shown := s.saved(ctx, e)
	shown.Secret = e.Credentials.Secret
	return shown, nil
}

// saved shows an endpoint whose change is committed. That must not be reported
// as a failure, so it goes without its health if need be.
func (s *Service) saved(ctx context.Context, e *store.Endpoint) webhook.Endpoint {
	shown, err := s.withHealth(ctx, e)
	if err != nil {
		s.options.Log.WarnContext(ctx, "health of a saved endpoint is unknown", "endpoint", e.ID, "err", err)
	}
	return shown[0]
}

// edit is one kind of change to an endpoint.
type edit struct {
	needs  Permission
	action webhook.AuditAction
	reason string
}

// editEndpoint saves and audits what change does to an endpoint.
func (s *Service) editEndpoint(ctx context.Context, c Caller, id webhook.EndpointID, ed edit, change func(*store.Tx, *store.Endpoint) error) (webhook.Endpoint, error) {
	if err := first(c.Require(ed.needs), checkReason(ed.reason)); err != nil {
		return webhook.Endpoint{}, err
	}
	var changed *store.Endpoint
	err := s.withEndpoint(ctx, c, id, func(tx *store.Tx, e *store.Endpoint) error {
		changed = e
		if err := change(tx, e); err != nil {
			return err
		}
		if err := tx.SaveEndpoint(ctx, e); err != nil {
			return err
		}
		return c.auditAt(ctx, tx, e, ed.action, id, ed.reason)
	})
	if err != nil {
		return webhook.Endpoint{}, err
	}
	return s.saved(ctx, changed), nil
}

// UpdateEndpoint applies a change. Attempts from then on use the new values.
func (s *Service) UpdateEndpoint(ctx context.Context, c Caller, id webhook.EndpointID, change EndpointChange) (webhook.Endpoint, error) {
	return s.editEndpoint(ctx, c, id, edit{Manage, webhook.ActionUpdateEndpoint, ""}, func(tx *store.Tx, e *store.Endpoint) error {
		others, err := siblings(ctx, tx, e)
		if err != nil {
			return err
		}
		return s.apply(c, e, change, others, tx.Now())
	})
}

// DeleteEndpoint cancels an endpoint's pending deliveries and keeps its history.
func (s *Service) DeleteEndpoint(ctx context.Context, c Caller, id webhook.EndpointID) error {
	_, err := s.editEndpoint(ctx, c, id, edit{Manage, webhook.ActionDeleteEndpoint, ""}, func(_ *store.Tx, e *store.Endpoint) error {
		e.Status = webhook.Deleted
		return c.checkBlock(e, "delete it")
	})
	return err
}

// EnableEndpoint lets an endpoint's waiting deliveries resume.
func (s *Service) EnableEndpoint(ctx context.Context, c Caller, id webhook.EndpointID, reason string) (webhook.Endpoint, error) {
	return s.editEndpoint(ctx, c, id, edit{Repair, webhook.ActionEnable, reason}, func(tx *store.Tx, e *store.Endpoint) error {
		if err := c.checkBlock(e, "enable it"); err != nil {
			return err
		}
		e.Enable(tx.Now())
		return nil
	})
}

// DisableEndpoint stops automatic deliveries, and with block manual ones too.
// A block stays until EnableEndpoint lifts it.
func (s *Service) DisableEndpoint(ctx context.Context, c Caller, id webhook.EndpointID, reason string, block bool) (webhook.Endpoint, error) {
	needs, why := Manage, webhook.DisabledManual
	if block {
		needs, why = Administer, webhook.DisabledBlocked
	}
	return s.editEndpoint(ctx, c, id, edit{needs, webhook.ActionDisable, reason}, func(tx *store.Tx, e *store.Endpoint) error {
		if !e.Blocked && e.DisabledReason != why {
			e.Disable(why, tx.Now())
		}
		return nil
	})
}

// checkBlock keeps a blocked endpoint and its URL in place, so that the URL
// cannot come back as a new endpoint.
func (c Caller) checkBlock(e *store.Endpoint, act string) error {
	if e.Blocked && !c.May(Administer) {
		return webhook.Forbidden("an admin has blocked endpoint %s, and only an admin can %s", e.ID, act)
	}
	return nil
}

// Rotation describes a change of secret.
type Rotation struct {
	Overlap string         `json:"overlap,omitempty" doc:"How long the old secret still signs: 24h unless given, at most 30d, and 0s after a leak."`
	Secret  webhook.Secret `json:"secret,omitempty" doc:"The new secret. Else Barid makes one."`
	Reason  string         `json:"reason,omitempty" doc:"For the audit log."`
}

// RotateSecret returns the endpoint with its new secret. A secret that was
// still signing from an earlier rotation ends at once.
func (s *Service) RotateSecret(ctx context.Context, c Caller, id webhook.EndpointID, r Rotation) (webhook.Endpoint, error) {
	secret := cmp.Or(r.Secret, webhook.NewSecret())
	shown, err := s.editEndpoint(ctx, c, id, edit{Manage, webhook.ActionRotateSecret, r.Reason}, func(tx *store.Tx, e *store.Endpoint) error {
		overlap, err := parseSpan("overlap", r.Overlap, "24h", "30d")
		if err != nil {
			return err
		}
		if secret == e.Credentials.Secret {
			return webhook.Invalid("secret", "is the present secret; give another, or leave it out")
		}
		others, err := siblings(ctx, tx, e)
		if err != nil {
			return err
		}
		e.Credentials.Secret, e.Credentials.Previous, e.RotationEndsAt = secret, e.Credentials.Secret, new(tx.Now().Add(overlap))
		return s.checkSecret(e, others, tx.Now())
	})
	if err == nil {
		shown.Secret = secret
	}
	return shown, err
}

// FinishRotation ends the old secret now.
func (s *Service) FinishRotation(ctx context.Context, c Caller, id webhook.EndpointID, reason string) (webhook.Endpoint, error) {
	return s.editEndpoint(ctx, c, id, edit{Manage, webhook.ActionFinishRotation, reason}, func(_ *store.Tx, e *store.Endpoint) error {
		e.RotationEndsAt = nil
		return nil
	})
}
