package store

import (
	"context"
	"crypto/sha256"

	"github.com/barid/barid/webhook"
)

// TokenHash is all that is kept of the token of a key, session or link.
type TokenHash [sha256.Size]byte

const keyColumns = `id, name, role, account, mode`

func scanKey(r row) (webhook.Key, error) { return scanKeyAnd(r) }

func scanKeyAnd(r row, more ...any) (k webhook.Key, err error) {
	err = r.Scan(append([]any{&k.ID, &k.Name, &k.Role, &k.Account, &k.Mode}, more...)...)
	k.CreatedAt = webhook.IDTime(k.ID)
	return k, err
}

// AddKey stores a key, and gives it its id and time.
func (tx *Tx) AddKey(ctx context.Context, k *webhook.Key, hash TokenHash) error {
	k.ID = webhook.KeyID(tx.store.newIDs(1))
	k.CreatedAt = webhook.IDTime(k.ID)
	if err := tx.useAccount(ctx, k.Account); err != nil {
		return err
	}
	insert := insertInto("api_keys", keyColumns+", hash", "")
	insert.add(k.ID, k.Name, k.Role, k.Account, k.Mode, hash[:])
	return tx.db.run(ctx, insert)
}

// KeyByHash returns the key that a token stands for.
func (s *Store) KeyByHash(ctx context.Context, hash TokenHash) (webhook.Key, error) {
	query := sqlf(`SELECT `+keyColumns+` FROM api_keys WHERE hash = $1`, hash[:])
	return readOne(ctx, s.db, query, scanKey, webhook.NotFound("there is no such key"))
}

// Keys lists the keys, newest first.
func (s *Store) Keys(ctx context.Context, p Paging) (page webhook.Page[webhook.Key], err error) {
	before, err := p.before()
	if err != nil {
		return page, err
	}
	query := sqlf(`SELECT `+keyColumns+` FROM api_keys WHERE id < $1 ORDER BY id DESC LIMIT $2`, before, p.size()+1)
	return readPage(ctx, s.db, p, query, scanKey, func(k webhook.Key) *webhook.Cursor { return cursorAt(k.ID) })
}

// DeleteKey removes a key with the sessions and links that came from it.
func (tx *Tx) DeleteKey(ctx context.Context, id webhook.KeyID) (k webhook.Key, hash TokenHash, err error) {
	var stored []byte
	scan := func(r row) (webhook.Key, error) { return scanKeyAnd(r, &stored) }
	remove := sqlf(`DELETE FROM api_keys WHERE id = $1 RETURNING `+keyColumns+`, hash`, id)
	if k, err = readOne(ctx, tx.db, remove, scan, webhook.NotFound("there is no key %s", id)); err != nil {
		return k, hash, err
	}
	return k, TokenHash(stored), tx.db.run(ctx, sqlf(`DELETE FROM sessions WHERE issuer = $1`, stored))
}
