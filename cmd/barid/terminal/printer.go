// Package terminal prints for people and for scripts.
//
// URLs, descriptions and responses are written by merchants, so a Printer
// escapes all that it is given: no caller has to remember to.
package terminal

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"

	"golang.org/x/term"
)

// Printer writes whole lines. It is safe for concurrent use.
type Printer struct {
	w        io.Writer
	terminal bool
	redraws  bool // it can take back a line
	color    bool

	mu       sync.Mutex
	progress bool // an unfinished line of progress is on the screen
	err      error
}

// New returns a Printer that uses colour if w is a terminal and NO_COLOR is unset.
func New(w io.Writer) *Printer {
	file, ok := w.(*os.File)
	terminal := ok && term.IsTerminal(int(file.Fd()))
	redraws := terminal && os.Getenv("TERM") != "dumb"
	return &Printer{w: w, terminal: terminal, redraws: redraws, color: redraws && os.Getenv("NO_COLOR") == ""}
}

// Err returns the first error in writing.
func (p *Printer) Err() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.err
}

func (p *Printer) write(text string) { p.replaceProgress(text, false) }

func (p *Printer) replaceProgress(text string, progress bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.progress {
		text = "\r\x1b[K" + text
	}
	p.progress = progress
	if p.err == nil && text != "" {
		_, p.err = io.WriteString(p.w, text)
	}
}

func (p *Printer) styled(code, text string) string {
	if !p.color {
		return text
	}
	return "\x1b[" + code + "m" + text + "\x1b[0m"
}

// Linef prints one line.
func (p *Printer) Linef(format string, args ...any) {
	p.write(Escape(fmt.Sprintf(format, args...)) + "\n")
}

// Blank prints an empty line.
func (p *Printer) Blank() { p.write("\n") }

// Headingf prints one line in bold.
func (p *Printer) Headingf(format string, args ...any) {
	p.write(p.styled("1", Escape(fmt.Sprintf(format, args...))) + "\n")
}

// Prompt prints a question and leaves the cursor after it.
func (p *Printer) Prompt(question string) { p.write(Escape(question) + " ") }

// Mark says at a glance how something went.
type Mark struct{ symbol, color string }

// The marks.
var (
	Good    = Mark{"✓", "32"}
	Bad     = Mark{"✗", "31"}
	Warning = Mark{"!", "33"}
	Neutral = Mark{"·", "2"}
)

// Markf prints one indented line behind a mark.
func (p *Printer) Markf(mark Mark, format string, args ...any) {
	p.write("  " + p.styled(mark.color, mark.symbol) + " " + Escape(fmt.Sprintf(format, args...)) + "\n")
}

// JSON prints value as one line. Payloads lose their spacing, and keep their
// digits and order.
func (p *Printer) JSON(value any) error {
	var line bytes.Buffer
	encoder := json.NewEncoder(&line)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return err
	}
	p.write(escapeJSON(line.String()))
	return p.Err()
}

// Payload prints JSON byte for byte to a file or pipe, and escaped to a terminal.
func (p *Printer) Payload(text []byte) {
	if p.terminal {
		p.write(escapeJSON(string(text)) + "\n")
	} else {
		p.write(string(text))
	}
}

// Progressf shows a line that the next output replaces. Only a terminal gets it.
func (p *Printer) Progressf(format string, args ...any) {
	if p.redraws {
		p.replaceProgress(Escape(fmt.Sprintf(format, args...)), true)
	}
}

// EndProgress removes the line of progress.
func (p *Printer) EndProgress() { p.write("") }

// Bar draws how much of total is done.
func Bar(done, total int) string {
	const width = 24
	filled := width
	if total > 0 {
		filled = width * min(max(done, 0), total) / total
	}
	return strings.Repeat("█", filled) + strings.Repeat("░", width-filled)
}

// Count returns "1 event" or "2 events".
func Count(n int, one, many string) string {
	if n == 1 {
		return "1 " + one
	}
	return fmt.Sprintf("%d %s", n, many)
}
