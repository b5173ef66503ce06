package main

import (
	"context"
	"os"
	"time"

	"github.com/prometheus/procfs"

	"github.com/barid/barid/bench/load"
)

// tick is the unit of CPU time in /proc.
const tick = 10 * time.Millisecond

// cpuTimes returns the CPU time so far of each named group of processes with
// their descendants, dead or alive, and under "bench" that of this one alone.
func cpuTimes(groups map[string][]int) (map[string]time.Duration, error) {
	all, err := procfs.AllProcs()
	if err != nil {
		return nil, err
	}
	stats, children := map[int]procfs.ProcStat{}, map[int][]int{}
	for _, process := range all {
		if stat, err := process.Stat(); err == nil { // else it has just ended
			stats[stat.PID], children[stat.PPID] = stat, append(children[stat.PPID], stat.PID)
		}
	}
	own := func(pid int) time.Duration { return time.Duration(stats[pid].UTime+stats[pid].STime) * tick }
	var trees func(pids []int) time.Duration
	trees = func(pids []int) (sum time.Duration) {
		for _, pid := range pids {
			sum += own(pid) + time.Duration(stats[pid].CUTime+stats[pid].CSTime)*tick + trees(children[pid])
		}
		return sum
	}
	times := map[string]time.Duration{"bench": own(os.Getpid())}
	for name, pids := range groups {
		times[name] = trees(pids)
	}
	return times, nil
}

// cpuDuring returns the CPU time that each group spends while work runs.
func cpuDuring(groups map[string][]int, work func() error) (map[string]time.Duration, error) {
	before, err := cpuTimes(groups)
	if err != nil {
		return nil, err
	}
	if err := work(); err != nil {
		return nil, err
	}
	spent, err := cpuTimes(groups)
	for name := range spent {
		spent[name] -= before[name]
	}
	return spent, err
}

// percentOfCore watches how busy the groups are in all, left alone for a while.
func percentOfCore(ctx context.Context, groups map[string][]int, window time.Duration) (percent float64, err error) {
	spent, err := cpuDuring(groups, func() error { return load.Sleep(ctx, window) })
	for name := range groups {
		percent += 100 * spent[name].Seconds() / window.Seconds()
	}
	return percent, err
}

// awaitQuiet gives the groups up to ten seconds to finish what they put off.
func awaitQuiet(ctx context.Context, groups map[string][]int) {
	for range 20 {
		if percent, err := percentOfCore(ctx, groups, 500*time.Millisecond); err != nil || percent < 10 {
			return
		}
	}
}

// memory returns Barid's resident memory in MiB, now and at its peak.
func (r *rig) memory() (now, peak float64, err error) {
	process, err := procfs.NewProc(r.barid.PID())
	if err != nil {
		return 0, 0, err
	}
	status, err := process.NewStatus()
	return float64(status.VmRSS) / (1 << 20), float64(status.VmHWM) / (1 << 20), err
}
