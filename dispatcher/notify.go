package dispatcher

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/barid/barid/dispatcher/mail"
	"github.com/barid/barid/store"
	"github.com/barid/barid/webhook"
)

const (
	mailPoll  = time.Second
	mailLease = mail.Timeout + 20*time.Second
	// A mail that fails is tried again after firstMailRetry, then at doubling gaps.
	firstMailRetry = 2 * time.Second
	lastMailRetry  = 10 * time.Minute
)

// sendMail handles one mail that is due.
func (d *Dispatcher) sendMail(ctx context.Context) (time.Duration, error) {
	m, err := d.Store.TakeMail(ctx, mailLease)
	if m == nil || err != nil {
		return mailPoll, err
	}
	// A stop waits for the mail: cut short, it might go out twice.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), mailLease)
	defer cancel()
	fate, handled, err := d.tell(ctx, m)
	if err != nil {
		d.metrics.mail.WithLabelValues(mailPostponed).Inc()
		wait := min(firstMailRetry<<min(m.Tries-1, 16), lastMailRetry)
		return 0, errors.Join(fmt.Errorf("mail about %s: %w", m.Endpoint, err), d.Store.PostponeMail(ctx, m, wait))
	}
	d.metrics.mail.WithLabelValues(string(fate)).Inc()
	d.Log.InfoContext(ctx, "mail", "endpoint", m.Endpoint, "disabled", m.Disabled, "fate", fate)
	for {
		if err := d.Store.FinishMail(ctx, m, fate, handled); err == nil || !sleep(ctx, retryPause) {
			return 0, err
		}
	}
}

// tell sends m if anyone wants it, and returns how many of its failures are
// handled. Any others are in the next mail, for some recipients a second time.
func (d *Dispatcher) tell(ctx context.Context, m *store.Mail) (fate store.MailFate, handled int, err error) {
	e, err := d.Store.Endpoint(ctx, m.Endpoint)
	if err != nil {
		return "", 0, err
	}
	account, err := d.Store.Account(ctx, e.Account)
	switch {
	case err != nil:
		return "", 0, err
	case e.Status == webhook.Deleted, !m.Disabled && (account.MuteFailureEmails || e.Status != webhook.Enabled):
		return store.MailUnwanted, m.Total, nil
	case d.Mailer == nil || len(account.Recipients()) == 0:
		return store.MailNobodyTold, m.Total, nil
	}
	notice := mail.Notice{
		ID: fmt.Sprintf("%s.%t.%d", e.ID, m.Disabled, m.Previous), To: account.Recipients(),
		Account: account, Endpoint: e.Endpoint, Disabled: m.Disabled, Total: m.Total,
	}
	for _, f := range m.Failures {
		notice.Failures = append(notice.Failures, mail.Failure(f))
	}
	handled = d.Mailer.Covers(notice)
	if err = d.Mailer.Send(ctx, notice); errors.Is(err, mail.ErrRejected) {
		return store.MailNobodyTold, handled, nil
	}
	return store.MailSent, handled, err
}
