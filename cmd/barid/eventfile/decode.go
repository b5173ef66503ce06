package eventfile

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/barid/barid/webhook"
)

// A payload may repeat a name or escape half a surrogate pair: it is passed on, not read.
var decoding = json.JoinOptions(json.RejectUnknownMembers(true), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))

// decode reads the event in text, which starts at line. Whether its values are
// right is for the engine to say.
func decode(text []byte, line int) Entry {
	entry := Entry{Line: line, Bytes: len(text)}
	switch {
	case len(text) >= maxEventBytes:
		entry.Problem = webhook.TooLarge("payload", "the event is over 2 MiB, and a payload is at most 1 MiB")
	case !utf8.Valid(text):
		entry.Problem = webhook.Malformed("the text is not UTF-8; save the file as UTF-8")
	case !bytes.HasPrefix(bytes.TrimSpace(text), []byte("{")):
		entry.Problem = webhook.Malformed("an event is a JSON object, and this starts with %.20q", bytes.TrimSpace(text))
	default:
		err := json.Unmarshal(text, &entry.Event, decoding)
		if err == nil { // Outside the payload, a repeated name would quietly replace the first.
			text = bytes.Replace(text, entry.Event.Payload, []byte("{}")[:min(len(entry.Event.Payload), 2)], 1)
			err = jsontext.NewDecoder(bytes.NewBuffer(text)).SkipValue()
		} else { // Decoding stops at a wrong field, and broken JSON behind that matters more.
			err = cmp.Or(json.Unmarshal(text, new(jsontext.Value), decoding), err)
		}
		if err != nil {
			var offset int64
			entry.Problem, offset = explain(err, text)
			entry.Line += bytes.Count(text[:min(int(offset), len(text))], []byte("\n"))
		}
	}
	return entry
}

// explain words a decoding error, and says at which byte it is.
func explain(err error, text []byte) (problem *webhook.Problem, offset int64) {
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return webhook.Malformed("not valid JSON: the event is cut short; look for a missing quote or bracket"), 0
	}
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		if errors.Is(err, jsontext.ErrDuplicateName) {
			return webhook.Invalid(syntax.JSONPointer.LastToken(), "is given twice; keep one"), syntax.ByteOffset
		}
		why := syntax.Err.Error()
		switch before, rest := text[:syntax.ByteOffset], text[syntax.ByteOffset:]; {
		case bytes.HasPrefix(rest, []byte(",")), bytes.HasPrefix(rest, []byte("}")) && bytes.HasSuffix(bytes.TrimSpace(before), []byte(",")):
			why = "a comma where none belongs, as before a closing bracket or between events"
		case nesting(before) == 0:
			why = "more text follows the event on its line; end each event with LF or CRLF"
		}
		return webhook.Malformed("not valid JSON: %s", why), syntax.ByteOffset
	}
	semantic, ok := errors.AsType[*json.SemanticError](err)
	if !ok {
		return webhook.Malformed("%v", err), 0
	}
	field := strings.ReplaceAll(strings.TrimPrefix(string(semantic.JSONPointer), "/"), "/", ".")
	cure := "must be a string, in quotes"
	switch {
	case errors.Is(err, json.ErrUnknownName):
		cure = "unknown field; an event has account, mode, type and payload, and may have references, api_version and idempotency_key"
	case field == "references":
		cure = `must be an object of strings, such as {"order":"1042"}`
	}
	return webhook.Invalid(field, "%s", cure), semantic.ByteOffset
}
