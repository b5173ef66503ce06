package store

import (
	"errors"
	"maps"
	"strings"
	"testing"

	"github.com/barid/barid/webhook"
)

func FuzzACursorIsAPositionOrTheCallersFault(f *testing.F) {
	for _, seed := range []string{"", "0", "+7", "-1", "9223372036854775808", "now"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		id, err := Paging{Cursor: webhook.Cursor(text)}.before()
		if err != nil {
			if problem, ok := errors.AsType[*webhook.Problem](err); !ok || problem.Field != "cursor" {
				t.Fatalf("%q gave %v", text, err)
			}
			return
		}
		if again, err := (Paging{Cursor: *cursorAt(id)}).before(); id < 0 || again != id || err != nil {
			t.Fatalf("%q is %d, whose cursor is %d (%v)", text, id, again, err)
		}
	})
}

func FuzzHeadersComeBackAsTheyWereStored(f *testing.F) {
	f.Add("Location", "https://shop.example:8443/")
	f.Add("X", " \r")
	f.Fuzz(func(t *testing.T, name, value string) {
		if strings.ContainsAny(name, ":\n") || strings.Contains(value, "\n") {
			return // HTTP cannot carry it.
		}
		headers := map[string]string{"Empty": "", name: value}
		if got := splitHeaders(joinHeaders(headers)); !maps.Equal(got, headers) {
			t.Fatalf("%q came back as %q", headers, got)
		}
	})
}
