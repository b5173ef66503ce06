package store

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/gofrs/flock"
	"github.com/pressly/goose/v3"
)

const (
	sqliteFile     = "barid.db"
	sqliteLockFile = "barid.lock"
	sqliteReaders  = 4
	// maxSharedJobs bounds how many writes share one transaction.
	maxSharedJobs = 64
)

var errClosed = errors.New("the database is closed")

// sqlite has a pool of readers and one writer. The writes that queue up while
// the writer is busy share its next transaction, and so its next fsync.
type sqlite struct {
	path    string
	readers *sqliteConns
	writer  *sqliteConns
	log     checkpointer
	filing  filing // the writer's own
	folder  *flock.Flock
	jobs    chan sqliteJob
	closing chan struct{}
	loops   sync.WaitGroup
}

type sqliteJob struct {
	work func(runner) error
	done chan error
}

func openSQLite(dir string, moving bool) (*sqlite, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, fmt.Errorf("data_dir: %w", err)
	}
	folder := flock.New(filepath.Join(dir, sqliteLockFile))
	if mine, err := folder.TryLock(); err != nil {
		return nil, fmt.Errorf("lock data_dir: %w", err)
	} else if !mine {
		return nil, fmt.Errorf("another barid process is using %s; stop it, or set data_dir to another folder", dir)
	}
	if err := refuseMoved(dir); err != nil && !moving {
		return nil, errors.Join(err, folder.Unlock())
	}
	db := &sqlite{path: filepath.Join(dir, sqliteFile), folder: folder, jobs: make(chan sqliteJob), closing: make(chan struct{})}
	if err := db.connect(db.path); err != nil {
		return nil, errors.Join(err, folder.Unlock())
	}
	db.loops.Go(db.writeLoop)
	db.loops.Go(func() { db.log.run(db.closing) })
	return db, nil
}

func (db *sqlite) connect(path string) error {
	// SQLite would let everyone read a file that it makes, and gives the log the file's mode.
	file, err := os.OpenFile(path, os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return fmt.Errorf("data_dir: %w", err)
	}
	db.log = checkpointer{file: file, wrote: make(chan struct{}, 1), finish: make(chan struct{})}
	if db.log.conn, err = newSQLiteConns(sqliteURL(path, "synchronous(FULL)", "fullfsync(ON)"), 1); err != nil {
		return err
	}
	db.writer, err = newSQLiteConns(sqliteURL(path, "journal_mode(WAL)", "synchronous(FULL)", "fullfsync(ON)",
		"secure_delete(FAST)", "cache_size(-8192)", "wal_autocheckpoint(32768)", "journal_size_limit(67108864)"), 1)
	if err != nil {
		return err
	}
	db.readers, err = newSQLiteConns(sqliteURL(path, "query_only(ON)"), sqliteReaders)
	return err
}

func sqliteURL(path string, pragmas ...string) string {
	query := url.Values{"_pragma": append([]string{"busy_timeout(5000)", "temp_store(MEMORY)"}, pragmas...)}
	return "file:" + (&url.URL{Path: filepath.ToSlash(path)}).EscapedPath() + "?" + query.Encode()
}

func (db *sqlite) migrate(ctx context.Context) error {
	return migrate(ctx, goose.DialectSQLite3, db.writer.db)
}

func (db *sqlite) run(ctx context.Context, statements ...statement) error {
	return db.readers.run(ctx, statements...)
}

func (db *sqlite) write(ctx context.Context, statements ...statement) error {
	return db.transact(ctx, func(tx runner) error { return tx.run(ctx, statements...) })
}

func (db *sqlite) noteThenRead(ctx context.Context, write, read []statement) error {
	if err := db.write(ctx, write...); err != nil {
		return err
	}
	return db.run(ctx, read...)
}

func (db *sqlite) transact(ctx context.Context, work func(runner) error) error {
	job := sqliteJob{work, make(chan error, 1)}
	select {
	case db.jobs <- job:
		return <-job.done
	case <-ctx.Done():
		return ctx.Err()
	case <-db.closing:
		return errClosed
	}
}

func (db *sqlite) writeLoop() {
	for {
		select {
		case job := <-db.jobs:
			db.commitShared(job)
			if db.filing.unfiled >= filingRows {
				db.file()
			}
			select {
			case db.log.wrote <- struct{}{}:
			default:
			}
		case <-db.filing.due:
			db.file()
		case <-db.log.finish:
			checkpoint(db.writer, "PASSIVE")
		case <-db.closing:
			return
		}
	}
}

// commitShared commits a job with those that come while it runs or, if that
// fails, each on its own.
func (db *sqlite) commitShared(first sqliteJob) {
	jobs := []sqliteJob{first}
	err := db.commit(func(tx runner) (err error) {
		for i := 0; i < len(jobs) && err == nil; i++ {
			err = jobs[i].work(tx)
			jobs = takeWaiting(db.jobs, jobs, maxSharedJobs)
		}
		return err
	})
	for _, job := range jobs {
		if err != nil && len(jobs) > 1 {
			job.done <- db.commit(job.work)
		} else {
			job.done <- err
		}
	}
}

func (db *sqlite) commit(work func(runner) error) (err error) {
	ctx, tx := context.Background(), sqliteTx{db}
	defer func() {
		if r := recover(); r != nil {
			err = fmt.Errorf("panic in a transaction: %v", r)
		}
		if err != nil {
			_ = tx.run(ctx, sqlf("ROLLBACK")) // After some errors SQLite has done so already.
		}
	}()
	if err := tx.run(ctx, sqlf("BEGIN IMMEDIATE")); err != nil {
		return err
	}
	if err := work(tx); err != nil {
		return err
	}
	return tx.run(ctx, sqlf("COMMIT"))
}

// sqliteTx is the writer's open transaction.
type sqliteTx struct{ db *sqlite }

// run ignores its caller's context: an interrupt would roll back the other
// jobs in the transaction too.
func (tx sqliteTx) run(_ context.Context, statements ...statement) error {
	tx.db.filing.count(statements)
	return tx.db.writer.run(context.Background(), statements...)
}

func (*sqlite) now(context.Context) (time.Time, error) { return time.Now(), nil }

func (db *sqlite) close() error {
	close(db.closing)
	db.loops.Wait()
	return errors.Join(db.readers.db.Close(), db.log.conn.db.Close(), db.writer.db.Close(), db.log.file.Close(), db.folder.Unlock())
}
