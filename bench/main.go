// Bench measures Barid in both set-ups beside a relay that stores nothing, and
// beside any other running engine. Machines are noisy, so its targets are
// ratios taken within one run. It reads /proc, and so needs Linux.
//
//	go run ./bench -h
//
// Each result goes to standard error as soon as it is known, and the table of
// medians to standard output. The exit status is 1 if a row could not be
// measured or an acknowledged event never arrived; a missed target is only
// marked in the table.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"

	"github.com/barid/barid/bench/load"
	"github.com/barid/barid/e2e/testbed"
)

var (
	rowsFlag   = flag.String("rows", "quick", "rows to measure, with commas between: names from the list below, quick or all")
	setupsFlag = flag.String("setups", "embedded,postgres", "Barid's set-ups to measure; empty for none")
	runsFlag   = flag.Int("runs", 1, "runs to take the median of")
	seedFlag   = flag.Uint64("seed", 1, "seed of the first run's payloads, keys, accounts and arrival times")
	scaleFlag  = flag.Float64("scale", 1, "multiplies every duration and size; the targets are set for 1")
	binaryFlag = flag.String("binary", "", "a built barid `program`, in place of a build of this checkout")
	targetFlag = flag.String("target", "", "a JSON `file` that describes another running engine, as bench/target.example.json does")
	relayFlag  = flag.Bool("relay", false, "be the relay, which is how bench starts it")
)

func main() {
	flag.Usage = usage
	flag.Parse()
	command := measure
	if *relayFlag {
		command = serveRelay
	}
	if err := command(); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func usage() {
	fmt.Fprintln(os.Stderr, "Usage: go run ./bench [flags]")
	flag.PrintDefaults()
	fmt.Fprintln(os.Stderr, "\nRows; quick is all but those marked *, which take minutes:")
	for _, r := range rows {
		name := r.name
		if r.long {
			name += " *"
		}
		fmt.Fprintf(os.Stderr, "  %-14s %s\n", name, r.about)
	}
}

func measure() error {
	chosen, err := chooseRows(strings.Split(*rowsFlag, ","))
	if err != nil {
		return err
	}
	b, err := newBench()
	if err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	b.run(ctx, chosen)
	fmt.Printf("\nMedian of %d; seed %d, scale %g; %d cores, %s, %s/%s.\n\n%s",
		b.runs, *seedFlag, b.scale, runtime.NumCPU(), runtime.Version(), runtime.GOOS, runtime.GOARCH, &b.table)
	return errors.Join(b.failures...)
}

func newBench() (*bench, error) {
	if flag.NArg() > 0 || *runsFlag < 1 || *scaleFlag <= 0 {
		return nil, errors.New("give only flags, with -runs and -scale above 0; -h lists them")
	}
	b := &bench{runs: *runsFlag, seed: *seedFlag, scale: *scaleFlag}
	for name := range strings.FieldsFuncSeq(*setupsFlag, func(r rune) bool { return r == ',' }) {
		if !slices.Contains([]setup{embedded, postgres}, setup(name)) {
			return nil, fmt.Errorf("-setups: %q is neither embedded nor postgres", name)
		}
		b.setups = append(b.setups, setup(name))
	}
	var err error
	if *targetFlag != "" {
		if b.peer, err = load.ReadTarget(*targetFlag); err != nil {
			return nil, err
		}
	}
	if *binaryFlag != "" {
		path, err := filepath.Abs(*binaryFlag)
		if err != nil {
			return nil, err
		}
		testbed.UseBinary(path)
	}
	if len(b.setups) > 0 {
		_, err = testbed.Binary() // Build now, not between two measurements.
	}
	return b, err
}
