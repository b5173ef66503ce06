package testbed

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/barid/barid/e2e/testbed/expect"
)

// Request is what a [Receiver] was sent.
type Request struct {
	At     time.Time // when all of it had arrived
	Method string
	Path   string // with the query
	Header http.Header
	Body   []byte
}

// Event is the id in the request's Barid-Event-Id header.
func (r Request) Event() string { return r.Header.Get("Barid-Event-Id") }

// Receiver is a merchant's server. It records each request, then lets a
// handler answer it. Its methods are safe for concurrent use.
type Receiver struct {
	URL string // http://host:port, the same after a restart

	addr string

	mu       sync.Mutex
	server   *http.Server
	handler  http.HandlerFunc
	requests []Request
	open     int
	peak     int
}

// StartReceiver starts a receiver. A nil handler answers 200.
func StartReceiver(handler http.HandlerFunc) (*Receiver, error) {
	addr, err := FreeAddr()
	if err != nil {
		return nil, err
	}
	r := &Receiver{URL: "http://" + addr, addr: addr, handler: handler}
	return r, r.Restart()
}

// NewReceiver is [StartReceiver] for the length of a test.
func NewReceiver(t testing.TB, handler http.HandlerFunc) *Receiver {
	t.Helper()
	r, err := StartReceiver(handler)
	expect.OK(t, err)
	t.Cleanup(r.Stop)
	return r
}

// Handle changes how later requests are answered.
func (r *Receiver) Handle(handler http.HandlerFunc) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.handler = handler
}

// Requests returns what has arrived so far, answered or not, oldest first.
func (r *Receiver) Requests() []Request {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.requests)
}

// Count is the number of requests so far.
func (r *Receiver) Count() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(r.requests)
}

// Open reports how many requests are in the handler now, and the most that
// ever were at once.
func (r *Receiver) Open() (now, peak int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.open, r.peak
}

// Wait returns all requests once there are at least n.
func (r *Receiver) Wait(t testing.TB, n int) []Request {
	t.Helper()
	if err := Poll(Patience, fmt.Sprint(n, " requests"), func() bool { return r.Count() >= n }); err != nil {
		t.Fatalf("%v, got %d", err, r.Count())
	}
	return r.Requests()
}

// Stop cuts open connections and refuses new ones. The record stays.
func (r *Receiver) Stop() {
	r.mu.Lock()
	server := r.server
	r.mu.Unlock()
	if server != nil {
		_ = server.Close()
	}
}

// Restart stops the receiver if it is running, and listens again.
func (r *Receiver) Restart() error {
	r.Stop()
	listener, err := Listen(r.addr)
	if err != nil {
		return err
	}
	server := &http.Server{Handler: http.HandlerFunc(r.serve), ReadHeaderTimeout: Patience}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.server = server
	// Close misses a listener that Serve has yet to take, so wait for that.
	serving := make(chan struct{})
	server.BaseContext = func(net.Listener) context.Context {
		close(serving)
		return context.Background()
	}
	go func() { _ = server.Serve(listener) }()
	<-serving
	return nil
}

func (r *Receiver) serve(w http.ResponseWriter, req *http.Request) {
	body, err := io.ReadAll(req.Body)
	if err != nil {
		return // the sender died part way, so nothing was received
	}
	req.Body = io.NopCloser(bytes.NewReader(body))

	r.mu.Lock()
	r.requests = append(r.requests, Request{time.Now(), req.Method, req.RequestURI, req.Header.Clone(), body})
	r.open++
	r.peak = max(r.peak, r.open)
	handler := r.handler
	r.mu.Unlock()

	defer func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.open--
	}()
	if handler != nil {
		handler(w, req)
	}
}

// Statuses answers successive requests with codes in turn, and repeats the last.
func Statuses(codes ...int) http.HandlerFunc {
	var served atomic.Int64
	return func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(codes[min(int(served.Add(1)), len(codes))-1])
	}
}

// Hang never answers.
func Hang(_ http.ResponseWriter, req *http.Request) { <-req.Context().Done() }

// Hold answers 200 once it can receive from release.
func Hold(release <-chan struct{}) http.HandlerFunc {
	return func(_ http.ResponseWriter, req *http.Request) {
		select {
		case <-release:
		case <-req.Context().Done():
		}
	}
}

// Slow answers 200 after a delay.
func Slow(delay time.Duration) http.HandlerFunc {
	return func(_ http.ResponseWriter, req *http.Request) {
		select {
		case <-time.After(delay):
		case <-req.Context().Done():
		}
	}
}
