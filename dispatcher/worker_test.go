package dispatcher

import (
	"context"
	"errors"
	"log/slog"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/sync/semaphore"

	"github.com/barid/barid/dispatcher/outbound"
	"github.com/barid/barid/e2e/testbed"
	"github.com/barid/barid/e2e/testbed/expect"
	"github.com/barid/barid/schedule"
	"github.com/barid/barid/store"
	"github.com/barid/barid/webhook"
)

// newTestWorker returns a worker on an empty database, with no scheduler or queue to feed it.
func newTestWorker(t *testing.T) *worker {
	db, err := store.Open(t.Context(), store.Options{DataDir: t.TempDir(), EncryptionKey: make([]byte, 32)})
	expect.OK(t, err)
	d, err := New(Options{
		Store: db, Profiles: webhook.BuiltinProfiles(), Sockets: 8, Timeout: testbed.Patience, Metrics: prometheus.NewRegistry(),
		Guard: outbound.Guard{Allow: []netip.Prefix{netip.MustParsePrefix("127.0.0.0/8")}}, Log: slog.New(slog.DiscardHandler),
	})
	expect.OK(t, err)
	w := newWorker(d)
	w.alive = t.Context()
	t.Cleanup(func() {
		w.jobs.finish()
		w.sender.Close()
		expect.OK(t, errors.Join(d.Close(), db.Close()))
	})
	return w
}

func addShop(t *testing.T, db *store.Store, rateLimit *int) (*testbed.Receiver, webhook.EndpointID) {
	shop := testbed.NewReceiver(t, nil)
	e := &store.Endpoint{
		Endpoint: webhook.Endpoint{
			Account: "shop", Mode: webhook.Test, EventTypes: []webhook.TypePattern{"*"}, Profile: webhook.XPay.Name,
			Status: webhook.Enabled, RateLimit: rateLimit,
		},
		Credentials: store.Credentials{URL: shop.URL, Secret: webhook.NewSecret()},
	}
	expect.OK(t, db.Update(t.Context(), func(tx *store.Tx) error { return tx.SaveEndpoint(t.Context(), e) }))
	expect.OK(t, db.Refresh(t.Context()))
	return shop, e.ID
}

func TestTicketThatWaitedOutAStallIsSentOnlyWithoutARateLimit(t *testing.T) {
	w := newTestWorker(t)
	stale := store.TaskID(webhook.FirstIDAt(w.Store.Now().Add(-time.Second)))
	for limit, want := range map[*int]int{nil: 1, new(5): 0} {
		shop, endpoint := addShop(t, w.Store, limit)
		job := store.Job{Content: &webhook.Event{Mode: webhook.Test, Type: "payment.succeeded", Payload: webhook.Payload(`{}`)}}
		job.Endpoint, job.Lane = endpoint, schedule.Fresh
		_, err := w.attempt(&job, stale, time.Now())
		expect.OK(t, err)
		expect.Same(t, "requests", shop.Count(), want)
	}
}

func TestLargePayloadThatGetsNoTurnGoesBackInLineAndHoldsUpNoSmallOne(t *testing.T) {
	w, ctx := newTestWorker(t), t.Context()
	shop, endpoint := addShop(t, w.Store, nil)
	large := `{"a":"` + strings.Repeat("x", 100<<10) + `"}`
	for _, payload := range []string{large, large, `{}`} {
		_, err := w.Store.Publish(ctx, store.Draft{Publication: webhook.Publication{
			Account: "shop", Mode: webhook.Test, Type: "payment.succeeded", Payload: webhook.Payload(payload),
		}})
		expect.OK(t, err)
	}
	epoch, err := w.Store.Lead(ctx)
	expect.OK(t, err)
	inLine := func() (tickets []schedule.Ticket) {
		fronts, err := w.Store.ReadLanes(ctx, []schedule.Read{{LaneID: schedule.LaneID{Endpoint: endpoint, Lane: schedule.Fresh}, Limit: 3}})
		expect.OK(t, err)
		for _, waiting := range fronts[0] {
			tickets = append(tickets, waiting.Ticket)
		}
		return tickets
	}

	expect.OK(t, w.loads.line.Acquire(ctx, maxLoads))
	first := inLine()
	w.take(w.Store.NewTask(epoch, first), nil)
	testbed.Eventually(t, "the small one to be sent and the others given back", func() bool {
		left := inLine()
		return len(left) == 2 && left[0].Turn > first[0].Turn && left[1].Turn > first[1].Turn
	})
	expect.Same(t, "requests", shop.Count(), 1)

	w.loads.line.Release(maxLoads)
	var taken []schedule.Ticket
	testbed.Eventually(t, "the line to empty", func() bool {
		left := inLine()
		if len(left) > 0 && !slices.Contains(taken, left[0]) {
			taken = left
			w.take(w.Store.NewTask(epoch, left), nil)
		}
		return len(left) == 0
	})
	requests := shop.Requests()
	expect.Same(t, "requests", len(requests), 3)
	for _, got := range requests[1:] {
		expect.Contains(t, "body", string(got.Body), large)
	}
}

func TestStreamWaitsForOneLoadOfAnothersBacklogEvenIfItCameLate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const read = 100 * time.Millisecond
		turns, began := &loadTurns{line: semaphore.NewWeighted(1)}, time.Now()
		tests, payments := webhook.Stream{Account: "shop", Mode: webhook.Test}, webhook.Stream{Account: "shop", Mode: webhook.Live}
		var backlog sync.WaitGroup
		for range 100 {
			backlog.Go(func() { turns.take(t.Context(), tests, func() { time.Sleep(read) }) })
		}
		synctest.Wait()
		late, cancel := context.WithTimeout(t.Context(), time.Millisecond)
		defer cancel()
		var waited time.Duration
		turns.take(late, payments, func() { waited = time.Since(began) })
		expect.Same(t, "wait", waited, read)
		backlog.Wait()
	})
}
