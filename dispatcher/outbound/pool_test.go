package outbound

import (
	"bufio"
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/barid/barid/e2e/testbed"
	"github.com/barid/barid/webhook"
)

func TestAThousandEventsShareTensOfConnections(t *testing.T) {
	t.Parallel()
	const senders = 20
	cert, roots := certificate(t, "shop.example", -time.Hour, time.Hour)
	for _, server := range []*receiver{serve(t, accept), serveTLS(t, cert, accept)} {
		s := newSender(t, Options{})
		s.dialer.roots = roots
		var running sync.WaitGroup
		for range senders {
			running.Go(func() {
				for range 1000 / senders {
					expect(t, send(t, s, request(named(server.URL, "shop.example"))), 200, "", "")
				}
			})
		}
		running.Wait()
		if server.requests.Load() != 1000 || server.connections.Load() > senders {
			t.Errorf("%s: %d requests on %d connections", server.URL, server.requests.Load(), server.connections.Load())
		}
	}
}

func TestABodyLongerThanTheExcerptDoesNotCostTheConnection(t *testing.T) {
	page := reply(200, "", strings.Repeat("a", webhook.MaxExcerptBytes+100))
	var connections atomic.Int64
	addr := listen(t, func(p peer) {
		connections.Add(1)
		for p.read() != nil {
			p.say(page)
		}
	})
	s := newSender(t, Options{})
	for range 10 {
		expect(t, send(t, s, request("http://"+addr)), 200, "", "")
	}
	if n := connections.Load(); n > 5 {
		t.Errorf("10 requests took %d connections", n)
	}
}

func TestNoAttemptIsSpentOnAReceiverThatClosesIdleConnections(t *testing.T) {
	t.Parallel()
	const idle = 20 * time.Millisecond
	var requests atomic.Int64
	addr := listen(t, func(p peer) {
		for p.read() != nil {
			requests.Add(1)
			p.say(okResponse)
			_ = p.SetReadDeadline(time.Now().Add(idle))
		}
	})
	s := newSender(t, Options{})
	for i := range 30 {
		expect(t, send(t, s, request("http://"+addr)), 200, "", "")
		time.Sleep(idle + time.Duration(i-20)*100*time.Microsecond)
	}
	if n := requests.Load(); n != 30 {
		t.Errorf("30 events made %d requests", n)
	}
}

func TestAConnectionThatClosesAsWeWriteIsReplaced(t *testing.T) {
	sideBySide(t, map[string]func(peer){
		"quietly":      func(peer) {},
		"with a reset": peer.reset,
		"with a 408":   func(p peer) { p.say(reply(408, "", "")) },
	}, func(t *testing.T, leave func(peer)) {
		addr := listen(t, func(p peer) {
			answers(okResponse)(p)
			p.read()
			leave(p)
		})
		s := newSender(t, Options{})
		for range 3 {
			expect(t, send(t, s, request("http://"+addr)), 200, "", "")
		}
	})
}

func TestAStrayResponseIsNotTakenForTheNextAnswer(t *testing.T) {
	cert, roots := certificate(t, "shop.example", -time.Hour, time.Hour)
	type row struct {
		scheme string
		writes []string
		late   bool // the stray one comes when the connection is idle
	}
	failed := reply(500, "", "")
	sideBySide(t, map[string]row{
		"in the same packet":   {"http", []string{failed + okResponse}, false},
		"later":                {"http", []string{failed}, true},
		"in the next record":   {"https", []string{failed, okResponse}, false},
		"later, and under TLS": {"https", []string{failed}, true},
	}, func(t *testing.T, c row) {
		idle, written := make(chan struct{}), make(chan struct{}, 2)
		addr := listen(t, func(p peer) {
			socket := &corked{Conn: p.Conn}
			if p.Conn = socket; c.scheme == "https" {
				p.Conn = tls.Server(socket, &tls.Config{Certificates: []tls.Certificate{cert}})
			}
			p.in = bufio.NewReader(p.Conn)
			p.read()
			socket.together(func() {
				for _, text := range c.writes {
					p.say(text)
				}
			})
			if <-idle; c.late {
				p.say(okResponse)
			}
			written <- struct{}{}
			p.hang()
		})
		s, r := newSender(t, Options{}), request(c.scheme+"://"+named(addr, "shop.example"))
		s.dialer.roots = roots
		expect(t, send(t, s, r), 500, webhook.CauseStatus, "")
		close(idle)
		<-written
		expect(t, send(t, s, r), 500, webhook.CauseStatus, "")
	})
}

// corked can send several writes as one packet.
type corked struct {
	net.Conn
	held *strings.Builder
}

func (c *corked) Write(b []byte) (int, error) {
	if c.held != nil {
		return c.held.Write(b)
	}
	return c.Conn.Write(b)
}

func (c *corked) together(write func()) {
	c.held = new(strings.Builder)
	write()
	_, _ = c.Conn.Write([]byte(c.held.String()))
	c.held = nil
}

func TestALiveEventDoesNotBorrowAPlainConnectionMadeForTestMode(t *testing.T) {
	server, s := serve(t, accept), newSender(t, Options{})
	r := request(server.URL)
	r.Event.Mode = webhook.Test
	expect(t, send(t, s, r), 200, "", "")
	s.dialer.guard = Guard{} // From here on, only a connection from the pool can get through.
	expect(t, send(t, s, r), 200, "", "")
	expect(t, send(t, s, request(server.URL)), 0, webhook.CauseBlocked, "")
}

func TestSocketsStayBoundedHoweverManyTheEndpoints(t *testing.T) {
	t.Parallel()
	const sockets = 4
	var open, inFlight atomic.Int64
	addr := listen(t, func(p peer) {
		open.Add(1)
		defer open.Add(-1)
		for p.read() != nil {
			if n := inFlight.Add(1); n > sockets {
				t.Errorf("%d requests in flight", n)
			}
			time.Sleep(time.Millisecond)
			inFlight.Add(-1)
			p.say(okResponse)
		}
	})
	s := newSender(t, Options{Sockets: sockets})
	var running sync.WaitGroup
	for i := range 100 {
		running.Go(func() {
			expect(t, send(t, s, request("http://"+named(addr, fmt.Sprintf("shop%d.example", i)))), 200, "", "")
		})
	}
	running.Wait()
	testbed.Eventually(t, "all but the idle sockets to close", func() bool { return open.Load() <= 2*sockets })
	s.Close()
	testbed.Eventually(t, "every socket to close", func() bool { return open.Load() == 0 })
	if s.pool.open != 0 {
		t.Errorf("the pool still counts %d sockets", s.pool.open)
	}
}

func TestIdleAndOldConnectionsAreClosed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(10)
		var closed atomic.Int64
		put := func(dialled time.Time) {
			p.reserve(1)
			p.put(&conn{dialled: dialled, abort: func() { closed.Add(1) }})
		}
		after := func(wait time.Duration, want int64) {
			t.Helper()
			time.Sleep(wait)
			if synctest.Wait(); closed.Load() != want {
				t.Fatalf("%d closed; want %d", closed.Load(), want)
			}
		}
		put(time.Now())
		after(maxIdle-time.Second, 0)
		put(time.Now())
		after(time.Second, 1)
		after(maxIdle, 2)
		put(time.Now().Add(-maxAge - time.Second))
		after(0, 3)
		put(time.Now())
		after(maxIdle, 4)
	})
}

func TestConnectionCloseIsHonoured(t *testing.T) {
	server := serve(t, func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Connection", "close") })
	s := newSender(t, Options{})
	expect(t, send(t, s, request(server.URL)), 200, "", "")
	if s.pool.open != 0 {
		t.Errorf("%d sockets were kept", s.pool.open)
	}
}
