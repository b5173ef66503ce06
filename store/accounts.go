package store

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/barid/barid/schedule"
	"github.com/barid/barid/webhook"
)

const accountColumns = `id, name, members, mute_failure_emails, created_at`

func scanAccount(r row) (a webhook.Account, err error) {
	var members string
	var created schedule.Instant
	if err := r.Scan(&a.ID, &a.Name, &members, &a.MuteFailureEmails, &created); err != nil {
		return a, err
	}
	a.CreatedAt = created.Time()
	err = json.Unmarshal([]byte(members), &a.Members)
	return a, err
}

// Account returns an account that has been used.
func (s *Store) Account(ctx context.Context, id webhook.AccountID) (webhook.Account, error) {
	query := sqlf(`SELECT `+accountColumns+` FROM accounts WHERE id = $1`, id)
	return readOne(ctx, s.db, query, scanAccount, webhook.NotFound("there is no account %s; an account exists from its first use", id))
}

// LockAccount returns an account for SaveAccount, and creates it if it is new.
func (tx *Tx) LockAccount(ctx context.Context, id webhook.AccountID) (webhook.Account, error) {
	if err := tx.useAccount(ctx, id); err != nil {
		return webhook.Account{}, err
	}
	return readOne(ctx, tx.db, sqlf(`SELECT `+accountColumns+` FROM accounts WHERE id = $1 FOR UPDATE`, id), scanAccount, errConflict)
}

// useAccount makes an account exist, unless id is empty.
func (tx *Tx) useAccount(ctx context.Context, id webhook.AccountID) error {
	insert := insertAccounts()
	if id != "" {
		insert.add(id, tx.now)
	}
	return tx.db.run(ctx, insert)
}

// SaveAccount writes an account that LockAccount gave.
func (tx *Tx) SaveAccount(ctx context.Context, a webhook.Account) error {
	members, err := json.Marshal(a.Members)
	if err != nil {
		return err
	}
	return tx.db.run(ctx, sqlf(`UPDATE accounts SET name = $1, members = $2, mute_failure_emails = $3 WHERE id = $4`,
		a.Name, string(members), a.MuteFailureEmails, a.ID))
}

// Accounts lists accounts, newest first. Many can share a moment, so its
// cursor holds the id as well.
func (s *Store) Accounts(ctx context.Context, p Paging) (page webhook.Page[webhook.Account], err error) {
	moment, id, _ := strings.Cut(string(p.Cursor), "_")
	before, err := Paging{Cursor: webhook.Cursor(moment)}.before()
	if err != nil {
		return page, err
	}
	query := sqlf(`SELECT `+accountColumns+` FROM accounts WHERE (created_at, id) < ($1, $2) ORDER BY created_at DESC, id DESC LIMIT $3`,
		before, id, p.size()+1)
	return readPage(ctx, s.db, p, query, scanAccount, func(a webhook.Account) *webhook.Cursor {
		return new(webhook.Cursor(fmt.Sprintf("%d_%s", schedule.At(a.CreatedAt), a.ID)))
	})
}

// insertAccounts makes accounts exist from their first use.
func insertAccounts() statement {
	return insertInto("accounts", "id, created_at", "ON CONFLICT DO NOTHING")
}
