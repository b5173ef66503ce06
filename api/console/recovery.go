package console

import (
	"math"
	"time"

	"github.com/barid/barid/api/ops"
	"github.com/barid/barid/store"
	"github.com/barid/barid/webhook"
)

// recoverPage previews a recovery.
type recoverPage struct {
	timeRange
	Endpoint webhook.Endpoint
	Backfill bool
	Total    int
	Refusal  *webhook.Problem
}

func (recoverPage) file() string { return "recover.html" }

func (p recoverPage) UndeliveredLink() string {
	return undeliveredLink(p.Endpoint, p.Since.At, p.Until.At)
}

func previewRecovery(v *visit, id webhook.EndpointID) (err error) {
	p := recoverPage{Backfill: v.checked("backfill")}
	if p.Endpoint, err = v.ops.Endpoint(v.ctx, v.Caller, id); err != nil {
		return err
	}
	v.pin(p.Endpoint.Mode)
	if p.Refusal, err = refusal(p.count(v)); err != nil {
		return err
	}
	return v.show(p)
}

// count starts at the oldest undelivered event unless it is told otherwise, so
// that nobody has to know when the outage began.
func (p *recoverPage) count(v *visit) (err error) {
	if p.timeRange, err = v.timeRange(); err != nil {
		return err
	}
	if p.Since.At.IsZero() {
		arrears, err := v.ops.Arrears(v.ctx, v.Caller, p.Endpoint.ID, math.MaxInt32)
		if err != nil {
			return err
		}
		if arrears.Count == 0 {
			arrears.Since = v.ops.Now().Add(-time.Hour)
		}
		p.Since.At = arrears.Since.Truncate(time.Minute)
	}
	p.Total, err = v.ops.PreviewRecovery(v.ctx, v.Caller, p.Endpoint.ID, ops.RecoveryPlan{Since: p.Since.At, Until: p.Until.At, Backfill: p.Backfill})
	return err
}

func startRecovery(v *visit, id webhook.EndpointID) error {
	when, err := v.timeRange()
	if err != nil {
		return err
	}
	plan := ops.RecoveryPlan{Since: when.Since.At, Until: when.Until.At, Backfill: v.checked("backfill"), Reason: v.Field("reason")}
	if plan.Rate, err = v.number("rate"); err != nil {
		return err
	}
	r, err := v.ops.Recover(v.ctx, v.Caller, id, plan)
	if err != nil {
		return err
	}
	return v.redirect(recoveryPath(r.ID))
}

// recoveryPage follows a recovery.
type recoveryPage struct {
	Recovery webhook.Recovery
	Endpoint webhook.Endpoint
	// Rest counts what is still undelivered in the range, once the recovery has ended.
	Rest       int
	RestEvents []webhook.Event
}

func (recoveryPage) file() string { return "recovery.html" }

func (p recoveryPage) Done() int { return p.Recovery.Succeeded + p.Recovery.Failed }

// Tone keeps a full bar of failures from looking like success.
func (p recoveryPage) Tone() tone {
	switch {
	case p.Recovery.Status == webhook.RecoveryRunning:
		return busy
	case p.Rest > 0:
		return warn
	default:
		return good
	}
}

func (p recoveryPage) UndeliveredLink() string {
	return undeliveredLink(p.Endpoint, p.Recovery.Since, p.Recovery.Until)
}

// AgainLink leads to a preview of the same range.
func (p recoveryPage) AgainLink() string {
	r, backfill := p.Recovery, ""
	if r.Backfill {
		backfill = "on"
	}
	return link(p.Endpoint.Mode, endpointPath(r.Endpoint)+"/recover", "since", instant(r.Since), "until", instant(r.Until), "backfill", backfill)
}

func showRecovery(v *visit, id webhook.RecoveryID) (err error) {
	var p recoveryPage
	if p.Recovery, err = v.ops.Recovery(v.ctx, v.Caller, id); err != nil {
		return err
	}
	r := p.Recovery
	if p.Endpoint, err = v.ops.Endpoint(v.ctx, v.Caller, r.Endpoint); err != nil {
		return err
	}
	v.pin(p.Endpoint.Mode)
	if r.Status == webhook.RecoveryRunning {
		v.Poll = pollBusy
		return v.show(p)
	}
	// The rest is counted afresh, since retries and resends may have delivered some.
	if p.Rest, err = v.ops.PreviewRecovery(v.ctx, v.Caller, r.Endpoint, ops.RecoveryPlan{Since: r.Since, Until: r.Until, Backfill: r.Backfill}); err != nil {
		return err
	}
	f := store.EventFilter{Account: p.Endpoint.Account, Mode: v.Mode, Endpoint: r.Endpoint, Undelivered: true, Since: r.Since, Until: r.Until}
	rest, err := v.ops.Events(v.ctx, v.Caller, f, store.Paging{Limit: pageRows})
	if err != nil {
		return err
	}
	p.RestEvents = rest.Data
	if p.Rest > 0 && r.EndedAt != nil && v.ops.Now().Sub(*r.EndedAt) < time.Minute { // Its last resends may be in flight.
		v.Poll = pollIdle
	}
	return v.show(p)
}

func cancelRecovery(v *visit, id webhook.RecoveryID) error {
	if _, err := v.ops.CancelRecovery(v.ctx, v.Caller, id, v.Field("reason")); err != nil {
		return err
	}
	return v.redirect(recoveryPath(id))
}
