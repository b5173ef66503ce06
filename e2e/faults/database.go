package faults

import (
	"context"
	"database/sql"
	"errors"
	"path/filepath"
	"sync/atomic"
	"time"

	_ "github.com/jackc/pgx/v5/stdlib" // the driver "pgx"
	_ "modernc.org/sqlite"             // the driver "sqlite"

	"github.com/barid/barid/webhook"
)

const (
	lookEvery   = 500 * time.Millisecond
	lookTimeout = 5 * time.Second
)

// A database is Barid's own, read with plain SQL so that a fault in the API
// can hide nothing.
type database struct {
	*sql.DB
	// backlog is the number of pending deliveries at the last look.
	backlog atomic.Int64
}

func sqlitePath(dataDir string) string { return filepath.Join(dataDir, "barid.db") }

// openSQLite keeps no connection between queries. One that outlived a killed
// Barid would spare the next its crash recovery.
func openSQLite(dataDir, mode string) (*sql.DB, error) {
	db, err := sql.Open("sqlite", "file:"+sqlitePath(dataDir)+"?mode="+mode+"&_pragma=busy_timeout(5000)")
	if err == nil {
		db.SetMaxIdleConns(0)
	}
	return db, err
}

// watch notes final statuses as they appear, until ctx ends.
func (db *database) watch(ctx context.Context, l *ledger) {
	var oldest webhook.DeliveryID
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(lookEvery):
		}
		// A look fails while a fault has the database down, and the next makes up for it.
		if next, err := db.look(ctx, l, oldest); err == nil {
			oldest = next
		}
	}
}

// look reads the deliveries from oldest on, and returns where the next look
// starts. Under a heavy load it sees only the newest, as a sample.
func (db *database) look(ctx context.Context, l *ledger, oldest webhook.DeliveryID) (next webhook.DeliveryID, err error) {
	ctx, cancel := context.WithTimeout(ctx, lookTimeout)
	defer cancel()
	final := map[webhook.DeliveryID]webhook.DeliveryStatus{}
	err = each(ctx, db, func(rows *sql.Rows) error {
		var id webhook.DeliveryID
		var status webhook.DeliveryStatus
		err := rows.Scan(&id, &status)
		if status == webhook.Pending || next == 0 {
			next = id
		}
		if status != webhook.Pending {
			final[id] = status
		}
		return err
	}, `SELECT id, status FROM delivery_states WHERE id >= $1 ORDER BY id DESC LIMIT 2000`, int64(oldest))
	if err != nil {
		return 0, err
	}
	l.with(func(r *run) {
		for id, status := range final {
			if _, ok := r.sightings[id]; !ok {
				r.sightings[id] = sighting{status, l.now()}
			}
		}
	})
	backlog, err := db.number(ctx, `SELECT count(*) FROM pending`)
	if err == nil {
		db.backlog.Store(backlog)
	}
	return next, err
}

func (db *database) number(ctx context.Context, query string, args ...any) (n int64, err error) {
	err = db.QueryRowContext(ctx, query, args...).Scan(&n)
	return n, err
}

// deliveries reads everything. Nothing may write meanwhile.
func (db *database) deliveries(ctx context.Context) (map[webhook.DeliveryID]*stored, error) {
	all := map[webhook.DeliveryID]*stored{}
	err := each(ctx, db, func(rows *sql.Rows) error {
		var id webhook.DeliveryID
		var s stored
		err := rows.Scan(&id, &s.status)
		all[id] = &s
		return err
	}, `SELECT id, status FROM delivery_states`)
	if err != nil {
		return nil, err
	}
	return all, each(ctx, db, func(rows *sql.Rows) error {
		var id webhook.DeliveryID
		var a attempt
		if err := rows.Scan(&id, &a.number, &a.started, &a.ended, &a.cause); err != nil {
			return err
		}
		if all[id] == nil {
			return errors.New("the database has attempts of " + id.String() + ", but not the delivery")
		}
		all[id].attempts = append(all[id].attempts, a)
		return nil
	}, `SELECT delivery, number, started_at * 1000, (started_at + duration_ms * 1000) * 1000, cause FROM attempts ORDER BY delivery, number`)
}

func each(ctx context.Context, db *database, scan func(*sql.Rows) error, query string, args ...any) error {
	rows, err := db.QueryContext(ctx, query, args...)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		if err := scan(rows); err != nil {
			return err
		}
	}
	return rows.Err()
}
