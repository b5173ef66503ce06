// Package eventfile reads events to publish from JSON Lines.
//
// An event may also spread over several lines, as an editor or jq writes it.
// A bad event fails alone: a line that starts with { always starts a new one.
package eventfile

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"iter"
	"net/http"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/barid/barid/webhook"
)

// maxEventBytes leaves room around the largest payload.
const maxEventBytes = 2 * webhook.MaxPayloadBytes

// Entry is one event of a file, or why it cannot be read.
type Entry struct {
	// Line is where the event starts, or where its fault is. It counts from 1.
	Line    int
	Bytes   int
	Event   webhook.Publication
	Problem *webhook.Problem
}

// Unreadable reports whether the entry is not known to be one JSON object.
func (e Entry) Unreadable() bool {
	return e.Problem != nil && e.Problem.Status != http.StatusUnprocessableEntity
}

// Text returns r as UTF-8 without a byte-order mark.
func Text(r io.Reader) io.Reader {
	return transform.NewReader(bufio.NewReaderSize(r, 64<<10), unicode.BOMOverride(transform.Nop))
}

// Read yields each entry of r as soon as its last line has arrived. An error
// is the last thing yielded, and means that the rest cannot be read.
func Read(r io.Reader) iter.Seq2[Entry, error] {
	return func(yield func(Entry, error) bool) {
		in := lines{r: bufio.NewReaderSize(Text(r), maxEventBytes)}
		for first := true; ; first = false {
			text, line, err := in.nextEvent()
			if first && bytes.HasPrefix(bytes.TrimSpace(text), []byte("[")) {
				err = webhook.Malformed("line %d: this is a JSON array; give one event on each line, for example through jq -c '.[]'", line)
			}
			if err != nil {
				if !errors.Is(err, io.EOF) {
					yield(Entry{}, err)
				}
				return
			}
			if !yield(decode(text, line), nil) {
				return
			}
		}
	}
}

// lines cuts its input into the texts of events.
type lines struct {
	r    *bufio.Reader
	read int // lines so far
	text []byte
}

// nextEvent returns the next event's text, which is good until the next call,
// and its first line. A text too long for an event is cut just past the limit.
func (l *lines) nextEvent() (text []byte, line int, err error) {
	for l.text = l.text[:0]; len(bytes.TrimSpace(l.text)) == 0; {
		l.text = l.text[:0]
		if _, err = l.appendLine(); err != nil {
			return nil, 0, err
		}
	}
	line = l.read
	for depth := nesting(l.text); depth > 0; {
		if next, err := l.r.Peek(1); err != nil || next[0] == '{' {
			break // The event is cut short, which decoding it will report.
		}
		l.text = append(l.text, '\n')
		added, err := l.appendLine()
		if err != nil {
			return nil, 0, err
		}
		depth += nesting(added)
		l.text = l.text[:min(len(l.text), maxEventBytes)]
	}
	return l.text, line, nil
}

// appendLine adds the next line to l.text, and returns it, without its ending.
func (l *lines) appendLine() ([]byte, error) {
	line, more, err := l.r.ReadLine()
	start := len(l.text)
	// Files that were joined with cat each bring their byte-order mark.
	l.text = append(l.text, bytes.TrimPrefix(line, []byte("\ufeff"))...)
	for more && err == nil {
		if _, more, err = l.r.ReadLine(); errors.Is(err, io.EOF) {
			err = nil
		}
	}
	l.read++
	return l.text[start:], err
}

// nesting returns how many more brackets a line opens than it closes.
func nesting(line []byte) (depth int) {
	quoted := false
	for i := 0; i < len(line); i++ {
		switch c := line[i]; {
		case c == '"':
			quoted = !quoted
		case quoted && c == '\\':
			i++
		case quoted:
		case c == '{' || c == '[':
			depth++
		case c == '}' || c == ']':
			depth--
		}
	}
	return depth
}
