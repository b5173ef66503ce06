package eventfile_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"testing/iotest"

	"golang.org/x/text/encoding/unicode"

	"github.com/barid/barid/cmd/barid/eventfile"
	"github.com/barid/barid/webhook"
)

const (
	payload = `{"z":7615917337495251231, "a":10.10,"a":"\ud800 }\"{ دفعة"}`
	good    = `{"account":"shop","mode":"test","type":"a.b","references":{"order":"طلب"},"payload":` + payload + `}`
)

var goodEvent = webhook.Publication{
	Account: "shop", Mode: webhook.Test, Type: "a.b", References: map[string]string{"order": "طلب"}, Payload: webhook.Payload(payload),
}

func read(t *testing.T, text string) (entries []eventfile.Entry) {
	t.Helper()
	for entry, err := range eventfile.Read(strings.NewReader(text)) {
		if err != nil {
			t.Fatal(err)
		}
		entries = append(entries, entry)
	}
	return entries
}

func TestFilesAsPeopleSaveThemReadLikeCleanOnes(t *testing.T) {
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(good + "\r\n" + good + "\r\n")
	if err != nil {
		t.Fatal(err)
	}
	wrapped := strings.Replace(strings.Replace(good, `{`, "{\r\n  ", 1), `"type"`, "\r\n\r\n  \"type\"", 1)
	for name, test := range map[string]struct {
		text       string
		secondLine int
	}{
		"clean":              {good + "\n" + good + "\n", 2},
		"no last line break": {good + "\n" + good, 2},
		"CRLF":               {good + "\r\n" + good + "\r\n", 2},
		"blank lines":        {"\n" + good + " \n \t\r\n\n  " + good + "\n\n", 5},
		"byte-order marks":   {"\ufeff" + good + "\n\ufeff" + good + "\n", 2},
		"UTF-16":             {utf16, 2},
		"over several lines": {wrapped + "\r\n" + wrapped, 5},
	} {
		entries := read(t, test.text)
		if len(entries) != 2 || entries[1].Line != test.secondLine {
			t.Errorf("%s: got %+v", name, entries)
		}
		for _, entry := range entries {
			if entry.Problem != nil || !reflect.DeepEqual(entry.Event, goodEvent) {
				t.Errorf("%s: got %+v", name, entry)
			}
		}
	}
}

func TestABadEventFailsAloneWithItsLineAndCause(t *testing.T) {
	for bad, want := range map[string]string{
		good[:18]:              "2: not valid JSON: the event is cut short",
		good + ",":             "2: not valid JSON: a comma",
		`{"payload":{"a":1,}}`: "2: not valid JSON: a comma",
		good + "\r" + good:     "2: not valid JSON: more text follows",
		"{\n\"mode\": \"test\"\n\"type\": \"\"\n}":               "4: not valid JSON",
		`{"acount":"shop"}`:                                      "2: acount: unknown field",
		`{"mode":"test","payload":{"a":1,"a":2},"mode":"live"}`:  "2: mode: is given twice",
		`{"account":12}`:                                         "2: account: must be a string",
		`{"references":{"order":1042}}`:                          "2: references.order: must be a string",
		`{"references":["1042"]}`:                                "2: references: must be an object",
		"{\"account\":\"\xcf\xdd\"}":                             "2: the text is not UTF-8",
		"# exported on Monday":                                   "2: an event is a JSON object",
		"null":                                                   "2: an event is a JSON object",
		`{"payload":{"s":"` + strings.Repeat("x", 5<<20) + `"}}`: "2: payload: the event is over 2 MiB",
		"{\"payload\":[\n" + strings.Repeat(strings.Repeat("1,", 512)+"\n", 3000) + "1]}": "2: payload: the event is over 2 MiB",
	} {
		entries := read(t, good+"\n"+bad+"\n"+good+"\n")
		if len(entries) != 3 || entries[0].Problem != nil || entries[2].Problem != nil || entries[2].Line != 3+strings.Count(bad, "\n") {
			t.Errorf("%.40q harmed its neighbours: %d entries", bad, len(entries))
		} else if got := fmt.Sprintf("%d: %v", entries[1].Line, entries[1].Problem); !strings.HasPrefix(got, want) {
			t.Errorf("%.40q: got %s, want %s", bad, got, want)
		}
	}
}

func TestAnArrayIsRefusedBeforeAnythingIsRead(t *testing.T) {
	var got []string
	for _, err := range eventfile.Read(strings.NewReader("\n[\n" + good + ",\n" + good + "\n]")) {
		got = append(got, fmt.Sprint(err))
	}
	if len(got) != 1 || !strings.Contains(got[0], "line 2: this is a JSON array") {
		t.Errorf("got %q", got)
	}
}

func FuzzWhatIsReadIsValidAndInOrder(f *testing.F) {
	for _, seed := range []string{good, good + "\r\n{\n" + good, "\ufeff{\"\n}\n", "\xff\xfe{\x00", "{\\"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		line := 0
		for entry, err := range eventfile.Read(iotest.OneByteReader(bytes.NewReader(text))) {
			if err != nil {
				return
			}
			if entry.Line <= line || entry.Problem == nil && entry.Event.Payload != nil && !json.Valid(entry.Event.Payload) {
				t.Fatalf("after line %d: %+v", line, entry)
			}
			line = entry.Line
		}
	})
}

func TestOnlyOneWholeObjectIsReadable(t *testing.T) {
	for text, want := range map[string]bool{
		`{"type":"a"}`: false, `{"typ":"a"}`: false, `{"type":1}`: false,
		`{"typ":"a"}{"type":"b"}`: true, `{"type":1,"pay{"type":"b"}`: true, `# exported on Monday`: true,
	} {
		for entry, err := range eventfile.Read(strings.NewReader(text)) {
			if err != nil || entry.Unreadable() != want {
				t.Errorf("%s is unreadable: %t, %v; want %t", text, entry.Unreadable(), err, want)
			}
		}
	}
}
