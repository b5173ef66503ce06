package store

import (
	"context"
	"encoding/json"
	"time"

	"github.com/barid/barid/schedule"
	"github.com/barid/barid/webhook"
)

const (
	digestEvery = time.Hour
	// maxListedFailures bounds the failures that one mail names.
	maxListedFailures = 10
)

// Mail is what an endpoint's members have yet to be told.
type Mail struct {
	Endpoint webhook.EndpointID
	// Disabled tells a notice of that from a digest of failures.
	Disabled bool
	// Failures holds the newest few of Total.
	Failures []MailedFailure
	Total    int
	// Tries counts this try too.
	Tries int
	// Previous is when the mail before it was handled. It tells this mail from others.
	Previous schedule.Instant
}

// MailedFailure is a delivery's last attempt, as a mail names it.
type MailedFailure struct {
	Event   webhook.EventID   `json:"event"`
	Type    webhook.EventType `json:"type"`
	Cause   webhook.Cause     `json:"cause"`
	Message string            `json:"message"`
}

// queueMail adds failures to an endpoint's next mail. The caller holds the catalog's lock.
func (tx *Tx) queueMail(ctx context.Context, endpoint webhook.EndpointID, disabled bool, failures []*Outcome) error {
	if len(failures) == 0 {
		return nil
	}
	var listed []MailedFailure
	earlier := []byte("[]")
	query := sqlf(`SELECT failures FROM mail WHERE endpoint = $1 AND disabled = $2`, endpoint, disabled)
	if err := tx.db.run(ctx, query.into(&earlier)); err != nil {
		return err
	}
	if err := json.Unmarshal(earlier, &listed); err != nil {
		return err
	}
	for _, o := range failures {
		listed = append([]MailedFailure{{o.Event, o.Content.Type, o.Attempt.Cause, o.Attempt.Message}}, listed[:min(len(listed), maxListedFailures-1)]...)
	}
	text, err := json.Marshal(listed)
	if err != nil {
		return err
	}
	return tx.db.run(ctx, sqlf(`INSERT INTO mail (endpoint, disabled, total, failures, due, tries, handled_at, nobody_told)
		VALUES ($1, $2, $3, $4, $5, 0, 0, false)
		ON CONFLICT (endpoint, disabled) DO UPDATE SET total = mail.total + excluded.total, failures = excluded.failures`,
		endpoint, disabled, len(failures), string(text), tx.now))
}

// TakeMail claims a mail that is due, or returns nil. Unless the caller
// finishes or postpones it, it is due again after the lease.
func (s *Store) TakeMail(ctx context.Context, lease time.Duration) (*Mail, error) {
	var m Mail
	now := s.instant()
	next := sqlf(`SELECT endpoint, disabled FROM mail WHERE total > 0 AND due <= $1 ORDER BY due LIMIT 1`, now)
	if err := s.db.run(ctx, next.into(&m.Endpoint, &m.Disabled)); err != nil || m.Endpoint == 0 {
		return nil, err
	}
	var failures []byte
	err := s.db.write(ctx, sqlf(`UPDATE mail SET due = $1, tries = tries + 1 WHERE endpoint = $2 AND disabled = $3 AND total > 0 AND due <= $4
		RETURNING total, failures, tries, handled_at`, now.Add(lease), m.Endpoint, m.Disabled, now).into(&m.Total, &failures, &m.Tries, &m.Previous))
	if err != nil || m.Total == 0 { // Another worker was quicker.
		return nil, err
	}
	err = json.Unmarshal(failures, &m.Failures)
	m.Failures = m.Failures[:min(len(m.Failures), m.Total)]
	return &m, err
}

// MailFate is how a mail was handled.
type MailFate string

// The fates of a mail.
const (
	MailSent       MailFate = "sent"
	MailUnwanted   MailFate = "unwanted" // muted, or about a deleted endpoint
	MailNobodyTold MailFate = "nobody_told"
)

// FinishMail marks so many of a mail's failures as handled. After a digest is
// sent, further failures wait an hour.
func (s *Store) FinishMail(ctx context.Context, m *Mail, fate MailFate, handled int) error {
	now := s.instant()
	due := now
	if fate == MailSent && !m.Disabled {
		due = now.Add(digestEvery)
	}
	return s.db.write(ctx, sqlf(`UPDATE mail SET total = total - $1, due = $2, tries = 0, handled_at = $3, nobody_told = $4
		WHERE endpoint = $5 AND disabled = $6 AND handled_at = $7`, handled, due, now, fate == MailNobodyTold, m.Endpoint, m.Disabled, m.Previous))
}

// PostponeMail has a mail tried again after a wait.
func (s *Store) PostponeMail(ctx context.Context, m *Mail, wait time.Duration) error {
	return s.db.write(ctx, sqlf(`UPDATE mail SET due = $1 WHERE endpoint = $2 AND disabled = $3 AND handled_at = $4`,
		s.instant().Add(wait), m.Endpoint, m.Disabled, m.Previous))
}

// MailBacklog counts the mails that are due or being retried.
func (s *Store) MailBacklog(ctx context.Context) (n int, err error) {
	err = s.db.run(ctx, sqlf(`SELECT count(*) FROM mail WHERE total > 0 AND (tries > 0 OR due <= $1)`, s.instant()).into(&n))
	return n, err
}
