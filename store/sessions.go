package store

import (
	"context"
	"time"

	"github.com/barid/barid/schedule"
	"github.com/barid/barid/webhook"
)

// SessionID names a session. It is not the session's token.
type SessionID int64

// Session is somebody signed in to the console, or a one-time link that will sign them in.
type Session struct {
	ID     SessionID
	Link   bool
	Portal bool
	Actor  string
	// Issuer is the key that the session ends with, or zero after OIDC.
	Issuer    TokenHash
	Role      webhook.Role
	Account   webhook.AccountID
	Mode      webhook.Mode
	CreatedAt time.Time
	ExpiresAt time.Time
}

const sessionColumns = `id, link, portal, actor, issuer, role, account, mode, expires_at`

func scanSession(r row) (s Session, err error) {
	var issuer []byte
	var expires schedule.Instant
	err = r.Scan(&s.ID, &s.Link, &s.Portal, &s.Actor, &issuer, &s.Role, &s.Account, &s.Mode, &expires)
	copy(s.Issuer[:], issuer)
	s.CreatedAt, s.ExpiresAt = webhook.IDTime(s.ID), expires.Time()
	return s, err
}

// AddSession stores a session and gives it its id.
func (tx *Tx) AddSession(ctx context.Context, s *Session, hash TokenHash) error {
	s.ID = SessionID(tx.store.newIDs(1))
	if err := tx.useAccount(ctx, s.Account); err != nil {
		return err
	}
	insert := insertInto("sessions", sessionColumns+", hash", "")
	insert.add(s.ID, s.Link, s.Portal, s.Actor, s.Issuer[:], s.Role, s.Account, s.Mode, schedule.At(s.ExpiresAt), hash[:])
	return tx.db.run(ctx, insert)
}

func errNoSession() error { return webhook.NotFound("there is no such session; it may have ended") }

// SessionByHash returns the session or link that a token stands for, unless it has expired.
func (s *Store) SessionByHash(ctx context.Context, hash TokenHash) (Session, error) {
	query := sqlf(`SELECT `+sessionColumns+` FROM sessions WHERE hash = $1 AND expires_at + 0 > $2`, hash[:], s.instant())
	return readOne(ctx, s.db, query, scanSession, errNoSession())
}

// Sessions lists the sessions and links that have not expired, newest first.
func (s *Store) Sessions(ctx context.Context, p Paging) (page webhook.Page[Session], err error) {
	before, err := p.before()
	if err != nil {
		return page, err
	}
	query := sqlf(`SELECT `+sessionColumns+` FROM sessions WHERE id < $1 AND expires_at + 0 > $2 ORDER BY id DESC LIMIT $3`,
		before, s.instant(), p.size()+1)
	return readPage(ctx, s.db, p, query, scanSession, func(s Session) *webhook.Cursor { return cursorAt(s.ID) })
}

// DeleteSession ends a session or link. Of concurrent calls, one succeeds.
func (tx *Tx) DeleteSession(ctx context.Context, id SessionID) (Session, error) {
	return readOne(ctx, tx.db, sqlf(`DELETE FROM sessions WHERE id = $1 RETURNING `+sessionColumns, id), scanSession, errNoSession())
}
