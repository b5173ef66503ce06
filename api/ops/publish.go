package ops

import (
	"context"
	"strings"

	"github.com/barid/barid/store"
	"github.com/barid/barid/webhook"
)

const (
	maxReferences         = 50
	maxReferenceNameBytes = 64
	maxReferenceBytes     = 256
)

// Draft is a publication that has yet to be checked.
type Draft struct {
	webhook.Publication
	payloadID string
	scanned   bool
	flaw      error
}

// Reject marks a draft that could not be read in full. The first flaw counts.
func (d *Draft) Reject(flaw error) {
	if d.flaw == nil {
		d.flaw = flaw
	}
}

// Publish makes events durable, and returns a result for each draft: a bad one
// fails alone. The drafts' bytes must not change afterwards.
func (s *Service) Publish(ctx context.Context, c Caller, drafts ...Draft) ([]store.Published, error) {
	if err := c.Require(Publish); err != nil {
		return nil, err
	}
	sound := make([]store.Draft, 0, len(drafts))
	for i := range drafts {
		d := &drafts[i]
		if d.flaw = d.check(c); d.flaw == nil {
			sound = append(sound, s.checked(d))
		}
	}
	var stored []store.Published
	if len(sound) > 0 {
		var err error
		if stored, err = s.store.Publish(ctx, sound...); err != nil || len(sound) == len(drafts) {
			return stored, err
		}
	}
	results := make([]store.Published, len(drafts))
	for i := range drafts {
		if results[i].Err = drafts[i].flaw; results[i].Err == nil {
			results[i], stored = stored[0], stored[1:]
		}
	}
	return results, nil
}

func (s *Service) checked(d *Draft) store.Draft {
	return store.Draft{Publication: d.Publication, PayloadID: d.payloadID, DefaultAPIVersion: s.options.APIVersion}
}

func (d *Draft) check(c Caller) error {
	if !d.scanned && len(d.Payload) > 0 {
		d.scan()
	}
	err := first(d.flaw, c.requireAt(Publish, d.Account, d.Mode), checkType(d.Type), checkReferences(d.References),
		checkText("idempotency_key", d.IdempotencyKey, maxIdempotencyKeyBytes))
	switch {
	case err != nil:
		return err
	case len(d.Payload) == 0:
		return errNotObject()
	case d.APIVersion != "" && !webhook.ValidAPIVersion(d.APIVersion):
		return webhook.Invalid("api_version", "must be 1 to 64 printable ASCII characters")
	default:
		return nil
	}
}

func checkType(t webhook.EventType) error {
	switch {
	case !t.Valid():
		return webhook.Invalid("type", "must be dotted words of letters, digits, _ and -, such as payment.succeeded, in at most 255 bytes")
	case t.Reserved():
		return webhook.Invalid("type", "only Barid makes events of type %s; choose another", t)
	default:
		return nil
	}
}

func checkReferences(references map[string]string) error {
	if len(references) > maxReferences {
		return webhook.Invalid("references", "there are %d; give at most %d", len(references), maxReferences)
	}
	for name, value := range references {
		switch {
		case strings.TrimSpace(name) == "" || len(name) > maxReferenceNameBytes:
			return webhook.Invalid("references", "each name must have 1 to %d bytes", maxReferenceNameBytes)
		case len(value) > maxReferenceBytes:
			return webhook.Invalid("references", "the value of %q has %d bytes; keep it within %d", name, len(value), maxReferenceBytes)
		case !storable(name) || !storable(value):
			return webhook.Invalid("references", "%q and its value must be valid UTF-8 with no NUL character", name)
		}
	}
	return nil
}
