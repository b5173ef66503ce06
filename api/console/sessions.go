package console

import (
	"strconv"

	"github.com/barid/barid/store"
	"github.com/barid/barid/webhook"
)

type sessionsPage struct {
	Sessions []store.Session
	Pager    pager
}

func (sessionsPage) file() string { return "sessions.html" }

// Way says how a session began.
func (sessionsPage) Way(s store.Session) string {
	switch {
	case s.Link:
		return "Unused link"
	case s.Portal:
		return "Portal link"
	case s.Issuer == store.TokenHash{}:
		return "Single sign-on"
	default:
		return "Key"
	}
}

func listSessions(v *visit) error {
	page, err := v.ops.Sessions(v.ctx, v.Caller, v.paging())
	if err != nil {
		return err
	}
	return v.show(sessionsPage{page.Data, v.pager(page.NextCursor)})
}

func revokeSession(v *visit) error {
	id, err := strconv.ParseInt(v.r.PathValue("id"), 10, 64)
	if err != nil {
		return webhook.NotFound("there is no such session")
	}
	if err := v.ops.RevokeSession(v.ctx, v.Caller, store.SessionID(id)); err != nil {
		return err
	}
	return v.redirect(v.Link("/console/sessions"))
}
