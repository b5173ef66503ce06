package main

import (
	"bytes"
	"context"
	"fmt"
	"iter"
	"os/exec"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/barid/barid/api/client"
	"github.com/barid/barid/bench/load"
	"github.com/barid/barid/bench/report"
	"github.com/barid/barid/e2e/testbed"
	"github.com/barid/barid/webhook"
)

// recoveryRate is more than one endpoint gets, so the pace is not what is timed.
const recoveryRate = 100_000

// A tour times one feature after another on one rig, each with n events.
type tour struct {
	*rig
	bench  *bench
	client *client.Client
	n      int
	gap    time.Duration // before each retry
	found  func(report.Figure)
}

// featuresRow shows whether time and memory grow faster than the job.
func (b *bench) featuresRow(ctx context.Context, s setup) error {
	small, large := b.count(10_000), b.count(100_000)
	growth := report.NewGrowth(report.Count(small))
	if err := b.tour(ctx, s, small, growth.Remember); err != nil {
		return err
	}
	return b.tour(ctx, s, large, func(f report.Figure) { b.add(s, growth.Compare(f, ", with "+report.Count(large))) })
}

func (b *bench) tour(ctx context.Context, s setup, n int, found func(report.Figure)) error {
	// About as long as the first attempts take, so that few events fail twice.
	gap := time.Duration(2+n/10_000) * time.Second
	gaps := strings.Join(slices.Repeat([]string{gap.String()}, 12), ",")
	return b.withRig(ctx, s, plan{settings: testbed.Settings{"schedules.live": gaps}}, func(r *rig) error {
		api, err := client.New(r.URL(), testbed.AdminKey)
		if err != nil {
			return err
		}
		t := &tour{rig: r, bench: b, client: api, n: n, gap: gap, found: found}
		for _, step := range []func(context.Context) error{
			t.publishByCommand, t.publishByClient, t.batchByClient, t.retryWave, t.recovery, t.resend, t.findByCommand,
		} {
			if err := step(ctx); err != nil {
				return err
			}
		}
		b.timeQueries(ctx, s, r, 50, found)
		_, peak, err := r.memory()
		if err != nil {
			return err
		}
		found(report.Figure{Name: "Peak memory through all of these", Value: peak, Unit: report.MiB})
		for _, measure := range []func(context.Context) (report.Figure, error){r.startUp, r.purge} {
			f, err := measure(ctx)
			if err != nil {
				return err
			}
			found(f)
		}
		return nil
	})
}

// timed reports the rate at which work does count things.
func (t *tour) timed(name string, count int, work func() error) error {
	began := time.Now()
	if err := work(); err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	t.found(report.Figure{Name: name, Value: float64(count) / time.Since(began).Seconds(), Unit: report.PerSecond})
	return nil
}

// timedPublish reports the rate from the start of publish to the last receipt.
func (t *tour) timedPublish(ctx context.Context, name string, ledger *load.Ledger, publish func() error) error {
	return t.timed(name+", until received", ledger.Events(), func() error {
		if err := publish(); err != nil {
			return err
		}
		return ledger.Wait(ctx)
	})
}

// command runs the command line against the rig, and returns what it prints.
func (t *tour) command(ctx context.Context, input []byte, args ...string) (string, error) {
	path, err := testbed.Binary()
	if err != nil {
		return "", err
	}
	ctx, cancel := context.WithTimeout(ctx, 5*time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, path, args...)
	cmd.Env = testbed.Settings{"url": t.URL(), "key": testbed.AdminKey}.Environ()
	cmd.Stdin = bytes.NewReader(input)
	output, err := cmd.CombinedOutput()
	if err != nil {
		err = fmt.Errorf("barid %s: %w: %s", args[0], err, output[max(0, len(output)-300):])
	}
	return string(output), err
}

func (t *tour) publishByCommand(ctx context.Context) (err error) {
	events, ledger := t.Prepare(t.merchants, t.n)
	var lines []byte
	for _, event := range events {
		if lines, err = event.AppendJSON(lines); err != nil {
			return err
		}
		lines = append(lines, '\n')
	}
	return t.timedPublish(ctx, "`barid publish` on JSON Lines", ledger, func() error {
		_, err := t.command(ctx, lines, "publish")
		return err
	})
}

// each calls do for all items, as many at once as the standard load has publishers.
func each[T any](items []T, do func(T) error) error {
	var group errgroup.Group
	group.SetLimit(load.Publishers)
	for _, item := range items {
		group.Go(func() error { return do(item) })
	}
	return group.Wait()
}

func (t *tour) publishByClient(ctx context.Context) error {
	events, ledger := t.Prepare(t.merchants, t.n/5+1)
	return t.timedPublish(ctx, "Go client, a fifth of them one by one", ledger, func() error {
		return each(events, func(event webhook.Publication) error {
			_, err := t.client.Publish(ctx, event)
			return err
		})
	})
}

func (t *tour) batchByClient(ctx context.Context) error {
	events, ledger := t.Prepare(t.merchants, t.n)
	return t.timedPublish(ctx, "Go client, in batches", ledger, func() error {
		results, err := t.client.PublishBatch(ctx, events)
		for _, result := range results {
			if result.Error != nil {
				return result.Error
			}
		}
		return err
	})
}

// retryWave fails every first attempt, and pauses until all retries are due.
func (t *tour) retryWave(ctx context.Context) error {
	t.receiver.Behave(load.Behaviour{Fail: true})
	before := t.receiver.Requests()
	ledger, err := t.Publish(ctx, bulk(t.merchants, t.n))
	if err != nil {
		return err
	}
	if err := load.Await(ctx, "first attempts", before+t.n, t.receiver.Requests); err != nil {
		return err
	}
	if err := t.post(ctx, "/v1/pause", "{}", nil); err != nil {
		return err
	}
	if err := load.Sleep(ctx, t.gap+t.gap/10); err != nil {
		return err
	}
	t.receiver.Behave(load.Behaviour{})
	before = t.receiver.Requests()
	if err := t.post(ctx, "/v1/resume", "{}", nil); err != nil {
		return err
	}
	if err := load.Await(ctx, "retries", before+1, t.receiver.Requests); err != nil {
		return err
	}
	return t.timed("Retry wave, all due at once", t.n, func() error { return ledger.Wait(ctx) })
}

// recovery resends all that one disabled endpoint missed, and then reads that
// account's history through.
func (t *tour) recovery(ctx context.Context) error {
	merchant, err := t.AddMerchants(ctx, t.receiver, 1, 1)
	if err != nil {
		return err
	}
	account := merchant.Accounts[0]
	var endpoints webhook.Page[webhook.Endpoint]
	if err := t.get(ctx, "/v1/accounts/"+string(account)+"/endpoints", &endpoints); err != nil {
		return err
	}
	endpoint := endpoints.Data[0].ID
	if _, err := t.client.DisableEndpoint(ctx, endpoint, "bench", false); err != nil {
		return err
	}
	missed := client.RecoveryPlan{Since: endpoints.Data[0].CreatedAt.Add(-time.Minute), Rate: recoveryRate}
	ledger, err := t.Publish(ctx, bulk(merchant, t.n))
	if err != nil {
		return err
	}
	if _, err := t.client.EnableEndpoint(ctx, endpoint, "bench"); err != nil {
		return err
	}
	if err := t.timed("Preview of a recovery, events", t.n, func() error {
		total, err := t.client.PreviewRecovery(ctx, endpoint, missed)
		return t.sawAll(total, err)
	}); err != nil {
		return err
	}
	if err := t.timedPublish(ctx, "Recovery of one endpoint", ledger, func() error {
		_, err := t.client.Recover(ctx, endpoint, missed)
		return err
	}); err != nil {
		return err
	}
	if err := t.readAll("Go client, reading the feed", t.client.Feed(account, webhook.Live, "").Events(ctx)); err != nil {
		return err
	}
	return t.readAll("Go client, paging through events", t.client.Events(ctx, client.EventFilter{Account: account}))
}

func (t *tour) readAll(name string, events iter.Seq2[webhook.Event, error]) error {
	return t.timed(name, t.n, func() error {
		seen := 0
		for _, err := range events {
			if seen++; err != nil || seen > t.n {
				return t.sawAll(seen, err)
			}
		}
		return t.sawAll(seen, nil)
	})
}

func (t *tour) sawAll(seen int, err error) error {
	if err == nil && seen != t.n {
		err = fmt.Errorf("saw %d events, not %d", seen, t.n)
	}
	return err
}

func (t *tour) resend(ctx context.Context) error {
	events, err := t.bench.randomEvents(ctx, t.rig, t.n/50+1)
	if err != nil {
		return err
	}
	before := t.receiver.Requests()
	return t.timed("Resend of a fiftieth of them, until received", len(events), func() error {
		if err := each(events, func(e webhook.Event) error {
			return t.post(ctx, "/v1/deliveries/"+e.Deliveries[0].ID.String()+"/resend", "{}", nil)
		}); err != nil {
			return err
		}
		return load.Await(ctx, "resends", before+len(events), t.receiver.Requests)
	})
}

func (t *tour) findByCommand(ctx context.Context) error {
	events, err := t.bench.randomEvents(ctx, t.rig, 9)
	if err != nil {
		return err
	}
	var times []float64
	for _, e := range events {
		began := time.Now()
		output, err := t.command(ctx, nil, "events", "find", e.References["order"])
		if err != nil {
			return err
		}
		if !strings.Contains(output, e.ID.String()) {
			return fmt.Errorf("barid events did not find %s: %.300s", e.ID, output)
		}
		times = append(times, report.Millis(time.Since(began)))
	}
	t.found(report.Figure{Name: "`barid events find`", Value: report.Median(times), Unit: report.Milliseconds})
	return nil
}
