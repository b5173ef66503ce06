package faults

import (
	"fmt"
	"slices"
	"strings"
	"sync"
)

// A table collects rows as the Markdown of docs/faults.md. Its first two
// columns are words, and the others figures.
type table struct {
	columns []string

	mu   sync.Mutex
	rows []string
}

func line(cells []string) string { return "| " + strings.Join(cells, " | ") + " |\n" }

func (t *table) add(cells ...string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.rows = append(t.rows, line(cells))
}

func (t *table) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.rows) == 0 {
		return ""
	}
	rule := "|---|---|" + strings.Repeat("--:|", len(t.columns)-2) + "\n"
	return "\n" + line(t.columns) + rule + strings.Join(slices.Sorted(slices.Values(t.rows)), "")
}

// The tables that a run prints at its end.
var (
	verdicts   = &table{columns: []string{"Fault", "Set-up", "Events", "Lost", "Duplicated", "Time to recover", "Longest delay"}}
	footprints = &table{columns: []string{"Set-up", "After round", "Events", "Memory", "Goroutines", "Descriptors", "Redis keys"}}
)

// report judges the run and adds its row.
func (r *rig) report(name string) {
	v := r.judge()
	verdicts.add(name, string(r.setup), grouped(v.events), grouped(v.lost), grouped(v.duplicated),
		fmt.Sprintf("%.1f s", v.recovery.Seconds()), fmt.Sprintf("%.1f s", v.delay.Seconds()))
}

// grouped writes 1234567 as 1,234,567.
func grouped(n int) string {
	if n < 1000 {
		return fmt.Sprint(n)
	}
	return fmt.Sprintf("%s,%03d", grouped(n/1000), n%1000)
}
