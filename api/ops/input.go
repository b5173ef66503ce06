package ops

import (
	"cmp"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/barid/barid/store"
	"github.com/barid/barid/webhook"
)

const (
	maxNameBytes           = 256
	maxReasonBytes         = 1024
	maxIdempotencyKeyBytes = 255
	maxCursorBytes         = 256
)

// Field is one field of a change. The zero value leaves it as it is, and a
// Field that is set to its type's zero value clears it.
type Field[T any] struct {
	Set   bool
	Value T
}

// Set returns a Field that changes to value.
func Set[T any](value T) Field[T] { return Field[T]{Set: true, Value: value} }

// Target marks the field as set, and returns where a decoder puts its value.
func (f *Field[T]) Target() any {
	f.Set = true
	return &f.Value
}

func (f Field[T]) applyTo(dst *T) {
	if f.Set {
		*dst = f.Value
	}
}

// first returns the first failure of checks that do not depend on each other.
func first(checks ...error) error { return cmp.Or(checks...) }

// onField names the input that a problem other than Invalid is about.
func onField(field string, p *webhook.Problem) error {
	p.Field, p.Detail = field, field+": "+p.Detail
	return p
}

func errAccountID() error {
	return webhook.Invalid("account", "must be 1 to 128 of ASCII letters, digits and _.:- with no spaces")
}

func errMode() error { return webhook.Invalid("mode", "must be live or test; it has no default") }

// storable reports whether both databases can hold text.
func storable(text string) bool { return utf8.ValidString(text) && !strings.Contains(text, "\x00") }

func checkText(field, text string, maxBytes int) error {
	switch {
	case len(text) > maxBytes:
		return webhook.Invalid(field, "has %d bytes; keep it within %d", len(text), maxBytes)
	case !storable(text):
		return webhook.Invalid(field, "must be valid UTF-8 with no NUL character")
	default:
		return nil
	}
}

// checkLine is checkText for what is shown on one line.
func checkLine(field, text string, maxBytes int) error {
	if strings.ContainsFunc(text, unicode.IsControl) {
		return webhook.Invalid(field, "has a line break or another control character; remove it")
	}
	return checkText(field, text, maxBytes)
}

func checkReason(reason string) error { return checkText("reason", reason, maxReasonBytes) }

// checkCount checks a number that may be absent.
func checkCount(field string, n *int, most int) error {
	if n != nil && (*n < 1 || *n > most) {
		return webhook.Invalid(field, "must be from 1 to %d, or left out", most)
	}
	return nil
}

// parseSpan reads a duration that may be absent.
func parseSpan(field, text, fallback, longest string) (time.Duration, error) {
	span, err := webhook.ParseDuration(cmp.Or(text, fallback))
	if err != nil {
		return 0, webhook.Invalid(field, "%v", err)
	}
	if limit, _ := webhook.ParseDuration(longest); span > limit {
		return 0, webhook.Invalid(field, "must be at most %s", longest)
	}
	return span, nil
}

// checkPaging gives a page with no limit the default one.
func checkPaging(p *store.Paging) error {
	p.Limit = cmp.Or(p.Limit, store.DefaultPageItems)
	return first(checkCount("limit", &p.Limit, store.MaxPageItems), checkText("cursor", string(p.Cursor), maxCursorBytes))
}
