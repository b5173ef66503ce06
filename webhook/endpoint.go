package webhook

import (
	"net/url"
	"slices"
	"time"
)

// Masked stands in for a credential wherever one would be shown.
const Masked = "xxxxx"

// Endpoint is one URL of an account, in one mode.
type Endpoint struct {
	ID             EndpointID     `json:"id"`
	Account        AccountID      `json:"account"`
	Mode           Mode           `json:"mode"`
	URL            string         `json:"url" doc:"Credentials in it are masked."`
	Description    string         `json:"description"`
	EventTypes     []TypePattern  `json:"event_types"`
	Profile        ProfileName    `json:"profile"`
	HeaderNames    []string       `json:"header_names" doc:"The custom headers. Their values are never shown."`
	MaxInFlight    *int           `json:"max_in_flight" doc:"Null means the delivery.max_in_flight setting."`
	RateLimit      *int           `json:"rate_limit" doc:"Attempts a second. Null means no limit."`
	Status         EndpointStatus `json:"status"`
	DisabledReason DisabledReason `json:"disabled_reason,omitempty"`
	DisabledAt     *time.Time     `json:"disabled_at,omitempty"`
	Blocked        bool           `json:"blocked" doc:"An admin has stopped every send, manual ones too."`
	RotationEndsAt *time.Time     `json:"rotation_ends_at,omitempty" doc:"Until then the previous secret signs too, or alone where a request has only one signature, as with qvard."`
	CreatedAt      time.Time      `json:"created_at"`
	Health         *Health        `json:"health,omitempty"`
	Secret         Secret         `json:"secret,omitempty" doc:"Shown only on creation and rotation."`
}

// Stream returns the endpoint's account and mode.
func (e *Endpoint) Stream() Stream { return Stream{e.Account, e.Mode} }

// Subscribes reports whether events of type t go to e by themselves.
// Operational events go only to endpoints that name them in full.
func (e *Endpoint) Subscribes(t EventType) bool {
	return slices.ContainsFunc(e.EventTypes, func(p TypePattern) bool {
		return p.Matches(t) && (!p.Wildcard() || !t.Operational())
	})
}

// EndpointStatus is enabled or disabled.
type EndpointStatus string

// The statuses of an endpoint. The API answers 404 for a deleted one.
const (
	Enabled  EndpointStatus = "enabled"
	Disabled EndpointStatus = "disabled"
	Deleted  EndpointStatus = "deleted"
)

// DisabledReason says who or what disabled an endpoint.
type DisabledReason string

// The reasons for disabling.
const (
	DisabledFailing DisabledReason = "failing" // a whole schedule passed with no success
	DisabledGone    DisabledReason = "gone"    // it answered 410
	DisabledManual  DisabledReason = "manual"
	DisabledBlocked DisabledReason = "blocked"
)

// Health is how an endpoint has been doing.
type Health struct {
	LastSuccessAt *time.Time `json:"last_success_at"`
	FailingSince  *time.Time `json:"failing_since" doc:"The first failure since the last success."`
	LastCause     Cause      `json:"last_cause,omitempty" doc:"Of the latest failure, while it is failing."`
	LastMessage   string     `json:"last_message,omitempty"`
	Backlog       int        `json:"backlog" doc:"Pending deliveries."`
	BacklogCapped bool       `json:"backlog_capped,omitempty" doc:"The count stopped here; more are pending."`
	NobodyTold    bool       `json:"nobody_told" doc:"The latest mail about it had no recipient, or no SMTP server is set."`
}

// MaskURL returns raw with its credentials replaced. A user name that comes
// alone is a token, so it is masked too.
func MaskURL(raw string) string {
	u, err := url.Parse(raw)
	if err != nil {
		return Masked
	}
	if u.User == nil {
		return raw
	}
	if password, _ := u.User.Password(); password == "" {
		u.User = url.User(Masked)
	}
	return u.Redacted()
}
