package mail

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"log"
	"mime"
	"mime/multipart"
	"net"
	"net/http/httptest"
	netmail "net/mail"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/emersion/go-sasl"
	"github.com/emersion/go-smtp"
	gomail "github.com/wneessen/go-mail"
	"go.uber.org/goleak"

	"github.com/barid/barid/webhook"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// relay is a real SMTP server that can be told to refuse.
type relay struct {
	addr  string
	roots *x509.CertPool

	mu      sync.Mutex
	refusal map[string]int // by recipient, or "DATA"
	mails   []received
}

type received struct {
	to        []string
	raw       []byte
	encrypted bool
	login     string
}

type security int

const (
	plain security = iota
	startTLS
	implicitTLS
)

func startRelay(t *testing.T, how security) *relay {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	r := &relay{addr: listener.Addr().String(), roots: x509.NewCertPool(), refusal: map[string]int{}}
	server := smtp.NewServer(smtp.BackendFunc(func(c *smtp.Conn) (smtp.Session, error) {
		return &session{relay: r, conn: c}, nil
	}))
	server.AllowInsecureAuth, server.ErrorLog = true, log.New(io.Discard, "", 0)
	if how != plain {
		lender := httptest.NewTLSServer(nil) // for its certificate, which names example.com
		lender.Close()
		r.roots.AddCert(lender.Certificate())
		server.TLSConfig = &tls.Config{Certificates: lender.TLS.Certificates}
	}
	if how == implicitTLS {
		listener = tls.NewListener(listener, server.TLSConfig)
	}
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() {
		_ = server.Close()
		_ = listener.Close()
	})
	return r
}

// refuse sets the reply to a recipient or to "DATA". Code 0 accepts.
func (r *relay) refuse(what string, code int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.refusal[what] = code
}

func (r *relay) reply(what string) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if code := r.refusal[what]; code != 0 {
		return &smtp.SMTPError{Code: code, Message: "no"}
	}
	return nil
}

func (r *relay) received() []received {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.mails)
}

func (r *relay) expectReached(t *testing.T, want ...string) {
	t.Helper()
	var got []string
	for _, m := range r.received() {
		got = append(got, m.to...)
	}
	if !slices.Equal(got, want) {
		t.Fatalf("reached %q; want %q", got, want)
	}
}

type session struct {
	relay *relay
	conn  *smtp.Conn
	mail  received
}

func (*session) AuthMechanisms() []string { return []string{sasl.Plain} }

func (s *session) Auth(string) (sasl.Server, error) {
	return sasl.NewPlainServer(func(_, user, password string) error {
		s.mail.login = user + " " + password
		return nil
	}), nil
}

func (*session) Mail(string, *smtp.MailOptions) error { return nil }
func (*session) Reset()                               {}
func (*session) Logout() error                        { return nil }

func (s *session) Rcpt(to string, _ *smtp.RcptOptions) error {
	err := s.relay.reply(to)
	if err == nil {
		s.mail.to = append(s.mail.to, to)
	}
	return err
}

func (s *session) Data(r io.Reader) (err error) {
	if s.mail.raw, err = io.ReadAll(r); err != nil {
		return err
	}
	if err := s.relay.reply("DATA"); err != nil {
		return err
	}
	_, s.mail.encrypted = s.conn.TLSConnectionState()
	s.relay.mu.Lock()
	defer s.relay.mu.Unlock()
	s.relay.mails = append(s.relay.mails, s.mail)
	return nil
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newMailer(rawURL string) *Mailer {
	return must(New(Options{URL: must(url.Parse(rawURL)), From: "Payments <webhooks@pay.example>", PublicURL: "https://barid.example"}))
}

const (
	owner = "owner@shop.example"
	dev   = "dev@shop.example"
)

func notice(to ...string) Notice {
	return Notice{
		ID: "notice-1", To: to, Total: 1,
		Account:  webhook.Account{ID: "shop", Name: "متجر"},
		Endpoint: webhook.Endpoint{ID: 5, URL: "https://user:hunter2@shop.example/hook"},
		Failures: []Failure{{Event: 42, Type: "payment.succeeded", Cause: webhook.CauseTLS, Message: "The certificate expired."}},
	}
}

type letter struct {
	header              netmail.Header
	subject, text, html string
}

// deliver sends n, and returns it as a mail program would show it.
func deliver(t *testing.T, n Notice) letter {
	t.Helper()
	r := startRelay(t, plain)
	if err := newMailer("smtp://"+r.addr).Send(t.Context(), n); err != nil {
		t.Fatal(err)
	}
	r.expectReached(t, n.To...)
	message := must(netmail.ReadMessage(bytes.NewReader(r.received()[0].raw)))
	_, params, _ := mime.ParseMediaType(message.Header.Get("Content-Type"))
	parts := multipart.NewReader(message.Body, params["boundary"])
	next := func(kind string) string {
		part := must(parts.NextPart())
		if got := part.Header.Get("Content-Type"); !strings.HasPrefix(got, kind) {
			t.Errorf("got a part of %s; want %s", got, kind)
		}
		return string(must(io.ReadAll(part)))
	}
	subject := must(new(mime.WordDecoder).DecodeHeader(message.Header.Get("Subject")))
	return letter{message.Header, subject, next("text/plain"), next("text/html")}
}

func (l letter) expect(t *testing.T, subject string, phrases ...string) {
	t.Helper()
	if l.subject != subject {
		t.Errorf("got subject %q; want %q", l.subject, subject)
	}
	for _, phrase := range phrases {
		if !strings.Contains(l.text, phrase) || !strings.Contains(l.html, phrase) {
			t.Errorf("%q is not in both of\n%s\n%s", phrase, l.text, l.html)
		}
	}
}

func TestAMailNamesTheURLTypeAndCauseAndLinksToTheConsole(t *testing.T) {
	n := notice(owner, dev)
	l := deliver(t, n)
	l.expect(t, "A webhook to shop.example could not be delivered",
		"https://user:xxxxx@shop.example/hook", "payment.succeeded", n.Failures[0].Event.String(), "tls", "The certificate expired.",
		"متجر", "https://barid.example/console/endpoints/"+n.Endpoint.ID.String())
	if id := l.header.Get("Message-ID"); id != "<notice-1@pay.example>" {
		t.Errorf("got Message-ID %s", id)
	}
}

func TestADigestCountsWhatItDoesNotList(t *testing.T) {
	n := notice(owner)
	n.Failures, n.Total = slices.Repeat(n.Failures, 10), 250
	deliver(t, n).expect(t, "250 webhooks to shop.example could not be delivered", "And 240 more.")
}

func TestADisableMailSaysWhyAndHowToRecover(t *testing.T) {
	n := notice(owner)
	n.Disabled = true
	deliver(t, n).expect(t, "Webhooks to shop.example have been disabled", "accepted nothing", "enable the endpoint", "payment.succeeded")
	n.Endpoint.DisabledReason = webhook.DisabledGone
	deliver(t, n).expect(t, "Webhooks to shop.example have been disabled", "410 Gone")
}

func TestAMerchantsTextStaysText(t *testing.T) {
	n := notice(owner)
	n.ID = "1>\r\nBcc: spy@else.example"
	n.Account.Name = "Shop\r\nBcc: spy@else.example"
	n.Failures[0].Message = "<script>alert(1)</script>\r\n.\r\n\x1b[2J"
	l := deliver(t, n)
	if l.header.Get("Bcc") != "" || strings.Contains(l.html, "<script>") || strings.Contains(l.text, "\nBcc") || strings.Contains(l.text, "\x1b") {
		t.Errorf("got %+v", l)
	}
}

func TestOneBadRecipientDoesNotLoseTheMailForTheOthers(t *testing.T) {
	r := startRelay(t, plain)
	r.refuse(owner, 550)
	if err := newMailer("smtp://"+r.addr).Send(t.Context(), notice("not an address", owner, dev, dev)); err != nil {
		t.Fatal(err)
	}
	r.expectReached(t, dev)
}

func TestARecipientWhoWasPutOffGetsTheRetryAlone(t *testing.T) {
	r := startRelay(t, plain)
	m := newMailer("smtp://" + r.addr)
	r.refuse(owner, 450)
	if err := m.Send(t.Context(), notice(owner, dev)); err == nil || errors.Is(err, ErrRejected) {
		t.Fatalf("got %v; want a call for another try", err)
	}
	r.refuse(owner, 0)
	grown := notice(owner, dev)
	first := grown.Total
	if grown.Total += 4; m.Covers(grown) != first {
		t.Errorf("the retry covers %d failures, though one recipient heard of only %d", m.Covers(grown), first)
	}
	if err := m.Send(t.Context(), grown); err != nil {
		t.Fatal(err)
	}
	r.expectReached(t, dev, owner)
}

func TestOneFullMailboxDoesNotKeepANoticeAliveForever(t *testing.T) {
	r := startRelay(t, plain)
	m := newMailer("smtp://" + r.addr)
	r.refuse(owner, 452)
	for try := 1; try <= maxPartialTries; try++ {
		if err := m.Send(t.Context(), notice(owner, dev)); (err == nil) != (try == maxPartialTries) {
			t.Fatalf("try %d: %v", try, err)
		}
	}
	r.expectReached(t, dev)
}

func TestOnlyARefusalForGoodIsErrRejected(t *testing.T) {
	for _, c := range []struct {
		what  string
		code  int
		final bool
	}{{owner, 550, true}, {"DATA", 554, true}, {owner, 450, false}, {owner, 530, false}, {"DATA", 451, false}} {
		r := startRelay(t, plain)
		r.refuse(c.what, c.code)
		if err := newMailer("smtp://"+r.addr).Send(t.Context(), notice(owner)); err == nil || errors.Is(err, ErrRejected) != c.final {
			t.Errorf("%d to %s: got %v", c.code, c.what, err)
		}
	}
	if err := newMailer("smtp://"+startRelay(t, plain).addr).Send(t.Context(), notice("nobody")); !errors.Is(err, ErrRejected) {
		t.Errorf("no valid address: got %v", err)
	}
}

func TestTLSIsRequiredExceptToLoopback(t *testing.T) {
	for host, policy := range map[string]gomail.TLSPolicy{
		"mail.example": gomail.TLSMandatory, "10.0.0.1": gomail.TLSMandatory, "localhost.example": gomail.TLSMandatory,
		"127.0.0.1": gomail.NoTLS, "[::1]": gomail.NoTLS, "localhost": gomail.NoTLS,
	} {
		if got := newMailer("smtp://" + host).startTLS; got != policy {
			t.Errorf("%s: got %v", host, got)
		}
	}
}

func TestMailAndPasswordTravelOnlyOverTrustedTLS(t *testing.T) {
	for _, c := range []struct {
		name, scheme     string
		server           security
		trusted, arrives bool
	}{
		{"STARTTLS", "smtp", startTLS, true, true},
		{"smtps", "smtps", implicitTLS, true, true},
		{"no STARTTLS", "smtp", plain, true, false},
		{"untrusted STARTTLS", "smtp", startTLS, false, false},
		{"untrusted smtps", "smtps", implicitTLS, false, false},
	} {
		t.Run(c.name, func(t *testing.T) {
			r := startRelay(t, c.server)
			// A Mailer for a distant host, pointed at the relay.
			m := newMailer(c.scheme + "://barid:p%40ss@mail.example")
			m.addr, m.tls.ServerName, m.tls.RootCAs = r.addr, "example.com", x509.NewCertPool()
			if c.trusted {
				m.tls.RootCAs = r.roots
			}
			err := m.Send(t.Context(), notice(owner))
			got := r.received()
			if c.arrives && (err != nil || len(got) != 1 || !got[0].encrypted || got[0].login != "barid p@ss") {
				t.Errorf("got %v and %d mails; want one, encrypted and signed in", err, len(got))
			}
			if !c.arrives && (err == nil || errors.Is(err, ErrRejected) || len(got) != 0) {
				t.Errorf("got %v and %d mails; want the mail held back", err, len(got))
			}
		})
	}
}

func TestASilentServerHoldsUsOnlyUntilTheContextEnds(t *testing.T) {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	defer listener.Close()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	go func() {
		c := must(listener.Accept())
		defer c.Close()
		cancel()
		_, _ = io.Copy(io.Discard, c)
	}()
	if err := newMailer("smtp://"+listener.Addr().String()).Send(ctx, notice(owner)); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestBadOptionsNameTheirSetting(t *testing.T) {
	for setting, o := range map[string]Options{
		"smtp.url":  {URL: must(url.Parse("https://mail.example")), From: owner},
		"smtp.from": {URL: must(url.Parse("smtp://mail.example")), From: "Payments"},
	} {
		if _, err := New(o); err == nil || !strings.HasPrefix(err.Error(), setting) {
			t.Errorf("%s: got %v", setting, err)
		}
	}
}
