package main

import (
	"context"
	"log/slog"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/barid/barid/api/client"
	"github.com/barid/barid/webhook"
)

// relay publishes one batch of rows, and returns how many it is done with.
func relay(ctx context.Context, db *pgxpool.Pool, barid *client.Client) (int, error) {
	tx, err := db.Begin(ctx)
	if err != nil {
		return 0, err
	}
	defer func() { _ = tx.Rollback(ctx) }() // After a commit it does nothing.

	ids, events, err := lockRows(ctx, tx)
	if err != nil || len(ids) == 0 {
		return 0, err
	}
	results, err := barid.PublishBatch(ctx, events)
	if err != nil {
		return 0, err
	}

	// If we die from here to the commit, the rows are published again with the
	// same keys, and Barid answers with the events that it already has.
	var done pgx.Batch
	for i, result := range results {
		switch {
		case result.Error == nil:
			done.Queue(`DELETE FROM webhook_outbox WHERE id = $1`, ids[i])
		case !client.Temporary(result.Error):
			// Trying again would not help, and the row must not hold up the rest.
			slog.Error("Barid refused a row", "id", ids[i], "err", result.Error)
			done.Queue(`UPDATE webhook_outbox SET refusal = $2 WHERE id = $1`, ids[i], result.Error.Detail)
		}
	}
	if err := tx.SendBatch(ctx, &done).Close(); err != nil {
		return 0, err
	}
	if err := tx.Commit(ctx); err != nil {
		return 0, err
	}
	return done.Len(), nil
}

// lockRows takes the oldest rows that no other relay holds. Reading what is
// left, not what lies past a cursor, cannot skip a row that commits late.
func lockRows(ctx context.Context, tx pgx.Tx) (ids []int64, events []webhook.Publication, err error) {
	rows, err := tx.Query(ctx, `
		SELECT id, key::text, account, mode, type, order_id, payload::text
		FROM webhook_outbox WHERE refusal IS NULL
		ORDER BY id LIMIT $1 FOR UPDATE SKIP LOCKED`, webhook.MaxBatchEvents)
	if err != nil {
		return nil, nil, err
	}
	var id int64
	var event webhook.Publication
	var order, payload string
	columns := []any{&id, &event.IdempotencyKey, &event.Account, &event.Mode, &event.Type, &order, &payload}
	_, err = pgx.ForEachRow(rows, columns, func() error {
		event.References, event.Payload = map[string]string{"order": order}, webhook.Payload(payload)
		ids, events = append(ids, id), append(events, event)
		return nil
	})
	return ids, events, err
}
