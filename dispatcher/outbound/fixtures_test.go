package outbound

import (
	"bufio"
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/barid/barid/webhook"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const (
	secret    webhook.Secret = "whsec_AAECAwQFBgcICQoLDA0ODxAREhMUFRYX"
	oldSecret webhook.Secret = "whsec_GBkaGxwdHh8gISIjJCUmJygpKissLS4v"

	// shortTimeout is for attempts that are meant to time out. It leaves a busy
	// machine the time to get to the phase that hangs.
	shortTimeout = 2 * time.Second

	okResponse = "HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n"
)

var (
	localhost     = netip.MustParseAddr("127.0.0.1")
	allowLoopback = Guard{Allow: []netip.Prefix{netip.MustParsePrefix("127.0.0.0/8")}}
)

// newSender returns a Sender that may dial loopback, where every name resolves.
func newSender(t *testing.T, o Options) *Sender {
	t.Helper()
	o.Guard = allowLoopback
	s := NewSender(o)
	s.dialer.lookup = resolvesTo(localhost)
	s.oversleep = 10 * time.Second // A busy machine may freeze any test for less.
	t.Cleanup(s.Close)
	return s
}

func resolvesTo(addrs ...netip.Addr) func(context.Context, string, string) ([]netip.Addr, error) {
	return func(context.Context, string, string) ([]netip.Addr, error) { return addrs, nil }
}

// named swaps the loopback address in a URL for a name.
func named(url, name string) string { return strings.Replace(url, localhost.String(), name, 1) }

func request(url string) Request {
	return Request{
		URL: url, Secrets: []webhook.Secret{secret}, Profile: webhook.XPay, Delivery: 7, Number: 1,
		Event: &webhook.Event{
			ID: 42, Mode: webhook.Live, Type: "payment.succeeded", APIVersion: "v1",
			Payload: webhook.Payload(`{"z":7615917337495251231, "a":10.10,"s":"<a>&ñ😊 دفعة\u0000\ud800"}`),
		},
	}
}

func send(t *testing.T, s *Sender, r Request) webhook.Attempt {
	t.Helper()
	a, err := s.Send(t.Context(), r)
	if err != nil {
		t.Errorf("Send blamed us: %v", err)
	}
	return a
}

// expect checks an outcome. Status 0 stands for none.
func expect(t *testing.T, a webhook.Attempt, status int, cause webhook.Cause, phrase string) {
	t.Helper()
	got := 0
	if a.StatusCode != nil {
		got = *a.StatusCode
	}
	if got != status || a.Cause != cause || !strings.Contains(a.Message, phrase) {
		t.Errorf("got status %d, cause %q, message %q; want %d, %q and %q", got, a.Cause, a.Message, status, cause, phrase)
	}
}

// receiver is a net/http server that counts what it sees.
type receiver struct {
	*httptest.Server
	requests, connections atomic.Int64
}

func unstarted(t *testing.T, handler http.HandlerFunc) *receiver {
	t.Helper()
	r := new(receiver)
	r.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		r.requests.Add(1)
		handler(w, req)
	}))
	r.Config.ErrorLog = log.New(io.Discard, "", 0)
	r.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			r.connections.Add(1)
		}
	}
	t.Cleanup(r.Close)
	return r
}

func serve(t *testing.T, handler http.HandlerFunc) *receiver {
	t.Helper()
	r := unstarted(t, handler)
	r.Start()
	return r
}

func serveTLS(t *testing.T, cert tls.Certificate, handler http.HandlerFunc) *receiver {
	t.Helper()
	r := unstarted(t, handler)
	r.TLS = &tls.Config{Certificates: []tls.Certificate{cert}}
	r.StartTLS()
	return r
}

func accept(http.ResponseWriter, *http.Request) {}

// certificate makes a self-signed certificate, and a pool that trusts it.
func certificate(t *testing.T, name string, from, until time.Duration) (tls.Certificate, *x509.CertPool) {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		t.Fatal(err)
	}
	template := &x509.Certificate{DNSNames: []string{name}, NotBefore: time.Now().Add(from), NotAfter: time.Now().Add(until)}
	der, err := x509.CreateCertificate(rand.Reader, template, template, &key.PublicKey, key)
	if err != nil {
		t.Fatal(err)
	}
	leaf, err := x509.ParseCertificate(der)
	if err != nil {
		t.Fatal(err)
	}
	roots := x509.NewCertPool()
	roots.AddCert(leaf)
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key}, roots
}

// peer is the far end of a connection, for doing what net/http will not.
type peer struct {
	net.Conn
	in   *bufio.Reader
	done <-chan struct{}
}

// read takes one whole request, or returns nil when the connection ends.
func (p peer) read() *http.Request {
	req, err := http.ReadRequest(p.in)
	if err != nil {
		return nil
	}
	_, _ = io.Copy(io.Discard, req.Body)
	return req
}

func (p peer) say(text string) bool {
	_, err := io.WriteString(p, text)
	return err == nil
}

func (p peer) hang() { <-p.done }

func (p peer) reset() { _ = p.Conn.(*net.TCPConn).SetLinger(0) }

// drip sends a byte every 20 ms until the other end gives up.
func (p peer) drip() {
	for p.say("a") {
		time.Sleep(20 * time.Millisecond)
	}
}

// listen runs script on every connection, closes it afterwards, and returns the address.
func listen(t *testing.T, script func(peer)) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	var running sync.WaitGroup
	running.Go(func() {
		for {
			c, err := listener.Accept()
			if err != nil {
				return
			}
			context.AfterFunc(t.Context(), func() { _ = c.Close() })
			running.Go(func() {
				script(peer{c, bufio.NewReader(c), t.Context().Done()})
				_ = c.Close()
			})
		}
	})
	t.Cleanup(func() {
		_ = listener.Close()
		running.Wait()
	})
	return listener.Addr().String()
}

// answers is a script that gives one request a fixed answer.
func answers(text string) func(peer) {
	return func(p peer) {
		p.read()
		p.say(text)
	}
}

// refusing returns an address that takes no connections. It is the near end of
// one that stays open, so no other server can be given the port meanwhile.
func refusing(t *testing.T) string {
	t.Helper()
	holder := net.Dialer{LocalAddr: &net.TCPAddr{IP: localhost.AsSlice()}}
	c, err := holder.Dial("tcp", listen(t, peer.hang))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = c.Close() })
	return c.LocalAddr().String()
}

// sideBySide runs cases that mostly wait all at once, which t.Parallel would
// not do on a machine with few cores.
func sideBySide[Case any](t *testing.T, cases map[string]Case, run func(*testing.T, Case)) {
	t.Helper()
	var running sync.WaitGroup
	for name, c := range cases {
		running.Go(func() { t.Run(name, func(t *testing.T) { run(t, c) }) })
	}
	running.Wait()
}
