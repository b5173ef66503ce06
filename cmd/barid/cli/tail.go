package cli

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/barid/barid/api/client"
	"github.com/barid/barid/cmd/barid/terminal"
	"github.com/barid/barid/webhook"
)

// A tail is for eyes, so under a flood it leaves things out rather than fall
// behind or load the engine.
const (
	tailPoll = 500 * time.Millisecond
	// tailLateness is how long after a newer event an older one may still commit.
	tailLateness = 2 * time.Second
	// tailEvents and tailLookups bound the work of one poll.
	tailEvents  = 1000
	tailLookups = 25
	// tailWatched bounds the events whose attempts are awaited.
	tailWatched = 500
)

func tailCommand() *cobra.Command {
	var filter client.EventFilter
	cmd := &cobra.Command{
		Use:        "tail",
		SuggestFor: []string{"logs"},
		Short:      "Print new events and their attempts as they happen",
		Long:       "Print new events and their attempts as they happen, until interrupted. With --json, only the events.",
	}
	scopeFlags(cmd, &filter)
	return remote(cmd, func(ctx context.Context, r *run) error {
		t := &tail{run: r, filter: filter}
		if _, _, err := t.unseen(ctx); err != nil {
			return err
		}
		r.notes.Linef("Waiting for events. Ctrl-C stops.")
		return r.follow(ctx, tailPoll, func() error {
			if err := t.printEvents(ctx); err != nil {
				return err
			}
			return t.printAttempts(ctx)
		})
	})
}

type tail struct {
	*run
	filter  client.EventFilter
	newest  time.Time
	floor   webhook.EventID               // the newest event of the last flood; nothing older is looked at
	seen    map[webhook.EventID]time.Time // the creation of each event within tailLateness of newest
	watched []*watch                      // the one that has waited longest for a look comes first
}

// A watch is an event with attempts to come.
type watch struct {
	event   webhook.EventID
	due     time.Time
	printed map[webhook.DeliveryID]int // attempts
}

// unseen returns the events that earlier calls did not, oldest first, and
// whether there were too many to fetch.
func (t *tail) unseen(ctx context.Context) (events []webhook.Event, flooded bool, err error) {
	var first webhook.EventID
	newest, fetched := t.newest, 0
	for event, err := range t.api.Events(ctx, t.filter) {
		if err != nil {
			return nil, false, err
		}
		if t.seen == nil && fetched == 0 { // The first call only finds where the past ends.
			newest = event.CreatedAt
		}
		if first = max(first, event.ID); event.ID <= t.floor || event.CreatedAt.Before(newest.Add(-tailLateness)) {
			break
		}
		_, seen := t.seen[event.ID]
		if fetched++; fetched > tailEvents {
			flooded, t.floor = !seen, first
			break
		}
		if !seen {
			events = append(events, event)
		}
	}
	if t.seen == nil {
		t.seen = map[webhook.EventID]time.Time{}
	}
	for _, event := range events {
		if t.seen[event.ID] = event.CreatedAt; event.CreatedAt.After(t.newest) {
			t.newest = event.CreatedAt
		}
	}
	maps.DeleteFunc(t.seen, func(_ webhook.EventID, at time.Time) bool { return at.Before(t.newest.Add(-tailLateness)) })
	slices.Reverse(events)
	return events, flooded, nil
}

func (t *tail) printEvents(ctx context.Context) error {
	events, flooded, err := t.unseen(ctx)
	if flooded {
		t.notes.Linef("Too many events to show them all; narrow them with --account or --type.")
	}
	for _, e := range events {
		if t.json {
			if err := t.out.JSON(e); err != nil {
				return err
			}
			continue
		}
		line := fmt.Sprintf("%s  %s  %s  %s  %s", e.CreatedAt.Local().Format(time.TimeOnly), e.ID, e.Account, e.Type, referencesText(e.References))
		t.out.Linef("%s", strings.TrimSpace(line))
		t.watched = append(t.watched, &watch{event: e.ID, printed: map[webhook.DeliveryID]int{}})
	}
	t.watched = t.watched[max(len(t.watched)-tailWatched, 0):]
	return err
}

func (t *tail) printAttempts(ctx context.Context) error {
	for range min(len(t.watched), tailLookups) {
		now := time.Now()
		i := slices.IndexFunc(t.watched, func(w *watch) bool { return w.due.Before(now) })
		if i < 0 {
			break
		}
		w := t.watched[i]
		event, err := t.api.Event(ctx, w.event)
		if err != nil && codeOf(err) != exitNotFound { // A purged event has no more attempts.
			return err
		}
		t.watched = slices.Delete(t.watched, i, i+1)
		if t.printNewAttempts(w, event.Deliveries) {
			t.watched = append(t.watched, w)
		}
	}
	return nil
}

// printNewAttempts sets when to look again, and reports whether there is a need to.
func (t *tail) printNewAttempts(w *watch, deliveries []webhook.Delivery) (pending bool) {
	wait := time.Minute
	for _, d := range deliveries {
		for _, attempt := range d.Attempts {
			if attempt.Number > w.printed[d.ID] {
				t.out.Attempt(fmt.Sprintf("%s %s at %s", w.event, terminal.AttemptName(d.Kind, attempt), attempt.URL), attempt)
				w.printed[d.ID] = attempt.Number
			}
		}
		if d.Status == webhook.Pending {
			pending = true
			if d.NextAttemptAt == nil {
				wait = 0
			} else {
				wait = min(wait, time.Until(*d.NextAttemptAt))
			}
		}
	}
	w.due = time.Now().Add(max(wait, tailPoll))
	return pending
}
