package store

import (
	"context"

	"github.com/barid/barid/webhook"
)

// readOne returns the first row of a query, or the error missing. Any
// statements in first run before it, in the same round trip.
func readOne[T any](ctx context.Context, db runner, query statement, scan func(row) (T, error), missing error, first ...statement) (item T, err error) {
	var found []T
	if err := db.run(ctx, append(first, collect(query, &found, scan))...); err != nil {
		return item, err
	}
	if len(found) == 0 {
		return item, missing
	}
	return found[0], nil
}

// readPage makes a page of a query that asks for one row more than fits.
func readPage[T any](ctx context.Context, db runner, p Paging, query statement, scan func(row) (T, error), after func(T) *webhook.Cursor) (webhook.Page[T], error) {
	var found []T
	err := db.run(ctx, collect(query, &found, scan))
	page := webhook.Page[T]{Data: append([]T{}, found[:min(len(found), p.size())]...)}
	if len(found) > p.size() {
		page.NextCursor = after(found[p.size()-1])
	}
	return page, err
}
