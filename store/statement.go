package store

import (
	"context"
	"errors"
	"reflect"
	"strings"
	"time"

	"github.com/barid/barid/schedule"
)

// The failures that callers in this package tell apart.
var (
	// errConflict: a unique key, an assertion or a deadlock refused the write.
	// Nothing was written, and a fresh look at the data may succeed.
	errConflict = errors.New("conflicting write")
	// errBadValue: the database refused one of the values.
	errBadValue = errors.New("value refused")
)

// runner runs statements in order, in one round trip.
type runner interface {
	run(ctx context.Context, statements ...statement) error
}

// database is what differs between SQLite and Postgres. Its run only reads.
type database interface {
	runner
	// write runs the statements atomically and durably, in one round trip.
	write(ctx context.Context, statements ...statement) error
	// noteThenRead commits a write that a crash of the database may undo, and then reads.
	noteThenRead(ctx context.Context, write, read []statement) error
	// transact runs work atomically and durably. It may run it more than once.
	transact(ctx context.Context, work func(runner) error) error
	// now reads the clock that all nodes go by.
	now(ctx context.Context) (time.Time, error)
	migrate(ctx context.Context) error
	close() error
}

// statement is SQL as Postgres takes it. For SQLite the forms in translations
// are rewritten, and the rest must be common to both.
//
// Arguments are integers, strings, booleans and bytes under any type name,
// or slices of those for = ANY. Times are schedule.Instant.
type statement struct {
	sql  string
	args []any
	// scan gets each row of the result.
	scan func(row) error
	// width is the number of columns of a bulk insert. Then sql has no VALUES,
	// and args holds the rows end to end.
	width             int
	table, onConflict string
	// postgresOnly marks what SQLite, with its single writer, has no need of.
	postgresOnly bool
}

type row interface{ Scan(dest ...any) error }

func sqlf(sql string, args ...any) statement { return statement{sql: sql, args: args} }

// each has scan called for every row.
func (s statement) each(scan func(row) error) statement {
	s.scan = scan
	return s
}

// into scans a row, if there is one, into dest.
func (s statement) into(dest ...any) statement {
	return s.each(func(r row) error { return r.Scan(dest...) })
}

// collect appends what scan makes of each row to list, which it first empties
// so that a statement can be built again for a second run.
func collect[T any](s statement, list *[]T, scan func(row) (T, error)) statement {
	*list = nil
	return s.each(func(r row) error {
		item, err := scan(r)
		*list = append(*list, item)
		return err
	})
}

// scanOne scans a row of one column.
func scanOne[T any](r row) (value T, err error) {
	err = r.Scan(&value)
	return value, err
}

// insertInto starts a bulk insert, to which add appends rows. With no rows it does nothing.
func insertInto(table, columns, onConflict string) statement {
	return statement{sql: table + " (" + columns + ")", width: strings.Count(columns, ",") + 1, table: table, onConflict: onConflict}
}

func (s *statement) add(values ...any) { s.args = append(s.args, values...) }

func (s statement) empty() bool { return s.width > 0 && len(s.args) == 0 }

// assertNone aborts the transaction with errConflict if the rest of a query,
// from FROM on, finds a row.
func assertNone(from string, args ...any) statement {
	return sqlf(`INSERT INTO assertions SELECT false `+from, args...)
}

// lock is an advisory lock, held until the transaction ends.
type lock int64

const (
	lockLease lock = 0x6261726964_00 + iota // a takeover against claims being taken
	lockFeed                                // raising the fence against publishing
	lockPurge                               // purging events against new deliveries of them
	lockNodes                               // choosing a node number
)

func (l lock) shared() statement {
	return statement{sql: `SELECT pg_advisory_xact_lock_shared($1)`, args: []any{l}, postgresOnly: true}
}

func (l lock) exclusive() statement {
	return statement{sql: `SELECT pg_advisory_xact_lock($1)`, args: []any{l}, postgresOnly: true}
}

// plain strips an argument of its type name, so that no driver takes an id
// for its text.
func plain(arg any) any {
	switch arg.(type) {
	case nil, int64, string, bool, []byte, [][]byte:
		return arg
	}
	v := reflect.ValueOf(arg)
	switch {
	case v.CanInt():
		return v.Int()
	case v.Kind() == reflect.Uint8:
		return int64(v.Uint())
	case v.Kind() == reflect.String:
		return v.String()
	case v.Type().Elem().Kind() == reflect.Uint8:
		return v.Bytes()
	case v.Type().Elem().Kind() == reflect.String:
		return plainList(v, reflect.Value.String)
	default:
		return plainList(v, reflect.Value.Int)
	}
}

func plainList[T int64 | string](v reflect.Value, get func(reflect.Value) T) []T {
	list := make([]T, v.Len())
	for i := range list {
		list[i] = get(v.Index(i))
	}
	return list
}

// optional returns nil for the zero value, which stands for none in the tables.
func optional[T comparable](value T) *T {
	var zero T
	if value == zero {
		return nil
	}
	return &value
}

// orZero is the reverse of optional.
func orZero[T any](p *T) (value T) {
	if p != nil {
		value = *p
	}
	return value
}

func optionalTime(i schedule.Instant) *time.Time { return optional(i.Time()) }
