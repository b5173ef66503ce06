// Outbox is an example of a transactional outbox relay.
//
// A service inserts a row into webhook_outbox in the same transaction as the
// change that it tells of, so the two commit or roll back together. This
// program moves the rows to Barid. Any number of copies may run.
//
//	DATABASE_URL=postgres://... BARID_URL=http://... BARID_KEY=... go run ./docs/outbox
package main

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/barid/barid/api/client"
)

//go:embed schema.sql
var schema string

// idlePause is the longest that a new row waits for an idle relay.
const idlePause = 200 * time.Millisecond

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, os.Getenv("DATABASE_URL"), os.Getenv("BARID_URL"), os.Getenv("BARID_KEY"))
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "outbox:", err)
		os.Exit(1)
	}
}

// run relays until ctx ends. A round that fails loses nothing, so it is only logged.
func run(ctx context.Context, databaseURL, baridURL, key string) error {
	if databaseURL == "" || baridURL == "" || key == "" {
		return errors.New("set DATABASE_URL, BARID_URL and BARID_KEY")
	}
	barid, err := client.New(baridURL, key)
	if err != nil {
		return err
	}
	db, err := pgxpool.New(ctx, databaseURL)
	if err != nil {
		return err
	}
	defer db.Close()
	if _, err := db.Exec(ctx, schema); err != nil && ctx.Err() == nil {
		return fmt.Errorf("create the outbox table: %w", err)
	}
	for ctx.Err() == nil {
		moved, err := relay(ctx, db, barid)
		if err != nil && ctx.Err() == nil {
			slog.Warn("the rows stay in the outbox", "err", err)
		}
		if moved == 0 {
			time.Sleep(idlePause)
		}
	}
	return nil
}
