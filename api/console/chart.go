package console

import (
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/barid/barid/store"
)

// A chart is drawn in a box that is 100 high, and one wide for each column.
type chart struct {
	Title   string
	Summary string // for those who cannot see it
	Series  []series
	Columns []column
	Scale   [3]string // at the top, the middle and the foot
	Span    []time.Time
}

// A series is SVG path data: either bars, or a line with its points.
type series struct {
	Name, Class        string
	Bars, Line, Points string
}

type column struct {
	Start time.Time
	Text  string
}

func newChart(title string, tallies []store.Tally, describe func(store.Tally) string) chart {
	c := chart{Title: title}
	for _, t := range tallies {
		text := "no attempts"
		if attempts(t) > 0 {
			text = describe(t)
		}
		c.Columns = append(c.Columns, column{t.Start, text})
	}
	if len(tallies) > 0 {
		c.Span = []time.Time{tallies[0].Start, tallies[len(tallies)/2].Start}
	}
	return c
}

func attempts(t store.Tally) int { return t.Succeeded + t.Failed }

// outcomeChart stacks the failed attempts on the successful ones.
func outcomeChart(tallies []store.Tally) chart {
	c := newChart("Attempts", tallies, func(t store.Tally) string {
		return fmt.Sprintf("%s succeeded, %s failed", count(t.Succeeded), count(t.Failed))
	})
	var most, succeeded, failed int
	for _, t := range tallies {
		most, succeeded, failed = max(most, attempts(t)), succeeded+t.Succeeded, failed+t.Failed
	}
	top := roundUp(float64(most))
	var lower, upper strings.Builder
	for x, t := range tallies {
		foot := bar(&lower, x, 100, 100*float64(t.Succeeded)/top)
		bar(&upper, x, foot, 100*float64(t.Failed)/top)
	}
	c.Series = []series{{Name: "Succeeded", Class: "first", Bars: lower.String()}, {Name: "Failed", Class: "failed", Bars: upper.String()}}
	c.Scale = [3]string{count(int(top)), count(int(top / 2)), "0"}
	c.Summary = fmt.Sprintf("%s succeeded and %s failed in this period.", plural(succeeded, "attempt"), count(failed))
	return c
}

// bar draws a bar that stands on foot, and returns its top. Even one failure
// among millions gets a sliver.
func bar(path *strings.Builder, x int, foot, height float64) float64 {
	if height > 0 {
		height = max(height, 1)
		fmt.Fprintf(path, "M%d.15 %.1fv%.1fh.7V%.1fz", x, foot, -height, foot)
	}
	return foot - height
}

// latencyChart shows how long merchants took to answer, and we to begin.
func latencyChart(tallies []store.Tally) chart {
	c := newChart("Mean latency", tallies, func(t store.Tally) string {
		return fmt.Sprintf("response in %s, first attempt after %s", span(t.MeanDuration), span(t.MeanFirstDelay))
	})
	var response, delay time.Duration
	for _, t := range tallies {
		response, delay = max(response, t.MeanDuration), max(delay, t.MeanFirstDelay)
	}
	top := time.Duration(roundUp(max(response, delay).Seconds()*1000)) * time.Millisecond
	line := func(name, class string, value func(store.Tally) time.Duration) series {
		var line, points strings.Builder
		for x, t := range tallies {
			if attempts(t) == 0 {
				continue
			}
			point := fmt.Sprintf("%d.5 %.1f", x, 100-100*value(t).Seconds()/top.Seconds())
			if x > 0 && attempts(tallies[x-1]) > 0 {
				line.WriteString("L" + point)
			} else { // It would be invisible if it stayed alone.
				line.WriteString("M" + point)
				points.WriteString("M" + point + "h0")
			}
		}
		return series{Name: name, Class: class, Line: line.String(), Points: points.String()}
	}
	c.Series = []series{
		line("Response", "first", func(t store.Tally) time.Duration { return t.MeanDuration }),
		line("Publish to first attempt", "second", func(t store.Tally) time.Duration { return t.MeanFirstDelay }),
	}
	c.Scale = [3]string{span(top), span(top / 2), "0"}
	c.Summary = fmt.Sprintf("At their highest, the mean response took %s and the mean wait for a first attempt %s.", span(response), span(delay))
	return c
}

// roundUp returns a round number of at least value, whose half is whole.
func roundUp(value float64) float64 {
	value = max(value, 2)
	step := 2 * math.Pow(10, math.Floor(math.Log10(value/2)))
	return step * math.Ceil(value/step)
}
