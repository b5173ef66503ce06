package outbound

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/barid/barid/webhook"
)

type arrival struct {
	*http.Request
	body []byte
}

func capture(t *testing.T) (*receiver, <-chan arrival) {
	t.Helper()
	arrivals := make(chan arrival, 1)
	return serve(t, func(_ http.ResponseWriter, req *http.Request) {
		body, _ := io.ReadAll(req.Body)
		arrivals <- arrival{req, body}
	}), arrivals
}

func TestEveryProfileArrivesSignedWithItsPayloadUnchanged(t *testing.T) {
	now := time.Unix(1730000000, 0)
	s := newSender(t, Options{UserAgent: "Barid/1.2", Now: func() time.Time { return now }})
	server, arrivals := capture(t)
	for name, profile := range webhook.BuiltinProfiles() {
		r := request(server.URL + "/a%2Fb?q=é")
		r.Profile, r.Number, r.Secrets = profile, 3, []webhook.Secret{secret, oldSecret}
		a := send(t, s, r)
		expect(t, a, 200, "", "")
		got := <-arrivals

		if !bytes.Contains(got.body, r.Event.Payload) || got.Method != http.MethodPost || got.RequestURI != "/a%2Fb?q=%C3%A9" {
			t.Errorf("%s: got %s %s with %s", name, got.Method, got.RequestURI, got.body)
		}
		if err := profile.Verify(got.Header, got.body, oldSecret, now); err != nil {
			t.Errorf("%s: %v", name, err)
		}
		if a.Number != 3 || !a.StartedAt.Equal(now) || a.DurationMS < 1 || a.URL != r.URL || a.RequestHeaders["User-Agent"] != "Barid/1.2" {
			t.Errorf("%s: recorded %+v", name, a)
		}
		// The record and DeliveryHeaders together are exactly what was sent.
		recorded := http.Header{}
		for _, h := range webhook.DeliveryHeaders(r.Event.ID, r.Delivery, r.Number) {
			recorded.Add(h.Name, h.Value)
		}
		for header, value := range a.RequestHeaders {
			recorded.Add(header, value)
		}
		if fmt.Sprint(recorded) != fmt.Sprint(got.Header) {
			t.Errorf("%s: recorded %v, but sent %v", name, recorded, got.Header)
		}
	}
}

func largest(url string) Request {
	r := request(url)
	r.Event.Payload = webhook.Payload(`{"a":"` + strings.Repeat("x", webhook.MaxPayloadBytes-8) + `"}`)
	return r
}

func TestTheLargestPayloadArrivesWhole(t *testing.T) {
	server, arrivals := capture(t)
	r := largest(server.URL)
	expect(t, send(t, newSender(t, Options{}), r), 200, "", "")
	if got := <-arrivals; !bytes.Equal(got.body, r.Profile.BodyOf(r.Event)) {
		t.Errorf("got another body, of %d bytes", len(got.body))
	}
}

func TestAnAnswerBeforeTheBodyIsReadStillCounts(t *testing.T) {
	server := serve(t, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusRequestEntityTooLarge) })
	expect(t, send(t, newSender(t, Options{}), largest(server.URL)), 413, webhook.CauseStatus, "limit on the size")
}

func TestCredentialsInTheURLBecomeBasicAuth(t *testing.T) {
	s := newSender(t, Options{})
	server, arrivals := capture(t)
	r := request(named(server.URL, "user:p%40ss@shop.example"))
	a := send(t, s, r)
	if user, password, _ := (<-arrivals).BasicAuth(); user != "user" || password != "p@ss" {
		t.Errorf("got %q and %q", user, password)
	}
	if a.URL != named(server.URL, "user:xxxxx@shop.example") || a.RequestHeaders["Authorization"] != webhook.Masked {
		t.Errorf("recorded %s with %v", a.URL, a.RequestHeaders)
	}

	r.Headers = map[string]string{"authorization": "Bearer token"}
	send(t, s, r)
	if got := (<-arrivals).Header.Values("Authorization"); len(got) != 1 || got[0] != "Bearer token" {
		t.Errorf("a custom header should stand alone; got %q", got)
	}
}

func TestEchoedCredentialsAreNotRecorded(t *testing.T) {
	server := serve(t, func(w http.ResponseWriter, req *http.Request) {
		_, password, _ := req.BasicAuth()
		key := req.Header.Get("X-Key")
		w.Header().Set("X-Echo", req.Header.Get("Authorization"))
		w.Header().Set("Set-Cookie", "session=cookie-value")
		w.Header().Set("Location", "/login?password="+password)
		w.WriteHeader(http.StatusFound)
		echo := fmt.Sprintln(req.Header, password, secret, strings.ReplaceAll(key, "/", `\/`), strings.Fields(key)[1], "version 2")
		fmt.Fprintf(w, "%-*s%s", webhook.MaxExcerptBytes-10, echo, password) // The excerpt ends inside it.
	})
	r := request(named(server.URL, "user:hunter2hunter2@shop.example"))
	r.Headers = map[string]string{"X-Key": "Token sesame/open", "X-Version": "2"}
	a := send(t, newSender(t, Options{}), r)

	expect(t, a, 302, webhook.CauseRedirect, "/login?password="+webhook.Masked)
	recorded := fmt.Sprintf("%+v", a)
	for _, leak := range []string{"hunter2", "dXNlcj", "sesame", string(secret), "cookie-value"} {
		if strings.Contains(recorded, leak) {
			t.Errorf("%s is in %s", leak, recorded)
		}
	}
	if !strings.Contains(a.ResponseBody, "version 2") {
		t.Errorf("harmless text was masked: %s", a.ResponseBody)
	}
}

func TestNothingIsSentToABlockedAddress(t *testing.T) {
	server := serve(t, accept)
	s := newSender(t, Options{})
	s.dialer.guard = Guard{}
	for _, url := range []string{server.URL, named(server.URL, "rebound.example")} {
		r := request(url)
		r.Event.Mode = webhook.Test
		expect(t, send(t, s, r), 0, webhook.CauseBlocked, "delivery.allow_networks")
	}
	if n := server.connections.Load(); n != 0 {
		t.Errorf("%d connections were made", n)
	}
}

func TestAnEndpointThatWouldNotPassTheChecksGetsNothing(t *testing.T) {
	server, s := serve(t, accept), newSender(t, Options{})
	expect(t, send(t, s, request(server.URL+"/a b")), 0, webhook.CauseBlocked, "space")
	r := request(server.URL)
	r.Headers = map[string]string{"X-A": "a\r\nX-B: b"}
	expect(t, send(t, s, r), 0, webhook.CauseBlocked, "control character")
	if n := server.connections.Load(); n != 0 {
		t.Errorf("%d connections were made", n)
	}
}

func TestOurShutdownIsNotAnAttempt(t *testing.T) {
	for _, scheme := range []string{"http://", "https://"} {
		ctx, cancel := context.WithCancel(t.Context())
		addr := listen(t, func(p peer) {
			_, _ = p.in.Peek(1)
			cancel()
			p.hang()
		})
		s := newSender(t, Options{Timeout: time.Hour})
		if a, err := s.Send(ctx, request(scheme+addr)); !errors.Is(err, context.Canceled) {
			t.Errorf("%s: got %+v, %v", scheme, a, err)
		}
		cancel()
	}
}
