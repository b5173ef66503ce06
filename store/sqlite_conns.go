package store

import (
	"context"
	"database/sql"
	"math/bits"
	"sync"
)

// maxRowsPerInsert bounds one INSERT. Bulk inserts are cut into powers of
// two, so that each table needs only a few prepared statements.
const maxRowsPerInsert = 32

// sqliteConns runs statements on a pool of SQLite connections.
type sqliteConns struct {
	db       *sql.DB
	prepared sync.Map // of preparedKey to *sql.Stmt
}

type preparedKey struct {
	sql, onConflict string
	rows            int
}

func newSQLiteConns(url string, size int) (*sqliteConns, error) {
	db, err := sql.Open("sqlite", url)
	if err != nil {
		return nil, err
	}
	db.SetMaxOpenConns(size)
	db.SetMaxIdleConns(size)
	return &sqliteConns{db: db}, nil
}

func (c *sqliteConns) run(ctx context.Context, statements ...statement) error {
	for _, s := range statements {
		if s.postgresOnly {
			continue
		}
		args := make([]any, len(s.args))
		for i, arg := range s.args {
			args[i] = forSQLite(plain(arg))
		}
		if s.width == 0 {
			if err := c.runOne(ctx, s, 0, args); err != nil {
				return classifySQLite(err)
			}
			continue
		}
		for len(args) > 0 {
			rows := min(1<<(bits.Len(uint(len(args)/s.width))-1), maxRowsPerInsert)
			if err := c.runOne(ctx, s, rows, args[:rows*s.width]); err != nil {
				return classifySQLite(err)
			}
			args = args[rows*s.width:]
		}
	}
	return nil
}

func (c *sqliteConns) runOne(ctx context.Context, s statement, rows int, args []any) error {
	stmt, err := c.prepare(ctx, s, rows)
	if err != nil {
		return err
	}
	if s.scan == nil {
		_, err := stmt.ExecContext(ctx, args...)
		return err
	}
	result, err := stmt.QueryContext(ctx, args...)
	if err != nil {
		return err
	}
	defer result.Close()
	for result.Next() {
		if err := s.scan(result); err != nil {
			return err
		}
	}
	return result.Err()
}

func (c *sqliteConns) prepare(ctx context.Context, s statement, rows int) (*sql.Stmt, error) {
	key := preparedKey{s.sql, s.onConflict, rows}
	stmt, ok := c.prepared.Load(key)
	if !ok {
		fresh, err := c.db.PrepareContext(ctx, translate(s, rows))
		if err != nil {
			return nil, err
		}
		stmt, _ = c.prepared.LoadOrStore(key, fresh)
	}
	return stmt.(*sql.Stmt), nil
}
