package faults

import (
	"bytes"
	"net"
	"net/url"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/barid/barid/e2e/testbed/expect"
)

// chunkBytes bounds both a read and what is remembered of a request.
const chunkBytes = 64 << 10

// A tap is a TCP proxy in front of one of the rig's servers.
type tap struct {
	url     string // the server's, with the tap's address
	meddler atomic.Pointer[meddler]
}

// A meddler sees bytes before they are passed on, and reports whether to cut
// the connection instead. It may also change them, or hold them back. Bytes
// for the server come as request, with a nil reply. Bytes from it come with
// the request that they answer.
type meddler func(request, reply []byte) (cut bool)

func newTap(t *testing.T, serverURL string) *tap {
	u, err := url.Parse(serverURL)
	expect.OK(t, err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	expect.OK(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	server := u.Host
	u.Host = listener.Addr().String()
	p := &tap{url: u.String()}
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go p.join(client, server)
		}
	}()
	return p
}

// meddle has m see all traffic until stop is called.
func (p *tap) meddle(m meddler) (stop func()) {
	p.meddler.Store(&m)
	return func() { p.meddler.Store(nil) }
}

func (p *tap) join(client net.Conn, addr string) {
	defer client.Close()
	server, err := net.Dial("tcp", addr)
	if err != nil {
		return
	}
	var x exchange
	go p.carry(client, server, func(m meddler, chunk []byte) bool { return m(x.answer(), chunk) })
	p.carry(server, client, func(m meddler, chunk []byte) bool {
		x.ask(chunk)
		return m(chunk, nil)
	})
}

func (p *tap) carry(to, from net.Conn, cut func(meddler, []byte) bool) {
	defer to.Close()
	defer from.Close()
	buffer := make([]byte, chunkBytes)
	for n, err := from.Read(buffer); err == nil; n, err = from.Read(buffer) {
		if m := p.meddler.Load(); m != nil && cut(*m, buffer[:n]) {
			return
		}
		if _, err := to.Write(buffer[:n]); err != nil {
			return
		}
	}
}

// An exchange remembers the start of what a client sent since its last reply.
type exchange struct {
	mu      sync.Mutex
	request []byte
}

func (x *exchange) ask(chunk []byte) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if len(x.request) < chunkBytes {
		x.request = append(x.request, chunk...)
	}
}

func (x *exchange) answer() (request []byte) {
	x.mu.Lock()
	defer x.mu.Unlock()
	request, x.request = x.request, nil
	return request
}

func holds(chunk []byte, text string) bool { return bytes.Contains(chunk, []byte(text)) }
