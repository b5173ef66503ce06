package demo

import (
	"encoding/json"
	"io"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/barid/barid/cmd/barid/terminal"
	"github.com/barid/barid/webhook"
)

// shops is one loopback server that plays every sample merchant.
type shops struct {
	url    string
	server *http.Server
	routes *http.ServeMux
}

func openShops() (*shops, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	s := &shops{url: "http://" + listener.Addr().String(), routes: http.NewServeMux()}
	s.server = &http.Server{Handler: s.routes, ReadTimeout: 10 * time.Second}
	go func() { _ = s.server.Serve(listener) }() // It ends when the demo closes the server.
	return s, nil
}

// A shop is a merchant's handler. It verifies each request, and fails when told to.
type shop struct {
	name     string
	endpoint webhook.Endpoint // with its secret
	profile  webhook.Profile

	mu       sync.Mutex
	failure  int               // the status of a failure
	failures int               // how many are still to come
	out      *terminal.Printer // nil until the user's own events are to be shown
}

// fail has the shop answer its next few requests with status.
func (s *shop) fail(times, status int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.failures, s.failure = times, status
}

func (s *shop) reportTo(out *terminal.Printer) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.out = out
}

func (s *shop) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, 2*webhook.MaxPayloadBytes))
	if err == nil {
		err = s.profile.Verify(r.Header, body, s.endpoint.Secret, time.Now())
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	status, mark, reply := http.StatusOK, terminal.Good, "signature verified"
	switch {
	case err != nil:
		status, mark, reply = http.StatusBadRequest, terminal.Bad, err.Error()
	case s.failures > 0:
		s.failures--
		status, mark, reply = s.failure, terminal.Bad, "the sample shop is playing dead"
	}
	if s.out != nil {
		s.out.Markf(mark, "%s got %s and answered %d: %s", s.name, r.Header.Get("Barid-Event-Id"), status, reply)
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(map[string]string{"message": reply})
}
