package webhook

import (
	"strconv"
	"time"
)

// ProfileName names a built-in or configured profile.
type ProfileName string

// ScheduleName names a list of gaps between attempts.
type ScheduleName string

// The schedules. ScheduleByMode stands for live or test, as the event is.
const (
	ScheduleByMode ScheduleName = "mode"
	ScheduleLive   ScheduleName = "live"
	ScheduleTest   ScheduleName = "test"
	ScheduleShort  ScheduleName = "short"
)

// BodyFormat is the shape of a request's body.
type BodyFormat string

// The body formats.
const (
	BodyEnvelope BodyFormat = "envelope"
	BodyPayload  BodyFormat = "payload"
)

// SuccessRule says which statuses accept a delivery.
type SuccessRule string

// The success rules.
const (
	SuccessAny2xx  SuccessRule = "2xx"
	SuccessOnly200 SuccessRule = "200"
)

// Accepts reports whether status counts as a success.
func (r SuccessRule) Accepts(status int) bool {
	return status == 200 || r == SuccessAny2xx && status/100 == 2
}

// Profile is what a merchant receives, and how its answers are read.
type Profile struct {
	Name            ProfileName
	Body            BodyFormat
	Scheme          Scheme
	SignatureHeader string // SchemeStandard has its own three headers.
	Success         SuccessRule
	Schedule        ScheduleName
	AutoDisable     bool
	DisableOnGone   bool // at once, when an automatic delivery gets 410
	RetryAfter      bool // a Retry-After header may lengthen a gap
}

// The built-in profiles.
var (
	XPay = Profile{
		Name: "xpay", Body: BodyEnvelope, Scheme: SchemeTimestamped, SignatureHeader: "XPay-Signature",
		Success: SuccessAny2xx, Schedule: ScheduleByMode, AutoDisable: true,
	}
	Qvard = Profile{
		Name: "qvard", Body: BodyPayload, Scheme: SchemeBody, SignatureHeader: "X-Qvard-Signature",
		Success: SuccessOnly200, Schedule: ScheduleShort,
	}
	Standard = Profile{
		Name: "standard", Body: BodyEnvelope, Scheme: SchemeStandard,
		Success: SuccessAny2xx, Schedule: ScheduleByMode, AutoDisable: true, DisableOnGone: true, RetryAfter: true,
	}
)

// Profiles holds profiles by name.
type Profiles map[ProfileName]Profile

// BuiltinProfiles returns a new set with the three built-in profiles.
func BuiltinProfiles() Profiles {
	return Profiles{XPay.Name: XPay, Qvard.Name: Qvard, Standard.Name: Standard}
}

// ScheduleFor returns the schedule that events of a mode follow.
func (p Profile) ScheduleFor(mode Mode) ScheduleName {
	if p.Schedule == ScheduleByMode {
		return ScheduleName(mode)
	}
	return p.Schedule
}

// Carries reports whether an event of type t may reach e by any route. A bare
// payload does not say what it is, so the merchant would take an event of an
// unlisted type for a payment.
func (p Profile) Carries(e *Endpoint, t EventType) bool {
	return p.Body == BodyEnvelope || t == TypeTest || !t.Operational() && e.Subscribes(t)
}

// BodyOf returns the bytes that are sent for e. They depend on nothing that
// can change, so every attempt and resend gets the same.
func (p Profile) BodyOf(e *Event) []byte {
	if p.Body == BodyPayload {
		return e.Payload
	}
	b := make([]byte, 0, len(e.Payload)+len(e.Type)+len(e.APIVersion)+176)
	b = appendID(append(b, `{"id":"`...), e.ID)
	b = strconv.AppendQuote(append(b, `","object":"event","api_version":`...), e.APIVersion)
	b = e.CreatedAt.UTC().AppendFormat(append(b, `,"created":"`...), envelopeTime)
	b = append(append(b, `","type":"`...), e.Type...)
	b = strconv.AppendBool(append(b, `","livemode":`...), e.Mode == Live)
	b = append(append(b, `,"data":{"object":`...), e.Payload...)
	return append(b, "}}"...)
}

const envelopeTime = "2006-01-02T15:04:05.000Z"

// ValidAPIVersion reports whether v is 1 to 64 printable ASCII characters.
func ValidAPIVersion(v string) bool {
	for _, c := range []byte(v) {
		if c < ' ' || c > '~' {
			return false
		}
	}
	return len(v) >= 1 && len(v) <= 64
}

// Envelope is the body of a request, for a merchant to decode.
type Envelope struct {
	ID         string    `json:"id" doc:"The same on every attempt and resend. Deduplicate on it."`
	Object     string    `json:"object" enum:"event"`
	APIVersion string    `json:"api_version"`
	Created    time.Time `json:"created"`
	Type       EventType `json:"type"`
	Livemode   bool      `json:"livemode"`
	Data       struct {
		Object Payload `json:"object"`
	} `json:"data"`
}
