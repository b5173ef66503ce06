package outbound

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/netip"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/barid/barid/webhook"
)

func TestAMisbehavingReceiverGetsACauseAndNoStatus(t *testing.T) {
	t.Parallel()
	type row struct {
		scheme string
		script func(peer)
		cause  webhook.Cause
		phrase string
	}
	sideBySide(t, map[string]row{
		"hangs":                  {"http", peer.hang, webhook.CauseTimeout, "waiting for the response"},
		"hangs in the handshake": {"https", peer.hang, webhook.CauseTimeout, "TLS handshake"},
		"drips its headers": {"http", func(p peer) {
			answers("HTTP/1.1 200 OK\r\nX-")(p)
			p.drip()
		}, webhook.CauseTimeout, "reading the response's headers"},
		"resets": {"http", func(p peer) {
			p.read()
			p.reset()
		}, webhook.CauseReset, "before any response"},
		"hangs up":                  {"http", answers(""), webhook.CauseReset, "before any response"},
		"hangs up in the handshake": {"https", func(p peer) { _, _ = p.in.Peek(1) }, webhook.CauseReset, "TLS handshake"},
		"hangs up in its headers":   {"http", answers("HTTP/1.1 200 OK\r\n"), webhook.CauseReset, "middle of"},
		"does not speak HTTP":       {"http", answers("SSH-2.0-OpenSSH\r\n"), webhook.CauseReset, "not valid HTTP"},
		"sends huge headers":        {"http", answers(reply(200, strings.Repeat("X: y\r\n", 1e5), "")), webhook.CauseReset, "longer than"},
		"only ever says continue":   {"http", answers(strings.Repeat("HTTP/1.1 100 Continue\r\n\r\n", 1e4)), webhook.CauseReset, "longer than"},
		"does not speak TLS": {"https", func(p peer) {
			p.say(okResponse)
			p.hang()
		}, webhook.CauseTLS, "does not speak TLS"},
	}, func(t *testing.T, c row) {
		a := send(t, newSender(t, Options{Timeout: shortTimeout}), request(c.scheme+"://"+listen(t, c.script)))
		expect(t, a, 0, c.cause, c.phrase)
		if c.cause == webhook.CauseTimeout && a.DurationMS < shortTimeout.Milliseconds() {
			t.Errorf("gave up after %d ms", a.DurationMS)
		}
	})
}

func TestAReceiverThatStopsReadingTimesOutWhileSending(t *testing.T) {
	near, far := net.Pipe() // It has no buffer, where a socket's could swallow any payload.
	defer far.Close()
	deadline := time.Now().Add(10 * time.Millisecond)
	_ = near.SetDeadline(deadline)
	r := request("https://shop.example")
	target, _ := parseTarget(r.URL, webhook.Live)
	p, _ := newPost(&r, target, "Barid", deadline)
	if _, err := (&conn{Conn: near}).roundTrip(&p, deadline); err == nil || !strings.Contains(err.Error(), "while sending") {
		t.Errorf("got %v", err)
	}
}

func TestAClosedPortIsRefused(t *testing.T) {
	expect(t, send(t, newSender(t, Options{}), request("http://"+refusing(t))), 0, webhook.CauseRefused, "refused the connection")
}

func TestABadCertificateIsNamedAndGetsNoRequest(t *testing.T) {
	const day = 24 * time.Hour
	for _, c := range []struct {
		phrase, name string
		from, until  time.Duration
		trusted      bool
	}{
		{"expired on", "shop.example", -2 * day, -day, true},
		{"not valid until", "shop.example", day, 2 * day, true},
		{`does not match shop.example: it is for "other.example"`, "other.example", -day, day, true},
		{"not trusted", "shop.example", -day, day, false},
	} {
		s := newSender(t, Options{})
		cert, roots := certificate(t, c.name, c.from, c.until)
		if s.dialer.roots = roots; !c.trusted {
			_, s.dialer.roots = certificate(t, "another-root.example", -day, day)
		}
		server := serveTLS(t, cert, accept)
		expect(t, send(t, s, request(named(server.URL, "shop.example"))), 0, webhook.CauseTLS, c.phrase)
		if server.requests.Load() != 0 {
			t.Errorf("%s: the request was sent", c.phrase)
		}
	}
}

func TestAServerWithTermsThatWeCannotMeetIsATLSFailure(t *testing.T) {
	cert, roots := certificate(t, "shop.example", -time.Hour, time.Hour)
	for phrase, config := range map[string]*tls.Config{
		"TLS 1.2 or later":   {MinVersion: tls.VersionTLS10, MaxVersion: tls.VersionTLS11},
		"client certificate": {ClientAuth: tls.RequireAnyClientCert},
	} {
		config.Certificates = []tls.Certificate{cert}
		addr := listen(t, func(p peer) {
			_ = tls.Server(p.Conn, config).HandshakeContext(t.Context())
			p.hang()
		})
		s := newSender(t, Options{})
		s.dialer.roots = roots
		expect(t, send(t, s, request("https://"+named(addr, "shop.example"))), 0, webhook.CauseTLS, phrase)
	}
}

func TestAFailedLookupIsExplainedWithoutNamingOurResolver(t *testing.T) {
	for phrase, err := range map[string]error{
		"no address for shop.example": &net.DNSError{Err: "no such host", Server: "our-resolver", IsNotFound: true},
		"lookup of shop.example":      &net.DNSError{Err: "server misbehaving", Server: "our-resolver"},
	} {
		s := newSender(t, Options{})
		s.dialer.lookup = func(context.Context, string, string) ([]netip.Addr, error) { return nil, err }
		a := send(t, s, request("https://shop.example"))
		expect(t, a, 0, webhook.CauseDNS, phrase)
		if strings.Contains(a.Message, "our-resolver") {
			t.Errorf("said %q", a.Message)
		}
	}
}

func TestTheDeadlineCoversTheLookup(t *testing.T) {
	s := newSender(t, Options{Timeout: 20 * time.Millisecond})
	s.dialer.lookup = func(ctx context.Context, _, _ string) ([]netip.Addr, error) {
		<-ctx.Done()
		return nil, ctx.Err()
	}
	expect(t, send(t, s, request("https://shop.example")), 0, webhook.CauseTimeout, "looking up")
}

func TestADeadlineThatPassesWhileWeAreFrozenIsOurFault(t *testing.T) {
	t.Parallel()
	const timeout = 20 * time.Millisecond
	s := NewSender(Options{Guard: allowLoopback, Timeout: timeout})
	defer s.Close()
	s.dialer.lookup = func(context.Context, string, string) ([]netip.Addr, error) {
		time.Sleep(maxOversleep + 2*timeout) // deaf to the deadline, as a frozen process is
		return []netip.Addr{localhost}, nil
	}
	if a, err := s.Send(t.Context(), request(named(serve(t, accept).URL, "shop.example"))); err == nil {
		t.Errorf("the merchant was blamed: %s: %s", a.Cause, a.Message)
	}
}

func TestRunningOutOfSocketsIsOurFault(t *testing.T) {
	to := netip.AddrPortFrom(localhost, 443)
	dialError := func(err error) error { return &net.OpError{Op: "dial", Err: os.NewSyscallError("socket", err)} }
	for _, err := range []error{
		explainConnect(dialError(syscall.EMFILE), to),
		explainConnect(dialError(syscall.EADDRNOTAVAIL), to),
		explainLookup(&net.DNSError{Err: dialError(syscall.EMFILE).Error()}, "shop.example", false),
	} {
		if _, theirs := errors.AsType[*failure](err); theirs {
			t.Errorf("the merchant was blamed: %v", err)
		}
	}
	for err, cause := range map[error]webhook.Cause{syscall.EHOSTUNREACH: webhook.CauseRefused, syscall.ETIMEDOUT: webhook.CauseTimeout} {
		if f, theirs := errors.AsType[*failure](explainConnect(dialError(err), to)); !theirs || f.cause != cause {
			t.Errorf("%v: got %v; want cause %s", err, f, cause)
		}
	}
}
