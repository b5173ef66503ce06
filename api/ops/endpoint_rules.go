package ops

import (
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/barid/barid/dispatcher/outbound"
	"github.com/barid/barid/store"
	"github.com/barid/barid/webhook"
)

const (
	maxDescriptionBytes = 1024
	maxEventTypes       = 256
	maxInFlight         = 10_000
	maxRate             = 1_000_000
	minSecretBytes      = 8
	maxSecretBytes      = 256
)

// apply makes a change to e, or says why not. Only what changes is judged, so
// an endpoint that today's settings would refuse can still be edited.
func (s *Service) apply(c Caller, e *store.Endpoint, change EndpointChange, others []*store.Endpoint, now time.Time) error {
	profile, err := s.profile(e)
	if err == nil && change.URL.Set {
		err = s.setURL(c, e, change.URL.Value, others, now)
	}
	if err == nil && change.EventTypes.Set {
		e.EventTypes, err = subscription(change.EventTypes.Value, profile)
	}
	if err != nil {
		return err
	}
	err = first(
		checkLine("description", change.Description.Value, maxDescriptionBytes),
		outbound.CheckHeaders(change.Headers.Value, profile),
		s.checkMaxInFlight(c, e, change.MaxInFlight.Value),
		checkCount("rate_limit", change.RateLimit.Value, maxRate))
	change.Description.applyTo(&e.Description)
	change.Headers.applyTo(&e.Credentials.Headers)
	change.MaxInFlight.applyTo(&e.MaxInFlight)
	change.RateLimit.applyTo(&e.RateLimit)
	return err
}

func (s *Service) checkMaxInFlight(c Caller, e *store.Endpoint, n *int) error {
	if err := checkCount("max_in_flight", n, maxInFlight); err != nil || n == nil {
		return err
	}
	raised := *n > s.options.MaxInFlight && (e.MaxInFlight == nil || *n > *e.MaxInFlight)
	if raised && !c.May(Administer) {
		return onField("max_in_flight", webhook.Forbidden("only an admin can raise it above %d", s.options.MaxInFlight))
	}
	return nil
}

func (s *Service) setURL(c Caller, e *store.Endpoint, raw string, others []*store.Endpoint, now time.Time) error {
	if e.ID != 0 && (raw == e.URL || raw == e.Credentials.URL) {
		return nil
	}
	if err := first(c.checkBlock(e, "change its URL"), s.options.Guard.CheckURL(raw, e.Mode)); err != nil {
		return err
	}
	raw, err := unmask(raw, e.Credentials.URL)
	if err != nil {
		return err
	}
	target := outbound.DestinationOf(raw)
	for _, other := range others {
		switch known := outbound.DestinationOf(other.Credentials.URL); {
		case other.Mode == e.Mode && known == target:
			return onField("url", webhook.Conflict("endpoint %s has this URL in %s mode already; change that one instead", other.ID, e.Mode))
		case other.Blocked && known.Host == target.Host && known.Path == target.Path && !c.May(Administer):
			return onField("url", webhook.Forbidden("an admin has blocked this URL; use another, or ask for the block to be lifted"))
		}
	}
	e.SetURL(raw, now)
	return nil
}

// unmask puts the present credentials into a URL that was copied from a reply
// and edited. They never follow it to another host.
func unmask(raw, present string) (string, error) {
	u, err := url.Parse(raw)
	if err != nil || u.User == nil || webhook.MaskURL(raw) != u.String() {
		return raw, err
	}
	old, err := url.Parse(present)
	if err != nil || old.User == nil || old.Scheme != u.Scheme || !strings.EqualFold(old.Host, u.Host) {
		return "", webhook.Invalid("url", "its credentials are masked; write them out")
	}
	if password, _ := old.User.Password(); password != "" {
		u.User = url.UserPassword(u.User.Username(), password)
	} else {
		u.User = old.User
	}
	return u.String(), nil
}

// subscription returns the patterns to save, each once. None given means all.
func subscription(patterns []webhook.TypePattern, profile webhook.Profile) (kept []webhook.TypePattern, err error) {
	if patterns == nil {
		patterns = []webhook.TypePattern{"*"}
	}
	if len(patterns) == 0 || len(patterns) > maxEventTypes {
		return nil, webhook.Invalid("event_types", "must list 1 to %d types; * stands for all", maxEventTypes)
	}
	for _, p := range patterns {
		switch {
		case !p.Valid():
			return nil, webhook.Invalid("event_types", "%.64q is not a type such as payment.succeeded, a prefix such as payment.*, or *", p)
		case profile.Body == webhook.BodyPayload && (p.Wildcard() || webhook.EventType(p).Operational()):
			return nil, webhook.Invalid("event_types", "the %s profile sends bare payloads, which do not say their type; "+
				"list each type in full, with no wildcard and no operational event", profile.Name)
		case !slices.Contains(kept, p):
			kept = append(kept, p)
		}
	}
	return kept, nil
}

// checkSecret judges e's newest secret. Its errors never quote it.
func (s *Service) checkSecret(e *store.Endpoint, others []*store.Endpoint, now time.Time) error {
	profile, err := s.profile(e)
	secret := e.Credentials.Secret
	if err := first(err, checkLine("secret", string(secret), maxSecretBytes)); err != nil {
		return err
	}
	if len(secret) < minSecretBytes || strings.TrimSpace(string(secret)) != string(secret) {
		return webhook.Invalid("secret", "must have at least %d bytes and no space at either end; leave it out to have one made", minSecretBytes)
	}
	if _, err := profile.Scheme.Key(secret); err != nil {
		return webhook.Invalid("secret", "%v; leave it out to have one made", err)
	}
	for _, other := range others {
		bare := profile.Body == webhook.BodyPayload || s.options.Profiles[other.Profile].Body == webhook.BodyPayload
		if bare && other.Mode != e.Mode && slices.Contains(other.Secrets(now), secret) {
			return webhook.Invalid("secret", "is in use in %s mode, and a bare payload does not say its mode; give each mode its own", other.Mode)
		}
	}
	return nil
}

func (s *Service) checkRoom(e *store.Endpoint, others []*store.Endpoint) error {
	count := 0
	for _, other := range others {
		if other.Mode == e.Mode {
			count++
		}
	}
	if count >= s.options.MaxEndpoints {
		return webhook.Conflict("the account has %d endpoints in %s mode; delete one, or have the operator raise max_endpoints", count, e.Mode)
	}
	return nil
}
