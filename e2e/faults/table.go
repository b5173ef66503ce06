package faults

import (
	"fmt"
	"slices"
	"strings"
	"sync"
)

// A table collects verdicts as the Markdown of docs/faults.md.
type table struct {
	mu   sync.Mutex
	rows []string
}

func (t *table) add(name string, on setup, v verdict) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.rows = append(t.rows, fmt.Sprintf("| %s | %s | %d | %d | %d | %.1f s | %.1f s |\n",
		name, on, v.events, v.lost, v.duplicated, v.recovery.Seconds(), v.delay.Seconds()))
}

func (t *table) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.rows) == 0 {
		return ""
	}
	return "| Fault | Set-up | Events | Lost | Duplicated | Time to recover | Longest delay |\n" +
		"|---|---|--:|--:|--:|--:|--:|\n" + strings.Join(slices.Sorted(slices.Values(t.rows)), "")
}
