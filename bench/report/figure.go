// Package report turns the figures of several runs into medians, verdicts and
// a Markdown table.
package report

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Unit is what a figure counts.
type Unit string

// The units of figures.
const (
	PerSecond    Unit = "/s"
	Milliseconds Unit = " ms"
	MiB          Unit = " MiB"
	KB           Unit = " KB"
	OfACore      Unit = "% of a core"
)

// Format returns v with its unit, to three digits or to the whole number.
func (u Unit) Format(v float64) string {
	if v < 100 {
		return strconv.FormatFloat(v, 'g', 3, 64) + string(u)
	}
	return Count(int(math.Round(v))) + string(u)
}

// Count returns n with its thousands set apart.
func Count(n int) string {
	if n < 1000 {
		return strconv.Itoa(n)
	}
	return fmt.Sprintf("%s,%03d", Count(n/1000), n%1000)
}

// Millis returns d as a value in Milliseconds.
func Millis(d time.Duration) float64 { return d.Seconds() * 1000 }

// Figure is one measurement in one run.
type Figure struct {
	Name, Setup string
	Value       float64
	Unit        Unit
	Against     []Baseline
	Must, Aim   Limit
	CPU         map[string]float64 // microseconds for each delivery, by process
	Note        string
}

// Noting returns f with more in its note.
func (f Figure) Noting(note string) Figure {
	f.Note = strings.Trim(f.Note+", "+note, ", ")
	return f
}

// Baseline is another value from the same run, in the same unit.
type Baseline struct {
	Name  string
	Value float64
}

// Limit is a bound on a figure. The zero Limit asks nothing.
type Limit struct {
	Text    string
	Bound   float64
	Ceiling bool
}

// AtLeast asks for factor times b, or more.
func (b Baseline) AtLeast(factor float64) Limit {
	return Limit{Text: fmt.Sprintf("≥ %g × %s", factor, b.Name), Bound: factor * b.Value}
}

// AtMost asks for factor times b, or less.
func (b Baseline) AtMost(factor float64) Limit {
	return Limit{Text: fmt.Sprintf("≤ %g × %s", factor, b.Name), Bound: factor * b.Value, Ceiling: true}
}

// AtMost asks for v of u, or less.
func (u Unit) AtMost(v float64) Limit {
	return Limit{Text: "≤ " + u.Format(v), Bound: v, Ceiling: true}
}

// Percentile returns the least of values, which must not be empty, that is not
// below p percent of them.
func Percentile[T cmp.Ordered](values []T, p int) T {
	return slices.Sorted(slices.Values(values))[(len(values)*p+99)/100-1]
}

// Median returns the middle of values, or the mean of the middle two.
func Median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}
