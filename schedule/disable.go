package schedule

import (
	"net/http"

	"github.com/barid/barid/webhook"
)

// RecoveryFailureLimit is how many failures in a row stop a recovery.
const RecoveryFailureLimit = 20

// Failure is a failed attempt of an automatic delivery, with what is known of
// its endpoint.
type Failure struct {
	Profile webhook.Profile
	Type    webhook.EventType
	Attempt webhook.Attempt
	// Last says that the schedule is used up.
	Last bool
	// FirstAttempt is when the delivery's first attempt began.
	FirstAttempt Instant
	// LastSuccess is when any attempt to the endpoint last succeeded.
	LastSuccess Instant
	// Armed is when the endpoint was last enabled or given a new URL.
	Armed Instant
}

// Witness reports whether a delivery first tried at first has seen nothing
// but failure from the endpoint as it is today.
func (f Failure) Witness(first Instant) bool { return first > max(f.LastSuccess, f.Armed) }

// CanDisable reports whether the delivery will disable the endpoint if it
// runs through its schedule with no success in between.
func (f Failure) CanDisable() bool {
	return f.Profile.AutoDisable && !f.Type.Operational() && f.Witness(f.FirstAttempt)
}

// Disables reports whether this failure disables the endpoint, and why.
func (f Failure) Disables() (webhook.DisabledReason, bool) {
	gone := f.Attempt.StatusCode != nil && *f.Attempt.StatusCode == http.StatusGone
	switch {
	case gone && f.Profile.DisableOnGone && !f.Type.Operational() && f.FirstAttempt > f.Armed:
		return webhook.DisabledGone, true
	case f.Last && f.CanDisable():
		return webhook.DisabledFailing, true
	default:
		return "", false
	}
}
