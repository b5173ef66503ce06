package configs

import (
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/mail"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/barid/barid/webhook"
)

func parseText(text string) (string, error) {
	if text == "" {
		return "", errors.New("is empty; give a value or remove it")
	}
	return text, nil
}

func oneOf[T ~string](choices ...T) parser[T] {
	return func(text string) (T, error) {
		if !slices.Contains(choices, T(text)) {
			return "", fmt.Errorf("%.40q is not one of %q", text, choices)
		}
		return T(text), nil
	}
}

func parseBool(text string) (bool, error) {
	word, err := oneOf("true", "false")(strings.ToLower(text))
	return word == "true", err
}

func parseLogLevel(text string) (level slog.Level, err error) {
	if _, err := oneOf("debug", "info", "warn", "error")(strings.ToLower(text)); err != nil {
		return 0, err
	}
	err = level.UnmarshalText([]byte(text))
	return level, err
}

func countUpTo(most int) parser[int] {
	return func(text string) (int, error) {
		n, err := strconv.Atoi(text)
		if err != nil || n < 1 || n > most {
			return 0, fmt.Errorf("%.40q is not a whole number from 1 to %d", text, most)
		}
		return n, nil
	}
}

// durationIn takes its bounds as text, to show them as a user would write them.
func durationIn(least, most string) parser[time.Duration] {
	low, _ := webhook.ParseDuration(least)
	high, _ := webhook.ParseDuration(most)
	return func(text string) (time.Duration, error) {
		d, err := webhook.ParseDuration(text)
		if err == nil && (d < low || d > high) {
			err = fmt.Errorf("%.40q is out of range; write a duration from %s to %s", text, least, most)
		}
		return d, err
	}
}

func parseAPIVersion(text string) (string, error) {
	if !webhook.ValidAPIVersion(text) {
		return "", errors.New("write 1 to 64 printable ASCII characters, such as v1")
	}
	return text, nil
}

func parseListen(text string) (string, error) {
	if _, port, err := net.SplitHostPort(text); err != nil || !validPort(port) {
		return "", fmt.Errorf("%.60q is not host:port; write 127.0.0.1:8080, or :8080 for every interface", text)
	}
	return text, nil
}

func validPort(text string) bool {
	_, err := strconv.ParseUint(text, 10, 16)
	return err == nil
}

func parseNetwork(text string) (netip.Prefix, error) {
	network, err := netip.ParsePrefix(text)
	switch {
	case err != nil:
		return network, fmt.Errorf("%.60q is not a CIDR range; write 10.1.0.0/16, or 10.1.2.3/32 for one address", text)
	case network.Addr().Is4In6():
		return network, fmt.Errorf("%s would match nothing; write it as a plain IPv4 range", network)
	case network != network.Masked():
		// Guessing between the host and its network could open the guard too far.
		return network, fmt.Errorf("%s is ambiguous; write %s for the range or %s/%d for the address",
			network, network.Masked(), network.Addr(), network.Addr().BitLen())
	}
	return network, nil
}

func parseSender(text string) (string, error) {
	if _, err := mail.ParseAddress(text); err != nil {
		return "", fmt.Errorf("%.60q is not a mail address; write webhooks@example.com or Example <webhooks@example.com>", text)
	}
	return text, nil
}

func parseEmail(text string) (string, error) {
	if address, err := mail.ParseAddress(text); err != nil || address.Address != text {
		return "", fmt.Errorf("%.60q is not a bare mail address, such as ops@example.com", text)
	}
	return text, nil
}

// parseURL keeps url.Parse's error to itself, since that quotes the password.
func parseURL(text string, schemes ...string) (*url.URL, error) {
	u, err := url.Parse(text)
	if err != nil || u.Fragment != "" || strings.Contains(u.Path, "@") {
		return nil, errors.New("is not a URL; check the host and port, and percent-encode any / ? # or % in the password")
	}
	if !slices.Contains(schemes, u.Scheme) || !strings.HasPrefix(text, u.Scheme+"://") {
		return nil, fmt.Errorf("must start with %s://", strings.Join(schemes, ":// or "))
	}
	return u, nil
}

// serverURL reads a URL that names a host.
func serverURL(schemes ...string) parser[*url.URL] {
	return func(text string) (*url.URL, error) {
		u, err := parseURL(text, schemes...)
		if err == nil && (u.Hostname() == "" || u.Port() != "" && !validPort(u.Port())) {
			return nil, fmt.Errorf("needs a host and a port up to 65535, as in %s://host:port", u.Scheme)
		}
		return u, err
	}
}

// parseDatabaseURL lets the host be absent, as it is for a Unix socket.
func parseDatabaseURL(text string) (string, error) {
	_, err := parseURL(text, "postgres", "postgresql")
	return text, err
}

func parseRedisURL(text string) (string, error) {
	u, err := serverURL("redis", "rediss", "redis-sentinel", "rediss-sentinel")(text)
	if err == nil && strings.HasSuffix(u.Scheme, "-sentinel") && u.Query().Get("master_name") == "" {
		err = errors.New("a Sentinel URL names its master, as in redis-sentinel://host:26379?master_name=mymaster")
	}
	return text, err
}

func parsePublicURL(text string) (string, error) {
	u, err := serverURL("https", "http")(text)
	if err != nil {
		return "", err
	}
	origin := u.Scheme + "://" + u.Host
	if strings.TrimRight(text, "/") != origin {
		return "", errors.New("write only the scheme, host and port, as in https://webhooks.example.com")
	}
	return origin, nil
}

// parseIssuer keeps the text as it is, since a token must match it exactly.
func parseIssuer(text string) (string, error) {
	u, err := serverURL("https", "http")(text)
	if err == nil && u.Scheme == "http" && u.Hostname() != "localhost" && !net.ParseIP(u.Hostname()).IsLoopback() {
		err = errors.New("must start with https://, unless the provider is on loopback")
	}
	return text, err
}
