package store

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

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
