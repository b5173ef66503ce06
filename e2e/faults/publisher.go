package faults

import (
	"context"
	"fmt"
	"net/http"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/barid/barid/api/client"
	"github.com/barid/barid/e2e/testbed"
	"github.com/barid/barid/webhook"
)

const (
	eventType   webhook.EventType = "payment.succeeded"
	retryPause                    = 100 * time.Millisecond
	callTimeout                   = 10 * time.Second
)

// A load is the work that a fault strikes in the middle of.
type load struct {
	callers int
	pause   time.Duration // between a caller's calls
	batch   int           // events in a call; the first caller always sends one
}

var (
	// trickle is light enough for several scenarios to share two cores.
	trickle = load{callers: 4, pause: 250 * time.Millisecond, batch: 1}
	stream  = load{callers: 4, pause: 50 * time.Millisecond, batch: 1}
)

// A publisher behaves as a careful service does: it repeats each call, with
// the same idempotency keys and at the next node, until it is acknowledged.
type publisher struct {
	ledger   *ledger
	nodes    []*client.Client
	accounts []webhook.AccountID // events go to these in turn

	acked    atomic.Int64
	replayed atomic.Int64
	refusals refusals
}

func (p *publisher) addNode(url string) error {
	c, err := client.New(url, testbed.AdminKey)
	if err != nil {
		return err
	}
	c.Retries, c.HTTP.Timeout = 0, callTimeout
	c.HTTP.Transport = refusalWatch{c.HTTP.Transport, &p.refusals}
	p.nodes = append(p.nodes, c)
	return nil
}

// publish runs a load. take says how many of the events that a caller wants to
// publish next it may, and zero ends the caller.
func (p *publisher) publish(ctx context.Context, l load, take func(want int) int) error {
	callers, ctx := errgroup.WithContext(ctx)
	for caller := range l.callers {
		callers.Go(func() error {
			want := l.batch
			if caller == 0 {
				want = 1
			}
			time.Sleep(l.pause * time.Duration(caller) / time.Duration(l.callers))
			for n := take(want); n > 0; n = take(want) {
				if err := p.insist(ctx, caller, p.reserve(n), n); err != nil {
					return err
				}
				time.Sleep(l.pause)
			}
			return nil
		})
	}
	return callers.Wait()
}

// reserve returns the first of n new event numbers.
func (p *publisher) reserve(n int) (first int) {
	p.ledger.with(func(r *run) {
		first = len(r.acks)
		r.acks = append(r.acks, make([]ack, n)...)
	})
	return first
}

func (p *publisher) publication(number int) webhook.Publication {
	return webhook.Publication{
		Account: p.accounts[number%len(p.accounts)], Mode: webhook.Live, Type: eventType,
		IdempotencyKey: "key-" + strconv.Itoa(number), Payload: payloadOf(number),
	}
}

// insist publishes n events, starting at a node, and logs their acknowledgement.
func (p *publisher) insist(ctx context.Context, node, first, n int) error {
	events := make([]webhook.Publication, n)
	for i := range events {
		events[i] = p.publication(first + i)
	}
	began := p.ledger.now()
	for ; ; node++ {
		receipts, err := call(ctx, p.nodes[node%len(p.nodes)], events)
		if err == nil {
			p.log(began, first, events, receipts)
			return nil
		}
		if !client.Temporary(err) || p.ledger.now()-began > testbed.Patience {
			return fmt.Errorf("publish event %d: %w", first, err)
		}
		time.Sleep(retryPause)
	}
}

func call(ctx context.Context, node *client.Client, events []webhook.Publication) ([]webhook.Receipt, error) {
	if len(events) == 1 {
		receipt, err := node.Publish(ctx, events[0])
		return []webhook.Receipt{receipt}, err
	}
	results, err := node.PublishBatch(ctx, events)
	if err != nil {
		return nil, err
	}
	receipts := make([]webhook.Receipt, len(results))
	for i, result := range results {
		if result.Error != nil {
			return nil, result.Error
		}
		receipts[i] = *result.Event
	}
	return receipts, nil
}

func (p *publisher) log(began moment, first int, events []webhook.Publication, receipts []webhook.Receipt) {
	p.ledger.with(func(r *run) {
		for i, got := range receipts {
			r.acks[first+i] = ack{event: got.ID, account: events[i].Account}
			for _, d := range got.Deliveries {
				r.receipts = append(r.receipts, receipt{delivery: d.ID, endpoint: d.Endpoint, number: first + i, asked: began})
			}
			if got.Replayed {
				p.replayed.Add(1)
			}
		}
	})
	p.acked.Add(int64(len(receipts)))
}

// refusals sums up the publishes that were answered with a server error.
type refusals struct {
	mu       sync.Mutex
	count    int
	quickest time.Duration
	improper string // an answer that was not a 503 with Retry-After
}

func (r *refusals) sum() (count int, quickest time.Duration, improper string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.count, r.quickest, r.improper
}

// forget starts the count and the timing afresh.
func (r *refusals) forget() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.count = 0
}

func (r *refusals) note(resp *http.Response, took time.Duration) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.count++; r.count == 1 || took < r.quickest {
		r.quickest = took
	}
	if after := resp.Header.Get("Retry-After"); resp.StatusCode != http.StatusServiceUnavailable || after == "" {
		r.improper = fmt.Sprintf("%s with Retry-After %q", resp.Status, after)
	}
}

type refusalWatch struct {
	next     http.RoundTripper
	refusals *refusals
}

func (w refusalWatch) RoundTrip(req *http.Request) (*http.Response, error) {
	began := time.Now()
	resp, err := w.next.RoundTrip(req)
	if err == nil && resp.StatusCode >= http.StatusInternalServerError {
		w.refusals.note(resp, time.Since(began))
	}
	return resp, err
}
