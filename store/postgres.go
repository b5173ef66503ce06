package store

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/pressly/goose/v3"
	gooselock "github.com/pressly/goose/v3/lock"
)

// sessionSettings pin every query to its index. The pending table swings
// between empty and millions of rows faster than statistics follow, and a
// scan planned while it was empty would stay cached.
//
// The timeouts free the locks of a process that froze in a transaction, and
// the last line overrules a server that would acknowledge before it syncs.
const sessionSettings = `
	SET enable_seqscan = off; SET enable_bitmapscan = off; SET jit = off;
	SET plan_cache_mode = force_generic_plan; SET max_parallel_workers_per_gather = 0;
	SET default_transaction_isolation = 'read committed';
	SET idle_in_transaction_session_timeout = '5s'; SET lock_timeout = '8s'; SET tcp_user_timeout = '5s';
	SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'`

const defaultPoolSize = 16

type postgres struct{ pool *pgxpool.Pool }

func openPostgres(ctx context.Context, url string) (*postgres, error) {
	config, err := pgxpool.ParseConfig(url)
	if err != nil {
		return nil, fmt.Errorf("database_url: %w", err)
	}
	if !strings.Contains(url, "pool_max_conns") {
		config.MaxConns = defaultPoolSize
	}
	if config.ConnConfig.ConnectTimeout == 0 {
		config.ConnConfig.ConnectTimeout = 5 * time.Second
	}
	config.AfterConnect = func(ctx context.Context, conn *pgx.Conn) error {
		_, err := conn.Exec(ctx, sessionSettings)
		return err
	}
	pool, err := pgxpool.NewWithConfig(ctx, config)
	if err != nil {
		return nil, err
	}
	if err := pool.Ping(ctx); err != nil {
		pool.Close()
		return nil, fmt.Errorf("reach database_url: %w", err)
	}
	return &postgres{pool}, nil
}

func (p *postgres) migrate(ctx context.Context) error {
	locker, err := gooselock.NewPostgresSessionLocker(gooselock.WithLockTimeout(1, 600))
	if err != nil {
		return err
	}
	db := stdlib.OpenDB(*p.pool.Config().ConnConfig)
	defer db.Close()
	return migrate(ctx, goose.DialectPostgres, db, goose.WithSessionLocker(locker))
}

func (p *postgres) run(ctx context.Context, statements ...statement) error {
	err := pipeline{p.pool}.run(ctx, statements...)
	p.dropBroken(err)
	return err
}

// write relies on Postgres running a pipeline as one transaction.
func (p *postgres) write(ctx context.Context, statements ...statement) error {
	return p.run(ctx, statements...)
}

// noteThenRead takes one round trip, and holds no lock while the reply is on its way.
func (p *postgres) noteThenRead(ctx context.Context, write, read []statement) error {
	begin, commit := []statement{sqlf(`BEGIN`), sqlf(`SET LOCAL synchronous_commit = off`)}, []statement{sqlf(`COMMIT`)}
	return p.run(ctx, slices.Concat(begin, write, commit, read)...)
}

func (p *postgres) transact(ctx context.Context, work func(runner) error) error {
	err := pgx.BeginFunc(ctx, p.pool, func(tx pgx.Tx) error { return work(pipeline{tx}) })
	p.dropBroken(err)
	return err
}

// dropBroken empties the pool when the server has ended a session. Its other
// sessions have most likely gone too, and would each fail one more caller.
func (p *postgres) dropBroken(err error) {
	if pgErr, ok := errors.AsType[*pgconn.PgError](err); ok && strings.HasPrefix(pgErr.Code, "57P") {
		p.pool.Reset()
	}
}

func (p *postgres) now(ctx context.Context) (now time.Time, err error) {
	err = p.run(ctx, sqlf(`SELECT clock_timestamp()`).into(&now))
	return now, err
}

func (p *postgres) close() error {
	p.pool.Close()
	return nil
}

// pipeline sends statements without waiting for each other's results.
type pipeline struct {
	conn interface {
		SendBatch(context.Context, *pgx.Batch) pgx.BatchResults
	}
}

func (p pipeline) run(ctx context.Context, statements ...statement) error {
	var batch pgx.Batch
	for _, s := range statements {
		if s.empty() {
			continue
		}
		sql, args := forPostgres(s)
		queued := batch.Queue(sql, args...)
		if s.scan == nil {
			continue
		}
		queued.Query(func(rows pgx.Rows) error {
			for rows.Next() {
				if err := s.scan(rows); err != nil {
					return err
				}
			}
			return rows.Err()
		})
	}
	if batch.Len() == 0 {
		return nil
	}
	return classifyPostgres(p.conn.SendBatch(ctx, &batch).Close())
}

// forPostgres turns a bulk insert into one array for each column.
func forPostgres(s statement) (sql string, args []any) {
	if s.width == 0 {
		for _, arg := range s.args {
			args = append(args, plain(arg))
		}
		return s.sql, args
	}
	arrays := make([]string, s.width)
	args = make([]any, s.width)
	for i := range s.width {
		var kind string
		switch plain(s.args[i]).(type) {
		case int64:
			kind, args[i] = "bigint", column[int64](s, i)
		case string:
			kind, args[i] = "text", column[string](s, i)
		case bool:
			kind, args[i] = "boolean", column[bool](s, i)
		default:
			kind, args[i] = "bytea", column[[]byte](s, i)
		}
		arrays[i] = fmt.Sprintf("unnest($%d::%s[])", i+1, kind)
	}
	return "INSERT INTO " + s.sql + " SELECT " + strings.Join(arrays, ", ") + " " + s.onConflict, args
}

func column[T int64 | string | bool | []byte](s statement, index int) []T {
	values := make([]T, len(s.args)/s.width)
	for i := range values {
		values[i], _ = plain(s.args[i*s.width+index]).(T) // A nil is NULL bytes.
	}
	return values
}

func classifyPostgres(err error) error {
	pgErr, ok := errors.AsType[*pgconn.PgError](err)
	if !ok {
		return err
	}
	switch pgErr.Code[:2] {
	case "23", "40": // integrity constraints; deadlocks
		return fmt.Errorf("%w: %w", errConflict, err)
	case "22", "54": // data exceptions; limits
		return fmt.Errorf("%w: %w", errBadValue, err)
	default:
		return err
	}
}
