package outbound

import (
	"errors"
	"net/netip"
	"slices"

	"github.com/barid/barid/webhook"
)

// Guard decides which addresses may be dialled. Merchants choose the URLs, so
// without it they could reach our own network through us. It does no I/O.
type Guard struct {
	// Allow lists the ranges that need be neither public nor reached by https.
	Allow []netip.Prefix
}

var (
	errNotPublic = errors.New("is not a public address; use a public one, or have the operator list its range in delivery.allow_networks")
	errNeedsTLS  = errors.New("must be reached by https in live mode; use an https URL, or have the operator list its range in delivery.allow_networks")
)

// CheckURL judges an endpoint's URL when it is saved. What a name stands for
// can change, so a name is judged each time that it is dialled instead.
func (g Guard) CheckURL(raw string, mode webhook.Mode) error {
	t, err := parseTarget(raw, mode)
	if err != nil {
		return webhook.Invalid("url", "%v", err)
	}
	if addr, notLiteral := netip.ParseAddr(t.host); notLiteral == nil {
		err = g.check(addr, t.plainLive)
	} else if t.plainLive && len(g.Allow) == 0 {
		err = errNeedsTLS // No address that it could resolve to would pass.
	}
	if err != nil {
		return webhook.Invalid("url", "%s %v", t.host, err)
	}
	return nil
}

// check judges one address. Its error continues a sentence that names the host.
func (g Guard) check(addr netip.Addr, plainLive bool) error {
	addr = addr.Unmap()
	switch {
	case within(g.Allow, addr):
		return nil
	case !public(addr):
		return errNotPublic
	case plainLive:
		return errNeedsTLS
	default:
		return nil
	}
}

var (
	nat64         = netip.MustParsePrefix("64:ff9b::/96")
	globalUnicast = netip.MustParsePrefix("2000::/3")

	notPublic = []netip.Prefix{
		netip.MustParsePrefix("0.0.0.0/8"),        // "this host"
		netip.MustParsePrefix("10.0.0.0/8"),       // private
		netip.MustParsePrefix("100.64.0.0/10"),    // carrier NAT
		netip.MustParsePrefix("127.0.0.0/8"),      // loopback
		netip.MustParsePrefix("168.63.129.16/32"), // Azure's host agent, which only looks public
		netip.MustParsePrefix("169.254.0.0/16"),   // link-local, with cloud metadata
		netip.MustParsePrefix("172.16.0.0/12"),    // private
		netip.MustParsePrefix("192.0.0.0/24"),     // protocol assignments
		netip.MustParsePrefix("192.0.2.0/24"),     // documentation
		netip.MustParsePrefix("192.88.99.0/24"),   // 6to4 relays
		netip.MustParsePrefix("192.168.0.0/16"),   // private
		netip.MustParsePrefix("198.18.0.0/15"),    // benchmarking
		netip.MustParsePrefix("198.51.100.0/24"),  // documentation
		netip.MustParsePrefix("203.0.113.0/24"),   // documentation
		netip.MustParsePrefix("224.0.0.0/3"),      // multicast, reserved and broadcast
		netip.MustParsePrefix("2001::/23"),        // protocol assignments, with Teredo
		netip.MustParsePrefix("2001:db8::/32"),    // documentation
		netip.MustParsePrefix("2002::/16"),        // 6to4, which can wrap any IPv4 address
		netip.MustParsePrefix("3fff::/20"),        // documentation
	}
)

// public reports whether addr is on the open Internet. IPv6 outside the one
// block that is handed out never is, so a new special range is refused unseen.
func public(addr netip.Addr) bool {
	if nat64.Contains(addr) {
		// An IPv6-only network reaches every IPv4 host this way.
		b := addr.As16()
		addr = netip.AddrFrom4([4]byte(b[12:]))
	}
	return (addr.Is4() || globalUnicast.Contains(addr)) && !within(notPublic, addr)
}

func within(ranges []netip.Prefix, addr netip.Addr) bool {
	return slices.ContainsFunc(ranges, func(p netip.Prefix) bool { return p.Contains(addr) })
}
