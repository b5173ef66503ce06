// Package check tests a merchant's handler with what it will meet in
// production, and says in plain words how it did.
package check

import (
	"context"
	"fmt"
	"iter"
	"time"

	"github.com/barid/barid/cmd/barid/handler"
	"github.com/barid/barid/webhook"
)

// Outcome is how one test went.
type Outcome string

// The outcomes. Only Failed counts against the handler.
const (
	Passed  Outcome = "passed"
	Warned  Outcome = "warning"
	Failed  Outcome = "failed"
	Skipped Outcome = "skipped"
)

// Result is one test's outcome and the reason for it.
type Result struct {
	Test    string  `json:"test"`
	Title   string  `json:"title"`
	Outcome Outcome `json:"outcome"`
	Detail  string  `json:"detail"`
}

// finding is a Result without its test.
type finding struct {
	outcome Outcome
	detail  string
}

func found(outcome Outcome, format string, args ...any) finding {
	return finding{outcome, fmt.Sprintf(format, args...)}
}

// The tests in their order. The last three read the answers to the others.
var tests = []struct {
	name, title string
	run         func(*session) finding
}{
	{"valid", "A valid event", (*session).valid},
	{"raw_body", "Unusual spacing and Arabic text", (*session).rawBody},
	{"duplicate", "The same event twice", (*session).duplicate},
	{"bad_signature", "A bad signature", (*session).badSignature},
	{"no_signature", "No signature", (*session).noSignature},
	{"stale_timestamp", "A stale timestamp", (*session).stale},
	{"out_of_order", "An update before its create", (*session).outOfOrder},
	{"slow", "Speed", (*session).speed},
	{"redirect", "Redirects", (*session).redirects},
	{"status", "Success status", (*session).statuses},
}

// Run tests h, and yields each result as it comes. An answer that takes longer
// than slow fails. An error is a fault on our side, and ends the run.
func Run(ctx context.Context, h handler.Handler, slow time.Duration) iter.Seq2[Result, error] {
	return func(yield func(Result, error) bool) {
		s := &session{ctx: ctx, handler: h, slow: slow}
		for _, test := range tests {
			f := test.run(s)
			if !yield(Result{test.name, test.title, f.outcome, f.detail}, s.err) || s.err != nil {
				return
			}
		}
	}
}

// A session is one run of the tests.
type session struct {
	ctx     context.Context
	handler handler.Handler
	slow    time.Duration

	first   *webhook.Event    // the valid event
	genuine []webhook.Attempt // at requests that were rightly signed
	err     error
}

// post sends event as h would have it signed at a moment.
func (s *session) post(h handler.Handler, event *webhook.Event, signedAt time.Time) webhook.Attempt {
	attempt, err := h.Post(s.ctx, event, signedAt)
	if err != nil {
		s.err = err
		attempt.Cause = webhook.CauseReset // Run drops whatever is made of it.
	}
	return attempt
}

// deliver sends event as the engine would.
func (s *session) deliver(event *webhook.Event) webhook.Attempt {
	attempt := s.post(s.handler, event, time.Now())
	s.genuine = append(s.genuine, attempt)
	return attempt
}

// newEvent returns an event that no handler can take for a payment: it is in
// test mode, its type is none that a platform sends, and its payload, which is
// all that some profiles carry, has the status "test" and no amount.
func newEvent(eventType webhook.EventType) *webhook.Event {
	id := webhook.EventID(handler.NewID() | 1)
	return &webhook.Event{
		ID: id, Mode: id.Mode(), Type: eventType, APIVersion: "v1", CreatedAt: time.Now(), Payload: webhook.TestPayload(id),
	}
}
