package webhook

import "time"

// Delivery is one event on its way to one endpoint.
type Delivery struct {
	ID            DeliveryID     `json:"id"`
	Event         EventID        `json:"event"`
	Endpoint      EndpointID     `json:"endpoint"`
	Kind          DeliveryKind   `json:"kind"`
	ResendOf      *DeliveryID    `json:"resend_of"`
	Recovery      RecoveryID     `json:"recovery,omitzero" doc:"The recovery that made this resend."`
	Status        DeliveryStatus `json:"status"`
	CancelReason  CancelReason   `json:"cancel_reason,omitempty"`
	WaitingFor    Wait           `json:"waiting_for,omitempty" doc:"Why a pending delivery is not being sent right now."`
	AttemptCount  int            `json:"attempt_count"`
	NextAttemptAt *time.Time     `json:"next_attempt_at"`
	CreatedAt     time.Time      `json:"created_at"`
	Attempts      []Attempt      `json:"attempts,omitzero" doc:"Oldest first. Lists leave them out."`
}

// DeliveryKind says why a delivery was made. Only automatic ones are retried.
type DeliveryKind string

// The kinds of delivery.
const (
	KindAutomatic DeliveryKind = "automatic"
	KindResend    DeliveryKind = "resend"
	KindSend      DeliveryKind = "send"
	KindTest      DeliveryKind = "test"
)

// DeliveryStatus is pending, or one of four that never change.
type DeliveryStatus string

// The statuses of a delivery.
const (
	Pending   DeliveryStatus = "pending"
	Succeeded DeliveryStatus = "succeeded"
	Failed    DeliveryStatus = "failed"
	Cancelled DeliveryStatus = "cancelled"
	Skipped   DeliveryStatus = "skipped"
)

// CancelReason says why a delivery was cancelled.
type CancelReason string

// The reasons for cancelling.
const (
	CancelEndpointDeleted CancelReason = "endpoint_deleted"
	CancelRecovered       CancelReason = "recovered"
	CancelRecoveryEnded   CancelReason = "recovery_ended"
	CancelExpired         CancelReason = "expired"
	// CancelUnsubscribed: an endpoint that gets bare payloads stopped listing the event's type.
	CancelUnsubscribed CancelReason = "unsubscribed"
)

// Wait is what a pending delivery waits for. Waiting spends no attempt.
type Wait string

// The things that a delivery waits for.
const (
	WaitResume    Wait = "resume"     // all sending is paused
	WaitEnable    Wait = "enable"     // the endpoint is disabled or blocked
	WaitSchedule  Wait = "schedule"   // its next attempt is not due yet
	WaitRateLimit Wait = "rate_limit" // the endpoint's or the recovery's rate
	WaitSlot      Wait = "slot"       // the endpoint's max_in_flight, or a worker
	WaitResponse  Wait = "response"   // an attempt is under way
)

// MaxExcerptBytes is how much of a response's body an attempt keeps.
const MaxExcerptBytes = 4 << 10

// Attempt is one POST.
type Attempt struct {
	Number          int               `json:"number"`
	StartedAt       time.Time         `json:"started_at"`
	DurationMS      int64             `json:"duration_ms"`
	URL             string            `json:"url"`
	RequestHeaders  map[string]string `json:"request_headers" doc:"Credentials are masked."`
	StatusCode      *int              `json:"status_code" doc:"Null when no response came."`
	ResponseHeaders map[string]string `json:"response_headers"`
	ResponseBody    string            `json:"response_body" doc:"The first 4 KiB, as valid UTF-8."`
	Cause           Cause             `json:"cause,omitempty" doc:"Absent on success."`
	Message         string            `json:"message,omitempty" doc:"What went wrong, in words for the merchant."`
	Warning         string            `json:"warning,omitempty" doc:"Why a success may not be one."`
}

// Succeeded reports whether the merchant accepted the attempt.
func (a Attempt) Succeeded() bool { return a.Cause == "" }

// EndedAt returns when the attempt was over.
func (a Attempt) EndedAt() time.Time {
	return a.StartedAt.Add(time.Duration(a.DurationMS) * time.Millisecond)
}

// CalledOff reports whether d is a recovery's resend that was never made. It
// leaves nothing owed.
func (d *Delivery) CalledOff() bool {
	return d.CancelReason == CancelRecoveryEnded && d.AttemptCount == 0
}

// Cause is the kind of an attempt's failure.
type Cause string

// The causes of failure.
const (
	CauseStatus   Cause = "status"
	CauseRedirect Cause = "redirect"
	CauseTimeout  Cause = "timeout"
	CauseDNS      Cause = "dns"
	CauseRefused  Cause = "refused"
	CauseReset    Cause = "reset"
	CauseTLS      Cause = "tls"
	CauseBlocked  Cause = "blocked"
)

// Causes returns every cause of failure.
func Causes() []Cause {
	return []Cause{CauseStatus, CauseRedirect, CauseTimeout, CauseDNS, CauseRefused, CauseReset, CauseTLS, CauseBlocked}
}
