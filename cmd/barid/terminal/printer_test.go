package terminal_test

import (
	"encoding/json"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/barid/barid/cmd/barid/terminal"
	"github.com/barid/barid/webhook"
)

func TestEscapeSpellsOutControlsAndKeepsWriting(t *testing.T) {
	for text, want := range map[string]string{
		"\x1b[2J\x1b]0;title\a":     `\x1b[2J\x1b]0;title\a`,
		"paid\rrefunded\nnext\t":    `paid\rrefunded\nnext\t`,
		"\u009b31m\x7f":             `\u009b31m\x7f`,
		"\x9b31m":                   "\ufffd31m",
		"a\u202egpj.exe\u2066":      `a\u202egpj.exe\u2066`,
		"دفعة\u200f 👩\u200d💻 é <&>": "دفعة\u200f 👩\u200d💻 é <&>",
	} {
		if got := terminal.Escape(text); got != want {
			t.Errorf("Escape(%q) = %s, want %s", text, got, want)
		}
	}
}

func FuzzNoTextDrivesTheTerminal(f *testing.F) {
	for _, seed := range []string{"\x1b[2J", "a\nb\rc\td", "\u009b\x7f\u202e\u2028", "\xff\x9b", "دفعة"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var screen strings.Builder
		p := terminal.New(&screen)
		if err := p.JSON(text); err != nil {
			t.Fatal(err)
		}
		var decoded string
		if err := json.Unmarshal([]byte(screen.String()), &decoded); err != nil || decoded != string([]rune(text)) {
			t.Errorf("the JSON of %q reads as %q: %v", text, decoded, err)
		}
		p.Linef("%s", text)
		p.Headingf("%s", text)
		p.Attempt(text, webhook.Attempt{Cause: webhook.CauseStatus, Message: text})
		table := p.Table()
		table.Row(text, text)
		table.Flush()

		got := screen.String()
		controls := strings.ContainsFunc(got, func(r rune) bool { return r != '\n' && unicode.IsControl(r) || r == '\u202e' })
		if controls || !utf8.ValidString(got) || strings.Count(got, "\n") != 5 {
			t.Errorf("%q printed %q", text, got)
		}
	})
}
