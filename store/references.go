package store

import (
	"context"
	"encoding/json"
	"maps"
	"slices"

	"github.com/barid/barid/webhook"
)

// shelf is one part of the index of references. Values such as payment ids come
// in no order, so once an index outgrows the cache each of them fetches and
// rewrites a page. New events go to one shelf at a time, which puts that off
// until the history is as many times longer. A search looks on all shelves.
type shelf int

// Stored references are found by these two, so a change needs a migration.
const (
	shelves = 24
	// shelfBits has the shelves take turns of 16 seconds.
	shelfBits = webhook.IDCounterBits + 14
)

func shelfOf(id webhook.EventID) shelf { return shelf(id >> shelfBits % shelves) }

// lookupValues returns the values by which an event is found, each once.
func lookupValues(references map[string]string, payloadID string) []string {
	values := slices.AppendSeq(append(make([]string, 0, 1+len(references)), payloadID), maps.Values(references))
	slices.Sort(values)
	return slices.DeleteFunc(slices.Compact(values), func(v string) bool { return v == "" })
}

// parseReferences reads the column refs.
func parseReferences(refs string) (references map[string]string, err error) {
	if refs != "" {
		err = json.Unmarshal([]byte(refs), &references)
	}
	return references, err
}

// lookups is an event with the values by which it is found.
type lookups struct {
	id     webhook.EventID
	values []string
}

const lookupColumns = `id, refs, payload_id`

// scanLookupsAnd reads lookupColumns and the columns after them.
func scanLookupsAnd(r row, more ...any) (l lookups, err error) {
	var refs, payloadID string
	if err := r.Scan(append([]any{&l.id, &refs, &payloadID}, more...)...); err != nil {
		return l, err
	}
	references, err := parseReferences(refs)
	l.values = lookupValues(references, payloadID)
	return l, err
}

// referencing returns the source of the events that a value finds.
func referencing(value string) source {
	spans := make(source, shelves)
	for i := range spans {
		spans[i] = sqlf(`SELECT event FROM event_references
			WHERE shelf = $4 AND value = $5 AND event >= $1 AND event < $2 ORDER BY event DESC LIMIT $3`, shelf(i), value)
	}
	return spans
}

// foundBy returns those of the events that a value finds.
func (s *Store) foundBy(ctx context.Context, value string, ids []webhook.EventID) (found []webhook.EventID, err error) {
	err = s.db.run(ctx, sqlf(`SELECT `+lookupColumns+` FROM events WHERE id = ANY($1)`, ids).each(func(r row) error {
		e, err := scanLookupsAnd(r)
		if slices.Contains(e.values, value) {
			found = append(found, e.id)
		}
		return err
	}))
	return found, err
}

// deleteReferences removes the values of events, which come oldest first.
func deleteReferences(events []lookups) (deletes []statement) {
	var ids [shelves][]webhook.EventID
	var values [shelves][]string
	for _, e := range events {
		on := shelfOf(e.id)
		ids[on], values[on] = append(ids[on], e.id), append(values[on], e.values...)
	}
	for on, ids := range ids {
		if len(values[on]) == 0 {
			continue
		}
		slices.Sort(values[on])
		// One range for each value, not one look for each value and event.
		deletes = append(deletes, sqlf(`DELETE FROM event_references
			WHERE shelf = $1 AND value = ANY($2) AND event >= $3 AND event <= $4 AND event + 0 = ANY($5)`,
			shelf(on), slices.Compact(values[on]), ids[0], ids[len(ids)-1], ids))
	}
	return deletes
}
