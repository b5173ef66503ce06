package store

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// One insert of a move takes no further row once it has this many rows or bytes.
const (
	moveRows  = 5000
	moveBytes = 8 << 20
)

// movedFile marks a data_dir whose content now lives in Postgres. An engine on
// it would repeat webhooks, and acknowledge events that Postgres never gets.
const (
	movedFile = "moved-to-postgres"
	movedText = "barid move copied this folder to Postgres. No engine starts here while this file exists.\n"
)

func refuseMoved(dir string) error {
	mark := filepath.Join(dir, movedFile)
	if _, err := os.Stat(mark); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return fmt.Errorf("%s was moved to Postgres; set database_url, or delete %s to go back to the data from before the move", dir, mark)
}

// Moved counts the rows that a move copied, by table.
type Moved map[string]int

// MoveTo copies all of an embedded store into an empty one on Postgres, and
// seals the secrets there with that store's key. It is one transaction, so a
// move that fails can be run again. Afterwards both are good only for Close,
// and the embedded one opens only with Options.Moving.
func (s *Store) MoveTo(ctx context.Context, to *Store) (Moved, error) {
	from, ok := s.db.(*sqlite)
	if !ok || to.Embedded() {
		return nil, errors.New("a move goes from SQLite to Postgres")
	}
	var (
		tables                []string
		version, fence, epoch int64
		paused                bool
	)
	// The tables left out describe running processes, have one row from the start, or are SQLite's indexes.
	err := from.run(ctx, collect(sqlf(`SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT LIKE 'sqlite%'
		AND name NOT IN ('goose_db_version', 'nodes', 'claims', 'scheduler', 'catalog', 'feed', 'filing', 'filed_events', 'filed_deliveries')
		ORDER BY name`), &tables, scanOne),
		sqlf(`SELECT version, paused, (SELECT fence FROM feed), (SELECT epoch FROM scheduler) FROM catalog`).into(&version, &paused, &fence, &epoch))
	if err != nil {
		return nil, err
	}
	moved := Moved{}
	err = to.alone(ctx, func(tx runner) (err error) {
		if err := requireEmpty(ctx, tx, tables); err != nil {
			return err
		}
		for _, table := range tables {
			if moved[table], err = s.copyTable(ctx, tx, table); err != nil {
				return fmt.Errorf("copy %s: %w", table, err)
			}
		}
		if _, err := s.reseal(ctx, tx, to.sealer); err != nil {
			return err
		}
		err = tx.run(ctx, sqlf(`UPDATE catalog SET version = $1, paused = $2`, version, paused), sqlf(`UPDATE feed SET fence = $1`, fence),
			sqlf(`UPDATE scheduler SET epoch = greatest(epoch, $1)`, epoch), // voids the tasks left in a Redis that both use
			sqlf(`ANALYZE `+strings.Join(tables, ", ")))
		if err != nil {
			return err
		}
		// The mark comes before the commit, so that no crash leaves two databases that can send.
		return writePrivate(filepath.Join(filepath.Dir(from.path), movedFile), []byte(movedText))
	})
	return moved, err
}

func requireEmpty(ctx context.Context, tx runner, tables []string) error {
	for _, table := range tables {
		var used bool
		if err := tx.run(ctx, sqlf(`SELECT EXISTS (SELECT 1 FROM `+table+`)`).into(&used)); err != nil {
			return err
		}
		if used {
			return fmt.Errorf("the database at database_url already holds %s, from an engine or a finished move; move only into an empty one", table)
		}
	}
	return nil
}

// copyTable takes the columns from the schema, so that no migration can forget the move.
func (s *Store) copyTable(ctx context.Context, to runner, table string) (rows int, err error) {
	var names, kinds []string
	err = s.db.run(ctx, collect(sqlf(`SELECT name FROM pragma_table_info($1) ORDER BY cid`, table), &names, scanOne),
		collect(sqlf(`SELECT lower(type) FROM pragma_table_info($1) ORDER BY cid`, table), &kinds, scanOne))
	if err != nil {
		return 0, err
	}
	columns := strings.Join(names, ", ")
	insert, bytes := insertInto(table, columns, ""), 0
	values, targets := make([]any, len(names)), make([]any, len(names))
	for i := range values {
		targets[i] = &values[i]
	}
	err = s.db.run(ctx, sqlf(`SELECT `+columns+` FROM `+table).each(func(r row) error {
		if err := r.Scan(targets...); err != nil {
			return err
		}
		for i, value := range values {
			switch value := value.(type) {
			case int64:
				if kinds[i] == "boolean" {
					values[i] = value != 0
				}
			case string:
				bytes += len(value)
			case []byte:
				bytes += len(value)
			}
		}
		insert.add(values...)
		if rows++; rows%moveRows != 0 && bytes < moveBytes {
			return nil
		}
		full := insert
		insert.args, bytes = nil, 0
		return to.run(ctx, full)
	}))
	if err != nil {
		return 0, err
	}
	return rows, to.run(ctx, insert)
}
