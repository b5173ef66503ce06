package outbound

import (
	"bufio"
	"container/list"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"sync"
	"syscall"
	"time"

	"github.com/barid/barid/webhook"
)

const (
	// maxHeadBytes bounds a response's head, with any 1xx responses before it.
	maxHeadBytes = 64 << 10
	// Past the excerpt a body is read only to save the connection, and only
	// while that is cheaper than making another.
	maxBodyBytes = 64 << 10
	maxDrainTime = 100 * time.Millisecond
)

// conn is a connection to a merchant. One goroutine uses it at a time.
type conn struct {
	net.Conn // with TLS, if the origin has it
	origin   origin
	dialled  time.Time

	// abort closes the socket at once. A TLS farewell could block for seconds.
	abort func()
	// socketQuiet reports whether a read of the socket would have to wait.
	socketQuiet func() bool

	// The pool's.
	idleSince      time.Time
	byAge, byPlace *list.Element
}

// dialTCP sends no keep-alive probes, since no connection is idle for long.
// The conn's functions are made here, once, so that a request allocates none.
func dialTCP(ctx context.Context, addr string) (*conn, error) {
	socket, err := (&net.Dialer{KeepAlive: -1}).DialContext(ctx, "tcp", addr)
	if err != nil {
		return nil, err
	}
	raw, _ := socket.(*net.TCPConn).SyscallConn() // It fails only for a nil socket.
	var readErr error
	read := func(fd uintptr) { _, readErr = syscall.Read(int(fd), make([]byte, 1)) }
	return &conn{
		Conn: socket, dialled: time.Now(),
		abort:       func() { _ = socket.Close() },
		socketQuiet: func() bool { return raw.Control(read) == nil && errors.Is(readErr, syscall.EAGAIN) },
	}, nil
}

// quiet reports whether an idle c is still open and has received nothing.
// Stray bytes would be taken for the answer to the next request, and a stray
// 200 would lose an event.
func (c *conn) quiet() bool {
	if secured, ok := c.Conn.(*tls.Conn); ok {
		// TLS may hold records that it has already taken from the socket. Past
		// the deadline, a read returns those and does not wait for more.
		_ = secured.SetReadDeadline(time.Unix(1, 0))
		if _, err := secured.Read(make([]byte, 1)); !timedOut(err) {
			return false
		}
	}
	return c.socketQuiet()
}

// reader reads a bounded response. Only an attempt in flight holds one, and it
// is small, because thousands may be waiting.
type reader struct {
	*bufio.Reader
	source io.LimitedReader
}

var readers = sync.Pool{New: func() any { return &reader{Reader: bufio.NewReaderSize(nil, 2<<10)} }}

func newReader(from io.Reader) *reader {
	r := readers.Get().(*reader)
	r.source = io.LimitedReader{R: from, N: maxHeadBytes}
	r.Reset(&r.source)
	return r
}

func (r *reader) release() {
	r.source.R = nil
	readers.Put(r)
}

// head reads up to the final response's body. That body must never be closed:
// Close would read all the rest of it.
func (r *reader) head() (*http.Response, error) {
	for {
		head, err := http.ReadResponse(r.Reader, nil)
		if err != nil || head.StatusCode/100 != 1 || head.StatusCode == http.StatusSwitchingProtocols {
			return head, err
		}
	}
}

// roundTrip writes p and reads the response, within c's deadline.
func (c *conn) roundTrip(p *post, deadline time.Time) (response, error) {
	// A server may answer and hang up before it has read everything, as with a
	// 413, so a broken write is no reason not to read.
	writeErr := p.writeTo(c.Conn)
	if timedOut(writeErr) {
		return response{}, timeout(phaseWrite)
	}
	r := newReader(c.Conn)
	defer r.release()
	if _, err := r.Peek(1); err != nil {
		return response{}, explainSilence(err)
	}
	head, err := r.head()
	if err != nil {
		return response{}, explainBadHead(err, r.source.N == 0, !time.Now().Before(deadline))
	}

	got := response{status: head.StatusCode, header: head.Header}
	r.source.N = maxBodyBytes
	ended := head.Body == http.NoBody
	if !ended {
		got.excerpt, ended = readExcerpt(head.Body)
		got.cut = !ended
	}
	if len(got.excerpt) == webhook.MaxExcerptBytes && !ended && !head.Close && time.Until(deadline) > maxDrainTime {
		_ = c.SetReadDeadline(time.Now().Add(maxDrainTime))
		_, err := io.Copy(io.Discard, head.Body)
		ended = err == nil
	}
	got.reusable = ended && writeErr == nil && !head.Close && r.Buffered() == 0 &&
		got.status >= http.StatusOK && got.status != http.StatusRequestTimeout
	return got, nil
}

var excerptBuffers = sync.Pool{New: func() any { return new([webhook.MaxExcerptBytes]byte) }}

// readExcerpt returns as much of the start of body as comes, and whether that
// is all of it. The status has decided the attempt, so an error is no matter.
func readExcerpt(body io.Reader) (excerpt string, ended bool) {
	buffer := excerptBuffers.Get().(*[webhook.MaxExcerptBytes]byte)
	defer excerptBuffers.Put(buffer)
	var size int
	var err error
	for err == nil && size < len(buffer) {
		var n int
		n, err = body.Read(buffer[size:])
		size += n
	}
	return string(buffer[:size]), errors.Is(err, io.EOF)
}
