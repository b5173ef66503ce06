package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/netip"
	"os"
	"os/exec"
	"sync"
	"sync/atomic"
	"time"

	"github.com/barid/barid/bench/load"
	"github.com/barid/barid/webhook"
)

const (
	relaySenders = 256
	relayQueue   = 4096
	relayTimeout = 30 * time.Second
)

// relayServer is the baseline: it parses a publish, answers 202, signs and
// POSTs, with net/http on both sides, and stores nothing. No durable engine on
// net/http can do less.
type relayServer struct {
	urls   sync.Map // by webhook.AccountID
	lastID atomic.Int64
	queue  chan *webhook.Event
	client *http.Client
	secret webhook.Secret
}

// startRelay runs this program again as the relay, which ends when its
// standard input does and so cannot outlive us.
func (r *rig) startRelay(ctx context.Context) (*load.Target, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	cmd := exec.CommandContext(ctx, self, "-relay")
	cmd.Stderr = os.Stderr
	stdin, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	r.closers = append(r.closers, func() { _, _ = stdin.Close(), cmd.Wait() })
	var listening string
	if _, err := fmt.Fscanln(stdout, &listening); err != nil {
		return nil, fmt.Errorf("read the relay's address: %w", err)
	}
	address, err := netip.ParseAddrPort(listening)
	target := load.Barid(address, "none")
	target.Processes = map[string][]int{"engine": {cmd.Process.Pid}}
	return target, err
}

func serveRelay() error {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	s := &relayServer{
		queue:  make(chan *webhook.Event, relayQueue),
		client: &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: relaySenders, DisableCompression: true}},
		secret: webhook.NewSecret(),
	}
	for range relaySenders {
		go func() {
			for event := range s.queue {
				if err := s.send(event); err != nil {
					log.Print("relay: ", err)
				}
			}
		}()
	}
	mux := http.NewServeMux()
	mux.HandleFunc("POST /v1/accounts/{account}/endpoints", s.subscribe)
	mux.HandleFunc("POST /v1/events", s.publish)
	go func() {
		log.Print("relay: ", (&http.Server{Handler: mux, ReadHeaderTimeout: relayTimeout}).Serve(listener))
	}()
	fmt.Println(listener.Addr())
	_, err = io.Copy(io.Discard, os.Stdin)
	return err
}

func decode[T any](w http.ResponseWriter, r *http.Request) (v T, ok bool) {
	err := json.NewDecoder(http.MaxBytesReader(w, r.Body, webhook.MaxRequestBytes)).Decode(&v)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
	}
	return v, err == nil
}

func (s *relayServer) subscribe(w http.ResponseWriter, r *http.Request) {
	if endpoint, ok := decode[webhook.Endpoint](w, r); ok {
		s.urls.Store(webhook.AccountID(r.PathValue("account")), endpoint.URL)
	}
}

func (s *relayServer) publish(w http.ResponseWriter, r *http.Request) {
	p, ok := decode[webhook.Publication](w, r)
	if !ok {
		return
	}
	id := webhook.EventID(s.lastID.Add(2))
	s.queue <- &webhook.Event{
		ID: id, Account: p.Account, Mode: p.Mode, Type: p.Type, APIVersion: "v1", CreatedAt: time.Now(), Payload: p.Payload,
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(http.StatusAccepted)
	_, _ = io.WriteString(w, `{"id":"`+id.String()+`"}`)
}

func (s *relayServer) send(event *webhook.Event) error {
	body := webhook.XPay.BodyOf(event)
	signature, err := webhook.XPay.Sign(event.ID.String(), body, time.Now(), s.secret)
	if err != nil {
		return err
	}
	stored, _ := s.urls.Load(event.Account)
	url, _ := stored.(string)
	request, err := http.NewRequest(http.MethodPost, url, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set(signature[0].Name, signature[0].Value)
	response, err := s.client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	_, err = io.Copy(io.Discard, response.Body)
	return err
}
