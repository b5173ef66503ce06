package console

import (
	"bytes"
	"encoding/json"
	"fmt"
	"html/template"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"
)

// reordering matches the controls that can make text read as something else:
// the bidirectional embeddings, overrides and isolates.
var reordering = regexp.MustCompile(`[\x{202A}-\x{202E}\x{2066}-\x{2069}]`)

// revealReordering spells out those controls. It is applied to each whole
// page, so that no field can be forgotten. Right-to-left text needs none of
// them, since the templates isolate it.
func revealReordering(page []byte) []byte {
	return reordering.ReplaceAllFunc(page, func(control []byte) []byte {
		r, _ := utf8.DecodeRune(control)
		return fmt.Appendf(nil, "[%U]", r)
	})
}

var revealed = regexp.MustCompile(`\[U\+(202[A-E]|206[6-9])\]`)

// restoreReordering undoes revealReordering on what a form sends back, so that
// saving does not change text that nobody edited.
func restoreReordering(text string) string {
	return revealed.ReplaceAllStringFunc(text, func(spelled string) string {
		var r rune
		_, _ = fmt.Sscanf(spelled, "[%U]", &r) // It has just matched.
		return string(r)
	})
}

// exactText returns text as HTML for a pre element, with a mark for each
// character that would be invisible there, or that the HTML parser would change.
func exactText(text string) template.HTML {
	var html strings.Builder
	for {
		at := strings.IndexFunc(text, invisible)
		if at < 0 {
			return template.HTML(html.String() + template.HTMLEscapeString(text))
		}
		r, size := utf8.DecodeRuneInString(text[at:])
		fmt.Fprintf(&html, "%s<mark>%U</mark>", template.HTMLEscapeString(text[:at]), r)
		text = text[at+size:]
	}
}

func invisible(r rune) bool {
	return r != '\n' && r != '\t' && unicode.In(r, unicode.Cc, unicode.Cf, unicode.Zl, unicode.Zp)
}

// jsonString matches a string, and the colon that makes it a key.
var jsonString = regexp.MustCompile(`"((?:[^"\\]|\\.)*)"(\s*:)?`)

// exactJSON is exactText with each string isolated, so that right-to-left
// words cannot swap places with their neighbours.
func exactJSON(body []byte) template.HTML {
	var html strings.Builder
	text, done := string(body), 0
	for _, match := range jsonString.FindAllStringSubmatchIndex(text, -1) {
		start, end, class := match[2], match[3], "string"
		if match[4] >= 0 {
			class = "key"
		}
		fmt.Fprintf(&html, `%s<bdi class="%s">%s</bdi>`, exactText(text[done:start]), class, exactText(text[start:end]))
		done = end
	}
	return template.HTML(html.String()) + exactText(text[done:])
}

// maxShownBytes is how much of a payload a page holds. The rest is a download.
const maxShownBytes = 64 << 10

// head returns the part of a payload that is shown, in whole characters.
func head(payload []byte) []byte {
	return bytes.ToValidUTF8(payload[:min(len(payload), maxShownBytes)], nil)
}

// indent changes nothing but the space between tokens. It returns nil for a
// payload that is too long to show so.
func indent(payload []byte) []byte {
	var indented bytes.Buffer
	if len(payload) > maxShownBytes || json.Indent(&indented, payload, "", "  ") != nil || indented.Len() > 2*maxShownBytes {
		return nil
	}
	return indented.Bytes()
}

// clip shortens text for a row of a table.
func clip(text string) string {
	const most = 160
	if utf8.RuneCountInString(text) <= most {
		return text
	}
	return fmt.Sprintf("%.*s…", most, text)
}
