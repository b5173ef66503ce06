package webhook

import "time"

// AuditRecord says who changed what, and why.
type AuditRecord struct {
	At      time.Time   `json:"at"`
	Actor   string      `json:"actor" doc:"The key's name, the signed-in email, or barid for an automatic change."`
	ActorID KeyID       `json:"actor_id,omitzero"`
	Action  AuditAction `json:"action"`
	Target  string      `json:"target"`
	Account AccountID   `json:"account,omitempty"`
	Mode    Mode        `json:"mode,omitempty"`
	Reason  string      `json:"reason"`
}

// SystemActor is the actor of the changes that Barid makes by itself.
const SystemActor = "barid"

// AuditAction is the kind of a change.
type AuditAction string

// The audited changes.
const (
	ActionResend         AuditAction = "delivery.resend"
	ActionSend           AuditAction = "event.send"
	ActionRecover        AuditAction = "recovery.start"
	ActionCancelRecovery AuditAction = "recovery.cancel"
	ActionCreateEndpoint AuditAction = "endpoint.create"
	ActionUpdateEndpoint AuditAction = "endpoint.update"
	ActionDeleteEndpoint AuditAction = "endpoint.delete"
	ActionEnable         AuditAction = "endpoint.enable"
	ActionDisable        AuditAction = "endpoint.disable"
	ActionRotateSecret   AuditAction = "endpoint.rotate_secret"
	ActionFinishRotation AuditAction = "endpoint.finish_rotation"
	ActionTest           AuditAction = "endpoint.test"
	ActionUpdateAccount  AuditAction = "account.update"
	ActionPortalLink     AuditAction = "portal_link.create"
	ActionConsoleLink    AuditAction = "console_link.create"
	ActionRevokeSession  AuditAction = "session.revoke"
	ActionCreateKey      AuditAction = "key.create"
	ActionRevokeKey      AuditAction = "key.revoke"
	ActionPause          AuditAction = "sending.pause"
	ActionResume         AuditAction = "sending.resume"
)
