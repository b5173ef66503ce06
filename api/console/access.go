package console

import (
	"strconv"

	"github.com/barid/barid/api/ops"
	"github.com/barid/barid/store"
	"github.com/barid/barid/webhook"
)

type keysPage struct {
	Keys   []webhook.Key
	Pager  pager
	Secret *secret
}

func (keysPage) file() string { return "keys.html" }

func listKeys(v *visit) error { return listKeysWith(v, nil) }

func listKeysWith(v *visit, shown *secret) error {
	page, err := v.ops.Keys(v.ctx, v.Caller, v.paging())
	if err != nil {
		return err
	}
	return v.show(keysPage{page.Data, v.pager(page.NextCursor), shown})
}

func createKey(v *visit) error {
	key, err := v.ops.CreateKey(v.ctx, v.Caller, ops.NewKey{
		Name: v.Field("name"), Role: webhook.Role(v.Field("role")),
		Account: webhook.AccountID(v.Field("account")), Mode: webhook.Mode(v.Field("key_mode")),
	})
	if err != nil {
		return err
	}
	v.answerAs(v.Link("/console/keys"))
	return listKeysWith(v, &secret{"Copy the key now", "It is not shown again. Only its hash is kept.", key.Key})
}

func revokeKey(v *visit, id webhook.KeyID) error {
	if err := v.ops.RevokeKey(v.ctx, v.Caller, id); err != nil {
		return err
	}
	return v.redirect(v.Link("/console/keys"))
}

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
