package outbound

import (
	"encoding/base64"
	"io"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/barid/barid/webhook"
)

// post is a signed request, ready to be written.
type post struct {
	*Request
	target        target
	body          []byte
	signature     []webhook.Header
	userAgent     string
	contentLength string
	basicAuth     string // from the URL; empty if it has no credentials, or a custom header overrides them
}

func newPost(r *Request, t target, userAgent string, at time.Time) (post, error) {
	body := r.Profile.BodyOf(r.Event)
	signature, err := r.Profile.Sign(r.Event.ID.String(), body, at, r.Secrets...)
	p := post{
		Request: r, target: t, body: body, signature: signature,
		userAgent: userAgent, contentLength: strconv.Itoa(len(body)), basicAuth: basicAuth(t.url.User),
	}
	for name := range r.Headers {
		if strings.EqualFold(name, "Authorization") {
			p.basicAuth = ""
		}
	}
	return p, err
}

func basicAuth(user *url.Userinfo) string {
	if user == nil {
		return ""
	}
	password, _ := user.Password()
	return "Basic " + base64.StdEncoding.EncodeToString([]byte(user.Username()+":"+password))
}

// shownHeaders returns the headers for the attempt's record.
func (p *post) shownHeaders() map[string]string {
	shown := map[string]string{"User-Agent": p.userAgent, "Content-Length": p.contentLength}
	for _, h := range p.signature {
		shown[h.Name] = h.Value
	}
	if p.basicAuth != "" {
		shown["Authorization"] = webhook.Masked
	}
	for name := range p.Headers {
		shown[name] = webhook.Masked
	}
	return shown
}

// A body up to this size is copied behind the head, so that both go out in one
// system call. A larger one is not worth keeping a buffer for.
const maxJoinedBody = 32 << 10

var writeBuffers = sync.Pool{New: func() any { return new([]byte) }}

func (p *post) writeTo(w io.Writer) error {
	buffer := writeBuffers.Get().(*[]byte)
	defer writeBuffers.Put(buffer)

	joined := len(p.body) <= maxJoinedBody
	if *buffer = p.appendHead((*buffer)[:0]); joined {
		*buffer = append(*buffer, p.body...)
	}
	_, err := w.Write(*buffer)
	if err == nil && !joined {
		_, err = w.Write(p.body)
	}
	return err
}

func (p *post) appendHead(b []byte) []byte {
	b = p.target.appendRequestLine(b)
	b = appendHeader(b, "User-Agent", p.userAgent)
	b = appendHeader(b, "Content-Length", p.contentLength)
	for _, h := range webhook.DeliveryHeaders(p.Event.ID, p.Delivery, p.Number) {
		b = appendHeader(b, h.Name, h.Value)
	}
	for _, h := range p.signature {
		b = appendHeader(b, h.Name, h.Value)
	}
	if p.basicAuth != "" {
		b = appendHeader(b, "Authorization", p.basicAuth)
	}
	for name, value := range p.Headers {
		b = appendHeader(b, name, value)
	}
	return append(b, "\r\n"...)
}

func appendHeader(b []byte, name, value string) []byte {
	return append(append(append(append(b, name...), ": "...), value...), "\r\n"...)
}
