package faults

import (
	"fmt"
	"os"
	"strconv"
	"time"

	"github.com/barid/barid/e2e/testbed/expect"
)

var (
	fillDisk    = fault{strike: (*rig).fillDisk, repeats: 1}
	stallWrites = fault{strike: (*rig).stallWrites, repeats: 1}
)

// fillDisk limits the size of the process's files, which needs no privilege,
// so that a write to SQLite's log stops part way and every later one fails.
func (r *rig) fillDisk() {
	const (
		room = 10_000 // not a whole number of pages
		// A log that has reached its full size is written from the start again.
		maxLimit = 4 << 20
	)
	log, err := os.Stat(sqlitePath(r.settings["data_dir"]) + "-wal")
	expect.OK(r.t, err)
	pid := strconv.Itoa(r.nodes[0].PID())
	r.tool("prlimit", "--pid", pid, fmt.Sprintf("--fsize=%d:", min(log.Size(), maxLimit)+room))
	r.awaitRefusal()
	r.awaitDatabaseDown()
	r.tool("prlimit", "--pid", pid, "--fsize=unlimited:")
}

// stallWrites holds a lock that publishing needs, until publishers are turned
// away instead of queued.
func (r *rig) stallWrites() {
	ctx, db, lock := r.t.Context(), r.db.DB, `BEGIN; LOCK TABLE events IN SHARE MODE`
	if r.setup == embedded {
		var err error
		db, err = openSQLite(r.settings["data_dir"], "rw")
		expect.OK(r.t, err)
		defer db.Close()
		lock = `BEGIN IMMEDIATE`
	}
	conn, err := db.Conn(ctx)
	expect.OK(r.t, err)
	defer conn.Close()
	r.await("the lock", func() bool {
		_, err := conn.ExecContext(ctx, lock)
		return err == nil // under load SQLite's writer seldom lets go
	})
	r.publisher.refusals.forget()
	// A publish that queues is refused too, but only after five seconds.
	r.await("a publish to be refused at once", func() bool {
		count, quickest, _ := r.publisher.refusals.sum()
		return count > 0 && quickest < time.Second
	})
	_, err = conn.ExecContext(ctx, `ROLLBACK`)
	expect.OK(r.t, err)
}
