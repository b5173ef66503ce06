package faults

import (
	"flag"
	"fmt"
	"log"
	"runtime"
	"testing"
)

var seed = flag.Uint64("seed", 1, "chooses the victims of faults and the moments at which they strike")

func TestMain(m *testing.M) {
	// Scenarios mostly wait for leases, so more of them fit than there are cores.
	if err := flag.Set("test.parallel", "8"); err != nil {
		log.Fatal(err)
	}
	// This process is every scenario's merchants. With a thread for each core, a
	// busy machine starves them all behind one slow query, and they miss the timeout.
	runtime.GOMAXPROCS(max(runtime.NumCPU(), 16))
	m.Run()
	fmt.Print(verdicts, footprints)
}
