package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"strconv"

	"github.com/barid/barid/cmd/barid/eventfile"
	"github.com/barid/barid/cmd/barid/terminal"
	"github.com/barid/barid/webhook"
)

// retriesUnderWay lets an import that has begun ride out a restart of the
// engine: the pauses add up to about a minute.
const retriesUnderWay = 8

// An upload publishes the events of one file.
type upload struct {
	*run
	name     string
	defaults webhook.Publication

	entries, published, replayed, unrouted, refused int
	lastLine                                        int // of the last batch that got an answer
	unreadable                                      int // the first line from which the events cannot be counted
	lastReceipt                                     webhook.Receipt
	firstRefusal                                    *webhook.Problem
}

func publishFile(ctx context.Context, r *run, defaults webhook.Publication) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	file, err := r.open(ctx, r.fileArg())
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	u := &upload{run: r, name: r.fileArg(), defaults: defaults}
	if u.name == "-" {
		u.name = "standard input"
	}
	err = u.publishAll(ctx, file)
	switch {
	case u.entries == 0 && err != nil:
		return err
	case u.entries == 0 && defaults.Type != "" && len(r.args) == 0:
		return failf(exitBadInput, "%s holds no events; to publish one from flags, give --payload", u.name)
	}
	u.summarize()
	if err == nil && u.refused > 0 {
		return failf(codeOf(u.firstRefusal), "%d of %s refused", u.refused, terminal.Count(u.entries, "event", "events"))
	}
	return err
}

// publishAll sends one batch at a time, so that events keep their order, and
// reads the next meanwhile.
func (u *upload) publishAll(ctx context.Context, file io.Reader) error {
	var readErr error
	entries := make(chan eventfile.Entry)
	go func() {
		defer close(entries)
		for entry, err := range eventfile.Read(file) {
			if readErr = err; err != nil {
				return
			}
			select {
			case entries <- entry:
			case <-ctx.Done():
				return
			}
		}
	}()
	batches := make(chan []eventfile.Entry)
	go gather(ctx, entries, batches)
	for batch := range batches {
		n := u.countable(batch)
		// Ctrl-C lets a batch finish, so that we can say where we stopped.
		if err := u.publish(context.WithoutCancel(ctx), batch[:n]); err != nil {
			return err
		}
		if n < len(batch) {
			return failf(exitBadInput, "Events from line %d on were not published: --idempotency-key numbers them, "+
				"and correcting line %d could change their numbers. Correct it and run this again.", batch[n].Line, u.unreadable)
		}
	}
	if ctx.Err() != nil {
		return failf(exitInterrupted, "interrupted; events that start after line %d were not published", u.lastLine)
	}
	if readErr != nil {
		return failf(exitBadInput, "%s: %v", u.name, readErr)
	}
	return nil
}

// countable returns how many of the entries come before the first whose key
// would hang on how some unreadable text is corrected. That text may turn out
// to be no event or several, and an event under a shifted key would go out twice.
func (u *upload) countable(batch []eventfile.Entry) int {
	for i, entry := range batch {
		switch {
		case entry.Unreadable():
			u.unreadable = cmp.Or(u.unreadable, entry.Line)
		case u.unreadable != 0 && u.defaults.IdempotencyKey != "" && entry.Event.IdempotencyKey == "":
			return i
		}
	}
	return len(batch)
}

// gather hands over whatever has been read as soon as the sender is free:
// full batches from a file, and single events from a slow pipe.
func gather(ctx context.Context, entries <-chan eventfile.Entry, batches chan<- []eventfile.Entry) {
	defer close(batches)
	var batch []eventfile.Entry
	for size := 0; entries != nil || len(batch) > 0; {
		in, out := entries, batches
		if len(batch) == 0 {
			out = nil
		} else if len(batch) == webhook.MaxBatchEvents || size >= webhook.MaxRequestBytes/2 {
			in = nil
		}
		select {
		case entry, ok := <-in:
			if ok {
				batch, size = append(batch, entry), size+entry.Bytes
			} else {
				entries = nil
			}
		case out <- batch:
			batch, size = nil, 0
		case <-ctx.Done():
			return
		}
	}
}

func (u *upload) publish(ctx context.Context, batch []eventfile.Entry) error {
	if len(batch) == 0 {
		return nil
	}
	events := make([]webhook.Publication, 0, len(batch))
	for i, entry := range batch {
		if entry.Problem == nil {
			events = append(events, u.withDefaults(entry.Event, u.entries+i+1))
		}
	}
	results, err := u.api.PublishBatch(ctx, events)
	u.api.Retries = retriesUnderWay
	for _, entry := range batch {
		var result webhook.BatchResult
		if entry.Problem != nil {
			result = webhook.BatchResult{Status: entry.Problem.Status, Error: entry.Problem}
		} else {
			result, results = results[0], results[1:]
		}
		if result.Status == 0 {
			return u.stopped(err, entry.Line, batch[len(batch)-1].Line)
		}
		if err := u.record(entry.Line, result); err != nil {
			return err
		}
	}
	u.lastLine = batch[len(batch)-1].Line
	u.notes.Progressf("%d published", u.published)
	return err
}

// stopped says what became of the file when a whole request failed.
func (u *upload) stopped(err error, from, to int) error {
	err = unreachable(err)
	fate := fmt.Sprintf("Events from line %d on were not published.", from)
	if codeOf(err) == exitUnavailable {
		fate = fmt.Sprintf("Events on lines %d to %d may or may not be published, and later ones are not. "+
			"Running it again is safe only with idempotency keys.", from, to)
	}
	return failf(codeOf(err), "%s\n%s", describe(err), fate)
}

// withDefaults fills in the file's nth event from the flags.
func (u *upload) withDefaults(event webhook.Publication, n int) webhook.Publication {
	event.Account = cmp.Or(event.Account, u.defaults.Account)
	event.Mode = cmp.Or(event.Mode, u.defaults.Mode)
	event.Type = cmp.Or(event.Type, u.defaults.Type)
	event.APIVersion = cmp.Or(event.APIVersion, u.defaults.APIVersion)
	if event.References == nil {
		event.References = u.defaults.References
	}
	if event.IdempotencyKey == "" && u.defaults.IdempotencyKey != "" {
		event.IdempotencyKey = u.defaults.IdempotencyKey + ":" + strconv.Itoa(n)
	}
	return event
}

func (u *upload) record(line int, result webhook.BatchResult) error {
	u.entries++
	switch {
	case result.Event == nil:
		u.refused++
		u.firstRefusal = cmp.Or(u.firstRefusal, result.Error)
		u.notes.Linef("%s, line %d: %v", u.name, line, result.Error)
	case result.Event.Replayed:
		u.replayed++
		u.lastReceipt = *result.Event
	default:
		u.published++
		u.lastReceipt = *result.Event
		if len(result.Event.Deliveries) == 0 {
			u.unrouted++
		}
	}
	if !u.json {
		return nil
	}
	u.notes.EndProgress()
	return u.out.JSON(struct {
		Line int `json:"line"`
		webhook.BatchResult
	}{line, result})
}

func (u *upload) summarize() {
	u.notes.EndProgress()
	switch {
	case u.json:
	case u.entries == 1 && u.refused == 0:
		printReceipt(u.out, u.lastReceipt)
	default:
		u.out.Linef("Published %s.", terminal.Count(u.published, "event", "events"))
		if u.replayed > 0 {
			u.out.Markf(terminal.Neutral, "%d had been published before, and nothing new is sent for those.", u.replayed)
		}
		if u.unrouted > 0 {
			u.out.Markf(terminal.Warning, "%d matched no endpoint.", u.unrouted)
		}
	}
}
