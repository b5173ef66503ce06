package ops

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/barid/barid/webhook"
)

// depthOf measures valid JSON with the standard library.
func depthOf(text []byte) (deepest int) {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	for depth := 0; ; deepest = max(deepest, depth) {
		switch token, _ := decoder.Token(); token {
		case nil:
			if depth == 0 {
				return deepest
			}
		case json.Delim('{'), json.Delim('['):
			depth++
		case json.Delim('}'), json.Delim(']'):
			depth--
		}
	}
}

func FuzzAPayloadIsTakenExactlyWhenItKeepsTheRules(f *testing.F) {
	for _, seed := range []string{` {"\u0069d":1e999,"a":null} `, `{"id":"\u0000"}`, `{"id":"\ud800"}`, "{\"id\":\"\xff\"}", `{}{}`, `[]`, ``} {
		f.Add([]byte(seed))
	}
	for _, levels := range []int{webhook.MaxPayloadDepth - 1, webhook.MaxPayloadDepth} {
		f.Add([]byte(`{"a":` + strings.Repeat("[", levels) + strings.Repeat("]", levels) + `}`))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		d := Draft{Publication: webhook.Publication{Payload: text}}
		d.scan()
		object := bytes.TrimSpace(text)
		want := json.Valid(text) && object[0] == '{' && utf8.Valid(text) &&
			len(object) <= webhook.MaxPayloadBytes && depthOf(text) <= webhook.MaxPayloadDepth
		if (d.flaw == nil) != want {
			t.Fatalf("%q gave %v", text, d.flaw)
		}
		if want && (!bytes.Equal(d.Payload, object) || !storable(d.payloadID)) {
			t.Fatalf("%q became %q, with the id %q", text, d.Payload, d.payloadID)
		}
	})
}
