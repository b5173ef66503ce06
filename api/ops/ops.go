// Package ops is everything that a person or a program can ask of Barid. Each
// operation checks the caller's authority and its input, and writes its audit
// record with its change, so the REST API and the console cannot disagree.
//
// An error that is a *webhook.Problem is fit to show. Any other is a fault of
// the database, for the log alone.
package ops

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"time"

	"github.com/barid/barid/dispatcher/outbound"
	"github.com/barid/barid/schedule"
	"github.com/barid/barid/store"
	"github.com/barid/barid/webhook"
)

// Options holds the store and the settings that operations go by.
type Options struct {
	Store          *store.Store
	AdminKey       string
	PublicURL      string
	APIVersion     string
	Profiles       webhook.Profiles
	DefaultProfile webhook.ProfileName
	Schedules      schedule.Schedules
	Guard          outbound.Guard
	// MaxInFlight is an endpoint's default, and the most that a merchant may ask for.
	MaxInFlight int
	// MaxEndpoints holds for each account and mode.
	MaxEndpoints int
	Log          *slog.Logger
}

// Service is safe for concurrent use.
type Service struct {
	options   Options
	store     *store.Store
	adminHash store.TokenHash
	keys      keyCache
}

// New returns the operations on a store.
func New(o Options) *Service {
	if o.Log == nil {
		o.Log = slog.New(slog.DiscardHandler)
	}
	return &Service{options: o, store: o.Store, adminHash: hashToken(o.AdminKey)}
}

// Now returns the time by the clock that all nodes share.
func (s *Service) Now() time.Time { return s.store.Now() }

// Profiles returns the profiles that an endpoint can have, the default first.
func (s *Service) Profiles() []webhook.Profile {
	list := []webhook.Profile{s.options.Profiles[s.options.DefaultProfile]}
	for _, name := range slices.Sorted(maps.Keys(s.options.Profiles)) {
		if name != s.options.DefaultProfile {
			list = append(list, s.options.Profiles[name])
		}
	}
	return list
}

// profile returns the profile of a saved endpoint.
func (s *Service) profile(e *store.Endpoint) (webhook.Profile, error) {
	p, ok := s.options.Profiles[e.Profile]
	if !ok {
		return p, webhook.Conflict("the profile %s of endpoint %s is no longer in the settings; have the operator put it back", e.Profile, e.ID)
	}
	return p, nil
}

// Writable returns nil while the database takes writes. The error is for the log.
func (s *Service) Writable() error { return s.store.Writable() }

// Sending returns the state of sending. It needs no authority, as /readyz shows it to anyone.
func (s *Service) Sending(ctx context.Context) (store.Sending, error) { return s.store.Sending(ctx) }

// SetPaused stops or restarts all sending. Publishing goes on.
func (s *Service) SetPaused(ctx context.Context, c Caller, paused bool, reason string) error {
	if err := first(c.Require(Administer), checkReason(reason)); err != nil {
		return err
	}
	record := webhook.AuditRecord{Action: webhook.ActionResume, Target: "sending", Reason: reason}
	if paused {
		record.Action = webhook.ActionPause
	}
	return s.store.Update(ctx, func(tx *store.Tx) error {
		if err := tx.SetPaused(ctx, paused); err != nil {
			return err
		}
		return c.audit(ctx, tx, record)
	})
}
