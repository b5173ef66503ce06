package main

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/barid/barid/bench/load"
	"github.com/barid/barid/bench/report"
	"github.com/barid/barid/e2e/testbed"
	"github.com/barid/barid/webhook"
)

// fillStep bounds a ledger, and the backlog that a fill can build up.
const fillStep = 250_000

// storedRow takes everything that needs a long history from one fill. Its
// rates and queries are still repeated for each run.
func (b *bench) storedRow(ctx context.Context, s setup) error {
	few, many := b.count(50_000), b.count(5_000_000)
	with := " with " + report.Count(many) + " stored"

	return b.withRig(ctx, s, plan{}, func(r *rig) error {
		growth := report.NewGrowth(report.Count(few))
		if err := r.fill(ctx, few); err != nil {
			return err
		}
		b.timeHistory(ctx, s, r, growth.Remember)

		if err := r.fill(ctx, many); err != nil {
			return err
		}
		for range b.runs {
			f, err := r.rate(ctx, load.Load{For: b.span(publishFor)})
			if err == nil {
				err = b.addBesideEmpty(ctx, s, r, f, "Standard load"+with)
			}
			b.check("the rate"+with, s, err)
		}
		b.timeHistory(ctx, s, r, func(f report.Figure) { b.add(s, growth.Compare(f, with)) })
		if f, err := r.disk(ctx, s); b.check("disk", s, err) {
			b.add(s, f)
		}

		for range b.runs {
			if err := b.purgeRun(ctx, s, r, with); err != nil {
				return err
			}
		}
		return nil
	})
}

// purgeRun measures the purge alone and then under the standard load, and stops it.
func (b *bench) purgeRun(ctx context.Context, s setup, r *rig, with string) error {
	purge, err := r.purge(ctx)
	if err != nil {
		return err
	}
	purge.Name += with
	b.add(s, purge)
	first, err := r.oldest(ctx)
	if err != nil {
		return err
	}
	stored, began := r.Published(), time.Now()
	f, err := r.rate(ctx, load.Load{For: b.span(publishFor)})
	if err != nil {
		return err
	}
	if oldest, err := r.oldest(ctx); err != nil || oldest >= stored {
		f = f.Noting("the purge may have been over")
	} else {
		f = f.Noting("purged " + report.PerSecond.Format(float64(oldest-first)/time.Since(began).Seconds()))
	}
	if _, err := r.restart(ctx, testbed.Settings{"retention": "90d"}); err != nil {
		return err
	}
	return b.addBesideEmpty(ctx, s, r, f, "Standard load while purging them")
}

// timeHistory hands found the time of each query and of a start-up, once for each run.
func (b *bench) timeHistory(ctx context.Context, s setup, r *rig, found func(report.Figure)) {
	for range b.runs {
		b.timeQueries(ctx, s, r, 99, func(f report.Figure) {
			f.Aim = report.Milliseconds.AtMost(20)
			found(f)
		})
		if f, err := r.startUp(ctx); b.check("start-up", s, err) {
			found(f)
		}
	}
}

// addBesideEmpty sets a rate just taken on r against that of an empty database.
// A machine's speed drifts within a minute, so no earlier one would do.
func (b *bench) addBesideEmpty(ctx context.Context, s setup, r *rig, f report.Figure, name string) error {
	awaitQuiet(ctx, r.Processes)
	fresh, err := b.freshRate(ctx, s, plan{}, load.Load{For: publishFor})
	if err != nil {
		return err
	}
	empty := report.Baseline{Name: "empty", Value: fresh.Value}
	f.Name, f.Against, f.Must, f.Aim = name, []report.Baseline{empty}, empty.AtLeast(0.7), empty.AtLeast(0.9)
	b.add(s, f)
	return nil
}

// fill publishes and delivers events until the history holds total.
func (r *rig) fill(ctx context.Context, total int) error {
	for r.Published() < total {
		ledger, err := r.deliver(ctx, bulk(r.merchants, min(fillStep, total-r.Published())))
		if err != nil {
			return err
		}
		fmt.Fprintf(os.Stderr, "%s stored, at %s\n", report.Count(r.Published()), report.PerSecond.Format(ledger.Rate()))
	}
	return nil
}

func (r *rig) startUp(ctx context.Context) (report.Figure, error) {
	took, err := r.restart(ctx, nil)
	return report.Figure{Name: "Start-up until ready", Value: report.Millis(took), Unit: report.Milliseconds}, err
}

// disk counts the whole database, empty tables too, but not Postgres's
// write-ahead log, which does not grow with history.
func (r *rig) disk(ctx context.Context, s setup) (report.Figure, error) {
	size := r.postgresBytes
	if s == embedded {
		size = r.dataDirBytes
	}
	bytes, err := size(ctx)
	return report.Figure{
		Name: "Disk for a delivered 1 KB event", Value: float64(bytes) / 1024 / float64(r.Published()), Unit: report.KB,
		Must: report.KB.AtMost(2.5), Aim: report.KB.AtMost(1.5),
	}, err
}

func (r *rig) postgresBytes(ctx context.Context) (bytes int64, err error) {
	conn, err := pgx.Connect(ctx, r.settings["database_url"])
	if err != nil {
		return 0, err
	}
	defer conn.Close(ctx)
	err = conn.QueryRow(ctx, "SELECT pg_database_size(current_database())").Scan(&bytes)
	return bytes, err
}

func (r *rig) dataDirBytes(context.Context) (bytes int64, err error) {
	err = filepath.Walk(r.settings["data_dir"], func(_ string, file fs.FileInfo, err error) error {
		if err == nil {
			bytes += file.Size()
		}
		return err
	})
	return bytes, err
}

// purgeWindow is how long the purge is watched at most.
const purgeWindow = 10 * time.Second

// purge makes the whole history expire, and measures how fast it goes once it
// has begun to. It leaves the purge running.
func (r *rig) purge(ctx context.Context) (report.Figure, error) {
	f := report.Figure{Name: "Purge, events", Unit: report.PerSecond}
	first, err := r.oldest(ctx)
	if err != nil {
		return f, err
	}
	if _, err := r.restart(ctx, testbed.Settings{"retention": "1s"}); err != nil {
		return f, err
	}
	began, oldest := time.Now(), first
	for deadline := began.Add(testbed.Patience); oldest < r.Published() && time.Since(began) < purgeWindow; {
		if time.Now().After(deadline) {
			return f, fmt.Errorf("the purge took nothing in %s", testbed.Patience)
		}
		if err := load.Sleep(ctx, 20*time.Millisecond); err != nil {
			return f, err
		}
		if oldest, err = r.oldest(ctx); err != nil {
			return f, err
		}
		if oldest == first {
			began = time.Now()
		}
	}
	f.Value = float64(oldest-first) / time.Since(began).Seconds()
	return f, nil
}

// oldest returns the number of one account's oldest event. The purge goes by
// age, so that is about how many events it has taken. A page of one could come
// back empty, its event purged between two reads.
func (r *rig) oldest(ctx context.Context) (int, error) {
	var page webhook.Page[webhook.Event]
	err := r.get(ctx, "/v1/accounts/"+string(r.merchants.Accounts[0])+"/feed?mode=live&limit=20", &page)
	if err != nil || len(page.Data) == 0 {
		return r.Published(), err
	}
	number, _ := load.NumberIn(page.Data[0].Payload)
	return int(number), nil
}
