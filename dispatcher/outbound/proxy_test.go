package outbound

import (
	"bufio"
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/barid/barid/webhook"
)

// tunnelTo is a proxy's script. It reports each CONNECT, and leads it to the
// one address that it was given.
func tunnelTo(addr string, connects chan<- *http.Request) func(peer) {
	return func(p peer) {
		req := p.read()
		if req == nil || req.Method != http.MethodConnect {
			return
		}
		connects <- req
		if req.Host != addr {
			p.say(reply(502, "", ""))
			return
		}
		far, err := net.Dial("tcp", addr)
		if err != nil {
			return
		}
		p.say("HTTP/1.1 200 Connection established\r\n\r\n")
		go func() {
			_, _ = io.Copy(far, p.in)
			_ = far.Close()
		}()
		_, _ = io.Copy(p, far)
	}
}

func viaProxy(t *testing.T, addr string) *Sender {
	t.Helper()
	return newSender(t, Options{Proxy: &url.URL{Scheme: "http", Host: addr, User: url.UserPassword("barid", "hunter2")}})
}

func TestTheProxyIsGivenTheCheckedAddress(t *testing.T) {
	cert, roots := certificate(t, "shop.example", -time.Hour, time.Hour)
	check := func(_ http.ResponseWriter, req *http.Request) {
		if !strings.HasPrefix(req.Host, "shop.example:") || req.Header.Get("Proxy-Authorization") != "" {
			t.Errorf("the merchant got host %s and %v", req.Host, req.Header)
		}
	}
	for _, server := range []*receiver{serve(t, check), serveTLS(t, cert, check)} {
		connects := make(chan *http.Request, 3)
		s := viaProxy(t, listen(t, tunnelTo(server.Listener.Addr().String(), connects)))
		s.dialer.roots = roots
		for range 2 {
			expect(t, send(t, s, request(named(server.URL, "shop.example"))), 200, "", "")
		}
		s.dialer.guard = Guard{}
		expect(t, send(t, s, request(named(server.URL, "rebound.example"))), 0, webhook.CauseBlocked, "")
		if len(connects) != 1 {
			t.Fatalf("%d tunnels; want one, used twice", len(connects))
		}
		if auth := (<-connects).Header.Get("Proxy-Authorization"); auth != "Basic YmFyaWQ6aHVudGVyMg==" {
			t.Errorf("the proxy got %q", auth)
		}
	}
}

func TestAProxyCanItselfUseTLS(t *testing.T) {
	cert, roots := certificate(t, "proxy.example", -time.Hour, time.Hour)
	server := serve(t, accept)
	addr := listen(t, func(p peer) {
		p.Conn = tls.Server(p.Conn, &tls.Config{Certificates: []tls.Certificate{cert}})
		p.in = bufio.NewReader(p.Conn)
		tunnelTo(server.Listener.Addr().String(), make(chan *http.Request, 1))(p)
	})
	s := newSender(t, Options{Proxy: &url.URL{Scheme: "https", Host: addr}})
	s.dialer.proxy.tls.RootCAs, s.dialer.proxy.tls.ServerName = roots, "proxy.example"
	expect(t, send(t, s, request(server.URL)), 200, "", "")
}

// The proxy stands in for the network here: it dials nothing but the receiver.
func TestTheNextAddressIsTriedWhenOneFails(t *testing.T) {
	server, connects := serve(t, accept), make(chan *http.Request, 2)
	s := viaProxy(t, listen(t, tunnelTo(server.Listener.Addr().String(), connects)))
	s.dialer.lookup = resolvesTo(netip.MustParseAddr("127.0.0.2"), localhost)
	expect(t, send(t, s, request(named(server.URL, "shop.example"))), 200, "", "")
	if len(connects) != 2 {
		t.Errorf("%d addresses were tried", len(connects))
	}
}

func TestBlameIsSplitBetweenProxyAndMerchant(t *testing.T) {
	t.Parallel()
	const ours = webhook.Cause("")
	type row struct {
		proxy func(peer)
		cause webhook.Cause
	}
	onConnect := func(then func(peer)) func(peer) {
		return func(p peer) {
			if req := p.read(); req != nil && req.Method == http.MethodConnect {
				then(p)
			}
		}
	}
	var frozen atomic.Bool
	sideBySide(t, map[string]row{
		"the proxy is down":       {nil, ours},
		"the proxy is frozen":     {peer.hang, ours},
		"the proxy hangs up":      {answers(""), ours},
		"the proxy is overloaded": {answers(reply(503, "", "")), ours},
		"our password is wrong":   {answers(reply(407, "", "")), ours},
		"the proxy fails in mid-request": {func(p peer) {
			if frozen.Swap(true) {
				p.hang()
			}
			answers(okResponse)(p)
		}, ours},
		"the proxy's rules forbid it": {answers(reply(403, "", "")), webhook.CauseBlocked},
		"the merchant refuses":        {answers(reply(502, "", "")), webhook.CauseRefused},
		"the merchant refuses Squid":  {answers(reply(503, "X-Squid-Error: ERR_CONNECT_FAIL 111\r\n", "")), webhook.CauseRefused},
		"the proxy gives up on it":    {answers(reply(504, "", "")), webhook.CauseTimeout},
		"we give up before the proxy": {onConnect(peer.hang), webhook.CauseTimeout},
		"the merchant hangs up":       {onConnect(func(p peer) { p.say(okResponse) }), webhook.CauseReset},
	}, func(t *testing.T, c row) {
		server, addr := serve(t, accept), refusing(t)
		if c.proxy != nil {
			addr = listen(t, c.proxy)
		}
		s := viaProxy(t, addr)
		s.timeout = shortTimeout
		a, err := s.Send(t.Context(), request(server.URL))
		if a.Cause != c.cause || (err != nil) != (c.cause == ours) {
			t.Errorf("got cause %q and error %v; want cause %q", a.Cause, err, c.cause)
		}
		if err != nil && (!strings.Contains(err.Error(), "delivery.proxy_url") || strings.Contains(err.Error(), "hunter2")) {
			t.Errorf("the error should name the setting and not the password: %v", err)
		}
		if server.connections.Load() != 0 {
			t.Error("the proxy was bypassed")
		}
	})
}

func TestProxyThatFailsAtOneAddressAloneHasTheMerchantBlamed(t *testing.T) {
	server := serve(t, accept)
	var works atomic.Bool
	s := viaProxy(t, listen(t, func(p peer) {
		if works.Load() {
			tunnelTo(server.Listener.Addr().String(), make(chan *http.Request, 1))(p)
		} else {
			answers(reply(500, "", ""))(p)
		}
	}))
	dead := request("http://" + refusing(t))
	for range 2 {
		if a, err := s.Send(t.Context(), dead); err == nil {
			t.Fatalf("with no sign that the proxy works, the merchant got %+v", a)
		}
	}
	works.Store(true)
	expect(t, send(t, s, request(server.URL)), 200, "", "")
	works.Store(false)
	expect(t, send(t, s, dead), 0, webhook.CauseRefused, "could not connect")
}
