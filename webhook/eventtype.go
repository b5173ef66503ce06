package webhook

import "strings"

// EventType is dotted words, such as payment.succeeded.
type EventType string

// The types that Barid itself makes. Publishers cannot use them.
const (
	TypeTest           EventType = "webhook_endpoint.test"
	TypeDeliveryFailed EventType = "webhook_endpoint.delivery_failed"
	TypeDisabled       EventType = "webhook_endpoint.disabled"
)

// Valid reports whether t is dotted words of letters, digits, _ and -, in at
// most 255 bytes.
func (t EventType) Valid() bool {
	last := byte('.')
	for _, c := range []byte(t) {
		if !isWordByte(c) && (c != '.' || last == '.') {
			return false
		}
		last = c
	}
	return last != '.' && len(t) <= 255
}

// Operational reports whether t tells of another endpoint's trouble.
func (t EventType) Operational() bool { return t == TypeDeliveryFailed || t == TypeDisabled }

// Reserved reports whether only Barid may make events of type t.
func (t EventType) Reserved() bool { return t == TypeTest || t.Operational() }

// TypePattern is an event type, a prefix such as charge.*, or *.
type TypePattern string

// Wildcard reports whether p stands for more than one type.
func (p TypePattern) Wildcard() bool { return strings.HasSuffix(string(p), "*") }

// Valid reports whether p has one of the three forms.
func (p TypePattern) Valid() bool {
	return p == "*" || EventType(strings.TrimSuffix(string(p), ".*")).Valid()
}

// Matches reports whether t is among the types that p stands for.
func (p TypePattern) Matches(t EventType) bool {
	if p.Wildcard() {
		return strings.HasPrefix(string(t), string(p[:len(p)-1]))
	}
	return string(p) == string(t)
}
