package faults

import (
	"bytes"
	"hash/maphash"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/barid/barid/webhook"
)

const (
	hookPath = "/hook"
	// slowAnswer keeps requests in flight at any moment, well inside the timeout.
	slowAnswer = 400 * time.Millisecond
	dripEvery  = 100 * time.Millisecond
)

var bodySeed = maphash.MakeSeed()

// A merchant is the server behind one endpoint. It logs each request and
// answers as its conduct says.
type merchant struct {
	*endpoint
	url    string
	ledger *ledger
	skew   time.Duration // of its clock, which agrees with the database's

	// mu is held across a rotation, since a new secret signs before we hear of it.
	mu      sync.RWMutex
	secrets []webhook.Secret

	open atomic.Int32 // requests that it has yet to answer
}

func (m *merchant) listen(t *testing.T) {
	server := httptest.NewUnstartedServer(m)
	server.Config.ErrorLog = slog.NewLogLogger(slog.DiscardHandler, slog.LevelError)
	if m.conduct(0, 1) == badCertificate {
		server.StartTLS() // with a certificate that nobody trusts
	} else {
		server.Start()
	}
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	m.url = server.URL + hookPath
}

func (m *merchant) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	body, err := io.ReadAll(req.Body)
	if err != nil {
		return // the sender died part way, so nothing was received
	}
	a := m.read(req, body)
	a.open = int16(m.open.Add(1))
	defer m.open.Add(-1)
	m.ledger.with(func(r *run) { r.arrivals = append(r.arrivals, a) })
	m.conduct(int(a.number), int(a.attempt)).give(w, req)
}

// read leaves zero what it cannot make out, which the checker then finds wrong.
func (m *merchant) read(req *http.Request, body []byte) arrival {
	a := arrival{at: m.ledger.now(), body: maphash.Bytes(bodySeed, body), astray: req.RequestURI != hookPath}
	_ = a.event.UnmarshalText([]byte(req.Header.Get("Barid-Event-Id")))
	_ = a.delivery.UnmarshalText([]byte(req.Header.Get("Barid-Delivery-Id")))
	attempt, _ := strconv.Atoi(req.Header.Get("Barid-Attempt"))
	_, rest, _ := bytes.Cut(body, []byte(payloadStart))
	digits, _, _ := bytes.Cut(rest, []byte(","))
	number, _ := strconv.Atoi(string(digits))
	a.attempt, a.number, a.intact = int8(attempt), int32(number), bytes.Contains(body, payloadOf(number))

	m.mu.RLock()
	defer m.mu.RUnlock()
	a.endpoint = m.id
	a.secret = int8(slices.IndexFunc(m.secrets, func(s webhook.Secret) bool {
		return m.profile.Verify(req.Header, body, s, time.Now().Add(m.skew)) == nil
	}))
	return a
}

func (a answer) give(w http.ResponseWriter, req *http.Request) {
	switch a {
	case acceptSlowly:
		time.Sleep(slowAnswer)
	case acceptThenDrip:
		drip(w, "HTTP/1.1 200 OK\r\nContent-Length: 1000000\r\n\r\n")
	case refuse:
		w.WriteHeader(http.StatusServiceUnavailable)
	case redirect:
		http.Redirect(w, req, "/elsewhere", http.StatusTemporaryRedirect)
	case hang:
		<-req.Context().Done()
	case dripHead:
		drip(w, "HTTP/1.1 200 OK\r\nX-Endless: ")
	case reset:
		hijack(w, func(conn *net.TCPConn) { _ = conn.SetLinger(0) })
	}
}

// drip writes start, and then a byte at a time until the sender hangs up.
func drip(w http.ResponseWriter, start string) {
	hijack(w, func(conn *net.TCPConn) {
		for _, err := io.WriteString(conn, start); err == nil; _, err = io.WriteString(conn, ".") {
			time.Sleep(dripEvery)
		}
	})
}

func hijack(w http.ResponseWriter, use func(*net.TCPConn)) {
	if conn, _, err := http.NewResponseController(w).Hijack(); err == nil {
		defer conn.Close()
		use(conn.(*net.TCPConn))
	}
}
