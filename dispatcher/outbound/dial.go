package outbound

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net/netip"
	"slices"
	"time"

	"github.com/barid/barid/webhook"
)

const (
	// socketsPerDial is two because a lookup asks for A and AAAA side by side.
	socketsPerDial = 2
	// maxAddresses is how many of a name's addresses one attempt tries.
	maxAddresses = 6
)

// dialer makes connections, and only to addresses that the guard allows.
type dialer struct {
	guard    Guard
	proxy    *proxy // nil to connect directly
	lookup   func(ctx context.Context, network, host string) ([]netip.Addr, error)
	roots    *x509.CertPool // nil for the system's
	sessions tls.ClientSessionCache
}

func (d *dialer) dial(ctx context.Context, o origin, deadline time.Time) (*conn, error) {
	ctx, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	addrs, err := d.resolve(ctx, o)
	if err != nil {
		return nil, err
	}
	c, err := d.connectAny(ctx, addrs, o.port, deadline)
	if err != nil {
		return nil, err
	}
	c.origin = o
	if !o.tls {
		return c, nil
	}
	err = c.startTLS(ctx, &tls.Config{
		ServerName:         o.host,
		RootCAs:            d.roots,
		MinVersion:         tls.VersionTLS12,
		NextProtos:         []string{"http/1.1"},
		ClientSessionCache: d.sessions,
		// A request is of no use until it is whole, so send it in few records.
		DynamicRecordSizingDisabled: true,
	})
	if err != nil {
		return nil, explainHandshake(err, o.host)
	}
	return c, nil
}

// resolve returns the allowed addresses of o. These very ones are dialled, so
// a name cannot give the guard one answer and the socket another.
func (d *dialer) resolve(ctx context.Context, o origin) ([]netip.Addr, error) {
	literal, err := netip.ParseAddr(o.host)
	addrs := []netip.Addr{literal}
	if err != nil {
		if addrs, err = d.lookup(ctx, "ip", o.host); err != nil || len(addrs) == 0 {
			return nil, explainLookup(err, o.host, ctx.Err() != nil)
		}
	}
	var allowed []netip.Addr
	for _, addr := range addrs {
		if err = d.guard.check(addr, o.plainLive); err == nil {
			allowed = append(allowed, addr.Unmap())
		}
	}
	if len(allowed) == 0 {
		// The address stays unsaid: it would let a merchant read our private DNS.
		return nil, fail(webhook.CauseBlocked, "Nothing was sent: %s %v.", o.host, err)
	}
	// IPv4 goes first, because a forgotten AAAA record is a common fault. The
	// last address is kept in any case, for networks that have only IPv6.
	slices.SortStableFunc(allowed, func(a, b netip.Addr) int { return cmp.Compare(a.BitLen(), b.BitLen()) })
	if len(allowed) > maxAddresses {
		allowed = slices.Delete(allowed, maxAddresses-1, len(allowed)-1)
	}
	return allowed, nil
}

// connectAny tries each address in turn, with an equal share of the time that
// is left. If all fail it reports the first.
func (d *dialer) connectAny(ctx context.Context, addrs []netip.Addr, port uint16, deadline time.Time) (*conn, error) {
	var first error
	for i, addr := range addrs {
		share, cancel := context.WithTimeout(ctx, time.Until(deadline)/time.Duration(len(addrs)-i))
		c, err := d.connect(share, netip.AddrPortFrom(addr, port))
		cancel()
		if _, theirs := errors.AsType[*failure](err); !theirs {
			return c, err
		}
		first = cmp.Or(first, err)
	}
	return nil, first
}

func (d *dialer) connect(ctx context.Context, to netip.AddrPort) (*conn, error) {
	if d.proxy != nil {
		return d.proxy.tunnel(ctx, to)
	}
	c, err := dialTCP(ctx, to.String())
	if err != nil {
		return nil, explainConnect(err, to)
	}
	return c, nil
}

// startTLS wraps c in TLS, or closes it.
func (c *conn) startTLS(ctx context.Context, config *tls.Config) error {
	secured := tls.Client(c.Conn, config)
	c.Conn = secured
	err := secured.HandshakeContext(ctx)
	if err != nil {
		c.abort()
	}
	return err
}
