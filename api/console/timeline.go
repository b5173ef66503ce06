package console

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/barid/barid/api/ops"
	"github.com/barid/barid/webhook"
)

// A timeline is all that happened to one event at one endpoint: the original
// delivery and its resends together, then what is still to come.
type timeline struct {
	Endpoint webhook.Endpoint
	Original webhook.DeliveryID
	// State is delivered once any delivery has succeeded, else pending while
	// any is, else how the original ended.
	State     string
	Steps     []step
	Planned   []plannedAttempt // after the next one
	BodyBytes int
}

// A step is an attempt, or a line about a delivery that is not making one.
type step struct {
	Name, Note string
	Tone       tone
	At         time.Time
	Delivery   webhook.DeliveryID
	Attempt    *webhook.Attempt
	Body       []byte // of the request, unless it is long
	Open       bool   // it has yet to happen
}

type plannedAttempt struct {
	Number int
	At     time.Time
}

// maxRepeatedBytes is the longest body that is shown again with each attempt.
const maxRepeatedBytes = 4 << 10

func newTimeline(leg ops.Leg) timeline {
	deliveries, body := leg.Deliveries, leg.Body
	t := timeline{Endpoint: leg.Endpoint, Original: deliveries[0].ID, State: string(deliveries[0].Status), BodyBytes: len(body)}
	if len(body) > maxRepeatedBytes {
		body = nil
	}
	delivered := slices.ContainsFunc(deliveries, succeeded)
	var coming []step
	for _, d := range deliveries {
		for i := range d.Attempts {
			s := attemptStep(d, &d.Attempts[i])
			s.Body = body
			t.Steps = append(t.Steps, s)
		}
		if d.Status == webhook.Pending {
			s := pendingStep(d)
			if delivered && d.WaitingFor == webhook.WaitSchedule {
				s.Note = "Still scheduled: a resend does not stop the retries"
			}
			coming = append(coming, s)
			t.Planned = append(t.Planned, plan(d, leg.ToCome)...)
		} else if s, ok := closingStep(d, deliveries); ok {
			t.Steps = append(t.Steps, s)
		}
	}
	byTime := func(a, b step) int { return a.At.Compare(b.At) }
	slices.SortStableFunc(t.Steps, byTime)
	slices.SortStableFunc(coming, byTime)
	t.Steps = append(t.Steps, coming...)
	if delivered {
		t.State = string(webhook.VerdictDelivered)
	} else if len(coming) > 0 {
		t.State = string(webhook.Pending)
	}
	return t
}

func succeeded(d webhook.Delivery) bool { return d.Status == webhook.Succeeded }

// Gone reports whether the endpoint has been deleted.
func (t timeline) Gone() bool { return t.Endpoint.Status == webhook.Deleted }

// Resendable reports whether the endpoint takes resends.
func (t timeline) Resendable() bool { return !t.Gone() && !t.Endpoint.Blocked }

// LastPlanned is about when the schedule will be used up.
func (t timeline) LastPlanned() time.Time { return t.Planned[len(t.Planned)-1].At }

// ID names an attempt's element in the page.
func (s step) ID() string { return attemptAnchor(s.Delivery, s.Attempt.Number) }

func attemptAnchor(id webhook.DeliveryID, number int) string { return fmt.Sprintf("%s-%d", id, number) }

func stepName(d webhook.Delivery, number int) string {
	if d.Kind == webhook.KindAutomatic {
		return fmt.Sprint("Attempt ", number)
	}
	return kind(d)
}

func attemptStep(d webhook.Delivery, a *webhook.Attempt) step {
	s := step{Name: stepName(d, a.Number), Note: explanation(a), Tone: good, At: a.StartedAt, Delivery: d.ID, Attempt: a}
	if !a.Succeeded() {
		s.Tone = bad
	} else if a.Warning != "" {
		s.Tone = warn
	}
	return s
}

var waits = map[webhook.Wait]string{
	webhook.WaitResume:    "Waits for sending to be resumed",
	webhook.WaitEnable:    "Waits for the endpoint to be enabled",
	webhook.WaitSchedule:  "Scheduled",
	webhook.WaitRateLimit: "Waits its turn under the rate limit",
	webhook.WaitSlot:      "Waits for a free connection",
	webhook.WaitResponse:  "Sent, and waiting for the response",
}

func pendingStep(d webhook.Delivery) step {
	s := step{Name: stepName(d, d.AttemptCount+1), Note: cmp.Or(waits[d.WaitingFor], "Queued"), Tone: busy, Delivery: d.ID, Open: true}
	if d.WaitingFor == webhook.WaitSchedule && d.NextAttemptAt != nil {
		s.At = *d.NextAttemptAt
	}
	return s
}

// plan returns the attempts that would follow a pending delivery's next one.
// Nothing can be foretold of a delivery that is being held.
func plan(d webhook.Delivery, toCome []time.Time) (planned []plannedAttempt) {
	if d.Kind != webhook.KindAutomatic || held(d) {
		return nil
	}
	for i := 1; i < len(toCome); i++ {
		planned = append(planned, plannedAttempt{d.AttemptCount + 1 + i, toCome[i]})
	}
	return planned
}

// held reports whether a delivery waits for a person.
func held(d webhook.Delivery) bool {
	return d.WaitingFor == webhook.WaitEnable || d.WaitingFor == webhook.WaitResume
}

var cancellations = map[webhook.CancelReason]string{
	webhook.CancelEndpointDeleted: "The endpoint was deleted",
	webhook.CancelRecovered:       "A recovery delivered the event, so its retries were dropped",
	webhook.CancelRecoveryEnded:   "The recovery ended before this resend went out",
	webhook.CancelExpired:         "The endpoint stayed disabled until the event expired",
	webhook.CancelUnsubscribed:    "The endpoint no longer takes events of this type",
}

// closingStep says how a delivery ended, where its attempts do not.
func closingStep(d webhook.Delivery, siblings []webhook.Delivery) (step, bool) {
	s := step{Name: label(d.Status), Tone: toneOf(d.Status), At: d.CreatedAt, Delivery: d.ID}
	// The moment of a cancellation is not on record, so it is put after what led to it.
	last := d
	if i := slices.IndexFunc(siblings, succeeded); i >= 0 && d.CancelReason == webhook.CancelRecovered {
		last = siblings[i]
	}
	if n := len(last.Attempts); n > 0 {
		s.At = last.Attempts[n-1].EndedAt()
	}
	switch {
	case d.Status == webhook.Skipped:
		s.Note = "The endpoint was disabled when the event came"
	case d.Status == webhook.Cancelled:
		s.Note = cancellations[d.CancelReason]
	case d.Status == webhook.Failed && d.Kind == webhook.KindAutomatic:
		s.Name, s.Note = "Gave up", "No automatic attempts are left"
	default:
		return s, false
	}
	return s, true
}

// summarize writes an event's history for a ticket. It leaves out the payload,
// headers, responses and each URL's query, where secrets are likeliest.
func summarize(event *webhook.Event, timelines []timeline) string {
	var text strings.Builder
	fmt.Fprintf(&text, "%s (%s), %s mode, created %s\n", event.Type, event.ID, event.Mode, utc(event.CreatedAt))
	for _, name := range slices.Sorted(maps.Keys(event.References)) {
		fmt.Fprintf(&text, "%s: %s\n", name, event.References[name])
	}
	fmt.Fprintf(&text, "\n%s\n", event.Verdict.Text)
	for _, t := range timelines {
		fmt.Fprintf(&text, "\n%s\n", t.Endpoint.URL)
		for _, s := range t.Steps {
			line := s.Note
			if s.Attempt != nil {
				line = strings.TrimSuffix(answer(s.Attempt)+". "+s.Note, ". ")
			}
			if !s.At.IsZero() {
				s.Name += ", " + utc(s.At)
			}
			fmt.Fprintf(&text, "- %s: %s\n", s.Name, line)
		}
	}
	return urlQuery.ReplaceAllString(text.String(), "$1?…")
}

var urlQuery = regexp.MustCompile(`(?i)(https?://[^\s?]*)\?\S+`)
