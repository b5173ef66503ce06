// Package load publishes events to an engine and receives them back, with as
// little CPU as it can, and checks that each one that was acknowledged arrives.
package load

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/barid/barid/webhook"
)

// The standard load's sizes.
const (
	Publishers   = 64
	PayloadBytes = 1 << 10
)

const (
	setUpCalls = 32      // at once
	maxRate    = 400_000 // events a second, which sizes the ledger of a timed load
)

// Driver runs loads on one target, one after another.
type Driver struct {
	*Target
	seed   uint64
	ledger atomic.Pointer[Ledger]
}

// NewDriver returns a driver whose events follow from seed.
func NewDriver(target *Target, seed uint64) *Driver {
	d := &Driver{Target: target, seed: seed}
	d.ledger.Store(new(Ledger))
	return d
}

// Published returns how many events all loads so far have published.
func (d *Driver) Published() int {
	l := d.ledger.Load()
	return int(l.First) + l.Events()
}

// Merchants is a group of accounts with the same number of endpoints each.
type Merchants struct {
	Accounts []webhook.AccountID
	FanOut   int
}

// AddMerchants creates accounts with fanOut endpoints each, at most 32, on r.
func (d *Driver) AddMerchants(ctx context.Context, r *Receiver, accounts, fanOut int) (Merchants, error) {
	m := Merchants{FanOut: fanOut}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(setUpCalls)
	// Not from the seed: an engine that outlives us must not see a name twice.
	prefix := strings.ToLower(rand.Text()[:6])
	for i := range accounts {
		account := fmt.Sprintf("shop-%s-%d", prefix, i)
		m.Accounts = append(m.Accounts, webhook.AccountID(account))
		group.Go(func() error {
			var err error
			if d.Account.Method != "" {
				err = d.Call(ctx, d.Account.with(strings.NewReplacer("{{account}}", account)), nil)
			}
			for n := 0; n < fanOut && err == nil; n++ {
				url := fmt.Sprintf("%s/%s/%d", r.url, account, n)
				err = d.Call(ctx, d.Endpoint.with(strings.NewReplacer("{{account}}", account, "{{url}}", url)), nil)
			}
			return err
		})
	}
	return m, group.Wait()
}

// Load is a stream of events to accounts chosen at random. It ends after
// Events, or else after For.
type Load struct {
	To     Merchants
	Events int
	For    time.Duration

	PayloadBytes int // 0 is the standard size
	Publishers   int // 0 is the standard number
	Batch        int // events a request, through Barid's batch call; 0 uses the target's Publish
	// PerSecond makes the loop open: events come at random at this mean rate,
	// and a wait for a free publisher counts in their latency. With 0, each
	// publisher sends again as soon as it is answered.
	PerSecond float64
}

func (d *Driver) open(l Load) *Ledger {
	ledger := &Ledger{
		First:   Number(d.Published()),
		entries: make([]entry, cmp.Or(l.Events, int(l.For.Seconds()*cmp.Or(l.PerSecond, maxRate))+1)),
		fanOut:  l.To.FanOut,
	}
	ledger.opened = time.Now()
	d.ledger.Store(ledger)
	return ledger
}

// Publish returns once all of a load is acknowledged. Receipts go on being
// entered in its ledger until the next load starts.
func (d *Driver) Publish(ctx context.Context, l Load) (*Ledger, error) {
	ledger := d.open(l)
	group, ctx := errgroup.WithContext(ctx)
	next := func() (Number, int) {
		if l.For > 0 && ledger.Events() > 0 && time.Since(ledger.opened) > l.For {
			return 0, 0
		}
		return ledger.take(max(l.Batch, 1))
	}
	if l.PerSecond > 0 {
		due := make(chan Number, len(ledger.entries))
		group.Go(func() error { return d.pace(ctx, ledger, l.PerSecond, due) })
		next = func() (Number, int) {
			if n, ok := <-due; ok {
				return n, 1
			}
			return 0, 0
		}
	}
	for range cmp.Or(l.Publishers, Publishers) {
		group.Go(func() error { return d.newPublisher(l, ledger).run(ctx, next) })
	}
	return ledger, group.Wait()
}

// pace lets events fall due as a Poisson process, which cannot fall in step
// with an engine's own timers.
func (d *Driver) pace(ctx context.Context, ledger *Ledger, perSecond float64, due chan<- Number) error {
	defer close(due)
	g, at := newGenerator(d.seed), time.Now()
	g.source.Seed(d.seed, uint64(ledger.First))
	for range ledger.entries {
		at = at.Add(time.Duration(g.random.ExpFloat64() / perSecond * float64(time.Second)))
		if err := Sleep(ctx, time.Until(at)); err != nil {
			return err
		}
		n, _ := ledger.take(1)
		due <- n
	}
	return nil
}

// Prepare returns the events of a load for the caller to publish its own way,
// and the ledger that their receipts go to.
func (d *Driver) Prepare(to Merchants, events int) ([]webhook.Publication, *Ledger) {
	ledger, g := d.open(Load{To: to, Events: events}), newGenerator(d.seed)
	publications := make([]webhook.Publication, events)
	for i := range publications {
		n, _ := ledger.take(1)
		e := g.generate(n, to.Accounts, PayloadBytes)
		publications[i] = webhook.Publication{
			Account: e.account, Mode: webhook.Live, Type: EventType, IdempotencyKey: string(e.key),
			References: map[string]string{"order": n.Order()}, Payload: bytes.Clone(e.payload),
		}
	}
	return publications, ledger
}
