package store

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/barid/barid/e2e/testbed"
	"github.com/barid/barid/schedule"
	"github.com/barid/barid/webhook"
)

const (
	shop webhook.AccountID = "shop"
	paid webhook.EventType = "payment.succeeded"
	day                    = 24 * time.Hour
)

var (
	testKey = bytes.Repeat([]byte{7}, 32)
	// testSchedules give every automatic delivery three attempts.
	testSchedules = schedule.Schedules{webhook.ScheduleLive: {time.Minute, time.Hour}, webhook.ScheduleTest: {time.Minute, time.Hour}}
)

// fixture is a store on an empty database, whose clock moves only when told
// to. It plays scheduler and worker by hand.
type fixture struct {
	*Store
	t       fataler
	ctx     context.Context
	options Options
	now     *atomic.Int64 // a schedule.Instant
	epoch   Epoch
}

// fataler is what *testing.T and *rapid.T have in common.
type fataler interface {
	Helper()
	Fatalf(format string, args ...any)
	Cleanup(func())
}

// onBoth runs a test on SQLite and on Postgres.
func onBoth(t *testing.T, test func(t *testing.T, f *fixture)) {
	t.Helper()
	onEach(t, func(t *testing.T, o Options) { test(t, newFixture(t, o)) })
}

// onEach runs a test with the options for an empty database of each kind.
func onEach(t *testing.T, test func(t *testing.T, o Options)) {
	t.Helper()
	t.Parallel()
	for name, options := range map[string]func(*testing.T) Options{"sqlite": emptySQLite, "postgres": emptyPostgres} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, options(t))
		})
	}
}

func emptySQLite(t *testing.T) Options {
	t.Helper()
	return Options{DataDir: t.TempDir(), EncryptionKey: testKey}
}

func emptyPostgres(t *testing.T) Options {
	t.Helper()
	return Options{DatabaseURL: testbed.Database(t), EncryptionKey: testKey}
}

func newFixture(t *testing.T, o Options) *fixture {
	t.Helper()
	f := &fixture{t: t, ctx: t.Context(), options: o, now: new(atomic.Int64)}
	f.now.Store(int64(schedule.At(time.Date(2027, 3, 1, 12, 0, 0, 0, time.UTC))))
	f.options.Now = func() time.Time { return schedule.Instant(f.now.Load()).Time() }
	f.open()
	f.lead()
	return f
}

// open gives the fixture a new store on its options.
func (f *fixture) open() {
	f.t.Helper()
	s, err := Open(f.ctx, f.options)
	f.ok(err)
	f.Store = s
	f.t.Cleanup(func() {
		if f.Store == s {
			f.shut()
		}
	})
}

func (f *fixture) shut() {
	f.t.Helper()
	f.ok(f.Close())
	f.Store = nil
}

// node returns another process on the same database. SQLite allows none, so
// there it is the same one.
func (f *fixture) node() *fixture {
	f.t.Helper()
	other := *f
	if !f.Embedded() {
		other.open()
	}
	return &other
}

func (f *fixture) lead() {
	f.t.Helper()
	var err error
	if f.epoch, err = f.Lead(f.ctx); err != nil || f.epoch == 0 {
		f.t.Fatalf("lead: epoch %d, %v", f.epoch, err)
	}
}

func (f *fixture) advance(d time.Duration) { f.now.Add(d.Microseconds()) }

func (f *fixture) ok(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatalf("%v", err)
	}
}

// same fails the test unless got and want print alike.
func (f *fixture) same(what string, got, want any) {
	f.t.Helper()
	if g, w := fmt.Sprintf("%+v", got), fmt.Sprintf("%+v", want); g != w {
		f.t.Fatalf("%s: got %s, want %s", what, g, w)
	}
}

// refused fails the test unless err is a problem with that status.
func (f *fixture) refused(err error, status int) {
	f.t.Helper()
	if problem, ok := errors.AsType[*webhook.Problem](err); !ok || problem.Status != status {
		f.t.Fatalf("got %v, want a problem with status %d", err, status)
	}
}

// count returns the number of rows that the rest of a query, after FROM, finds.
func (f *fixture) count(from string, args ...any) (n int) {
	f.t.Helper()
	f.ok(f.db.run(f.ctx, sqlf(`SELECT count(*) FROM `+from, args...).into(&n)))
	return n
}

// addEndpoint adds an endpoint for the types, or for all.
func (f *fixture) addEndpoint(account webhook.AccountID, mode webhook.Mode, types ...webhook.TypePattern) webhook.EndpointID {
	f.t.Helper()
	if len(types) == 0 {
		types = []webhook.TypePattern{"*"}
	}
	e := &Endpoint{
		Endpoint:    webhook.Endpoint{Account: account, Mode: mode, EventTypes: types, Profile: webhook.XPay.Name, Status: webhook.Enabled},
		Credentials: Credentials{URL: "https://shop.example/hooks", Secret: webhook.NewSecret()},
	}
	f.ok(f.Update(f.ctx, func(tx *Tx) error { return tx.SaveEndpoint(f.ctx, e) }))
	return e.ID
}

func (f *fixture) endpoint(id webhook.EndpointID) *Endpoint {
	f.t.Helper()
	e, err := f.Endpoint(f.ctx, id)
	f.ok(err)
	return e
}

func (f *fixture) withEndpoint(id webhook.EndpointID, work func(*Tx, *Endpoint) error) {
	f.t.Helper()
	f.ok(f.Update(f.ctx, func(tx *Tx) error {
		e, err := tx.LockEndpoint(f.ctx, id)
		if err != nil {
			return err
		}
		return work(tx, e)
	}))
}

func (f *fixture) change(id webhook.EndpointID, change func(*Endpoint)) {
	f.t.Helper()
	f.withEndpoint(id, func(tx *Tx, e *Endpoint) error {
		change(e)
		return tx.SaveEndpoint(f.ctx, e)
	})
}

func (f *fixture) disable(id webhook.EndpointID) {
	f.t.Helper()
	f.change(id, func(e *Endpoint) { e.Disable(webhook.DisabledManual, f.Now()) })
}

func (f *fixture) enable(id webhook.EndpointID) {
	f.t.Helper()
	f.change(id, func(e *Endpoint) { e.Enable(f.Now()) })
}

func (f *fixture) remove(id webhook.EndpointID) {
	f.t.Helper()
	f.change(id, func(e *Endpoint) { e.Status = webhook.Deleted })
}

func draftOf(account webhook.AccountID, mode webhook.Mode, t webhook.EventType) Draft {
	return Draft{
		Publication:       webhook.Publication{Account: account, Mode: mode, Type: t, Payload: webhook.Payload(`{"z": 10.10}`)},
		DefaultAPIVersion: "v1",
	}
}

func payment() Draft { return draftOf(shop, webhook.Live, paid) }

func (f *fixture) publishAll(drafts ...Draft) (receipts []webhook.Receipt) {
	f.t.Helper()
	results, err := f.Publish(f.ctx, drafts...)
	f.ok(err)
	for _, r := range results {
		f.ok(r.Err)
		receipts = append(receipts, r.Receipt)
	}
	return receipts
}

func (f *fixture) publish(d Draft) webhook.Receipt {
	f.t.Helper()
	return f.publishAll(d)[0]
}

// pay publishes n payments and returns their deliveries.
func (f *fixture) pay(n int) (ids []webhook.DeliveryID) {
	f.t.Helper()
	for _, receipt := range f.publishAll(slices.Repeat([]Draft{payment()}, n)...) {
		for _, d := range receipt.Deliveries {
			ids = append(ids, d.ID)
		}
	}
	return ids
}

// pending returns those of the deliveries that are pending.
func (f *fixture) pending(ids ...webhook.DeliveryID) (list []Pending) {
	f.t.Helper()
	f.ok(f.db.run(f.ctx, collect(sqlf(`SELECT `+pendingColumns+` FROM pending WHERE id = ANY($1) ORDER BY id`, ids), &list, scanPending)))
	return list
}

func (f *fixture) task(ids ...webhook.DeliveryID) Task {
	f.t.Helper()
	var tickets []schedule.Ticket
	for _, p := range f.pending(ids...) {
		tickets = append(tickets, p.Ticket)
	}
	return f.NewTask(f.epoch, tickets)
}

func (f *fixture) take(task Task) []Job {
	f.t.Helper()
	jobs, err := f.Take(f.ctx, task, 40*time.Second)
	f.ok(err)
	return jobs
}

// outcome is what a worker would record had the merchant answered with status.
func (f *fixture) outcome(job Job, status int) Outcome {
	attempt := webhook.Attempt{
		Number: job.Attempts + 1, StartedAt: f.Now(), DurationMS: 4, URL: "https://shop.example/hooks", StatusCode: &status,
		RequestHeaders: map[string]string{"User-Agent": "Barid/test"}, ResponseHeaders: map[string]string{"Server": "a:b"}, ResponseBody: "شكرا",
	}
	o := Outcome{Job: job, Attempt: &attempt, Profile: webhook.XPay, Ended: schedule.At(attempt.EndedAt())}
	if status != 200 {
		attempt.Cause, attempt.Message = webhook.CauseStatus, fmt.Sprintf("The server answered %d.", status)
		if next, ok := testSchedules.Next(o.Profile, job.Event.Mode(), attempt, attempt.EndedAt(), 0); ok && job.Lane.Automatic() {
			o.Retry = schedule.At(next)
		}
	}
	return o
}

// attempt has each of the deliveries tried once, a second from now, and
// records the answers in one commit.
func (f *fixture) attempt(status int, ids ...webhook.DeliveryID) {
	f.t.Helper()
	f.advance(time.Second)
	var items []*recording
	task := f.task(ids...)
	for _, job := range f.take(task) {
		items = append(items, &recording{Outcome: f.outcome(job, status)})
	}
	f.same("jobs taken", len(items), len(ids))
	f.ok(f.records.do(f.ctx, items...))
	for _, it := range items {
		f.ok(it.err)
	}
	f.ok(f.Forget(f.ctx, []TaskID{task.ID}))
}

// exhaust fails every attempt that new automatic deliveries have.
func (f *fixture) exhaust(ids ...webhook.DeliveryID) {
	f.t.Helper()
	for range len(testSchedules[webhook.ScheduleLive]) + 1 {
		f.attempt(500, ids...)
	}
}

func (f *fixture) resend(of webhook.DeliveryID) (id webhook.DeliveryID) {
	f.t.Helper()
	d := f.delivery(of)
	f.withEndpoint(d.Endpoint, func(tx *Tx, _ *Endpoint) (err error) {
		id, _, err = tx.AddManual(f.ctx, Manual{Event: d.Event, Endpoint: d.Endpoint, Kind: webhook.KindResend, ResendOf: of})
		return err
	})
	return id
}

func (f *fixture) sendTest(to webhook.EndpointID) (id webhook.DeliveryID) {
	f.t.Helper()
	f.withEndpoint(to, func(tx *Tx, e *Endpoint) (err error) {
		d := draftOf(e.Account, e.Mode, webhook.TypeTest)
		d.Payload = nil
		id, _, err = tx.AddTest(f.ctx, d, to)
		return err
	})
	return id
}

func (f *fixture) delivery(id webhook.DeliveryID) webhook.Delivery {
	f.t.Helper()
	d, err := f.Delivery(f.ctx, id)
	f.ok(err)
	return d
}

// is fails the test unless a delivery has that status after that many attempts.
func (f *fixture) is(id webhook.DeliveryID, status webhook.DeliveryStatus, attempts int) webhook.Delivery {
	f.t.Helper()
	d := f.delivery(id)
	if d.Status != status || d.AttemptCount != attempts || len(d.Attempts) != attempts {
		f.t.Fatalf("the delivery is %+v, want %s after %d attempts", d, status, attempts)
	}
	return d
}

func (f *fixture) history(id webhook.EventID) *webhook.Event {
	f.t.Helper()
	e, err := f.EventHistory(f.ctx, id)
	f.ok(err)
	return e
}

// allPages follows a list to its end.
func allPages[T any](f *fixture, limit int, list func(Paging) (webhook.Page[T], error)) (all []T) {
	f.t.Helper()
	for p := (Paging{Limit: limit}); ; {
		page, err := list(p)
		f.ok(err)
		if len(page.Data) > cmp.Or(limit, DefaultPageItems) {
			f.t.Fatalf("a page of %d has %d items", limit, len(page.Data))
		}
		if all = append(all, page.Data...); page.NextCursor == nil {
			return all
		}
		p.Cursor = *page.NextCursor
	}
}

func (f *fixture) events(filter EventFilter) []webhook.Event {
	f.t.Helper()
	return allPages(f, 0, func(p Paging) (webhook.Page[webhook.Event], error) { return f.Events(f.ctx, filter, p) })
}

func (f *fixture) deliveries(filter DeliveryFilter) (ids []webhook.DeliveryID) {
	f.t.Helper()
	for _, d := range allPages(f, 0, func(p Paging) (webhook.Page[webhook.Delivery], error) { return f.Deliveries(f.ctx, filter, p) }) {
		ids = append(ids, d.ID)
	}
	return ids
}

func eventIDs(events []webhook.Event) (ids []webhook.EventID) {
	for _, e := range events {
		ids = append(ids, e.ID)
	}
	return ids
}
