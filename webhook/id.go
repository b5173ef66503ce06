package webhook

import (
	"strings"
	"time"
)

// An id is 63 bits that sort by time: milliseconds since 2026, then
// IDCounterBits that keep the ids of one millisecond apart. Its text is a
// prefix and 13 base-32 digits, and sorts the same way.
const (
	IDCounterBits = 22

	idEpochMilli = 1767225600000
	idTimeBits   = 41
	idDigits     = 13
	idAlphabet   = "0123456789abcdefghjkmnpqrstvwxyz"
)

// FirstIDAt returns the lowest id that can be made at t.
func FirstIDAt(t time.Time) int64 {
	return min(max(t.UnixMilli()-idEpochMilli, 0), 1<<idTimeBits-1) << IDCounterBits
}

// IDTime returns the moment at which an id was made.
func IDTime[ID ~int64](id ID) time.Time {
	return time.UnixMilli(int64(id)>>IDCounterBits + idEpochMilli).UTC()
}

// EventID names an event. It is even in live mode and odd in test mode.
type EventID int64

// Mode returns the mode of the event.
func (id EventID) Mode() Mode {
	if id&1 == 0 {
		return Live
	}
	return Test
}

func (id EventID) prefix() string {
	if id.Mode() == Live {
		return "evt_live_"
	}
	return "evt_test_"
}

func (id EventID) String() string { return formatID(id) }

// MarshalText implements encoding.TextMarshaler.
func (id EventID) MarshalText() ([]byte, error) { return appendID(nil, id), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (id *EventID) UnmarshalText(text []byte) error { return parseID(id, text, "an event") }

// DeliveryID names a delivery.
type DeliveryID int64

func (DeliveryID) prefix() string    { return "dlv_" }
func (id DeliveryID) String() string { return formatID(id) }

// MarshalText implements encoding.TextMarshaler.
func (id DeliveryID) MarshalText() ([]byte, error) { return appendID(nil, id), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (id *DeliveryID) UnmarshalText(text []byte) error { return parseID(id, text, "a delivery") }

// EndpointID names an endpoint.
type EndpointID int64

func (EndpointID) prefix() string    { return "ep_" }
func (id EndpointID) String() string { return formatID(id) }

// MarshalText implements encoding.TextMarshaler.
func (id EndpointID) MarshalText() ([]byte, error) { return appendID(nil, id), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (id *EndpointID) UnmarshalText(text []byte) error { return parseID(id, text, "an endpoint") }

// RecoveryID names a recovery.
type RecoveryID int64

func (RecoveryID) prefix() string    { return "rec_" }
func (id RecoveryID) String() string { return formatID(id) }

// MarshalText implements encoding.TextMarshaler.
func (id RecoveryID) MarshalText() ([]byte, error) { return appendID(nil, id), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (id *RecoveryID) UnmarshalText(text []byte) error { return parseID(id, text, "a recovery") }

// KeyID names an API key. It is not the key's secret.
type KeyID int64

func (KeyID) prefix() string    { return "key_" }
func (id KeyID) String() string { return formatID(id) }

// MarshalText implements encoding.TextMarshaler.
func (id KeyID) MarshalText() ([]byte, error) { return appendID(nil, id), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (id *KeyID) UnmarshalText(text []byte) error { return parseID(id, text, "a key") }

type prefixed interface {
	~int64
	prefix() string
}

func formatID[ID prefixed](id ID) string {
	var buf [32]byte
	return string(appendID(buf[:0], id))
}

func appendID[ID prefixed](dst []byte, id ID) []byte {
	var digits [idDigits]byte
	for i := range digits {
		digits[i] = idAlphabet[id>>(5*(idDigits-1-i))&31]
	}
	return append(append(dst, id.prefix()...), digits[:]...)
}

// parseID accepts exactly the texts that formatID writes, bar the zero id.
func parseID[ID prefixed](dst *ID, text []byte, noun string) error {
	var id ID
	for _, digit := range text[max(len(text)-idDigits, 0):] {
		id = id<<5 | ID(strings.IndexByte(idAlphabet, digit))
	}
	if id <= 0 || formatID(id) != string(text) {
		return NotFound("%.40q is not %s id; those look like %s", text, noun, formatID(ID(1)<<56))
	}
	*dst = id
	return nil
}
