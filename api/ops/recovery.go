package ops

import (
	"context"
	"time"

	"github.com/barid/barid/store"
	"github.com/barid/barid/webhook"
)

const (
	defaultRecoveryRate = 50
	listedRecoveries    = 10
)

// RecoveryPlan says what a recovery resends.
type RecoveryPlan struct {
	Since    time.Time `json:"since"`
	Until    time.Time `json:"until,omitzero" doc:"Now, unless given."`
	Backfill bool      `json:"backfill,omitempty" doc:"Also the published events that match today's subscription and never had a delivery."`
	Rate     *int      `json:"rate,omitempty" doc:"Resends a second; 50 unless given. The endpoint's own limits still hold."`
	Reason   string    `json:"reason,omitempty" doc:"For the audit log."`
}

// PreviewRecovery returns how many events Recover would resend.
func (s *Service) PreviewRecovery(ctx context.Context, c Caller, id webhook.EndpointID, plan RecoveryPlan) (int, error) {
	r, err := s.planRecovery(ctx, c, id, plan, func(*store.Endpoint) error { return nil })
	return r.Total, err
}

// Recover starts to resend, once each, the events that an endpoint has missed.
func (s *Service) Recover(ctx context.Context, c Caller, id webhook.EndpointID, plan RecoveryPlan) (started webhook.Recovery, err error) {
	// Counting can take long, so it is done before the lock is taken.
	planned, err := s.planRecovery(ctx, c, id, plan, checkRecoverable)
	if err != nil {
		return started, err
	}
	err = s.withEndpoint(ctx, c, id, func(tx *store.Tx, e *store.Endpoint) (err error) {
		if err := checkRecoverable(e); err != nil {
			return err
		}
		if started, err = tx.StartRecovery(ctx, e, planned); err != nil {
			return err
		}
		return c.auditAt(ctx, tx, e, webhook.ActionRecover, started.ID, plan.Reason)
	})
	return started, err
}

func checkRecoverable(e *store.Endpoint) error {
	switch {
	case e.Blocked:
		return errBlocked(e)
	case e.Status != webhook.Enabled:
		return webhook.Conflict("endpoint %s is disabled; enable it first", e.ID)
	case e.Recovery != 0:
		return webhook.Conflict("recovery %s is running for this endpoint; wait for it, or cancel it", e.Recovery)
	default:
		return nil
	}
}

// planRecovery fills in a plan's defaults and, if check allows, counts its events.
func (s *Service) planRecovery(ctx context.Context, c Caller, id webhook.EndpointID, plan RecoveryPlan, check func(*store.Endpoint) error) (r webhook.Recovery, err error) {
	if err := first(c.Require(Repair), checkReason(plan.Reason), checkCount("rate", plan.Rate, maxRate)); err != nil {
		return r, err
	}
	present, err := s.store.Present(ctx)
	if err != nil {
		return r, err
	}
	// Events are timed to the millisecond, and those of this one count too.
	r = webhook.Recovery{Since: plan.Since, Until: present.Add(time.Millisecond), Backfill: plan.Backfill, Rate: defaultRecoveryRate}
	if !plan.Until.IsZero() && plan.Until.Before(r.Until) {
		r.Until = plan.Until
	}
	switch {
	case r.Since.IsZero():
		return r, webhook.Invalid("since", "is required; give the time from which to recover, such as 2026-05-01T12:00:00Z")
	case !r.Since.Before(r.Until):
		return r, webhook.Invalid("since", "must be in the past, and before until")
	}
	e, err := s.endpoint(ctx, c, id)
	if err != nil {
		return r, err
	}
	profile, err := s.profile(e)
	if err = first(check(e), err); err != nil {
		return r, err
	}
	if plan.Rate != nil {
		r.Rate = *plan.Rate
	}
	if e.RateLimit != nil {
		r.Rate = min(r.Rate, *e.RateLimit)
	}
	r.Total, err = s.store.CountMissed(ctx, e, profile, r)
	return r, err
}

// Recovery returns a recovery's progress.
func (s *Service) Recovery(ctx context.Context, c Caller, id webhook.RecoveryID) (webhook.Recovery, error) {
	if err := c.Require(Read); err != nil {
		return webhook.Recovery{}, err
	}
	r, err := s.store.Recovery(ctx, id)
	if err == nil {
		_, err = s.anyEndpoint(ctx, c, r.Endpoint)
	}
	if isNotFound(err) {
		return webhook.Recovery{}, errPurged("recovery", id.String())
	}
	return r, err
}

// Recoveries returns an endpoint's latest recoveries, newest first.
func (s *Service) Recoveries(ctx context.Context, c Caller, id webhook.EndpointID) ([]webhook.Recovery, error) {
	if err := c.Require(Read); err != nil {
		return nil, err
	}
	if _, err := s.endpoint(ctx, c, id); err != nil {
		return nil, err
	}
	return s.store.Recoveries(ctx, id, listedRecoveries)
}

// CancelRecovery ends a recovery early. One that has ended stays as it is.
func (s *Service) CancelRecovery(ctx context.Context, c Caller, id webhook.RecoveryID, reason string) (webhook.Recovery, error) {
	if err := first(c.Require(Repair), checkReason(reason)); err != nil {
		return webhook.Recovery{}, err
	}
	r, err := s.Recovery(ctx, c, id)
	if err != nil || r.Status != webhook.RecoveryRunning {
		return r, err
	}
	err = s.store.Update(ctx, func(tx *store.Tx) error {
		e, err := tx.LockEndpoint(ctx, r.Endpoint)
		if err != nil || e.Recovery != id {
			return err
		}
		if err := tx.CancelRecovery(ctx, e); err != nil {
			return err
		}
		return c.auditAt(ctx, tx, e, webhook.ActionCancelRecovery, id, reason)
	})
	if err != nil {
		return r, err
	}
	return s.store.Recovery(ctx, id)
}
