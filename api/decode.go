package api

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"net/url"
	"reflect"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/barid/barid/api/ops"
	"github.com/barid/barid/webhook"
)

// maxCallBytes bounds every body but a publish. It has room for a test event.
const maxCallBytes = 2 * webhook.MaxPayloadBytes

// readBody returns a body without the byte-order mark that some editors save.
// The content type does not count, as curl -d sends a wrong one.
func readBody(w http.ResponseWriter, req *http.Request, limit int64) ([]byte, error) {
	// A call that ignored ?dry_run=true would do the real thing.
	if req.URL.RawQuery != "" {
		return nil, webhook.Malformed("this call takes no query; put its fields in the JSON body")
	}
	errTooLarge := func() error { return webhook.TooLarge("body", "keep this request within %d MiB", limit>>20) }
	if req.ContentLength > limit {
		return nil, errTooLarge()
	}
	body := bytes.NewBuffer(make([]byte, 0, req.ContentLength+bytes.MinRead))
	if _, err := body.ReadFrom(http.MaxBytesReader(w, req.Body, limit)); err != nil {
		if _, ok := errors.AsType[*http.MaxBytesError](err); ok {
			return nil, errTooLarge()
		}
		return nil, webhook.Malformed("the body broke off; send the request again")
	}
	return bytes.TrimPrefix(body.Bytes(), []byte("\uFEFF")), nil
}

// bodyRules refuse unknown fields, and let an ops.Field tell null from absent.
var bodyRules = json.JoinOptions(json.RejectUnknownMembers(true), json.WithUnmarshalers(
	json.UnmarshalFromFunc(func(dec *jsontext.Decoder, field interface{ Target() any }) error {
		return json.UnmarshalDecode(dec, field.Target())
	})))

// readJSON decodes a body. An empty one counts as {}.
func readJSON[In any](w http.ResponseWriter, req *http.Request, in *In) error {
	body, err := readBody(w, req, maxCallBytes)
	if err != nil || len(bytes.TrimSpace(body)) == 0 {
		return err
	}
	return explain(json.Unmarshal(body, in, bodyRules), body)
}

// queryRules read numbers and booleans from strings.
var queryRules = json.JoinOptions(json.RejectUnknownMembers(true), json.StringifyNumbers(true), json.WithUnmarshalers(
	json.UnmarshalFunc(func(quoted []byte, b *bool) (err error) {
		*b, err = strconv.ParseBool(strings.Trim(string(quoted), `"`))
		return err
	})))

// readQuery decodes a query as an object of strings, so that it is held to the
// same rules and messages as a body. An empty value counts as absent.
func readQuery[In any](req *http.Request, in *In) error {
	values, err := url.ParseQuery(req.URL.RawQuery)
	if err != nil {
		return webhook.Malformed("the query cannot be read (%v); percent-encode its values", err)
	}
	fields := map[string]string{}
	for name, given := range values {
		if len(given) > 1 {
			return errTwice(name)
		}
		if given[0] != "" {
			fields[name] = given[0]
		}
	}
	object, err := json.Marshal(fields)
	if err != nil {
		return webhook.Malformed("the query is not valid UTF-8; encode it as that")
	}
	return explain(json.Unmarshal(object, in, queryRules), object)
}

// explain turns a decoder's error into a problem that names the place and the cure.
func explain(err error, body []byte) error {
	if wrong, ok := errors.AsType[*json.SemanticError](err); ok {
		return explainValue(wrong)
	}
	syntax, ok := errors.AsType[*jsontext.SyntacticError](err)
	switch {
	case errors.Is(err, io.EOF):
		return webhook.Malformed("the body is empty; send a JSON object")
	case !ok:
		return err
	case errors.Is(err, jsontext.ErrDuplicateName):
		return errTwice(fieldAt(syntax.JSONPointer))
	case strings.Count(string(syntax.JSONPointer), "/") > 2*webhook.MaxPayloadDepth:
		return ops.ErrTooDeep()
	}
	before := body[:min(syntax.ByteOffset, int64(len(body)))]
	line, column := bytes.Count(before, []byte("\n"))+1, len(before)-bytes.LastIndexByte(before, '\n')
	return webhook.Malformed("the body is not valid JSON in UTF-8: %v at line %d, column %d", syntax.Err, line, column)
}

func explainValue(wrong *json.SemanticError) error {
	field := fieldAt(wrong.JSONPointer)
	if problem, ok := errors.AsType[*webhook.Problem](wrong.Err); ok {
		return webhook.Invalid(field, "%s", problem.Detail)
	}
	switch {
	case errors.Is(wrong.Err, json.ErrUnknownName):
		return errUnknownField(field)
	case field == "":
		return webhook.Malformed("the body must be a JSON object")
	default:
		return webhook.Invalid(field, "must be %s", describe(wrong.GoType))
	}
}

func fieldAt(pointer jsontext.Pointer) string {
	return strings.ReplaceAll(strings.TrimPrefix(string(pointer), "/"), "/", ".")
}

// describe says how a value of a type is written.
func describe(t reflect.Type) string {
	if t == reflect.TypeFor[time.Time]() {
		return "an RFC 3339 time such as 2026-05-01T12:00:00Z (in a query, write + as %2B)"
	}
	switch t.Kind() {
	case reflect.Pointer:
		return describe(t.Elem())
	case reflect.Bool:
		return "true or false"
	case reflect.Int:
		return "a whole number"
	case reflect.Slice:
		return "an array"
	case reflect.Map, reflect.Struct:
		return "an object"
	default:
		return "a string"
	}
}

func errUnknownField(field string) error {
	const shown = 64
	return webhook.Invalid(field[:min(len(field), shown)], "is not a field of this call; remove it, or see /docs for the names")
}

func errTwice(field string) error { return webhook.Invalid(field, "is given twice; keep one") }
