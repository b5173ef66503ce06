package store

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/barid/barid/schedule"
	"github.com/barid/barid/webhook"
)

// standing is what the failures of one endpoint are judged by.
type standing struct {
	lastSuccess, armed schedule.Instant
	// scout is when the newest delivery in the scout lane was first tried.
	scout schedule.Instant
}

func (st *standing) judge(o *Outcome) schedule.Failure {
	return schedule.Failure{
		Profile: o.Profile, Type: o.Content.Type, Attempt: *o.Attempt, Last: o.Retry == 0,
		FirstAttempt: o.firstAttempt(), LastSuccess: st.lastSuccess, Armed: st.armed,
	}
}

// handleFailures puts failed automatic deliveries back in line, and acts on
// those that end their schedule or their endpoint. This transaction holds the
// endpoints' health rows, so workers judge one endpoint in turn.
func (tx *Tx) handleFailures(ctx context.Context, outcomes []*Outcome) error {
	failures := slices.DeleteFunc(slices.Clone(outcomes), func(o *Outcome) bool { return !o.failed() || !o.Lane.Automatic() })
	if len(failures) == 0 {
		return nil
	}
	standings, err := tx.standings(ctx, failures)
	if err != nil {
		return err
	}
	retries := insertInto("pending", pendingColumns, `ON CONFLICT (id) DO UPDATE SET
		lane = excluded.lane, due = excluded.due, attempts = excluded.attempts, first_attempt_at = excluded.first_attempt_at`)
	grave := map[webhook.EndpointID][]*Outcome{}
	for _, o := range failures {
		st := standings[o.Endpoint]
		failure := st.judge(o)
		if _, disables := failure.Disables(); disables || failure.Last && !failure.Type.Operational() {
			grave[o.Endpoint] = append(grave[o.Endpoint], o)
		}
		if failure.Last {
			continue
		}
		next := o.Pending
		next.Turn, next.Attempts, next.FirstAttempt = o.Turn+1, o.Attempts+1, failure.FirstAttempt
		next.Lane, next.Due = schedule.Retry, o.Retry
		if failure.CanDisable() && (o.Lane == schedule.Scout || !failure.Witness(st.scout)) {
			next.Lane, st.scout = schedule.Scout, max(st.scout, failure.FirstAttempt)
		}
		next.addTo(&retries)
		tx.hint.Ready = append(tx.hint.Ready, next.Waiting)
	}
	if err := tx.db.run(ctx, retries); err != nil {
		return err
	}
	for id, outcomes := range grave {
		if err := tx.escalate(ctx, id, standings[id], outcomes); err != nil {
			return err
		}
	}
	return nil
}

func (tx *Tx) standings(ctx context.Context, failures []*Outcome) (map[webhook.EndpointID]*standing, error) {
	var ids []webhook.EndpointID
	standings := map[webhook.EndpointID]*standing{}
	for _, o := range failures {
		if standings[o.Endpoint] == nil {
			ids, standings[o.Endpoint] = append(ids, o.Endpoint), &standing{}
		}
	}
	return standings, tx.db.run(ctx, sqlf(`SELECT id, armed_at,
		(SELECT last_success_at FROM health WHERE endpoint = e.id),
		(SELECT coalesce(max(first_attempt_at), 0) FROM pending WHERE endpoint = e.id AND lane = $2)
		FROM endpoints e WHERE id = ANY($1)`, ids, schedule.Scout).each(func(r row) error {
		var id webhook.EndpointID
		var st standing
		err := r.Scan(&id, &st.armed, &st.lastSuccess, &st.scout)
		standings[id] = &st
		return err
	}))
}

// escalate disables an endpoint if one of the failures calls for that, and
// tells the merchant by mail and by operational events.
func (tx *Tx) escalate(ctx context.Context, id webhook.EndpointID, st *standing, failures []*Outcome) error {
	e, err := tx.LockEndpoint(ctx, id)
	if err != nil || e.Status == webhook.Deleted {
		return err
	}
	st.armed = e.ArmedAt // It may have been enabled while we waited for the lock.
	var ended []*Outcome
	for _, o := range failures {
		if reason, ok := st.judge(o).Disables(); ok && e.Status == webhook.Enabled {
			if err := tx.autoDisable(ctx, e, reason, o); err != nil {
				return err
			}
		}
		if o.Retry == 0 {
			ended = append(ended, o)
			if err := tx.announce(ctx, webhook.TypeDeliveryFailed, e, o); err != nil {
				return err
			}
		}
	}
	if e.Status != webhook.Enabled || e.Mode != webhook.Live {
		return nil
	}
	if ended, err = tx.undelivered(ctx, id, ended); err != nil {
		return err
	}
	return tx.queueMail(ctx, id, false, ended)
}

func (tx *Tx) autoDisable(ctx context.Context, e *Endpoint, reason webhook.DisabledReason, o *Outcome) error {
	e.Disable(reason, tx.Now())
	if err := tx.SaveEndpoint(ctx, e); err != nil {
		return err
	}
	err := tx.Audit(ctx, webhook.AuditRecord{
		Actor: webhook.SystemActor, Action: webhook.ActionDisable, Target: e.ID.String(),
		Account: e.Account, Mode: e.Mode, Reason: o.Attempt.Message,
	})
	if err == nil && e.Mode == webhook.Live {
		err = tx.queueMail(ctx, e.ID, true, []*Outcome{o})
	}
	if err != nil {
		return err
	}
	return tx.announce(ctx, webhook.TypeDisabled, e, o)
}

// undelivered leaves out the failures whose event a resend has got through.
func (tx *Tx) undelivered(ctx context.Context, endpoint webhook.EndpointID, failures []*Outcome) ([]*Outcome, error) {
	var events, delivered []webhook.EventID
	for _, o := range failures {
		events = append(events, o.Event)
	}
	query := sqlf(`SELECT event FROM delivery_states WHERE event = ANY($1) AND endpoint + 0 = $2 AND status = 'succeeded'`, events, endpoint)
	err := tx.db.run(ctx, collect(query, &delivered, scanOne))
	return slices.DeleteFunc(failures, func(o *Outcome) bool { return slices.Contains(delivered, o.Event) }), err
}

// announce publishes an operational event about e, if another of the
// account's endpoints asks for it.
func (tx *Tx) announce(ctx context.Context, t webhook.EventType, e *Endpoint, o *Outcome) error {
	to := slices.DeleteFunc(tx.store.catalog.subscribers(e.Stream(), t), func(other *Endpoint) bool { return other.ID == e.ID })
	if len(to) == 0 {
		return nil
	}
	payload, err := json.Marshal(webhook.Trouble{
		Endpoint: e.ID, URL: e.URL, Status: e.Status, DisabledReason: e.DisabledReason, Event: o.Event, EventType: o.Content.Type,
		Delivery: o.Delivery, AttemptCount: o.Attempt.Number, Cause: o.Attempt.Cause, Message: o.Attempt.Message,
	})
	if err != nil {
		return err
	}
	draft := Draft{
		Publication:       webhook.Publication{Account: e.Account, Mode: e.Mode, Type: t, Payload: payload},
		DefaultAPIVersion: o.Content.APIVersion,
	}
	return tx.addOwnEvent(ctx, tx.store.newEventID(e.Mode, len(to)), &draft, webhook.OriginOperational, to)
}
