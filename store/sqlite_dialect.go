package store

import (
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"

	sqlitedriver "modernc.org/sqlite"
	sqlitelib "modernc.org/sqlite/lib"
)

var translations = []struct {
	postgres *regexp.Regexp
	sqlite   string
}{
	{regexp.MustCompile(`= ANY\((\$\d+)::bytea\[\]\)`), `IN (SELECT unhex(value) FROM json_each($1))`},
	{regexp.MustCompile(`= ANY\((\$\d+)\)`), `IN (SELECT value FROM json_each($1))`},
	{regexp.MustCompile(`\$(\d+)`), `?$1`},
	{regexp.MustCompile(regexp.QuoteMeta(serverRun)), `''`},
	{regexp.MustCompile(`\bgreatest\(`), `max(`},
	{regexp.MustCompile(`\bFOR UPDATE\b`), ``},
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
