package terminal

import (
	"fmt"

	"github.com/barid/barid/webhook"
)

// AttemptName is "attempt 2", or the kind of a delivery that has only one.
func AttemptName(kind webhook.DeliveryKind, a webhook.Attempt) string {
	if kind != webhook.KindAutomatic {
		return string(kind)
	}
	return fmt.Sprintf("attempt %d", a.Number)
}

// Attempt prints how an attempt went, behind a label.
func (p *Printer) Attempt(label string, a webhook.Attempt) {
	answer := string(a.Cause)
	if a.StatusCode != nil {
		answer = fmt.Sprint(*a.StatusCode)
	}
	line := fmt.Sprintf("%s: %s in %d ms", label, answer, a.DurationMS)
	switch {
	case !a.Succeeded():
		p.Markf(Bad, "%s. %s", line, a.Message)
	case a.Warning != "":
		p.Markf(Warning, "%s. %s", line, a.Warning)
	default:
		p.Markf(Good, "%s", line)
	}
}
