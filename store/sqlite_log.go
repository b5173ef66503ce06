package store

import (
	"context"
	"database/sql"
	"errors"
	"os"
	"time"
)

const (
	// checkpointFrames is the length of the write-ahead log, in pages, at which
	// it is moved into the database. SQLite steps in by itself at four times that.
	checkpointFrames = 8192
	checkpointPoll   = 20 * time.Millisecond
)

// checkpointer moves the log into the database while the writer carries on.
// Left to the writer, that takes a third of its time once indexes are large.
// It only saves time, so its errors are dropped: the writer meets them too.
type checkpointer struct {
	conn *sqliteConns
	// file is the database. Closing it would drop SQLite's own locks, so it outlives them.
	file *os.File
	// wrote is rung after commits. finish asks the writer for the last few
	// pages, since the log starts over only if nothing was added meanwhile.
	wrote, finish chan struct{}
}

func (c *checkpointer) run(closing <-chan struct{}) {
	for {
		select {
		case <-c.wrote:
		case <-closing:
			return
		}
		time.Sleep(checkpointPoll)
		if frames, moved := checkpoint(c.conn, "NOOP"); frames < checkpointFrames || moved == frames {
			continue
		}
		for range 2 {
			checkpoint(c.conn, "PASSIVE")
			_ = c.file.Sync() // SQLite would leave all of this to the last round.
		}
		select {
		case c.finish <- struct{}{}:
		case <-closing:
		}
	}
}

func checkpoint(conn *sqliteConns, mode string) (frames, moved int) {
	var busy int
	_ = conn.run(context.Background(), sqlf(`PRAGMA wal_checkpoint(`+mode+`)`).into(&busy, &frames, &moved))
	return frames, moved
}

// emptyLog moves the write-ahead log into the database and truncates it, and
// reports whether it could. It gives way to readers and writers almost at
// once: a busy engine soon overwrites its log anyway.
func (db *sqlite) emptyLog(ctx context.Context) (emptied bool, err error) {
	conn, err := sql.Open("sqlite", sqliteURL(db.path))
	if err != nil {
		return false, err
	}
	defer func() { err = errors.Join(err, conn.Close()) }()
	// The passive round does the copying while writers carry on.
	var busy, frames, moved int
	err = conn.QueryRowContext(ctx, `PRAGMA busy_timeout = 10; PRAGMA wal_checkpoint(PASSIVE); PRAGMA wal_checkpoint(TRUNCATE)`).Scan(&busy, &frames, &moved)
	return err == nil && busy == 0, err
}
