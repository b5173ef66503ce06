package outbound

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"sync"
	"time"

	"github.com/barid/barid/webhook"
)

// pingTimeout comes on top of an attempt's own time, and fits in a claim's lease.
const pingTimeout = 2 * time.Second

const maxDoubts = 1 << 16

// proxy is the operator's egress proxy. It is given addresses that the guard
// has passed, never names, and plain http is tunnelled like https.
type proxy struct {
	addr string
	auth string
	tls  *tls.Config // nil for an http proxy

	mu      sync.Mutex
	tunnels int // made so far
	// doubts holds, for each address that the proxy has just failed at, the tunnels made by then.
	doubts map[netip.AddrPort]int
}

func newProxy(u *url.URL) *proxy {
	if u == nil {
		return nil
	}
	p, port := &proxy{auth: basicAuth(u.User), doubts: map[netip.AddrPort]int{}}, "80"
	if u.Scheme == "https" {
		p.tls, port = &tls.Config{ServerName: u.Hostname(), MinVersion: tls.VersionTLS12}, "443"
	}
	p.addr = net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), port))
	return p
}

// tunnel returns a connection that leads to an address.
func (p *proxy) tunnel(ctx context.Context, to netip.AddrPort) (*conn, error) {
	c, err := p.dial(ctx)
	if err != nil {
		return nil, err
	}
	status, header, err := p.ask(ctx, c, http.MethodConnect, to.String(), to.String())
	if err == nil && status/100 == 2 {
		p.reached(to)
		return c, nil
	}
	c.abort()
	switch {
	case err != nil && ctx.Err() != nil:
		return nil, timeout(phaseConnect)
	case err != nil:
		return nil, p.fault(err)
	case status == http.StatusGatewayTimeout:
		return nil, timeout(phaseConnect)
	case status == http.StatusBadGateway,
		// A 503 is the proxy's own trouble, but Squid says it for 502.
		status == http.StatusServiceUnavailable && header.Get("X-Squid-Error") != "",
		status/100 == 5 && p.failsOnlyAt(to):
		return nil, fail(webhook.CauseRefused, "Our egress proxy could not connect to %s. Check that the server is running and that its firewall lets us in.", to)
	case status == http.StatusForbidden:
		return nil, fail(webhook.CauseBlocked, "Nothing was sent: the rules of our egress proxy (delivery.proxy_url) do not allow %s.", to)
	default:
		return nil, p.fault(fmt.Errorf("it answered CONNECT with %d", status))
	}
}

func (p *proxy) reached(to netip.AddrPort) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.tunnels++
	delete(p.doubts, to)
}

// failsOnlyAt notes a failure that may be the proxy's own, and reports whether
// it has made a tunnel elsewhere since it last failed at this address.
func (p *proxy) failsOnlyAt(to netip.AddrPort) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	before, doubted := p.doubts[to]
	if len(p.doubts) >= maxDoubts {
		clear(p.doubts)
	}
	if p.doubts[to] = p.tunnels; !doubted || before == p.tunnels {
		return false
	}
	delete(p.doubts, to) // The next attempt needs proof of its own.
	return true
}

// ping returns an error if the proxy is gone or frozen. From inside a tunnel
// that looks just like a merchant who hangs up or hangs, who would get the blame.
func (p *proxy) ping(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, pingTimeout)
	defer cancel()
	c, err := p.dial(ctx)
	if err != nil {
		return err
	}
	defer c.abort()
	// Any reaction will do, even a closed door.
	if _, _, err := p.ask(ctx, c, http.MethodOptions, "*", p.addr); err != nil && ctx.Err() != nil {
		return p.fault(ctx.Err())
	}
	return nil
}

func (p *proxy) dial(ctx context.Context) (*conn, error) {
	c, err := dialTCP(ctx, p.addr)
	if err != nil {
		return nil, p.fault(err)
	}
	if p.tls != nil {
		if err := c.startTLS(ctx, p.tls); err != nil {
			return nil, p.fault(err)
		}
	}
	return c, nil
}

// ask sends the proxy a request with no body. If ctx ends first, c is closed.
func (p *proxy) ask(ctx context.Context, c *conn, method, target, host string) (int, http.Header, error) {
	stop := context.AfterFunc(ctx, c.abort)
	defer stop()
	request := appendHeader([]byte(method+" "+target+" HTTP/1.1\r\n"), "Host", host)
	if p.auth != "" {
		request = appendHeader(request, "Proxy-Authorization", p.auth)
	}
	if _, err := c.Write(append(request, "\r\n"...)); err != nil {
		return 0, nil, err
	}
	r := newReader(c.Conn)
	defer r.release()
	head, err := r.head()
	if err != nil {
		return 0, nil, err
	}
	if !stop() {
		return 0, nil, ctx.Err()
	}
	return head.StatusCode, head.Header, nil
}

func (p *proxy) fault(err error) error {
	return fmt.Errorf("egress proxy %s (delivery.proxy_url): %w", p.addr, err)
}
