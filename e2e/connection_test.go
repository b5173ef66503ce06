package e2e

import (
	"compress/gzip"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/barid/barid/e2e/testbed"
	"github.com/barid/barid/e2e/testbed/expect"
	"github.com/barid/barid/webhook"
)

// traffic counts what a server has been sent.
type traffic struct{ connections, requests atomic.Int64 }

// countingShop creates an endpoint whose server accepts everything, and closes
// a connection that has been idle for that long.
func (m *merchant) countingShop(idle time.Duration, maxInFlight int) (*shop, *traffic) {
	seen := new(traffic)
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { seen.requests.Add(1) }))
	server.Config.IdleTimeout = idle
	server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			seen.connections.Add(1)
		}
	}
	server.Start()
	m.t.Cleanup(server.Close)
	return m.shop(nil, fields{"url": server.URL, "max_in_flight": maxInFlight}), seen
}

func TestThousandEventsTakeTensOfConnections(t *testing.T) {
	onShared(t, func(t *testing.T, m *merchant) {
		const concurrency = 20
		s, seen := m.countingShop(time.Hour, concurrency)
		m.payMany(500)
		m.payMany(500)
		s.drained()
		expect.Same(t, "requests", seen.requests.Load(), 1000)
		// Each worker has a pool of its own.
		if n := int(seen.connections.Load()); n > concurrency*len(m.engine.processes) {
			t.Errorf("the receiver saw %d connections", n)
		}
	})
}

func TestReceiverThatClosesIdleConnectionsCostsNoAttempt(t *testing.T) {
	onShared(t, func(t *testing.T, m *merchant) {
		const idle, events = 50 * time.Millisecond, 30
		_, seen := m.countingShop(idle, 1)
		var sent []webhook.DeliveryID
		for i := range events {
			sent = append(sent, m.pay())
			time.Sleep(idle + time.Duration(i-events*2/3)*time.Millisecond/2) // The spacing is the input.
		}
		for _, id := range sent {
			m.ends(id, webhook.Succeeded, 1)
		}
		expect.Same(t, "requests", seen.requests.Load(), events)
	})
}

func TestStatusDecidesWhenTheBodyIsCompressedOrEndless(t *testing.T) {
	onShared(t, func(t *testing.T, m *merchant) {
		s := m.shop(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Encoding", "gzip")
			zipped := gzip.NewWriter(w)
			_, _ = io.WriteString(zipped, `{"received":true}`)
			_ = zipped.Close()
		}, fields{"profile": "patient"})
		m.ends(m.pay(), webhook.Succeeded, 1)

		for _, status := range []int{200, 500} {
			s.Handle(func(w http.ResponseWriter, _ *http.Request) {
				w.WriteHeader(status)
				for err := error(nil); err == nil; {
					_, err = io.WriteString(w, strings.Repeat("x", 1024))
				}
			})
			attempt := m.attempted(m.pay(), 1).Attempts[0]
			expect.Same(t, "status", attempt.StatusCode, &status)
			expect.Same(t, "success", attempt.Succeeded(), status == 200)
			expect.Same(t, "bytes kept", len(attempt.ResponseBody), webhook.MaxExcerptBytes)
		}
		testbed.Eventually(t, "the endless responses to be cut off", func() bool { open, _ := s.Open(); return open == 0 })
		expect.Same(t, "requests", s.Count(), 3)
	})
}
