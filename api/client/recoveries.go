package client

import (
	"context"
	"time"

	"github.com/barid/barid/webhook"
)

// RecoveryPlan says what a recovery resends. Only Since is required.
type RecoveryPlan struct {
	Since time.Time `json:"since"`
	Until time.Time `json:"until,omitzero"`
	// Backfill adds events that match today's subscription and never had a delivery.
	Backfill bool `json:"backfill,omitempty"`
	// Rate is resends a second.
	Rate   int    `json:"rate,omitempty"`
	Reason string `json:"reason,omitempty"`
}

// PreviewRecovery returns how many events Recover would resend.
func (c *Client) PreviewRecovery(ctx context.Context, id webhook.EndpointID, plan RecoveryPlan) (int, error) {
	r := post(endpointPath(id)+"/recover", struct {
		RecoveryPlan
		DryRun bool `json:"dry_run"`
	}{plan, true})
	r.repeatable = true
	reply, err := call[struct{ Total int }](ctx, c, r)
	return reply.Total, err
}

// Recover starts to resend what an endpoint has missed.
func (c *Client) Recover(ctx context.Context, id webhook.EndpointID, plan RecoveryPlan) (webhook.Recovery, error) {
	return call[webhook.Recovery](ctx, c, post(endpointPath(id)+"/recover", plan))
}

// Recovery returns a recovery's progress.
func (c *Client) Recovery(ctx context.Context, id webhook.RecoveryID) (webhook.Recovery, error) {
	return call[webhook.Recovery](ctx, c, get("/v1/recoveries/"+id.String()))
}

// CancelRecovery ends a recovery early.
func (c *Client) CancelRecovery(ctx context.Context, id webhook.RecoveryID) (webhook.Recovery, error) {
	return call[webhook.Recovery](ctx, c, post("/v1/recoveries/"+id.String()+"/cancel", nil))
}
