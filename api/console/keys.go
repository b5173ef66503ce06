package console

import (
	"github.com/barid/barid/api/ops"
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
	shown := &secret{"Copy the key now", "It is not shown again. Only its hash is kept.", key.Key}
	return v.reveal(shown, v.Link("/console/keys"), func() error { return listKeysWith(v, shown) })
}

func revokeKey(v *visit, id webhook.KeyID) error {
	if err := v.ops.RevokeKey(v.ctx, v.Caller, id); err != nil {
		return err
	}
	return v.redirect(v.Link("/console/keys"))
}
