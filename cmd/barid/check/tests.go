package check

import (
	"fmt"
	"slices"
	"time"

	"github.com/barid/barid/cmd/barid/handler"
	"github.com/barid/barid/webhook"
)

// status returns an attempt's HTTP status, or zero if none came.
func status(a webhook.Attempt) int {
	if a.StatusCode == nil {
		return 0
	}
	return *a.StatusCode
}

// took reports whether the handler acted on a request. A 204 that the profile
// does not count as success still means that it did.
func took(a webhook.Attempt) bool { return status(a)/100 == 2 }

// works reports whether the valid event got through. A handler that refuses
// everything would otherwise pass every test of refusing.
func (s *session) works() bool { return took(s.genuine[0]) }

var (
	notWorking = found(Skipped, "It shows nothing until a valid event is accepted.")
	noAnswer   = found(Skipped, "No answer came.")
)

func (s *session) valid() finding {
	s.first = newEvent(webhook.TypeTest)
	switch a := s.deliver(s.first); {
	case !a.Succeeded():
		return found(Failed, "%s", a.Message)
	case a.Warning != "":
		return found(Warned, "%s", a.Warning)
	default:
		return found(Passed, "Accepted with %d.", status(a))
	}
}

// expectTaken delivers events in turn. advice is for a handler that refuses one.
func (s *session) expectTaken(praise, advice string, events ...*webhook.Event) finding {
	if !s.works() {
		return notWorking
	}
	for _, event := range events {
		if a := s.deliver(event); status(a) == 0 {
			return found(Failed, "%s", a.Message)
		} else if !took(a) {
			return found(Failed, "Refused with %d. %s", status(a), advice)
		}
	}
	return found(Passed, "%s", praise)
}

func (s *session) rawBody() finding {
	event := newEvent(webhook.TypeTest)
	event.Payload = fmt.Appendf(nil, "{ \"status\": \"test\",\n  \"id\": %q, \"note\": \"<تجربة> \\u00e9\", \"n\": 10.10 }", event.ID)
	return s.expectTaken("Accepted.",
		"Check the signature against the bytes as they arrived, before any JSON parser or decoder sees them.", event)
}

func (s *session) duplicate() finding {
	return s.expectTaken("Accepted again. Only you can see whether the work was done once.",
		"An event can arrive twice. Answer a repeat with success, and skip its work; a refusal is retried for days.", s.first)
}

func (s *session) outOfOrder() finding {
	created, updated := newEvent("barid_check.created"), newEvent("barid_check.updated")
	object := created.ID
	created.CreatedAt = updated.CreatedAt.Add(-time.Second)
	created.Payload = fmt.Appendf(nil, `{"id":%q,"status":"test","version":1}`, object)
	updated.Payload = fmt.Appendf(nil, `{"id":%q,"status":"test","version":2}`, object)
	return s.expectTaken("Both accepted.",
		"Events come in any order, and new types appear. Answer with success even when the object or the type is unknown to you.", updated, created)
}

// expectRefused sends a request that must not be acted on. risk says what it means if it is.
func (s *session) expectRefused(h handler.Handler, signedAt time.Time, risk string) finding {
	if !s.works() {
		return notWorking
	}
	switch a := s.post(h, newEvent(webhook.TypeTest), signedAt); {
	case took(a):
		return found(Failed, "Accepted with %d. %s", status(a), risk)
	case status(a)/100 == 4:
		return found(Passed, "Refused with %d.", status(a))
	case status(a) == 0:
		return found(Warned, "It got no answer; refuse it with 400. %s", a.Message)
	default:
		return found(Warned, "Not accepted, but %d looks like an accident; refuse it with 400.", status(a))
	}
}

func (s *session) badSignature() finding {
	forger := s.handler
	forger.Secret = webhook.NewSecret()
	return s.expectRefused(forger, time.Now(), "Anyone who knows this URL can fake a payment. Verify the signature before anything else.")
}

func (s *session) noSignature() finding {
	// The sender always signs, so it is given a header that no handler reads.
	forger := s.handler
	forger.Secret = webhook.NewSecret()
	forger.Profile.Scheme, forger.Profile.SignatureHeader = webhook.SchemeBody, "Barid-Check"
	return s.expectRefused(forger, time.Now(), "A forger need only leave the signature out. Refuse a request that has none.")
}

func (s *session) stale() finding {
	if s.handler.Profile.Scheme == webhook.SchemeBody {
		return found(Skipped, "This profile signs no timestamp.")
	}
	return s.expectRefused(s.handler, time.Now().Add(-time.Hour),
		"It was signed an hour ago, so a captured request can be replayed. Refuse a timestamp more than 5 minutes from now.")
}

// firstGenuine returns the first answer to a rightly signed request that matches.
func (s *session) firstGenuine(matches func(webhook.Attempt) bool) (webhook.Attempt, bool) {
	if i := slices.IndexFunc(s.genuine, matches); i >= 0 {
		return s.genuine[i], true
	}
	return webhook.Attempt{}, false
}

func (s *session) speed() finding {
	const advice = "Store the event, answer, and do the work afterwards."
	if _, ok := s.firstGenuine(func(a webhook.Attempt) bool { return a.Cause == webhook.CauseTimeout }); ok {
		return found(Failed, "No answer came within %s, which counts as a failure. %s", s.handler.Timeout, advice)
	}
	if status(s.genuine[0]) == 0 {
		return noAnswer
	}
	var slowest time.Duration
	for _, a := range s.genuine {
		slowest = max(slowest, a.EndedAt().Sub(a.StartedAt))
	}
	if slowest > s.slow {
		return found(Failed, "The slowest answer took %s, which is over %s; under load it will time out. %s", slowest, s.slow, advice)
	}
	return found(Passed, "The slowest answer took %s.", slowest)
}

func (s *session) redirects() finding {
	if a, ok := s.firstGenuine(func(a webhook.Attempt) bool { return a.Cause == webhook.CauseRedirect }); ok {
		return found(Failed, "%s", a.Message)
	}
	if status(s.genuine[0]) == 0 {
		return noAnswer
	}
	return found(Passed, "The handler answers at this very URL.")
}

func (s *session) statuses() finding {
	if !s.works() {
		return notWorking
	}
	if a, ok := s.firstGenuine(func(a webhook.Attempt) bool { return took(a) && !a.Succeeded() }); ok {
		return found(Failed, "%s", a.Message)
	}
	return found(Passed, "The %s profile counts the handler's answers as success.", s.handler.Profile.Name)
}
