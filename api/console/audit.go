package console

import (
	"cmp"
	"regexp"

	"github.com/barid/barid/webhook"
)

type auditPage struct {
	Records []webhook.AuditRecord
	Pager   pager
	Refusal *webhook.Problem
}

func (auditPage) file() string { return "audit.html" }

func listAudit(v *visit) error {
	page, err := v.ops.Audit(v.ctx, v.Caller, webhook.AccountID(v.Field("account")), v.paging())
	p := auditPage{Records: page.Data, Pager: v.pager(page.NextCursor)}
	if p.Refusal, err = refusal(err); err != nil {
		return err
	}
	return v.show(p)
}

var actions = map[webhook.AuditAction]string{
	webhook.ActionResend:         "Resent a delivery",
	webhook.ActionSend:           "Sent an event",
	webhook.ActionRecover:        "Started a recovery",
	webhook.ActionCancelRecovery: "Cancelled a recovery",
	webhook.ActionCreateEndpoint: "Added an endpoint",
	webhook.ActionUpdateEndpoint: "Edited an endpoint",
	webhook.ActionDeleteEndpoint: "Deleted an endpoint",
	webhook.ActionEnable:         "Enabled an endpoint",
	webhook.ActionDisable:        "Disabled an endpoint",
	webhook.ActionRotateSecret:   "Rotated a secret",
	webhook.ActionFinishRotation: "Ended a secret's overlap",
	webhook.ActionTest:           "Sent a test event",
	webhook.ActionUpdateAccount:  "Edited an account",
	webhook.ActionPortalLink:     "Made a portal link",
	webhook.ActionCreateKey:      "Created a key",
	webhook.ActionRevokeKey:      "Revoked a key",
	webhook.ActionPause:          "Paused all sending",
	webhook.ActionResume:         "Resumed sending",
	webhook.ActionConsoleLink:    "Made a sign-in link",
	webhook.ActionRevokeSession:  "Ended a session",
}

func action(a webhook.AuditAction) string { return cmp.Or(actions[a], string(a)) }

// searchable reports whether a record's target is an id that search can find.
var searchable = regexp.MustCompile(`^(evt_live|evt_test|dlv|ep|rec)_[0-9a-z]{13}$`).MatchString
