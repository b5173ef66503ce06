package e2e

import (
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/barid/barid/e2e/testbed"
	"github.com/barid/barid/e2e/testbed/expect"
	"github.com/barid/barid/webhook"
)

// neverEarly checks each gap as the receiver saw it. The receiver notes a
// request before it answers, so no delay can make a gap look shorter.
func neverEarly(t *testing.T, requests []testbed.Request, gaps ...time.Duration) {
	t.Helper()
	if len(requests) != len(gaps)+1 {
		t.Fatalf("got %d requests, want %d", len(requests), len(gaps)+1)
	}
	for i, gap := range gaps {
		if waited := requests[i+1].At.Sub(requests[i].At); waited < gap {
			t.Errorf("attempt %d came after %s, want at least %s", i+2, waited, gap)
		}
		expect.Same(t, "Barid-Attempt", requests[i+1].Header.Get("Barid-Attempt"), strconv.Itoa(i+2))
	}
}

func TestFailingDeliveryMakesExactlyItsModesAttempts(t *testing.T) {
	const ms = time.Millisecond
	onShared(t, func(t *testing.T, m *merchant) {
		for mode, gaps := range map[webhook.Mode][]time.Duration{webhook.Live: {100 * ms, 200 * ms, 300 * ms}, webhook.Test: {100 * ms, 100 * ms}} {
			s := m.in(mode).shop(always(403), nil)
			d := m.ends(m.in(mode).pay(), webhook.Failed, len(gaps)+1)
			m.settle()
			neverEarly(t, s.Requests(), gaps...)
			expect.Same(t, "next_attempt_at", d.NextAttemptAt, nil)
			for i, attempt := range d.Attempts {
				if attempt.Number != i+1 || attempt.Cause != webhook.CauseStatus || !strings.Contains(attempt.Message, "firewall") {
					t.Errorf("attempt %d is %+v", i+1, attempt)
				}
			}
		}
	})
}

func TestRetryingEventDoesNotHoldBackALaterOne(t *testing.T) {
	onShared(t, func(t *testing.T, m *merchant) {
		m.shop(testbed.Statuses(503, 204), fields{"profile": "patient", "max_in_flight": 1})
		waiting := m.attempted(m.pay(), 1)
		m.ends(m.pay(), webhook.Succeeded, 1)

		waiting = m.delivery(waiting.ID)
		expect.Same(t, "waiting_for", waiting.WaitingFor, webhook.WaitSchedule)
		nextAttemptIn(t, waiting, time.Hour)
	})
}

// nextAttemptIn checks the gap after a pending delivery's latest attempt,
// which jitter may lengthen by 2%.
func nextAttemptIn(t *testing.T, d webhook.Delivery, gap time.Duration) {
	t.Helper()
	if d.Status != webhook.Pending || d.NextAttemptAt == nil {
		t.Fatalf("no attempt is planned: %+v", d)
	}
	if got := d.NextAttemptAt.Sub(d.Attempts[len(d.Attempts)-1].EndedAt()); got < gap || got > gap+gap/50+time.Second {
		t.Errorf("the gap is %s, want %s and at most 2%% more", got, gap)
	}
}

func TestRestartInALongScheduleFiresEachStepOnce(t *testing.T) {
	onOwn(t, testbed.Settings{"schedules.live": "1s,400ms,400ms"}, func(t *testing.T, m *merchant) {
		s := m.shop(always(500), nil)
		id := m.attempted(m.pay(), 1).ID
		expect.OK(t, m.engine.stop())
		time.Sleep(time.Until(s.Requests()[0].At.Add(2 * time.Second))) // until every step is overdue
		expect.OK(t, m.engine.restart())

		m.ends(id, webhook.Failed, 4)
		neverEarly(t, s.Requests(), time.Second, 400*time.Millisecond, 400*time.Millisecond)
	})
}

func TestEachFailureHasItsCauseAndTheScheduleGoesOn(t *testing.T) {
	onShared(t, func(t *testing.T, m *merchant) {
		page := testbed.NewReceiver(t, nil)
		untrusted := httptest.NewUnstartedServer(nil)
		untrusted.Config.ErrorLog = log.New(io.Discard, "", 0)
		untrusted.StartTLS()
		defer untrusted.Close()

		vacant, err := testbed.FreeAddr()
		expect.OK(t, err)

		m = m.in(webhook.Test)
		shops := map[webhook.Cause]*shop{
			webhook.CauseRedirect: m.shop(http.RedirectHandler(page.URL+"/moved", http.StatusFound).ServeHTTP, nil),
			webhook.CauseReset:    m.shop(reset, nil),
			webhook.CauseRefused:  m.shop(nil, fields{"url": "http://" + vacant}),
			webhook.CauseTLS:      m.shop(nil, fields{"url": untrusted.URL}),
		}
		m.publish(paid, payment)

		for cause, s := range shops {
			s.drained()
			for _, attempt := range m.ends(s.deliveries(webhook.Failed)[0].ID, webhook.Failed, testAttempts).Attempts {
				if attempt.Cause != cause || attempt.Message == "" || (attempt.StatusCode != nil) != (cause == webhook.CauseRedirect) {
					t.Errorf("want the cause %s, got %+v", cause, attempt)
				}
				if cause == webhook.CauseRedirect {
					expect.Contains(t, "message", attempt.Message, page.URL+"/moved")
				}
			}
			expect.Same(t, "cause in the endpoint's health", s.endpoint().Health.LastCause, cause)
		}
		expect.Same(t, "requests for the redirect's page", page.Count(), 0)
	})
}

func reset(w http.ResponseWriter, _ *http.Request) {
	if conn, _, err := http.NewResponseController(w).Hijack(); err == nil {
		_ = conn.(*net.TCPConn).SetLinger(0)
		conn.Close()
	}
}

func TestAnyResponseIsRecordedAsBoundedText(t *testing.T) {
	onShared(t, func(t *testing.T, m *merchant) {
		s := m.shop(nil, fields{"profile": "patient"})
		answer := func(status int, body string, header ...string) webhook.Attempt {
			s.Handle(func(w http.ResponseWriter, _ *http.Request) {
				w.Header().Set(header[0], header[1])
				w.WriteHeader(status)
				_, _ = io.WriteString(w, body)
			})
			id := m.pay()
			attempt := m.attempted(id, 1).Attempts[0]
			if raw := m.get("/v1/deliveries/" + id.String()).body; !utf8.Valid(raw) || len(attempt.ResponseBody) > webhook.MaxExcerptBytes {
				t.Errorf("the record is too long or not UTF-8: %.200q", raw)
			}
			expect.Same(t, "success after "+strconv.Itoa(status), attempt.Succeeded(), status == 200)
			return attempt
		}

		expect.Contains(t, "excerpt", answer(500, "\x00\xff\xfe broken", "X-Trace", "\xff").ResponseBody, "broken")
		cut := answer(500, "x"+strings.Repeat("😊", 2000), "X-Trace", "abc")
		expect.Same(t, "excerpt", cut.ResponseBody, "x"+strings.Repeat("😊", 1023))
		expect.Same(t, "response header", cut.ResponseHeaders["X-Trace"], "abc")
		answer(200, strings.Repeat("x", 5<<20), "Content-Encoding", "gzip")
		expect.Same(t, "an HTML 200 is flagged", answer(200, "<html>Back soon</html>", "Content-Type", "text/html").Warning != "", true)
		expect.Same(t, "requests", s.Count(), 4)
	})
}

func TestTimeoutBoundsAnAttemptAndNeverDoublesIt(t *testing.T) {
	const timeout = 10 * time.Second
	onOwn(t, testbed.Settings{"delivery.timeout": timeout.String()}, func(t *testing.T, m *merchant) {
		send := func(handler http.HandlerFunc) (*shop, webhook.DeliveryID) {
			m := m.neighbour()
			return m.shop(handler, fields{"profile": "patient"}), m.pay()
		}
		_, hung := send(testbed.Hang)
		slow, late := send(testbed.Slow(timeout * 5 / 8))
		stalling, stalled := send(func(w http.ResponseWriter, r *http.Request) {
			_ = http.NewResponseController(w).Flush()
			testbed.Hang(w, r)
		})

		attempt := m.attempted(hung, 1).Attempts[0]
		if attempt.Cause != webhook.CauseTimeout || attempt.StatusCode != nil || attempt.DurationMS < timeout.Milliseconds() {
			t.Errorf("the hung attempt is %+v", attempt)
		}
		m.ends(late, webhook.Succeeded, 1)
		m.ends(stalled, webhook.Succeeded, 1)
		expect.Same(t, "requests to the slow and the stalling receiver", [2]int{slow.Count(), stalling.Count()}, [2]int{1, 1})
	})
}
