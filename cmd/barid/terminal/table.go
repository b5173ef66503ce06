package terminal

import (
	"strings"
	"text/tabwriter"
)

// rowsAtOnce bounds what a Table holds back in order to align it.
const rowsAtOnce = 1000

// Table prints rows in aligned columns.
type Table struct {
	printer *Printer
	rows    []string
}

// Table starts a table. Call Flush after its last row.
func (p *Printer) Table() *Table { return &Table{printer: p} }

// Row adds a row. An empty cell shows as a dash, so that columns can be counted.
func (t *Table) Row(cells ...string) {
	safe := make([]string, len(cells))
	for i, cell := range cells {
		if safe[i] = Escape(cell); cell == "" {
			safe[i] = "-"
		}
	}
	if t.rows = append(t.rows, strings.Join(safe, "\t")+"\n"); len(t.rows) == rowsAtOnce {
		t.Flush()
	}
}

// Field adds a row of a name and its value, unless the value is empty.
func (t *Table) Field(name, value string) {
	if value != "" {
		t.Row(name, value)
	}
}

// Flush prints the rows so far.
func (t *Table) Flush() {
	var aligned strings.Builder
	columns := tabwriter.NewWriter(&aligned, 0, 0, 2, ' ', 0)
	_, _ = columns.Write([]byte(strings.Join(t.rows, ""))) // A Builder never fails.
	_ = columns.Flush()
	t.printer.write(aligned.String())
	t.rows = nil
}
