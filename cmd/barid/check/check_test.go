package check_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/barid/barid/cmd/barid/check"
	"github.com/barid/barid/cmd/barid/handler"
	"github.com/barid/barid/e2e/testbed"
	"github.com/barid/barid/webhook"
)

var secret = webhook.NewSecret()

// arrival is a request, and what verifying it came to.
type arrival struct {
	header  http.Header
	body    []byte
	invalid error
}

// careful is a handler with no fault.
func careful(a arrival) int {
	if a.invalid != nil {
		return 400
	}
	return 200
}

// overlooking is a handler that does not mind one reason for refusing.
func overlooking(reason error) func(arrival) int {
	return func(a arrival) int {
		if errors.Is(a.invalid, reason) {
			return 200
		}
		return careful(a)
	}
}

func shop(t *testing.T, profile webhook.Profile, answer func(arrival) int) (*testbed.Receiver, handler.Handler) {
	receiver := testbed.NewReceiver(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		w.Header().Set("Location", "/hook/")
		w.WriteHeader(answer(arrival{r.Header, body, profile.Verify(r.Header, body, secret, time.Now())}))
	})
	return receiver, handler.Handler{URL: receiver.URL + "/hook", Profile: profile, Secret: secret, Timeout: testbed.Patience}
}

// outcomes runs the check, and returns the names of the tests for each outcome.
func outcomes(t *testing.T, h handler.Handler, slow time.Duration) map[check.Outcome]string {
	names := map[check.Outcome]string{}
	for result, err := range check.Run(t.Context(), h, slow) {
		if err != nil {
			t.Fatal(err)
		}
		names[result.Outcome] = strings.TrimSpace(names[result.Outcome] + " " + result.Test)
	}
	return names
}

func TestEachFaultFailsItsOwnTestAndNoOther(t *testing.T) {
	var seen sync.Map
	for name, test := range map[string]struct {
		profile webhook.Profile
		answer  func(arrival) int
		failed  string
	}{
		"careful":            {webhook.XPay, careful, ""},
		"careful, qvard":     {webhook.Qvard, careful, ""},
		"careful, standard":  {webhook.Standard, careful, ""},
		"verifies nothing":   {webhook.XPay, func(arrival) int { return 200 }, "bad_signature no_signature stale_timestamp"},
		"ignores the time":   {webhook.Standard, overlooking(webhook.ErrStale), "stale_timestamp"},
		"lets unsigned by":   {webhook.Standard, overlooking(webhook.ErrUnsigned), "no_signature"},
		"lets any hash by":   {webhook.Qvard, overlooking(webhook.ErrWrongSignature), "bad_signature"},
		"has another secret": {webhook.XPay, func(arrival) int { return 401 }, "valid"},
		"redirects":          {webhook.XPay, func(arrival) int { return 301 }, "valid redirect"},
		"answers 204, xpay":  {webhook.XPay, func(a arrival) int { return careful(a) + 4 }, ""},
		"answers 204, qvard": {webhook.Qvard, func(a arrival) int { return careful(a) + 4 }, "valid status"},
		"re-encodes the body": {webhook.XPay, func(a arrival) int {
			var compact bytes.Buffer
			a.invalid = errors.Join(json.Compact(&compact, a.body), webhook.XPay.Verify(a.header, compact.Bytes(), secret, time.Now()))
			return careful(a)
		}, "raw_body"},
		"refuses a repeat": {webhook.XPay, func(a arrival) int {
			if _, repeat := seen.LoadOrStore(a.header.Get("Barid-Event-Id"), true); repeat {
				return 409
			}
			return careful(a)
		}, "duplicate"},
		"needs the create first": {webhook.XPay, func(a arrival) int {
			if bytes.Contains(a.body, []byte(".updated")) {
				return 404
			}
			return careful(a)
		}, "out_of_order"},
	} {
		t.Run(name, func(t *testing.T) {
			_, h := shop(t, test.profile, test.answer)
			if got := outcomes(t, h, testbed.Patience); got[check.Failed] != test.failed || got[check.Warned] != "" {
				t.Errorf("got %v, want these to fail: %q", got, test.failed)
			}
		})
	}
}

func TestASlowAnswerFails(t *testing.T) {
	receiver, h := shop(t, webhook.XPay, func(a arrival) int {
		time.Sleep(20 * time.Millisecond)
		return careful(a)
	})
	if got := outcomes(t, h, 10*time.Millisecond); got[check.Failed] != "slow" {
		t.Errorf("slow: %v", got)
	}
	receiver.Handle(testbed.Hang)
	h.Timeout = 50 * time.Millisecond
	if got := outcomes(t, h, testbed.Patience); got[check.Failed] != "valid slow" {
		t.Errorf("hanging: %v", got)
	}
}

func TestAHandlerThatIsDownPassesNothing(t *testing.T) {
	receiver, h := shop(t, webhook.XPay, careful)
	receiver.Stop()
	if got := outcomes(t, h, testbed.Patience); got[check.Failed] != "valid" || got[check.Passed] != "" {
		t.Errorf("got %v", got)
	}
}

func TestNothingSentCouldPassForAPayment(t *testing.T) {
	for _, profile := range webhook.BuiltinProfiles() {
		receiver, h := shop(t, profile, careful)
		outcomes(t, h, testbed.Patience)
		for _, request := range receiver.Wait(t, 7) {
			payload := request.Body
			if profile.Body == webhook.BodyEnvelope {
				var e webhook.Envelope
				err := json.Unmarshal(request.Body, &e)
				if payload = e.Data.Object; err != nil || e.Livemode || e.Type != webhook.TypeTest && !webhook.TypePattern("barid_check.*").Matches(e.Type) {
					t.Errorf("%s got %s", profile.Name, request.Body)
				}
			}
			var object struct{ ID, Status string }
			if err := json.Unmarshal(payload, &object); err != nil || object.Status != "test" || !strings.HasPrefix(object.ID, "evt_test_") {
				t.Errorf("%s got %s", profile.Name, request.Body)
			}
		}
	}
}
