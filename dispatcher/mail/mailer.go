// Package mail tells a merchant's members, over SMTP, that an endpoint is
// failing or has been disabled. When to send and when to retry is the caller's.
package mail

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	netmail "net/mail"
	"net/netip"
	"net/textproto"
	"net/url"
	"slices"
	"strings"
	"time"

	gomail "github.com/wneessen/go-mail"
	"github.com/wneessen/go-mail/smtp"
)

// Timeout bounds one Send, from dialling to the server's last reply.
const Timeout = 30 * time.Second

// ErrRejected means that nobody got the mail, and that trying again will not help.
var ErrRejected = errors.New("the mail was refused for every recipient")

// Options configure a Mailer.
type Options struct {
	// URL is smtp://[user:password@]host[:port], which needs STARTTLS unless
	// the host is loopback, or smtps://…, which begins with TLS.
	URL       *url.URL
	From      string
	PublicURL string // the base of the link to the console
}

// Mailer sends notices. It is safe for concurrent use.
type Mailer struct {
	addr        string
	user        *url.Userinfo
	tls         *tls.Config
	implicitTLS bool
	startTLS    gomail.TLSPolicy
	from        *netmail.Address
	publicURL   string
	partial     partialSends
}

// New checks the options. It does not contact the server.
func New(o Options) (*Mailer, error) {
	if o.URL == nil || o.URL.Hostname() == "" || o.URL.Scheme != "smtp" && o.URL.Scheme != "smtps" {
		return nil, errors.New("smtp.url: write it as smtp://[user:password@]host:port or smtps://[user:password@]host:port")
	}
	from, err := netmail.ParseAddress(o.From)
	if err != nil {
		return nil, fmt.Errorf("smtp.from: %q is not an address; write one such as Payments <webhooks@example.com>", o.From)
	}
	host, port := o.URL.Hostname(), "587"
	m := &Mailer{
		user: o.URL.User, from: from, publicURL: o.PublicURL, startTLS: gomail.TLSMandatory,
		tls: &tls.Config{ServerName: host, MinVersion: tls.VersionTLS12},
	}
	switch addr, _ := netip.ParseAddr(host); {
	case o.URL.Scheme == "smtps":
		m.implicitTLS, m.startTLS, port = true, gomail.NoTLS, "465"
	case addr.IsLoopback() || strings.EqualFold(host, "localhost"):
		// A local relay often offers STARTTLS with a certificate that nobody trusts.
		m.startTLS = gomail.NoTLS
	}
	m.addr = net.JoinHostPort(host, cmp.Or(o.URL.Port(), port))
	return m, nil
}

// Send mails n to every recipient that the server takes. Any error but
// ErrRejected asks for another try with the same n.ID, which leaves out those
// whom this Mailer has already reached.
func (m *Mailer) Send(ctx context.Context, n Notice) error {
	to := addresses(n.To)
	if len(to) == 0 {
		return fmt.Errorf("%w: no address is valid", ErrRejected)
	}
	message, err := m.compose(n, to)
	if err != nil {
		return fmt.Errorf("compose mail: %w", err)
	}
	earlier := m.partial.get(n.ID)
	to = slices.DeleteFunc(to, func(addr string) bool { return slices.Contains(earlier.reached, addr) })

	ctx, cancel := context.WithTimeout(ctx, Timeout)
	defer cancel()
	client, err := m.dial(ctx)
	if err != nil {
		return fmt.Errorf("connect to SMTP server %s: %w", m.addr, cmp.Or(ctx.Err(), err))
	}
	reached, err := m.transact(client, to, message)
	_ = client.Quit() // The outcome is settled either way.
	if err != nil {
		err = fmt.Errorf("SMTP server %s: %w", m.addr, cmp.Or(ctx.Err(), err))
	}
	return m.partial.settle(n, reached, err)
}

// dial returns a session that is secured and signed in. Its socket closes when
// ctx ends, which go-mail by itself does not see to.
func (m *Mailer) dial(ctx context.Context) (*smtp.Client, error) {
	connect := func(context.Context, string, string) (net.Conn, error) {
		socket, err := new(net.Dialer).DialContext(ctx, "tcp", m.addr)
		if err != nil {
			return nil, err
		}
		context.AfterFunc(ctx, func() { _ = socket.Close() })
		if m.implicitTLS {
			return tls.Client(socket, m.tls), nil
		}
		return socket, nil
	}
	options := []gomail.Option{
		gomail.WithDialContextFunc(connect), gomail.WithTimeout(Timeout),
		gomail.WithTLSPolicy(m.startTLS), gomail.WithTLSConfig(m.tls),
	}
	if m.user != nil {
		// The line is encrypted or loopback by then, which go-mail cannot tell.
		password, _ := m.user.Password()
		options = append(options, gomail.WithUsername(m.user.Username()), gomail.WithPassword(password),
			gomail.WithOpportunisticSMTPAuth(gomail.SMTPAuthPlain, gomail.SMTPAuthLogin, gomail.SMTPAuthSCRAMSHA256, gomail.SMTPAuthCramMD5))
	}
	client, err := gomail.NewClient(m.tls.ServerName, options...)
	if err != nil {
		return nil, err
	}
	return client.DialToSMTPClientWithContext(ctx)
}

// transact returns who got the message, and an error if someone is still owed
// it. go-mail's own Send gives up on everyone at the first bad recipient.
func (m *Mailer) transact(client *smtp.Client, to []string, message *gomail.Msg) (reached []string, err error) {
	if err := client.Mail(path(m.from)); err != nil {
		return nil, err
	}
	var deferred, refused error
	for _, addr := range to {
		switch err := client.Rcpt(addr); {
		case err == nil:
			reached = append(reached, addr)
		case final(err):
			refused = err
		default:
			deferred = err
		}
	}
	if len(reached) == 0 {
		return nil, cmp.Or(deferred, errors.Join(ErrRejected, refused))
	}
	data, err := client.Data()
	if err == nil {
		_, err = message.WriteTo(data)
	}
	if err == nil {
		err = data.Close()
	}
	if final(err) {
		return nil, errors.Join(ErrRejected, err)
	} else if err != nil {
		return nil, err
	}
	return reached, deferred
}

// final reports whether the server refused for good. 530 asks us to sign in,
// which the operator can put right while the mail waits.
func final(err error) bool {
	reply, ok := errors.AsType[*textproto.Error](err)
	return ok && reply.Code/100 == 5 && reply.Code != 530
}

// addresses returns the valid ones among texts, once each, in angle brackets.
func addresses(texts []string) []string {
	var valid []string
	for _, text := range texts {
		if addr, err := netmail.ParseAddress(text); err == nil && !slices.Contains(valid, path(addr)) {
			valid = append(valid, path(addr))
		}
	}
	return valid
}

func path(addr *netmail.Address) string { return (&netmail.Address{Address: addr.Address}).String() }
