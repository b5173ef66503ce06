package store

import (
	"context"
	"database/sql"
	"embed"
	"fmt"
	"strings"
	"text/template"

	"github.com/pressly/goose/v3"
)

//go:embed migrations/*.sql
var migrationFiles embed.FS

// schemaWords are the words of a migration that differ between the databases.
type schemaWords struct {
	Postgres  bool
	Key       string // an integer primary key
	Bytes     string
	Name      string // text that is compared byte by byte
	AndID     string // ends an index with the id, as SQLite does by itself
	Clustered string // keeps a table inside its primary key
	Churning  string // for a table whose rows live for moments
}

var schemaWordsOf = map[goose.Dialect]schemaWords{
	goose.DialectSQLite3: {Key: "INTEGER PRIMARY KEY", Bytes: "blob", Name: "text", Clustered: " WITHOUT ROWID"},
	goose.DialectPostgres: {
		Postgres: true, Key: "bigint PRIMARY KEY", Bytes: "bytea", Name: `text COLLATE "C"`, AndID: ", id",
		Churning: " WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 5000," +
			" autovacuum_vacuum_cost_delay = 0, vacuum_truncate = false)",
	},
}

// migrate applies the migrations that the database lacks, and refuses a
// database that a later release has migrated.
func migrate(ctx context.Context, dialect goose.Dialect, db *sql.DB, options ...goose.ProviderOption) error {
	migrations, err := loadMigrations(schemaWordsOf[dialect])
	if err != nil {
		return err
	}
	provider, err := goose.NewProvider(dialect, db, nil, append(options, goose.WithGoMigrations(migrations...))...)
	if err != nil {
		return err
	}
	// Unlike Up, this holds the lock while it makes goose's own table.
	version, err := provider.GetDBVersion(ctx)
	if err != nil {
		return fmt.Errorf("read the schema version: %w", err)
	}
	if known := int64(len(migrations)); version > known {
		return fmt.Errorf("the database has schema version %d, newer than the %d that this barid knows; run a newer release", version, known)
	}
	if _, err := provider.Up(ctx); err != nil {
		return fmt.Errorf("migrate the database: %w", err)
	}
	return nil
}

func loadMigrations(words schemaWords) ([]*goose.Migration, error) {
	files, err := migrationFiles.ReadDir("migrations")
	if err != nil {
		return nil, err
	}
	migrations := make([]*goose.Migration, len(files))
	for i, file := range files {
		var text strings.Builder
		parsed := template.Must(template.ParseFS(migrationFiles, "migrations/"+file.Name()))
		if err := parsed.Execute(&text, words); err != nil {
			return nil, err
		}
		migrations[i] = goose.NewGoMigration(int64(i+1), &goose.GoFunc{RunTx: func(ctx context.Context, tx *sql.Tx) error {
			_, err := tx.ExecContext(ctx, text.String())
			return err
		}}, nil)
	}
	return migrations, nil
}
