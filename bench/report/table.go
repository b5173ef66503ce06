package report

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Head is the top of the Markdown table.
const Head = "| Row | Set-up | Result | Ratio | Must | Aim | CPU µs each | Note |\n|---|---|---|---|---|---|---|---|\n"

// Table gathers the figures that have one name and set-up into one line.
type Table struct{ lines []runs }

// Add enters a figure.
func (t *Table) Add(f Figure) {
	i := slices.IndexFunc(t.lines, func(r runs) bool { return r[0].Name == f.Name && r[0].Setup == f.Setup })
	if i < 0 {
		t.lines = append(t.lines, runs{f})
		return
	}
	t.lines[i] = append(t.lines[i], f)
}

// String returns the table in Markdown, its lines in the order first seen.
func (t *Table) String() string {
	var text strings.Builder
	text.WriteString(Head)
	for _, line := range t.lines {
		text.WriteString(line.String())
	}
	return text.String()
}

// String returns f as a line of the table.
func (f Figure) String() string { return runs{f}.String() }

// runs is one figure as each run found it. Ratios are taken within a run and
// their median afterwards, so that a slow minute slows both sides of each.
type runs []Figure

func (r runs) median(of func(Figure) float64) float64 {
	values := make([]float64, len(r))
	for i, f := range r {
		values[i] = of(f)
	}
	return Median(values)
}

func (r runs) String() string {
	first := r[0]
	result := first.Unit.Format(r.median(func(f Figure) float64 { return f.Value }))
	var ratios, cpu, notes []string
	for i, base := range first.Against {
		ratio := r.median(func(f Figure) float64 { return f.Value / f.Against[i].Value })
		ratios = append(ratios, fmt.Sprintf("%.2f × %s", ratio, base.Name))
	}
	for _, process := range slices.Sorted(maps.Keys(first.CPU)) {
		cpu = append(cpu, fmt.Sprintf("%s %.0f", process, r.median(func(f Figure) float64 { return f.CPU[process] })))
	}
	for _, f := range r {
		if f.Note != "" && !slices.Contains(notes, f.Note) {
			notes = append(notes, f.Note)
		}
	}
	return "| " + strings.Join([]string{
		first.Name, first.Setup, result, strings.Join(ratios, ", "),
		r.verdict(func(f Figure) Limit { return f.Must }), r.verdict(func(f Figure) Limit { return f.Aim }),
		strings.Join(cpu, ", "), strings.Join(notes, "; "),
	}, " | ") + " |\n"
}

func (r runs) verdict(of func(Figure) Limit) string {
	limit := of(r[0])
	if limit.Text == "" {
		return ""
	}
	share := r.median(func(f Figure) float64 { return f.Value / of(f).Bound })
	if limit.Ceiling && share <= 1 || !limit.Ceiling && share >= 1 {
		return "met: " + limit.Text
	}
	return "**missed**: " + limit.Text
}
