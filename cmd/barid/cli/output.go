package cli

import (
	"context"
	"iter"
	"maps"
	"slices"
	"strings"
	"time"
)

// printList prints items as a table under header, or as JSON Lines. A limit of
// zero prints all.
func printList[T any](r *run, items iter.Seq2[T, error], limit uint, header []string, row func(T) []string) error {
	table := r.out.Table()
	defer table.Flush()
	var shown uint
	for item, err := range items {
		switch {
		case err != nil:
			return err
		case shown == limit && limit > 0:
			table.Flush()
			r.notes.Linef("There are more; raise --limit, or pass --limit 0 for all.")
			return nil
		case r.json:
			if err := r.out.JSON(item); err != nil {
				return err
			}
		case shown == 0:
			table.Row(header...)
			fallthrough
		default:
			table.Row(row(item)...)
		}
		shown++
	}
	if shown == 0 && !r.json {
		r.notes.Linef("Nothing found.")
	}
	return nil
}

// when writes a moment in the user's zone.
func when(t time.Time) string { return t.Local().Format("2006-01-02 15:04:05 MST") }

func whenIfEver(t *time.Time) string {
	if t == nil {
		return ""
	}
	return when(*t)
}

func referencesText(references map[string]string) string {
	pairs := make([]string, 0, len(references))
	for _, name := range slices.Sorted(maps.Keys(references)) {
		pairs = append(pairs, name+"="+references[name])
	}
	return strings.Join(pairs, " ")
}

// sleep reports whether d passed before ctx ended.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
