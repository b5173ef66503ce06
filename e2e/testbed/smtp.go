package testbed

import (
	"io"
	"log"
	"mime"
	"mime/multipart"
	"mime/quotedprintable"
	"net/mail"
	"net/textproto"
	"slices"
	"strings"
	"sync"

	"github.com/emersion/go-smtp"
)

// Mail is a message that an [SMTP] server accepted.
type Mail struct {
	From    string   // from the envelope
	To      []string // from the envelope
	Header  mail.Header
	Subject string // decoded
	Text    string // the body, or its first part, decoded
}

// SMTP is a mail server that accepts and records every well-formed message.
type SMTP struct {
	Addr string // host:port, the same after a restart

	mu    sync.Mutex
	stop  func()
	mails []Mail
}

// StartSMTP starts a mail server.
func StartSMTP() (*SMTP, error) {
	addr, err := FreeAddr()
	if err != nil {
		return nil, err
	}
	s := &SMTP{Addr: addr, stop: func() {}}
	return s, s.Restart()
}

// Settings points barid at the server.
func (s *SMTP) Settings() Settings {
	return Settings{"smtp.url": "smtp://" + s.Addr, "smtp.from": "webhooks@platform.example"}
}

// MailsTo returns the messages accepted so far for an address, oldest first.
func (s *SMTP) MailsTo(address string) []Mail {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(s.mails), func(m Mail) bool { return !slices.Contains(m.To, address) })
}

// Stop cuts open connections and refuses new ones. The record stays.
func (s *SMTP) Stop() {
	s.mu.Lock()
	stop := s.stop
	s.mu.Unlock()
	stop()
}

// Restart stops the server if it is running, and listens again.
func (s *SMTP) Restart() error {
	s.Stop()
	listener, err := Listen(s.Addr)
	if err != nil {
		return err
	}
	server := smtp.NewServer(smtp.BackendFunc(func(*smtp.Conn) (smtp.Session, error) {
		return &smtpSession{server: s}, nil
	}))
	server.Domain = "localhost"
	server.MaxMessageBytes = 1 << 20
	server.ErrorLog = log.New(io.Discard, "", 0)
	go func() { _ = server.Serve(listener) }()

	s.mu.Lock()
	defer s.mu.Unlock()
	s.stop = func() {
		_ = server.Close()
		_ = listener.Close() // in case Serve has yet to take it
	}
	return nil
}

type smtpSession struct {
	server *SMTP
	from   string
	to     []string
}

func (s *smtpSession) Mail(from string, _ *smtp.MailOptions) error {
	s.from = from
	return nil
}

func (s *smtpSession) Rcpt(to string, _ *smtp.RcptOptions) error {
	s.to = append(s.to, to)
	return nil
}

func (s *smtpSession) Data(r io.Reader) error {
	message, err := mail.ReadMessage(r)
	if err != nil {
		return err
	}
	m := Mail{From: s.from, To: s.to, Header: message.Header}
	if m.Subject, err = new(mime.WordDecoder).DecodeHeader(message.Header.Get("Subject")); err != nil {
		return err
	}
	if m.Text, err = firstPart(textproto.MIMEHeader(message.Header), message.Body); err != nil {
		return err
	}
	s.server.mu.Lock()
	defer s.server.mu.Unlock()
	s.server.mails = append(s.server.mails, m)
	return nil
}

func (s *smtpSession) Reset()        { s.from, s.to = "", nil }
func (s *smtpSession) Logout() error { return nil }

func firstPart(header textproto.MIMEHeader, body io.Reader) (string, error) {
	if _, params, _ := mime.ParseMediaType(header.Get("Content-Type")); params["boundary"] != "" {
		part, err := multipart.NewReader(body, params["boundary"]).NextRawPart()
		if err != nil {
			return "", err
		}
		return firstPart(part.Header, part)
	}
	if strings.EqualFold(header.Get("Content-Transfer-Encoding"), "quoted-printable") {
		body = quotedprintable.NewReader(body)
	}
	text, err := io.ReadAll(body)
	return string(text), err
}
