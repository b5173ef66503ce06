package client_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/barid/barid/api/client"
	"github.com/barid/barid/webhook"
)

// script stands in for the network, so that pauses of seconds take no time.
// The tests in e2e/cli use the client against a real engine.
type script struct {
	answer func(n int, body []byte, w http.ResponseWriter)
	bodies []string
	keys   []string
}

func (s *script) RoundTrip(req *http.Request) (*http.Response, error) {
	body, err := io.ReadAll(req.Body)
	s.bodies, s.keys = append(s.bodies, string(body)), append(s.keys, req.Header.Get("Idempotency-Key"))
	w := httptest.NewRecorder()
	s.answer(len(s.bodies), body, w)
	resp := w.Result()
	resp.Request = req
	return resp, err
}

func scripted(t *testing.T, answer func(n int, body []byte, w http.ResponseWriter)) (*client.Client, *script) {
	t.Helper()
	c, err := client.New("http://127.0.0.1:1", "key")
	if err != nil {
		t.Fatal(err)
	}
	s := &script{answer: answer}
	c.HTTP.Transport = s
	return c, s
}

func always(status int, retryAfter string) func(int, []byte, http.ResponseWriter) {
	return func(_ int, _ []byte, w http.ResponseWriter) {
		w.Header().Set("Retry-After", retryAfter)
		w.WriteHeader(status)
	}
}

func payment(payload string) webhook.Publication {
	return webhook.Publication{Account: "a", Mode: webhook.Test, Type: "payment.succeeded", Payload: webhook.Payload(payload)}
}

func TestOnlyCallsThatAreSafeToRepeatAreRetried(t *testing.T) {
	publish := func(ctx context.Context, c *client.Client) error { _, err := c.Publish(ctx, payment(`{}`)); return err }
	for name, test := range map[string]struct {
		call          func(context.Context, *client.Client) error
		status, tries int
	}{
		"publish":         {publish, 503, 5},
		"refused publish": {publish, 422, 1},
		"redirect":        {publish, 308, 1},
		"read":            {func(ctx context.Context, c *client.Client) error { _, err := c.Event(ctx, 1); return err }, 502, 5},
		"resend":          {func(ctx context.Context, c *client.Client) error { _, err := c.Resend(ctx, 1, ""); return err }, 429, 5},
		"rotate":          {func(ctx context.Context, c *client.Client) error { _, err := c.RotateSecret(ctx, 1, 0); return err }, 503, 1},
		"send":            {func(ctx context.Context, c *client.Client) error { _, err := c.Send(ctx, 1, 1, ""); return err }, 503, 1},
	} {
		synctest.Test(t, func(t *testing.T) {
			c, s := scripted(t, always(test.status, ""))
			problem, _ := errors.AsType[*webhook.Problem](test.call(t.Context(), c))
			if problem == nil || problem.Status != test.status || len(s.bodies) != test.tries {
				t.Errorf("%s: %v after %d tries, want %d after %d", name, problem, len(s.bodies), test.status, test.tries)
			}
			if len(slices.Compact(s.bodies)) != 1 || len(slices.Compact(s.keys)) != 1 {
				t.Errorf("%s: a retry differs from the first try", name)
			}
		})
	}
}

func TestRetryAfterSetsThePauseWithinABound(t *testing.T) {
	for header, want := range map[string]time.Duration{
		"7": 7 * time.Second, "86400": 30 * time.Second, "-1": 200 * time.Millisecond, "soon": 200 * time.Millisecond,
	} {
		synctest.Test(t, func(t *testing.T) {
			c, _ := scripted(t, always(503, header))
			c.Retries = 1
			start := time.Now()
			_, err := c.Publish(t.Context(), payment(`{}`))
			if paused := time.Since(start); !client.Temporary(err) || paused < want || paused > want+want/4 {
				t.Errorf("Retry-After %s: %v after %s, want a pause of about %s", header, err, paused, want)
			}
		})
	}
}

func TestCancellingEndsAPause(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, s := scripted(t, always(503, "20"))
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if _, err := c.Event(ctx, 1); !errors.Is(err, context.DeadlineExceeded) || len(s.bodies) != 1 {
			t.Errorf("got %v after %d tries", err, len(s.bodies))
		}
	})
}

// batchAnswer answers each item of a batch with the status that judge gives it.
func batchAnswer(t *testing.T, judge func(request int, item webhook.Publication) int) func(int, []byte, http.ResponseWriter) {
	return func(n int, body []byte, w http.ResponseWriter) {
		var batch struct{ Events []webhook.Publication }
		if err := json.Unmarshal(body, &batch); err != nil || len(batch.Events) > webhook.MaxBatchEvents || len(body) > webhook.MaxRequestBytes {
			t.Errorf("a request of %d events and %d bytes: %v", len(batch.Events), len(body), err)
		}
		var results []webhook.BatchResult
		for _, item := range batch.Events {
			result := webhook.BatchResult{Status: judge(n, item), Event: &webhook.Receipt{ID: 1}}
			if result.Status != 202 {
				result.Event, result.Error = nil, &webhook.Problem{Status: result.Status}
			}
			results = append(results, result)
		}
		_ = json.NewEncoder(w).Encode(map[string][]webhook.BatchResult{"results": results})
	}
}

func TestABatchIsSplitAtTheServersLimits(t *testing.T) {
	for _, test := range []struct{ events, size, requests int }{{500, 1, 1}, {1001, 1, 3}, {17, 1_000_000, 2}} {
		keys := map[string]bool{}
		c, s := scripted(t, batchAnswer(t, func(_ int, item webhook.Publication) int {
			keys[item.IdempotencyKey] = true
			return 202
		}))
		events := slices.Repeat([]webhook.Publication{payment(fmt.Sprintf(`{"s":%q}`, strings.Repeat("x", test.size)))}, test.events)
		if _, err := c.PublishBatch(t.Context(), events); err != nil || len(s.bodies) != test.requests || len(keys) != test.events {
			t.Errorf("%+v: %d requests, %d keys, error %v", test, len(s.bodies), len(keys), err)
		}
	}
}

func TestABatchRepeatsOnlyTheItemsThatTheServerCouldNotTake(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var busyKeys []string
		c, s := scripted(t, batchAnswer(t, func(request int, item webhook.Publication) int {
			switch string(item.Payload) {
			case `{"is": "busy"}`:
				if busyKeys = append(busyKeys, item.IdempotencyKey); request == 1 {
					return 503
				}
			case `{"is": "bad"}`:
				return 409
			}
			return 202
		}))
		results, err := c.PublishBatch(t.Context(), []webhook.Publication{
			payment(`{"is": "fine"}`), payment(`{},"account":"other"`), payment(`{"is": "busy"}`), payment(`{"is": "bad"}`),
		})
		var statuses []int
		for _, result := range results {
			statuses = append(statuses, result.Status)
		}
		if err != nil || !slices.Equal(statuses, []int{202, 422, 202, 409}) {
			t.Fatalf("statuses %v, error %v", statuses, err)
		}
		if len(s.bodies) != 2 || strings.Count(s.bodies[1], `"payload"`) != 1 || busyKeys[0] != busyKeys[1] {
			t.Errorf("want the busy item alone again, with its key; sent %q", s.bodies)
		}
	})
}

func TestAnAnswerThatIsNotBaridsIsAnError(t *testing.T) {
	for _, reply := range []string{"", "<html>Welcome</html>", "{}"} {
		c, _ := scripted(t, func(_ int, _ []byte, w http.ResponseWriter) { _, _ = io.WriteString(w, reply) })
		if _, err := c.Publish(t.Context(), payment(`{}`)); err == nil {
			t.Errorf("Publish took %q for a receipt", reply)
		}
		if _, err := c.PublishBatch(t.Context(), []webhook.Publication{payment(`{}`)}); err == nil {
			t.Errorf("PublishBatch took %q for results", reply)
		}
	}
}
