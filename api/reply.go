package api

import (
	"errors"
	"net/http"
	"strconv"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/barid/barid/webhook"
)

// Shared between replies, which spares a publish three allocations.
var (
	typeJSON    = []string{"application/json"}
	typeProblem = []string{"application/problem+json"}
	noStore     = []string{"no-store"}
)

// lenient lets a reply quote bytes that are no text, as U+FFFD.
var lenient = jsontext.AllowInvalidUTF8(true)

func reply[Out any](w http.ResponseWriter, status int, out Out) error {
	if status == http.StatusNoContent {
		w.WriteHeader(status)
		return nil
	}
	body, err := encode(out)
	if err == nil {
		write(w, status, typeJSON, body)
	}
	return err
}

func write(w http.ResponseWriter, status int, contentType []string, body []byte) {
	body = append(body, '\n')
	header := w.Header()
	header["Content-Type"], header["Cache-Control"] = contentType, noStore
	if len(body) > 2048 { // Up to here net/http counts by itself.
		header.Set("Content-Length", strconv.Itoa(len(body)))
	}
	w.WriteHeader(status)
	_, _ = w.Write(body) // The caller has gone.
}

// encode writes events by hand, since an encoder would respace their payloads.
func encode[Out any](out Out) ([]byte, error) {
	switch out := any(out).(type) {
	case *webhook.Event:
		return out.AppendJSON(nil)
	case webhook.Page[webhook.Event]:
		return encodeEvents(out)
	default:
		return json.Marshal(out, lenient)
	}
}

func encodeEvents(page webhook.Page[webhook.Event]) (body []byte, err error) {
	body = append(body, `{"data":[`...)
	for i, event := range page.Data {
		if i > 0 {
			body = append(body, ',')
		}
		if body, err = event.AppendJSON(body); err != nil {
			return nil, err
		}
	}
	cursor, err := json.Marshal(page.NextCursor)
	return append(append(append(body, `],"next_cursor":`...), cursor...), '}'), err
}

// errUnavailable is all that a caller learns of a fault of the database. A
// write may have committed all the same, hence the advice.
var errUnavailable = webhook.Unavailable("the database could not take this call; repeat it shortly, with the same idempotency key if it has one")

func asProblem(err error) *webhook.Problem {
	if problem, ok := errors.AsType[*webhook.Problem](err); ok {
		return problem
	}
	return errUnavailable
}

// problemOf is asProblem, with a line in the log for what the caller is not told.
func (s *server) problemOf(req *http.Request, err error) *webhook.Problem {
	problem := asProblem(err)
	if problem == errUnavailable && req.Context().Err() == nil {
		s.failures.Do(func() {
			s.Log.ErrorContext(req.Context(), "call failed", "method", req.Method, "route", req.Pattern, "err", err)
		})
	}
	return problem
}

// fail is the one place where an error becomes HTTP.
func (s *server) fail(w http.ResponseWriter, req *http.Request, err error) {
	problem := s.problemOf(req, err)
	switch problem.Status {
	case http.StatusUnauthorized:
		w.Header().Set("WWW-Authenticate", "Bearer")
	case http.StatusServiceUnavailable:
		w.Header().Set("Retry-After", "1")
	}
	body, _ := json.Marshal(problem, lenient) // A problem is only strings and a number.
	write(w, problem.Status, typeProblem, body)
}
