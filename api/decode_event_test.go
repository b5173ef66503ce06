package api

import (
	"bytes"
	"encoding/json"
	"errors"
	"testing"

	"github.com/barid/barid/webhook"
)

// FuzzEventReaderAgreesWithTheStandardLibrary checks that syntax is judged as
// encoding/json judges it, and that a payload is the very bytes that were sent.
func FuzzEventReaderAgreesWithTheStandardLibrary(f *testing.F) {
	for _, seed := range []string{
		`{"account":"a","mode":"live","type":"t","payload":{ "z":7615917337495251231, "a":10.10 }}`,
		`{"p\u0061yload":{"a":"\ud800","a":"\u0000"},"references":{"order":"1042","\ud800":null}}`,
		`{"payload":[],"references":7,"account":{},"x":[{}]}`,
		`{"payload":{}} {}`, `{"payload":{"a":}`, `[]`, `null`, ``, `{"account":"a",}`,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		original := bytes.Clone(body)
		draft, err := decodeEvent(body)
		if _, shown := errors.AsType[*webhook.Problem](err); err != nil && !shown || (err == nil) != json.Valid(body) {
			t.Fatalf("got %v for %q, which encoding/json calls valid=%t", err, body, json.Valid(body))
		}
		if !bytes.Equal(body, original) {
			t.Fatalf("reading changed %q to %q", original, body)
		}
		if err != nil {
			return
		}
		if draft.Payload != nil && (!bytes.Contains(body, draft.Payload) || !json.Valid(draft.Payload)) {
			t.Fatalf("the payload %q is not an object from %q", draft.Payload, body)
		}
		batch := []byte(`{"events":[` + string(body) + `,` + string(body) + `]}`)
		if drafts, err := decodeBatch(batch); json.Valid(batch) && (err != nil || len(drafts) != 2 || !bytes.Equal(drafts[1].Payload, draft.Payload)) {
			t.Fatalf("in a batch %q gave %+v, %v", body, drafts, err)
		}
	})
}
