package outbound

import (
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/net/idna"

	"github.com/barid/barid/webhook"
)

const maxURLBytes = 2048

// origin is what two requests must have in common to share a connection.
type origin struct {
	host string // ASCII, lower case, no brackets
	port uint16
	tls  bool
	// plainLive marks a live event over http. The guard is stricter with those,
	// so they cannot borrow a connection that was made for test mode.
	plainLive bool
}

// target is an endpoint's URL, taken apart.
type target struct {
	origin
	url *url.URL
}

// parseTarget's errors never quote the URL, which may hold a password.
func parseTarget(raw string, mode webhook.Mode) (target, error) {
	if len(raw) > maxURLBytes {
		return target{}, fmt.Errorf("is longer than %d bytes; shorten it", maxURLBytes)
	}
	if !utf8.ValidString(raw) || strings.ContainsFunc(raw, invisible) {
		return target{}, errors.New("has a space or an invisible character; remove it, or percent-encode it")
	}
	u, err := url.Parse(raw)
	if err != nil || u.Scheme != "https" && u.Scheme != "http" || u.Hostname() == "" {
		return target{}, errors.New("must look like https://shop.example/webhooks, with any special character in a password percent-encoded")
	}
	t := target{url: u, origin: origin{port: 443, tls: true}}
	if u.Scheme == "http" {
		t.origin = origin{port: 80, plainLive: mode == webhook.Live}
	}
	if text := u.Port(); text != "" {
		port, err := strconv.ParseUint(text, 10, 16)
		if err != nil || port == 0 {
			return target{}, errors.New("must have a port from 1 to 65535")
		}
		t.port = uint16(port)
	}
	t.host, err = parseHost(u.Hostname())
	return t, err
}

// Destination is where a URL leads, however it is spelled.
type Destination struct {
	Host, Path, Query string
	Port              uint16
	TLS               bool
}

// DestinationOf takes apart a URL as a send would. One that cannot be sent to
// equals only itself.
func DestinationOf(raw string) Destination {
	t, err := parseTarget(raw, webhook.Test)
	if err != nil {
		return Destination{Path: raw}
	}
	if addr, err := netip.ParseAddr(t.host); err == nil {
		t.host = addr.Unmap().String()
	}
	return Destination{strings.TrimSuffix(t.host, "."), strings.TrimPrefix(t.url.Path, "/"), t.url.RawQuery, t.port, t.tls}
}

func invisible(r rune) bool { return r == ' ' || !unicode.IsPrint(r) }

func notASCII(r rune) bool { return r >= utf8.RuneSelf }

// parseHost returns the one spelling of a host that is judged and dialled.
func parseHost(host string) (string, error) {
	if strings.ContainsFunc(host, notASCII) {
		ascii, err := idna.Lookup.ToASCII(host)
		if err != nil {
			return "", errBadHost
		}
		host = ascii
	}
	host = strings.ToLower(host)
	if isDomainName(host) {
		return host, nil
	}
	if addr, err := netip.ParseAddr(host); err != nil || addr.Zone() != "" {
		return "", errBadHost
	}
	return host, nil
}

func isDomainName(host string) bool {
	var label string
	for label = range strings.SplitSeq(strings.TrimSuffix(host, "."), ".") {
		if label == "" || len(label) > 63 || strings.ContainsFunc(label, notInLabel) {
			return false
		}
	}
	// Some resolvers read 2130706433, 0x7f.1 and 0177.0.0.1 as addresses, and
	// no top-level domain begins with a digit.
	return (label[0] < '0' || label[0] > '9') && len(host) <= 254
}

var errBadHost = errors.New("must have as its host a domain name, four decimal numbers with dots between, or an IPv6 address in brackets with no zone")

func notInLabel(r rune) bool {
	return (r < 'a' || r > 'z') && (r < '0' || r > '9') && r != '-' && r != '_'
}

// appendRequestLine appends the request line and the Host header.
func (t target) appendRequestLine(b []byte) []byte {
	b = append(b, "POST "...)
	for _, c := range []byte(t.url.RequestURI()) {
		if c < utf8.RuneSelf {
			b = append(b, c)
		} else { // net/url escapes the path, but leaves the query as it was typed.
			b = fmt.Appendf(b, "%%%02X", c)
		}
	}
	b = append(b, " HTTP/1.1\r\nHost: "...)
	if strings.Contains(t.host, ":") {
		b = append(append(append(b, '['), t.host...), ']')
	} else {
		b = append(b, t.host...)
	}
	if port := t.url.Port(); port != "" {
		b = append(append(b, ':'), port...)
	}
	return append(b, "\r\n"...)
}
