package terminal

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
)

// drives reports whether r can move the cursor, start an escape sequence or
// reorder the text around it. Joiners and direction marks cannot, and Arabic
// and emoji need them.
func drives(r rune) bool {
	return unicode.IsControl(r) || '\u2028' <= r && r <= '\u202e' || '\u2066' <= r && r <= '\u2069'
}

// Escape returns text as one harmless line, with controls spelled as in Go.
func Escape(text string) string {
	return replaceControls(text, func(r rune) string { return strings.Trim(strconv.QuoteRuneToASCII(r), "'") })
}

// escapeJSON returns JSON of the same meaning that is harmless to show. JSON
// allows raw controls only as spacing, or from DEL upwards inside strings.
func escapeJSON(text string) string {
	return replaceControls(text, func(r rune) string {
		switch r {
		case '\n', '\t':
			return string(r)
		case '\r':
			return ""
		}
		return fmt.Sprintf(`\u%04x`, r)
	})
}

func replaceControls(text string, spell func(rune) string) string {
	var safe strings.Builder
	safe.Grow(len(text))
	for _, r := range text { // A byte that is not UTF-8 comes out as U+FFFD.
		if drives(r) {
			safe.WriteString(spell(r))
		} else {
			safe.WriteRune(r)
		}
	}
	return safe.String()
}
