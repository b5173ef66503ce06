package report_test

import (
	"testing"

	"github.com/barid/barid/bench/report"
)

func TestVerdictsComeFromTheMedianOfEachRunsOwnRatio(t *testing.T) {
	var table report.Table
	// The ratios are 0.5, 0.6 and 0.3. The ratio of the medians would be 0.4.
	for _, run := range []struct{ rate, relay, p99 float64 }{{5000, 10_000, 30}, {12_000, 20_000, 9}, {8000, 26_667, 12.34}} {
		relay := report.Baseline{Name: "relay", Value: run.relay}
		table.Add(report.Figure{
			Name: "Rate", Setup: "embedded", Value: run.rate, Unit: report.PerSecond, Against: []report.Baseline{relay},
			Must: relay.AtLeast(0.43), Aim: relay.AtLeast(0.55), CPU: map[string]float64{"engine": run.p99, "bench": 20},
		})
		table.Add(report.Figure{
			Name: "p99", Setup: "embedded", Value: run.p99, Unit: report.Milliseconds, Note: "open loop",
			Must: report.Milliseconds.AtMost(25), Aim: report.Milliseconds.AtMost(10),
		})
	}
	want := report.Head +
		"| Rate | embedded | 8,000/s | 0.50 × relay | met: ≥ 0.43 × relay | **missed**: ≥ 0.55 × relay | bench 20, engine 12 |  |\n" +
		"| p99 | embedded | 12.3 ms |  | met: ≤ 25 ms | **missed**: ≤ 10 ms |  | open loop |\n"
	if got := table.String(); got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
}

func TestPercentilesAreValuesThatOccurred(t *testing.T) {
	var values []int
	for v := 200; v > 0; v-- {
		values = append(values, v)
	}
	for p, want := range map[int]int{1: 2, 50: 100, 99: 198, 100: 200} {
		if got := report.Percentile(values, p); got != want {
			t.Errorf("p%d of 1 to 200 is %d, want %d", p, got, want)
		}
	}
	if got := report.Percentile([]int{7, 3}, 99); got != 7 {
		t.Errorf("p99 of 7 and 3 is %d, want 7", got)
	}
	if got := report.Median([]float64{9, 1, 2, 4}); got != 3 {
		t.Errorf("the median of 9, 1, 2 and 4 is %v, want 3", got)
	}
}
