package load

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"net/http/httputil"
	"strconv"
)

// A wire reads HTTP/1.1 requests or responses from one connection, into
// buffers that it reuses. net/http in its place would take about as much CPU
// as the whole relay, on the cores that are being measured.
type wire struct {
	*bufio.Reader
	subject []byte // a request's path, or a response's status code
	body    bytes.Buffer
	closing bool // the peer takes nothing more on this connection
}

const maxHeaderLines = 200

func newWire(r io.Reader) *wire { return &wire{Reader: bufio.NewReader(r)} }

// next reads one whole message.
func (w *wire) next() error {
	line, _, err := w.ReadLine()
	if err != nil {
		return err
	}
	_, line, _ = bytes.Cut(line, []byte(" "))
	line, _, _ = bytes.Cut(line, []byte(" "))
	w.subject, w.closing = append(w.subject[:0], line...), false
	w.body.Reset()

	length, chunked := 0, false
	for range maxHeaderLines {
		if line, _, err = w.ReadLine(); err != nil {
			return err
		}
		name, value, _ := bytes.Cut(line, []byte(":"))
		switch value = bytes.TrimSpace(value); {
		case len(line) == 0 && chunked:
			return w.readChunks()
		case len(line) == 0:
			_, err = io.CopyN(&w.body, w.Reader, int64(min(length, maxReplyBytes)))
			return err
		case bytes.EqualFold(name, []byte("Content-Length")):
			if length, err = strconv.Atoi(string(value)); err != nil {
				return err
			}
		case bytes.EqualFold(name, []byte("Transfer-Encoding")):
			chunked = true
		case bytes.EqualFold(name, []byte("Connection")):
			w.closing = bytes.EqualFold(value, []byte("close"))
		}
	}
	return fmt.Errorf("more than %d header lines", maxHeaderLines)
}

func (w *wire) readChunks() error {
	if _, err := w.body.ReadFrom(io.LimitReader(httputil.NewChunkedReader(w.Reader), maxReplyBytes)); err != nil {
		return err
	}
	_, _, err := w.ReadLine() // the empty trailer
	return err
}
