package store

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/barid/barid/webhook"
)

// describe says where a leg stands, in sentences that staff can paste into a ticket.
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
