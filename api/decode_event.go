package api

import (
	"bytes"
	"errors"
	"io"
	"sync"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/barid/barid/api/ops"
	"github.com/barid/barid/webhook"
)

// eventReader walks a publish request token by token, so that a payload is
// scanned once and never copied, and a flaw in one event of a batch spoils
// only that event. Its methods return errors of syntax, which spoil them all.
type eventReader struct {
	dec    jsontext.Decoder
	source bytes.Buffer
	body   []byte
}

var eventReaders = sync.Pool{New: func() any { return new(eventReader) }}

// walk runs read on a body that must hold one JSON value.
func walk(body []byte, read func(*eventReader) error) error {
	r := eventReaders.Get().(*eventReader)
	defer eventReaders.Put(r)
	r.body, r.source = body, *bytes.NewBuffer(body)
	r.dec.Reset(&r.source, ops.Verbatim)
	if err := read(r); err != nil {
		return explain(err, body)
	}
	if _, err := r.dec.ReadToken(); !errors.Is(err, io.EOF) {
		return webhook.Malformed("the body goes on after its JSON object; send several events to /v1/events/batch")
	}
	return nil
}

func decodeEvent(body []byte) (draft ops.Draft, err error) {
	err = walk(body, func(r *eventReader) error { return r.event(&draft) })
	return draft, err
}

func decodeBatch(body []byte) (drafts []ops.Draft, err error) {
	errNoEvents := webhook.Invalid("events", `is required; send {"events":[…]}`)
	err = walk(body, func(r *eventReader) error {
		if r.dec.PeekKind() != '{' {
			return r.skip(errNoEvents)
		}
		return r.members(func(name []byte) (err error) {
			switch {
			case string(name) != "events":
				return errUnknownField(string(name))
			case drafts != nil:
				return errTwice("events")
			case r.dec.PeekKind() != '[':
				return r.skip(errNoEvents)
			}
			drafts, err = r.events()
			return err
		})
	})
	if err == nil && drafts == nil {
		return nil, errNoEvents
	}
	return drafts, err
}

// skip passes over a value of the wrong kind, and returns flaw unless it finds worse.
func (r *eventReader) skip(flaw error) error {
	if err := r.dec.SkipValue(); err != nil {
		return err
	}
	return flaw
}

// members reads an object. Each call of member must read one value.
func (r *eventReader) members(member func(name []byte) error) error {
	if _, err := r.dec.ReadToken(); err != nil {
		return err
	}
	for r.dec.PeekKind() != '}' {
		quoted, err := r.dec.ReadValue()
		if err != nil {
			return err
		}
		// The decoder spoils what it returned at its next step, so take the name from the body.
		end := int(r.dec.InputOffset())
		name := r.body[end-len(quoted)+1 : end-1]
		if bytes.IndexByte(name, '\\') >= 0 {
			name, _ = jsontext.AppendUnquote(nil, quoted) // What is no text becomes U+FFFD.
		}
		if err := member(name); err != nil {
			return err
		}
	}
	_, err := r.dec.ReadToken()
	return err
}

func (r *eventReader) events() ([]ops.Draft, error) {
	if _, err := r.dec.ReadToken(); err != nil {
		return nil, err
	}
	drafts := make([]ops.Draft, 0, min(len(r.body)/1024+1, webhook.MaxBatchEvents))
	for r.dec.PeekKind() != ']' {
		if len(drafts) == webhook.MaxBatchEvents {
			return nil, r.skip(webhook.TooLarge("events", "a batch holds at most %d; split it", webhook.MaxBatchEvents))
		}
		drafts = append(drafts, ops.Draft{})
		if err := r.event(&drafts[len(drafts)-1]); err != nil {
			return nil, err
		}
	}
	_, err := r.dec.ReadToken()
	return drafts, err
}

func (r *eventReader) event(d *ops.Draft) error {
	if r.dec.PeekKind() != '{' {
		d.Reject(webhook.Malformed("an event must be a JSON object with account, mode, type and payload"))
		return r.dec.SkipValue()
	}
	return r.members(func(name []byte) error {
		switch string(name) {
		case "account":
			return readText(r, d, "account", &d.Account)
		case "mode":
			return readText(r, d, "mode", &d.Mode)
		case "type":
			return readText(r, d, "type", &d.Type)
		case "api_version":
			return readText(r, d, "api_version", &d.APIVersion)
		case "idempotency_key":
			return readText(r, d, "idempotency_key", &d.IdempotencyKey)
		case "references":
			return r.references(d)
		case "payload":
			if d.Payload != nil {
				d.Reject(errTwice("payload"))
			}
			return d.ReadPayload(&r.dec, r.body)
		default:
			d.Reject(errUnknownField(string(name)))
			return r.dec.SkipValue()
		}
	})
}

// readText reads a string, or null for none.
func readText[Text ~string](r *eventReader, d *ops.Draft, field string, dst *Text) error {
	value, err := r.dec.ReadValue()
	switch {
	case err != nil:
		return err
	case *dst != "":
		d.Reject(errTwice(field))
	case value.Kind() == '"':
		var buffer [128]byte
		text, err := jsontext.AppendUnquote(buffer[:0], value)
		if *dst = Text(text); err != nil {
			d.Reject(webhook.Invalid(field, "must be valid UTF-8"))
		}
	case value.Kind() != 'n':
		d.Reject(webhook.Invalid(field, "takes only strings; put the value in quotes"))
	}
	return nil
}

func (r *eventReader) references(d *ops.Draft) error {
	if kind := r.dec.PeekKind(); kind != '{' {
		if kind != 'n' {
			d.Reject(webhook.Invalid("references", `must be an object of strings, such as {"order":"1042"}`))
		}
		return r.dec.SkipValue()
	}
	if d.References != nil {
		d.Reject(errTwice("references"))
	}
	d.References = map[string]string{}
	return r.members(func(name []byte) error {
		value := d.References[string(name)]
		err := readText(r, d, "references", &value)
		if value != "" {
			d.References[string(name)] = value
		}
		return err
	})
}
