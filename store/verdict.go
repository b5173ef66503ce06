package store

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/barid/barid/webhook"
)

// leg is all of one event's deliveries to one endpoint, oldest first.
type leg struct {
	endpoint   *Endpoint
	deliveries []*deliveryRow
}

func legsOf(deliveries []*deliveryRow, endpoint func(webhook.EndpointID) *Endpoint) (legs []leg) {
	for _, d := range deliveries {
		if d.CalledOff() {
			continue
		}
		i := slices.IndexFunc(legs, func(l leg) bool { return l.endpoint.ID == d.Endpoint })
		if i < 0 {
			i, legs = len(legs), append(legs, leg{endpoint: endpoint(d.Endpoint)})
		}
		legs[i].deliveries = append(legs[i].deliveries, d)
	}
	return legs
}

func (l leg) first(status webhook.DeliveryStatus) *deliveryRow {
	for _, d := range l.deliveries {
		if d.Status == status {
			return d
		}
	}
	return nil
}

// state is no_endpoint for an endpoint that no longer wants the event, and
// failed whenever nothing more will happen unless somebody resends.
func (l leg) state() webhook.VerdictState {
	original := l.deliveries[0]
	switch {
	case l.first(webhook.Succeeded) != nil:
		return webhook.VerdictDelivered
	case l.endpoint.Status == webhook.Deleted, original.CancelReason == webhook.CancelUnsubscribed:
		return webhook.VerdictNoEndpoint
	case l.endpoint.Status == webhook.Disabled && original.Kind != webhook.KindTest:
		return webhook.VerdictEndpointDisabled
	case l.first(webhook.Pending) != nil:
		return webhook.VerdictPending
	default:
		return webhook.VerdictFailed
	}
}

// owed reports whether the endpoint has yet to accept the event.
func (l leg) owed() bool {
	state := l.state()
	return state != webhook.VerdictDelivered && state != webhook.VerdictNoEndpoint
}

var worstFirst = []webhook.VerdictState{
	webhook.VerdictEndpointDisabled, webhook.VerdictFailed, webhook.VerdictPending, webhook.VerdictDelivered, webhook.VerdictNoEndpoint,
}

// verdictOn describes the worst of an event's legs, and counts the rest.
func verdictOn(e *webhook.Event, legs []leg) webhook.Verdict {
	if len(legs) == 0 {
		return webhook.Verdict{
			State: webhook.VerdictNoEndpoint,
			Text:  fmt.Sprintf("Not sent: when this event came, account %s had no %s endpoint that subscribed to %s.", e.Account, e.Mode, e.Type),
		}
	}
	worst := slices.MinFunc(legs, func(a, b leg) int {
		return cmp.Compare(slices.Index(worstFirst, a.state()), slices.Index(worstFirst, b.state()))
	})
	sentences := worst.describe()
	if len(legs) > 1 {
		delivered := 0
		for _, l := range legs {
			if l.state() == webhook.VerdictDelivered {
				delivered++
			}
		}
		sentences = append(sentences, fmt.Sprintf("It has reached %d of its %d endpoints.", delivered, len(legs)))
	}
	sentences = slices.DeleteFunc(sentences, func(s string) bool { return s == "" })
	return webhook.Verdict{State: worst.state(), Text: strings.Join(sentences, " ")}
}

func (l leg) describe() []string {
	e := l.endpoint
	switch l.state() {
	case webhook.VerdictDelivered:
		return l.describeSuccess()
	case webhook.VerdictEndpointDisabled:
		cure := "Enable it once the server is ready, then resend the event or run a recovery."
		if l.first(webhook.Pending) != nil {
			cure = "Sending resumes when it is enabled."
		}
		return []string{
			fmt.Sprintf("Not delivered to %s: the endpoint has been disabled since %s, %s.", e.URL, ticketTime(orZero(e.DisabledAt)), whyDisabled[e.DisabledReason]),
			l.describeFailures(), cure,
		}
	case webhook.VerdictPending:
		return []string{fmt.Sprintf("Not yet delivered to %s.", e.URL), l.describeFailures(), describeWait(l.first(webhook.Pending))}
	case webhook.VerdictFailed:
		var why string
		switch original := l.deliveries[0]; {
		case original.Status == webhook.Skipped:
			why = ": the endpoint was disabled when the event came"
		case original.CancelReason == webhook.CancelExpired:
			why = ": the endpoint stayed disabled until the event expired"
		}
		return []string{fmt.Sprintf("Not delivered to %s%s.", e.URL, why), l.describeFailures(), "No further attempt is planned; a resend will try again."}
	default:
		if e.Status == webhook.Deleted {
			return []string{fmt.Sprintf("Not delivered: the endpoint %s has been deleted.", e.URL)}
		}
		return []string{fmt.Sprintf("Not delivered: the endpoint %s no longer takes this type of event.", e.URL)}
	}
}

var whyDisabled = map[webhook.DisabledReason]string{
	webhook.DisabledFailing: "because it failed every attempt for a whole retry schedule",
	webhook.DisabledGone:    "because it answered 410 Gone",
	webhook.DisabledManual:  "when somebody turned it off",
	webhook.DisabledBlocked: "when an administrator blocked it",
}

func (l leg) describeSuccess() []string {
	d := l.first(webhook.Succeeded)
	if len(d.Attempts) == 0 { // The purge took them while we read.
		return []string{fmt.Sprintf("Delivered to %s.", l.endpoint.URL)}
	}
	last, how := d.Attempts[len(d.Attempts)-1], ""
	if d.Kind == webhook.KindResend {
		how = " by a resend"
	} else if last.Number > 1 {
		how = fmt.Sprintf(" at attempt %d", last.Number)
	}
	return []string{
		fmt.Sprintf("Delivered to %s on %s%s; the server answered %d.", last.URL, ticketTime(last.StartedAt), how, orZero(last.StatusCode)),
		asSentence(last.Warning),
	}
}

func (l leg) describeFailures() string {
	var failures []webhook.Attempt
	for _, d := range l.deliveries {
		failures = append(failures, d.Attempts...)
	}
	if failures = slices.DeleteFunc(failures, webhook.Attempt.Succeeded); len(failures) == 0 {
		return ""
	}
	last := slices.MaxFunc(failures, func(a, b webhook.Attempt) int { return a.StartedAt.Compare(b.StartedAt) })
	count := "One attempt failed,"
	if len(failures) > 1 {
		count = fmt.Sprintf("%d attempts failed, the last", len(failures))
	}
	return fmt.Sprintf("%s on %s. %s", count, ticketTime(last.StartedAt), asSentence(cmp.Or(last.Message, string(last.Cause))))
}

func describeWait(d *deliveryRow) string {
	switch d.WaitingFor {
	case webhook.WaitSchedule:
		return fmt.Sprintf("The next attempt is due on %s.", ticketTime(*d.NextAttemptAt))
	case webhook.WaitResponse:
		return "An attempt is under way."
	case webhook.WaitResume:
		return "Sending is paused on our side, and it goes out when that ends."
	case webhook.WaitEnable:
		return "It goes out when the endpoint is enabled."
	case webhook.WaitRateLimit:
		return "It is in line, and goes out as the rate limit allows."
	default:
		return "It is in line, and goes out as soon as the endpoint has a free slot."
	}
}

func ticketTime(t time.Time) string { return t.UTC().Format("2 Jan 2006 at 15:04:05 UTC") }

func asSentence(text string) string {
	if text == "" || strings.HasSuffix(text, ".") {
		return text
	}
	return text + "."
}
