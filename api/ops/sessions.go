package ops

import (
	"context"
	"time"

	"github.com/barid/barid/store"
	"github.com/barid/barid/webhook"
)

// LinkPath is where the console takes a one-time link, whose token is in the
// query parameter token.
const LinkPath = "/console/link"

const (
	sessionLife     = 12 * time.Hour
	consoleLinkLife = 15 * time.Minute
)

// SignedIn is a new session. Only the hash of its token is kept.
type SignedIn struct {
	Token     string
	ExpiresAt time.Time
}

// PortalLink returns a link that signs one of an account's people in, once, as
// a merchant within c's mode. ttl is a duration, or empty for the default.
func (s *Service) PortalLink(ctx context.Context, c Caller, account webhook.AccountID, ttl string) (webhook.PortalLink, error) {
	life, err := parseSpan("ttl", ttl, "15m", "24h")
	if err == nil && life == 0 {
		err = webhook.Invalid("ttl", "must be more than zero, such as 15m")
	}
	if err := first(c.requireIn(IssuePortal, account), err); err != nil {
		return webhook.PortalLink{}, err
	}
	guest := c.session()
	guest.Portal, guest.Actor, guest.Role, guest.Account = true, c.Name+" (portal)", webhook.RoleMerchant, account
	return s.addLink(ctx, c, guest, life, webhook.ActionPortalLink)
}

// ConsoleLink returns a link that signs in once, with the authority of c's key.
func (s *Service) ConsoleLink(ctx context.Context, c Caller) (webhook.PortalLink, error) {
	if err := c.Require(Read); err != nil {
		return webhook.PortalLink{}, err
	}
	if c.Session != 0 {
		return webhook.PortalLink{}, webhook.Forbidden("a session cannot renew itself; use a key")
	}
	return s.addLink(ctx, c, c.session(), consoleLinkLife, webhook.ActionConsoleLink)
}

func (c Caller) session() store.Session {
	return store.Session{Actor: c.Name, Issuer: c.issuer, Role: c.Role, Account: c.Account, Mode: c.Mode}
}

func (s *Service) addLink(ctx context.Context, c Caller, link store.Session, life time.Duration, action webhook.AuditAction) (webhook.PortalLink, error) {
	token := newToken()
	link.Link, link.ExpiresAt = true, s.Now().Add(life).Truncate(time.Millisecond)
	err := s.store.Update(ctx, func(tx *store.Tx) error {
		if err := tx.AddSession(ctx, &link, hashToken(token)); err != nil {
			return err
		}
		return c.auditSession(ctx, tx, action, link)
	})
	if err != nil {
		return webhook.PortalLink{}, err
	}
	return webhook.PortalLink{URL: s.options.PublicURL + LinkPath + "?token=" + token, ExpiresAt: link.ExpiresAt}, nil
}

func (c Caller) auditSession(ctx context.Context, tx *store.Tx, action webhook.AuditAction, session store.Session) error {
	target := session.Actor
	if session.Portal {
		target = string(session.Account)
	}
	return c.audit(ctx, tx, webhook.AuditRecord{Action: action, Target: target, Account: session.Account, Mode: session.Mode})
}

// RedeemLink exchanges the token of a portal or console link for a session, once.
func (s *Service) RedeemLink(ctx context.Context, token string) (SignedIn, error) {
	hash := hashToken(token)
	spent := webhook.Unauthorized("this link has been used or has expired; ask for a new one")
	link, err := s.store.SessionByHash(ctx, hash)
	if err := hidden(err, func() bool { return link.Link }, spent); err != nil {
		return SignedIn{}, err
	}
	in, err := s.signIn(ctx, link, func(tx *store.Tx) error {
		_, err := tx.DeleteSession(ctx, link.ID)
		return err
	})
	if isNotFound(err) { // Another request was quicker.
		return SignedIn{}, spent
	}
	return in, err
}

// SignInWithKey starts a session that has a key's authority and ends with it.
func (s *Service) SignInWithKey(ctx context.Context, key string) (SignedIn, error) {
	c, err := s.Authenticate(ctx, key)
	if err := first(err, c.Require(Read)); err != nil {
		return SignedIn{}, err
	}
	return s.signIn(ctx, c.session(), nil)
}

// SignInAs starts a session for a member of staff whom an identity provider has vouched for.
func (s *Service) SignInAs(ctx context.Context, email string, role webhook.Role) (SignedIn, error) {
	if email == "" || checkLine("email", email, maxEmailBytes) != nil || role != webhook.RoleAdmin && role != webhook.RoleSupport {
		return SignedIn{}, webhook.Forbidden("only admin and support staff with an email address can sign in this way")
	}
	return s.signIn(ctx, store.Session{Actor: email, Role: role}, nil)
}

// signIn starts a session, in one transaction with before if that is given.
func (s *Service) signIn(ctx context.Context, session store.Session, before func(*store.Tx) error) (SignedIn, error) {
	session.Link, session.ExpiresAt = false, s.Now().Add(sessionLife)
	if _, err := s.callerOf(ctx, session); err != nil {
		return SignedIn{}, err
	}
	token := newToken()
	err := s.store.Update(ctx, func(tx *store.Tx) error {
		if before != nil {
			if err := before(tx); err != nil {
				return err
			}
		}
		return tx.AddSession(ctx, &session, hashToken(token))
	})
	if err != nil {
		return SignedIn{}, err
	}
	return SignedIn{Token: token, ExpiresAt: session.ExpiresAt}, nil
}

// Session returns the caller that holds a session's token.
func (s *Service) Session(ctx context.Context, token string) (Caller, error) {
	session, err := s.store.SessionByHash(ctx, hashToken(token))
	if err := hidden(err, func() bool { return !session.Link }, webhook.Unauthorized("the session has ended; sign in again")); err != nil {
		return Caller{}, err
	}
	return s.callerOf(ctx, session)
}

// callerOf fails once the session's key is revoked, or is no longer the admin key.
func (s *Service) callerOf(ctx context.Context, session store.Session) (Caller, error) {
	var issuer Caller
	if session.Issuer != (store.TokenHash{}) {
		var err error
		if issuer, err = s.holder(ctx, session.Issuer); err != nil {
			return Caller{}, err
		}
	}
	return Caller{
		Name: session.Actor, Role: session.Role, Account: session.Account, Mode: session.Mode,
		Key: issuer.Key, Session: session.ID, Portal: session.Portal, issuer: session.Issuer,
	}, nil
}

// SignOut ends c's own session.
func (s *Service) SignOut(ctx context.Context, c Caller) error {
	err := s.store.Update(ctx, func(tx *store.Tx) error {
		_, err := tx.DeleteSession(ctx, c.Session)
		return err
	})
	if isNotFound(err) {
		return nil
	}
	return err
}

// Sessions lists the sessions and unused links that have not expired, newest first.
func (s *Service) Sessions(ctx context.Context, c Caller, p store.Paging) (page webhook.Page[store.Session], err error) {
	if err := first(c.Require(Administer), checkPaging(&p)); err != nil {
		return page, err
	}
	return s.store.Sessions(ctx, p)
}

// RevokeSession ends a session or an unused link, at once and on every node.
func (s *Service) RevokeSession(ctx context.Context, c Caller, id store.SessionID) error {
	if err := c.Require(Administer); err != nil {
		return err
	}
	return s.store.Update(ctx, func(tx *store.Tx) error {
		session, err := tx.DeleteSession(ctx, id)
		if err != nil {
			return err
		}
		return c.auditSession(ctx, tx, webhook.ActionRevokeSession, session)
	})
}
