package outbound

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/barid/barid/webhook"
)

func reply(status int, headers, body string) string {
	return fmt.Sprintf("HTTP/1.1 %d X\r\n%sContent-Length: %d\r\n\r\n%s", status, headers, len(body), body)
}

func attemptAnswered(t *testing.T, profile webhook.Profile, answer string) webhook.Attempt {
	t.Helper()
	r := request("http://" + listen(t, answers(answer)))
	r.Profile = profile
	return send(t, newSender(t, Options{}), r)
}

func TestAStatusGetsAPlainExplanation(t *testing.T) {
	for status, phrase := range map[int]string{
		101: "did not accept", 400: "wrong secret", 401: "wrong secret", 403: "firewall", 404: "Nothing is at this path",
		405: "POST", 408: "408", 410: "removed", 415: "application/json", 429: "rate_limit", 500: "handler failed", 503: "down", 599: "answered 599.",
	} {
		expect(t, attemptAnswered(t, webhook.XPay, reply(status, "", "")), status, webhook.CauseStatus, phrase)
	}
	expect(t, attemptAnswered(t, webhook.XPay, reply(204, "", "")), 204, "", "")
	expect(t, attemptAnswered(t, webhook.Qvard, reply(204, "", "")), 204, webhook.CauseStatus, "exactly 200")
	expect(t, attemptAnswered(t, webhook.XPay, "HTTP/1.1 103 Early Hints\r\n\r\n"+okResponse), 200, "", "")
}

func TestARedirectIsAFailureAndIsNotFollowed(t *testing.T) {
	page := serve(t, accept)
	a := attemptAnswered(t, webhook.XPay, reply(302, "Location: "+page.URL+"/login\r\n", ""))
	expect(t, a, 302, webhook.CauseRedirect, page.URL+"/login")
	if n := page.connections.Load(); n != 0 || a.ResponseHeaders["Location"] != page.URL+"/login" {
		t.Errorf("%d connections to the page; headers %v", n, a.ResponseHeaders)
	}
}

func TestARedirectSaysWhatKindItIs(t *testing.T) {
	for _, c := range []struct{ from, location, phrase string }{
		{"http://shop.example/h", "https://www.shop.example/h", "(from http to https, adding www)"},
		{"https://www.shop.example/h", "https://shop.example/h", "(dropping www)"},
		{"https://u:p@shop.example/h", "/h/", "to https://shop.example/h/ (adding a trailing slash)"},
		{"https://shop.example/h/", "/h", "(dropping the trailing slash)"},
		{"https://shop.example/h", "/login", "sign-in page"},
		{"https://shop.example/h", "", "no usable Location"},
	} {
		from, _ := url.Parse(c.from)
		if got := redirectAdvice(from, c.location); !strings.Contains(got, c.phrase) {
			t.Errorf("%s to %q: %q lacks %q", c.from, c.location, got, c.phrase)
		}
	}
}

func TestAnHTMLPageSucceedsWithAWarning(t *testing.T) {
	const html = "Content-Type: text/html; charset=utf-8\r\n"
	for answer, warned := range map[string]bool{
		reply(200, "", "\n<!DOCTYPE html><p>Back soon"): true,
		reply(200, html, "<h1>Back soon</h1>"):          true,
		reply(200, html, "OK"):                          false,
		reply(200, "", "<ack/>"):                        false,
	} {
		if a := attemptAnswered(t, webhook.XPay, answer); !a.Succeeded() || strings.Contains(a.Warning, "maintenance page") != warned {
			t.Errorf("%q: got %+v", answer, a)
		}
	}
}

func TestABodyIsNeverDecompressed(t *testing.T) {
	var zipped bytes.Buffer
	zipper := gzip.NewWriter(&zipped)
	_, _ = zipper.Write(bytes.Repeat([]byte("unzipped"), 1000))
	_ = zipper.Close()
	for _, body := range []string{zipped.String(), "not gzip at all"} {
		server := serve(t, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Encoding", "gzip")
			_, _ = io.WriteString(w, body)
		})
		a := send(t, newSender(t, Options{}), request(server.URL))
		expect(t, a, 200, "", "")
		if server.requests.Load() != 1 || a.ResponseBody != clean(body, webhook.MaxExcerptBytes) {
			t.Errorf("%d requests; kept %q", server.requests.Load(), a.ResponseBody)
		}
	}
}

func TestTheExcerptIsBoundedValidText(t *testing.T) {
	filler := strings.Repeat("a", webhook.MaxExcerptBytes-3)
	for body, want := range map[string]string{
		"\x00\xff\xfe":               "\uFFFD\uFFFD",
		filler + "😊":                 filler,
		filler + "€ and more":        filler + "€",
		strings.Repeat("a", 5e6):     filler + "aaa",
		strings.Repeat("\x00", 4096): strings.Repeat("\uFFFD", webhook.MaxExcerptBytes/3),
	} {
		a := attemptAnswered(t, webhook.XPay, reply(500, "", body))
		expect(t, a, 500, webhook.CauseStatus, "")
		if a.ResponseBody != want {
			t.Errorf("of %.20q (%d bytes), kept %d bytes; want %d", body, len(body), len(a.ResponseBody), len(want))
		}
	}
}

func TestOnceTheStatusIsInTheBodyCannotFailTheAttempt(t *testing.T) {
	t.Parallel()
	const chunked = "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nok\r\n"
	sideBySide(t, map[string]func(peer){
		"stalls":       peer.hang,
		"is cut off":   func(peer) {},
		"is malformed": func(p peer) { p.say("zz\r\n") },
		"drips": func(p peer) {
			p.say("ffffff\r\n")
			p.drip()
		},
		"never ends": func(p peer) {
			for more := true; more; {
				more = p.say("400\r\n" + strings.Repeat("a", 0x400) + "\r\n")
			}
		},
	}, func(t *testing.T, body func(peer)) {
		addr := listen(t, func(p peer) {
			answers(chunked)(p)
			body(p)
		})
		a := send(t, newSender(t, Options{Timeout: shortTimeout}), request("http://"+addr))
		expect(t, a, 200, "", "")
		if !strings.HasPrefix(a.ResponseBody, "ok") {
			t.Errorf("kept %.20q", a.ResponseBody)
		}
	})
}

func headerBytes(a webhook.Attempt) (size int) {
	for name, value := range a.ResponseHeaders {
		size += len(name) + len(value)
	}
	return size
}

func TestKeptHeadersAreBoundedAndIncludeRetryAfter(t *testing.T) {
	var headers strings.Builder
	for i := range 2000 {
		fmt.Fprintf(&headers, "X%d: a\r\n", i)
	}
	a := attemptAnswered(t, webhook.Standard, reply(429, headers.String()+"retry-after: 120\r\n", ""))
	if size := headerBytes(a); size > maxKeptHeaderBytes || size < maxKeptHeaderBytes/2 || a.ResponseHeaders["Retry-After"] != "120" {
		t.Errorf("kept %d bytes, with Retry-After %q", size, a.ResponseHeaders["Retry-After"])
	}
}

// playback is a connection that takes anything and gives a fixed answer.
type playback struct {
	net.Conn
	answer io.Reader
}

func (p playback) Read(b []byte) (int, error)    { return p.answer.Read(b) }
func (playback) Write(b []byte) (int, error)     { return len(b), nil }
func (playback) SetReadDeadline(time.Time) error { return nil }

func FuzzAnyAnswerMakesAStorableAttempt(f *testing.F) {
	f.Add(reply(500, "X-A: \xff\r\n", "\x00hunter2\xf0\x9f"))
	f.Add(reply(301, "Location: //a/%00\xfe\r\n", ""))
	f.Add("HTTP/1.1 100 Continue\r\n\r\nHTTP/1.0 200 OK\r\n\r\n<html>")
	f.Add("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n1\r\na\r\n0\r\n\r\n")
	r := request("https://user:hunter2@shop.example/h")
	target, _ := parseTarget(r.URL, webhook.Live)
	p, _ := newPost(&r, target, "Barid", time.Now())
	f.Fuzz(func(t *testing.T, answer string) {
		c := conn{Conn: playback{answer: strings.NewReader(answer)}}
		got, err := c.roundTrip(&p, time.Now().Add(time.Hour))
		if err != nil {
			return
		}
		var a webhook.Attempt
		got.record(&a, p.credentials())
		judge(&a, target, webhook.SuccessAny2xx)
		text := fmt.Sprint(a.ResponseHeaders, a.ResponseBody, a.Message)
		if !utf8.ValidString(text) || strings.Contains(text, "\x00") || strings.Contains(a.ResponseBody, "hunter2") ||
			len(a.ResponseBody) > webhook.MaxExcerptBytes || headerBytes(a) > maxKeptHeaderBytes || a.Succeeded() != (got.status/100 == 2) {
			t.Fatalf("recorded %+v", a)
		}
	})
}
