package store

import (
	"context"
	"database/sql"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"math/bits"
	"regexp"
	"strings"
	"sync"

	sqlitedriver "modernc.org/sqlite"
	sqlitelib "modernc.org/sqlite/lib"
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

var translations = []struct {
	postgres *regexp.Regexp
	sqlite   string
}{
	{regexp.MustCompile(`= ANY\((\$\d+)::bytea\[\]\)`), `IN (SELECT unhex(value) FROM json_each($1))`},
	{regexp.MustCompile(`= ANY\((\$\d+)\)`), `IN (SELECT value FROM json_each($1))`},
	{regexp.MustCompile(`\$(\d+)`), `?$1`},
	{regexp.MustCompile(regexp.QuoteMeta(serverRun)), `''`},
	{regexp.MustCompile(`\bgreatest\(`), `max(`},
	{regexp.MustCompile(`\bFOR UPDATE( SKIP LOCKED)?`), ``},
}

func translate(s statement, rows int) string {
	text := s.sql
	if s.width > 0 {
		// OR FAIL spares SQLite a journal for undoing the statement alone;
		// after any error we roll back the whole transaction.
		row := ",(" + strings.Repeat(",?", s.width)[1:] + ")"
		text = "INSERT OR FAIL INTO " + s.sql + " VALUES " + strings.Repeat(row, rows)[1:] + " " + s.onConflict
	}
	for _, t := range translations {
		text = t.postgres.ReplaceAllString(text, t.sqlite)
	}
	return text
}

// forSQLite writes a list as JSON, since SQLite has no arrays.
func forSQLite(arg any) any {
	switch list := arg.(type) {
	case []int64, []string:
		text, _ := json.Marshal(list) // Numbers and strings always marshal.
		return string(text)
	case [][]byte:
		texts := make([]string, len(list))
		for i, item := range list {
			texts[i] = hex.EncodeToString(item)
		}
		return forSQLite(texts)
	case []byte:
		if list == nil {
			return nil
		}
	}
	return arg
}

func classifySQLite(err error) error {
	sqliteErr, ok := errors.AsType[*sqlitedriver.Error](err)
	if !ok {
		return err
	}
	switch sqliteErr.Code() & 0xff {
	case sqlitelib.SQLITE_CONSTRAINT:
		return fmt.Errorf("%w: %w", errConflict, err)
	case sqlitelib.SQLITE_TOOBIG:
		return fmt.Errorf("%w: %w", errBadValue, err)
	default:
		return err
	}
}
