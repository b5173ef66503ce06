package ops

import (
	"bytes"
	"errors"
	"io"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/barid/barid/webhook"
)

// Verbatim are the options of a decoder that reads payloads. Repeated names
// and lone surrogates in one are the publisher's business, and bytes that are
// not UTF-8 are found afterwards, so that they spoil only their own event.
var Verbatim = json.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))

// ReadPayload takes the payload from the request that dec is reading, so that
// its bytes are scanned once and never copied. It returns only errors of
// syntax; a payload that breaks a rule becomes the draft's flaw.
func (d *Draft) ReadPayload(dec *jsontext.Decoder, request []byte) error {
	d.scanned = true
	if dec.PeekKind() != '{' {
		d.Reject(errNotObject())
		return dec.SkipValue()
	}
	if _, err := dec.ReadToken(); err != nil {
		return err
	}
	start := dec.InputOffset() - 1
	for dec.PeekKind() != '}' {
		name, err := dec.ReadValue()
		if err != nil {
			return err
		}
		isID := string(name) == `"id"` || bytes.IndexByte(name, '\\') >= 0 && scalarText(name) == "id"
		value, err := dec.ReadValue()
		if err != nil {
			return err
		}
		if isID {
			d.payloadID = scalarText(value)
		}
		if deeperThan(value, webhook.MaxPayloadDepth-1) {
			d.Reject(ErrTooDeep())
		}
	}
	if _, err := dec.ReadToken(); err != nil {
		return err
	}
	d.Payload = request[start:dec.InputOffset()]
	switch {
	case len(d.Payload) > webhook.MaxPayloadBytes:
		d.Reject(webhook.TooLarge("payload", "has %d bytes; keep it within %d (1 MiB)", len(d.Payload), webhook.MaxPayloadBytes))
	case !utf8.Valid(d.Payload):
		d.Reject(webhook.Invalid("payload", "is not valid UTF-8; encode it as that"))
	}
	return nil
}

// ErrTooDeep is the refusal of a payload that nests too far.
func ErrTooDeep() error {
	return webhook.Invalid("payload", "is nested too deeply; keep it within %d levels", webhook.MaxPayloadDepth)
}

func errNotObject() error { return webhook.Invalid("payload", "must be a JSON object, such as {}") }

// scan is ReadPayload for a payload that came on its own.
func (d *Draft) scan() {
	text := d.Payload
	dec := jsontext.NewDecoder(bytes.NewBuffer(text), Verbatim)
	if err := d.ReadPayload(dec, text); err != nil {
		d.Reject(webhook.Invalid("payload", "must be a JSON object: %v", err))
	} else if _, err := dec.ReadToken(); !errors.Is(err, io.EOF) {
		d.Reject(webhook.Invalid("payload", "must be one JSON object with nothing after it"))
	}
}

// scalarText returns a string's text or a number's digits, if an event could
// be looked up by them.
func scalarText(value jsontext.Value) string {
	var text []byte
	var err error
	switch value.Kind() {
	case '"':
		text, err = jsontext.AppendUnquote(nil, value)
	case '0':
		text = value
	}
	if err != nil || len(text) > maxReferenceBytes || bytes.IndexByte(text, 0) >= 0 {
		return ""
	}
	return string(text)
}

// deeperThan reports whether a valid value nests more than levels deep. Nearly
// all are cleared by their length or their count of brackets, without a walk.
func deeperThan(value jsontext.Value, levels int) bool {
	if len(value) <= 2*levels || bytes.Count(value, []byte("{"))+bytes.Count(value, []byte("[")) <= levels {
		return false
	}
	dec := jsontext.NewDecoder(bytes.NewBuffer(value), Verbatim)
	for dec.StackDepth() <= levels {
		if _, err := dec.ReadToken(); err != nil {
			return false
		}
	}
	return true
}
