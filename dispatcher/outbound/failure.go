package outbound

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/barid/barid/webhook"
)

const maxMessageBytes = 1 << 10

// failure is an attempt that got no status, through no fault of ours. Every
// other error in this package is ours.
type failure struct {
	cause   webhook.Cause
	message string
	silent  bool // the other end stopped talking, as it would if our proxy died
}

func (f *failure) Error() string { return f.message }

func fail(cause webhook.Cause, format string, args ...any) *failure {
	return &failure{cause: cause, message: clean(fmt.Sprintf(format, args...), maxMessageBytes)}
}

// phase is a step of an attempt, worded to follow "Timed out".
type phase string

const (
	phaseLookup    phase = "while looking up the host name. Check that the domain's name servers answer."
	phaseConnect   phase = "while connecting. The server may be down, or a firewall may be dropping our packets."
	phaseHandshake phase = "during the TLS handshake. The server took the connection, but may be overloaded or may not speak https on this port."
	phaseWrite     phase = "while sending the request. The server took the connection, but stopped reading."
	phaseWait      phase = "while waiting for the response. The request was sent, and may have been processed. The handler should answer first and do slow work afterwards."
	phaseHead      phase = "while reading the response's headers. The server began to answer, but too slowly."
)

func timeout(in phase) *failure {
	return &failure{cause: webhook.CauseTimeout, message: "Timed out " + string(in), silent: in != phaseLookup}
}

func timedOut(err error) bool {
	netErr, ok := errors.AsType[net.Error](err)
	return ok && netErr.Timeout()
}

func hungUp(err error) bool {
	_, broken := errors.AsType[syscall.Errno](err)
	return broken || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)
}

// exhausted reports whether this machine had no room for another socket. It
// goes by the text, which is all that net.DNSError keeps of the reason.
func exhausted(err error) bool {
	return slices.ContainsFunc([]syscall.Errno{syscall.EMFILE, syscall.ENFILE, syscall.ENOBUFS, syscall.ENOMEM},
		func(errno syscall.Errno) bool { return strings.HasSuffix(err.Error(), errno.Error()) })
}

// explainLookup does not quote err, which names our resolver.
func explainLookup(err error, host string, late bool) error {
	dnsErr, _ := errors.AsType[*net.DNSError](err)
	switch {
	case err == nil || dnsErr != nil && dnsErr.IsNotFound:
		return fail(webhook.CauseDNS, "DNS has no address for %s. Check the URL's spelling, and that the domain has not expired.", host)
	case exhausted(err):
		return fmt.Errorf("out of sockets: %w", err)
	case late:
		return timeout(phaseLookup)
	default:
		return fail(webhook.CauseDNS, "The DNS lookup of %s failed. Check that the domain's name servers answer.", host)
	}
}

func explainConnect(err error, to netip.AddrPort) error {
	switch {
	// For IPv6, EADDRNOTAVAIL means that we have no such network, not that ports ran out.
	case exhausted(err), errors.Is(err, syscall.EADDRNOTAVAIL) && to.Addr().Is4():
		return fmt.Errorf("out of sockets: %w", err)
	case timedOut(err):
		return timeout(phaseConnect)
	case errors.Is(err, syscall.ECONNREFUSED):
		return fail(webhook.CauseRefused, "%s refused the connection. Check that the server is running, and listens on that port.", to)
	case errors.Is(err, syscall.ECONNRESET):
		return errHungUp
	default:
		return fail(webhook.CauseRefused, "%s cannot be reached. Check that the address is right, and that its firewall lets us in.", to)
	}
}

func explainHandshake(err error, host string) *failure {
	if invalid, ok := errors.AsType[x509.CertificateInvalidError](err); ok && invalid.Reason == x509.Expired {
		if from := invalid.Cert.NotBefore; from.After(time.Now()) {
			return fail(webhook.CauseTLS, "The server's certificate is not valid until %s.", from.UTC().Format(time.RFC3339))
		}
		return fail(webhook.CauseTLS, "The server's certificate expired on %s. Renew it.", invalid.Cert.NotAfter.UTC().Format(time.DateOnly))
	}
	if wrong, ok := errors.AsType[x509.HostnameError](err); ok {
		if names := wrong.Certificate.DNSNames; len(names) > 0 {
			return fail(webhook.CauseTLS, "The server's certificate does not match %s: it is for %.100q. Correct the URL or the certificate.", host, names[0])
		}
		return fail(webhook.CauseTLS, "The server's certificate does not match %s. Correct the URL or the certificate.", host)
	}
	if _, ok := errors.AsType[x509.UnknownAuthorityError](err); ok {
		return fail(webhook.CauseTLS, "The server's certificate is not trusted. It may be self-signed, or the server may not be sending its intermediate certificates.")
	}
	if _, ok := errors.AsType[tls.RecordHeaderError](err); ok {
		return fail(webhook.CauseTLS, "The server does not speak TLS on this port. Check the URL's scheme and port.")
	}
	switch {
	case timedOut(err):
		return timeout(phaseHandshake)
	case hungUp(err):
		return &failure{cause: webhook.CauseReset, silent: true,
			message: "The connection was closed during the TLS handshake. Check that the server has https set up for this host name."}
	default:
		return fail(webhook.CauseTLS, "The TLS handshake failed (%.200q). The server must offer TLS 1.2 or later and HTTP/1.1, with a valid certificate.", err)
	}
}

var errHungUp = &failure{cause: webhook.CauseReset, silent: true,
	message: "The connection was closed before any response came. The server may have crashed or restarted, or a firewall cut it off."}

// explainSilence explains an error that came in place of a response's first byte.
func explainSilence(err error) *failure {
	if timedOut(err) {
		return timeout(phaseWait)
	}
	// Under TLS 1.3 a server that wants a client certificate says so only now.
	if op, ok := errors.AsType[*net.OpError](err); ok && op.Op == "remote error" {
		return fail(webhook.CauseTLS, "The server ended the TLS session (%v). It must not require a client certificate.", op.Err)
	}
	return errHungUp
}

// explainBadHead does not quote err, which may quote an echoed credential. A
// line that the deadline cut short reads as malformed, so late decides first.
func explainBadHead(err error, tooLong, late bool) *failure {
	switch {
	case late || timedOut(err):
		return timeout(phaseHead)
	case tooLong:
		return fail(webhook.CauseReset, "The response's headers were longer than %d KiB, so we closed the connection.", maxHeadBytes>>10)
	case hungUp(err):
		return &failure{cause: webhook.CauseReset, silent: true,
			message: "The connection was closed in the middle of the response's headers. The server may have crashed."}
	default:
		return fail(webhook.CauseReset, "The answer was not valid HTTP/1.1, so we closed the connection. Check the URL's scheme and port.")
	}
}
