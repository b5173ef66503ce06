package main

import (
	"context"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/barid/barid/bench/load"
	"github.com/barid/barid/bench/report"
)

// A row measures one thing on one set-up.
type row struct {
	name, about string
	measure     func(*bench, context.Context, setup) error

	also []setup // measured before Barid's own, for comparison
	long bool    // takes minutes, so it runs only when asked for
	once bool    // is set up only in the last run; any repeats are its own
}

var others = []setup{relay, peer}

var rows = []row{
	{name: "standard", about: "100 accounts, 1 KB payloads, 64 publishers", measure: (*bench).standardRow, also: others},
	{name: "batch", about: "the same in batches of 100", measure: (*bench).batchRow},
	{name: "latency", about: "publish to receipt at 200 a second", measure: (*bench).latencyRow, also: others},
	{name: "hang", about: "latency while 10 of 100 endpoints hang with 20,000 queued", measure: outage{healthy: 90, hanging: 10, queued: 20_000}.row},
	{name: "one-endpoint", about: "every event to one endpoint", measure: oneEndpoint.row},
	{name: "endpoints", about: "10,000 accounts with an endpoint each", measure: manyEndpoints.row},
	{name: "fan-out", about: "each event to 10 endpoints", measure: fanOut.row},
	{name: "https", about: "receivers behind TLS", measure: overHTTPS.row},
	{name: "16kb", about: "16 KB payloads", measure: (*bench).largeRow, also: others},
	{name: "slow", about: "1,000 receivers that take 100 ms", measure: slowReceivers.row},
	{name: "idle", about: "CPU with nothing to do", measure: (*bench).idleRow},
	{name: "workers", about: "a second worker where one runs out of sockets", measure: (*bench).workersRow},
	{name: "distance", about: "1 ms more for each round trip to Postgres and Redis", measure: (*bench).distanceRow},
	{name: "features", about: "each feature through its interfaces, with 10,000 events and 100,000", measure: (*bench).featuresRow, long: true},
	{name: "stored", about: "rate, queries, start-up, disk and purge with 5 million stored", measure: (*bench).storedRow, long: true, once: true},
	{
		name: "hang-1000", about: "latency while 1,000 endpoints hang with a million queued", long: true,
		measure: outage{healthy: 100, hanging: 1000, queued: 1_000_000, aim: true}.row,
	},
	{name: "waiting", about: "memory with a million deliveries waiting", measure: (*bench).waitingRow, long: true},
	{
		name: "hang-target", about: "hang with 2,000 queued, on -target too, which is left with retries to make and so is run once",
		long: true, once: true,
		measure: outage{healthy: 90, hanging: 10, queued: 2000}.row, also: []setup{peer},
	},
}

func chooseRows(names []string) ([]row, error) {
	var chosen []row
	for _, name := range names {
		before := len(chosen)
		for _, r := range rows {
			if name == r.name || name == "all" || name == "quick" && !r.long {
				chosen = append(chosen, r)
			}
		}
		if len(chosen) == before {
			return nil, fmt.Errorf("-rows: there is no row %q; -h lists them", name)
		}
	}
	return chosen, nil
}

// bench holds the choices and results of one invocation.
type bench struct {
	runs   int
	seed   uint64 // of the current run
	scale  float64
	setups []setup
	peer   *load.Target // nil without -target

	baselines map[baselineKey]float64 // of the current run
	table     report.Table
	failures  []error
}

// run goes through all rows before it repeats any, so that a noisy minute
// spoils one run of many rows, not every run of one.
func (b *bench) run(ctx context.Context, chosen []row) {
	fmt.Fprint(os.Stderr, report.Head)
	for run := range b.runs {
		b.baselines = map[baselineKey]float64{}
		for _, r := range chosen {
			for _, s := range slices.Concat(r.also, b.setups) {
				if s == peer && b.peer == nil || r.once && run < b.runs-1 || ctx.Err() != nil {
					continue
				}
				b.check(r.name, s, r.measure(b, ctx, s))
			}
		}
		b.seed++
	}
}

// check notes a failure, and lets the rest be measured.
func (b *bench) check(what string, s setup, err error) bool {
	if err != nil {
		err = fmt.Errorf("%s on %s: %w", what, b.title(s), err)
		b.failures = append(b.failures, err)
		fmt.Fprintln(os.Stderr, "FAILED:", err)
	}
	return err == nil
}

func (b *bench) add(s setup, f report.Figure) {
	f.Setup = b.title(s)
	b.table.Add(f)
	fmt.Fprint(os.Stderr, f)
}

type baselineKey struct {
	name  string
	setup setup
}

// baseline measures a figure that others are compared with, once in each run.
func (b *bench) baseline(name string, s setup, measure func() (report.Figure, error)) (report.Baseline, error) {
	key := baselineKey{name, s}
	if _, known := b.baselines[key]; !known {
		f, err := measure()
		if err != nil {
			return report.Baseline{}, err
		}
		f.Name, b.baselines[key] = name, f.Value
		b.add(s, f)
	}
	return report.Baseline{Name: b.title(s), Value: b.baselines[key]}, nil
}

// count scales a size.
func (b *bench) count(n int) int { return max(1, int(float64(n)*b.scale)) }

// span scales a duration.
func (b *bench) span(d time.Duration) time.Duration { return time.Duration(float64(d) * b.scale) }
