package load

import (
	"bytes"
	"context"
	"crypto/tls"
	"net"
	"strconv"
	"sync/atomic"
	"time"
)

// Behaviour is how a Receiver answers. The zero value is 200 at once.
type Behaviour struct {
	Delay time.Duration
	Hang  bool // no answer, ever
	Fail  bool // 503
}

// Receiver stands for any number of merchants' servers on one loopback port.
// It enters in its Driver's ledger each request that it answers with 200.
type Receiver struct {
	url       string
	driver    *Driver
	behaviour atomic.Pointer[Behaviour]
	requests  atomic.Int64
}

// Listen starts a receiver that runs until ctx ends, with HTTPS if secure is not nil.
func (d *Driver) Listen(ctx context.Context, b Behaviour, secure *tls.Config) (*Receiver, error) {
	r := &Receiver{url: "http://", driver: d}
	if secure != nil {
		r.url = "https://"
	}
	r.Behave(b)
	addr, err := Serve(ctx, func(conn net.Conn) {
		if secure != nil {
			conn = tls.Server(conn, secure)
		}
		r.serve(conn)
	})
	r.url += addr
	return r, err
}

// Behave changes how later requests are answered.
func (r *Receiver) Behave(b Behaviour) { r.behaviour.Store(&b) }

// Requests returns how many requests have come, however they were answered.
func (r *Receiver) Requests() int { return int(r.requests.Load()) }

var (
	replyOK          = []byte("HTTP/1.1 200 OK\r\nContent-Type: text/plain\r\nContent-Length: 2\r\n\r\nok")
	replyUnavailable = []byte("HTTP/1.1 503 Service Unavailable\r\nContent-Length: 0\r\n\r\n")
)

func (r *Receiver) serve(conn net.Conn) {
	for w := newWire(conn); w.next() == nil; {
		r.requests.Add(1)
		b, reply := r.behaviour.Load(), replyOK
		switch {
		case b.Hang:
			continue // The next read ends when the sender gives up.
		case b.Fail:
			reply = replyUnavailable
		default:
			r.enter(w)
		}
		time.Sleep(b.Delay)
		if _, err := conn.Write(reply); err != nil {
			return
		}
	}
}

// enter takes the endpoint's place in its account from the end of the path.
func (r *Receiver) enter(w *wire) {
	endpoint, err := strconv.ParseUint(string(w.subject[bytes.LastIndexByte(w.subject, '/')+1:]), 10, 5)
	if n, ok := NumberIn(w.body.Bytes()); ok && err == nil {
		r.driver.ledger.Load().receive(n, int(endpoint))
	}
}

// Serve handles connections to a free loopback port, whose address it returns.
// When ctx ends it closes the port and all of them.
func Serve(ctx context.Context, handle func(net.Conn)) (string, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	context.AfterFunc(ctx, func() { _ = listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go func() {
				defer conn.Close()
				defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
				handle(conn)
			}()
		}
	}()
	return listener.Addr().String(), nil
}
