package store

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/barid/barid/webhook"
)

const (
	// searchBudget bounds the candidates that one page may look at. A search
	// that uses it up returns a short page, whose cursor goes on from there.
	searchBudget = 10_000
	// maxSearchStep bounds the candidates of one round.
	maxSearchStep = 2000
)

// span is one range of one index: a query for the newest $3 ids, from $1 and
// below $2. Its own arguments follow those.
type span = statement

// spanOver gives a span its first three arguments.
func spanOver[ID ~int64](s span, from, before ID, limit int) statement {
	s.args = append([]any{from, before, limit}, s.args...)
	return s
}

// newestOf returns the span of all ids in a table.
func newestOf(table string) span {
	return sqlf(`SELECT id FROM ` + table + ` WHERE id >= $1 AND id < $2 ORDER BY id DESC LIMIT $3`)
}

// index is one that starts with the column key and ends with id. Its spans hold
// the column yields, which must sort as id does, or else id itself.
type index struct{ table, key, id, yields string }

// newestWith returns the span of an index for one value of its key. The
// condition fixes any columns between key and id.
//
// Postgres would answer a plain "key = $4" by reading the whole table in order
// of id whenever its statistics show few distinct keys. Asking for a list of
// one key, in order of key, leaves it only the index. SQLite merges the two
// halves of a view in order only if that order is by columns of the result,
// and the OFFSET keeps it from dropping the key there.
func newestWith[K ~int64 | ~string](in index, value K, condition string, args ...any) span {
	query := fmt.Sprintf(`SELECT found FROM (SELECT %[2]s, %[3]s, %[4]s AS found FROM %[1]s
		WHERE %[2]s = ANY($4) %[5]s AND %[3]s >= $1 AND %[3]s < $2 ORDER BY %[2]s DESC, %[3]s DESC LIMIT $3 OFFSET 0) AS span`,
		in.table, in.key, in.id, cmp.Or(in.yields, in.id), condition)
	return sqlf(query, append([]any{[]K{value}}, args...)...)
}

// source is a set of spans that between them hold every match of a search.
type source []span

// search finds a page of matches in time that does not grow with the tables.
// No index fits every filter, so it reads ids from each source that fits part
// of the filter, follows the one that reaches furthest back, and has the rest
// of the filter applied to those.
type search[ID ~int64, T any] struct {
	// sources has the likeliest first. Only that one is read for as long as it
	// might fill the page at once.
	sources      []source
	from, before ID
	// match returns the candidates that pass the whole filter, newest first.
	match func(context.Context, []ID) ([]T, error)
	idOf  func(T) ID
}

func (q search[ID, T]) page(ctx context.Context, db runner, size int) (webhook.Page[T], error) {
	page := webhook.Page[T]{Data: []T{}}
	sources, step := q.sources[:1], size+1
	for spent := 0; q.before > q.from; spent += step {
		if spent >= searchBudget {
			page.NextCursor = cursorAt(q.before)
			break
		}
		if spent > 0 {
			sources, step = q.sources, min(4*step, maxSearchStep)
		}
		candidates, reached, err := q.candidates(ctx, db, sources, step)
		if err != nil {
			return page, err
		}
		matches, err := q.match(ctx, candidates)
		if err != nil {
			return page, err
		}
		if page.Data, q.before = append(page.Data, matches...), reached; len(page.Data) > size {
			page.Data, page.NextCursor = page.Data[:size], cursorAt(q.idOf(page.Data[size-1]))
			break
		}
	}
	return page, nil
}

// candidates returns up to limit ids, among which are all matches down to reached.
func (q search[ID, T]) candidates(ctx context.Context, db runner, sources []source, limit int) (best []ID, reached ID, err error) {
	reached = q.before
	for _, spans := range sources {
		ids, horizon, err := q.read(ctx, db, spans, limit)
		if err != nil {
			return nil, 0, err
		}
		if horizon < reached {
			best, reached = ids, horizon
		}
		if reached <= q.from {
			break
		}
	}
	return best, reached, nil
}

// read merges the spans of a source down to its horizon, below which a span
// that was cut short may have more.
func (q search[ID, T]) read(ctx context.Context, db runner, spans source, limit int) (ids []ID, horizon ID, err error) {
	each := min(limit, max(maxSearchStep/max(len(spans), 1), MaxPageItems+1))
	found, statements := make([][]ID, len(spans)), make([]statement, len(spans))
	for i, s := range spans {
		statements[i] = collect(spanOver(s, q.from, q.before, each), &found[i], scanOne)
	}
	if err := db.run(ctx, statements...); err != nil {
		return nil, 0, err
	}
	horizon = q.from
	for _, list := range found {
		if len(list) == each {
			horizon = max(horizon, slices.Min(list))
		}
	}
	ids = slices.DeleteFunc(slices.Concat(found...), func(id ID) bool { return id < horizon })
	slices.Sort(ids)
	if ids = slices.Compact(ids); len(ids) > limit {
		ids = ids[len(ids)-limit:]
		horizon = ids[0]
	}
	return ids, horizon, nil
}
