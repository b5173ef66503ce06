package main

import (
	"context"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgxpool"
	"golang.org/x/sync/errgroup"

	"github.com/barid/barid/api/client"
	"github.com/barid/barid/e2e/testbed"
	"github.com/barid/barid/webhook"
)

const insert = `INSERT INTO webhook_outbox (account, mode, type, order_id, payload) `

// service is a service's database beside an engine.
type service struct {
	*testing.T
	url    string
	db     *pgxpool.Pool
	engine *testbed.Barid
	barid  *client.Client
}

func newService(t *testing.T) service {
	t.Parallel()
	s := service{T: t, url: testbed.Database(t), engine: testbed.NewBarid(t, testbed.RoleAll, testbed.Embedded(t))}
	var err error
	s.db, err = pgxpool.New(t.Context(), s.url)
	s.must(err)
	t.Cleanup(s.db.Close)
	s.barid, err = client.New(s.engine.URL(), testbed.AdminKey)
	s.must(err)
	s.exec(schema)
	return s
}

func (s service) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s service) exec(sql string) {
	s.Helper()
	_, err := s.db.Exec(s.Context(), sql)
	s.must(err)
}

func (s service) waiting() (n int) {
	s.must(s.db.QueryRow(s.Context(), `SELECT count(*) FROM webhook_outbox WHERE refusal IS NULL`).Scan(&n))
	return n
}

// published returns the order of every event that the engine has, sorted.
func (s service) published() (orders []string) {
	for event, err := range s.barid.Events(s.Context(), client.EventFilter{}) {
		s.must(err)
		orders = append(orders, event.References["order"])
	}
	slices.Sort(orders)
	return orders
}

func TestTwoRelaysPublishEachCommittedRowOnce(t *testing.T) {
	s := newService(t)
	shop := testbed.NewReceiver(t, nil)
	_, err := s.barid.CreateEndpoint(t.Context(), "shop", client.NewEndpoint{URL: shop.URL, Mode: webhook.Live})
	s.must(err)
	const payload = `{"z": 7615917337495251231, "a":10.10, "note":"دفعة"}`
	s.exec(`BEGIN;` + insert + `VALUES ('shop', 'live', 'payment.succeeded', 'undone', '{}'); ROLLBACK`)
	s.exec(insert + `VALUES ('shop', 'live', 'not a type', 'bad', '{}'), ('shop', 'live', 'payment.succeeded', '0', '` + payload + `')`)
	s.exec(insert + `SELECT 'other', 'live', 'payment.succeeded', n, '{}' FROM generate_series(1, 600) n`)

	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	var relays errgroup.Group
	for range 2 {
		relays.Go(func() error { return run(ctx, s.url, s.engine.URL(), testbed.AdminKey) })
	}
	testbed.Eventually(t, "an empty outbox", func() bool { return s.waiting() == 0 })
	stop()
	s.must(relays.Wait())

	if orders := s.published(); len(orders) != 601 || len(slices.Compact(orders)) != 601 || slices.Contains(orders, "undone") {
		t.Errorf("want the 601 good committed rows once each, got %d events", len(orders))
	}
	if body := string(shop.Wait(t, 1)[0].Body); !strings.Contains(body, payload) {
		t.Errorf("the payload changed: %s", body)
	}
	var refusal string
	s.must(s.db.QueryRow(t.Context(), `SELECT refusal FROM webhook_outbox WHERE order_id = 'bad'`).Scan(&refusal))
	if !strings.Contains(refusal, "type") {
		t.Errorf("the refusal does not name the field: %s", refusal)
	}
}

func TestAFailureOnEitherSideLosesAndRepeatsNothing(t *testing.T) {
	s := newService(t)
	s.barid.Retries = 0
	s.exec(insert + `VALUES ('shop', 'live', 'payment.succeeded', '1042', '{}')`)

	s.engine.Kill()
	if _, err := relay(t.Context(), s.db, s.barid); err == nil || s.waiting() != 1 {
		t.Fatalf("with the engine down: error %v and %d rows, want an error and the row kept", err, s.waiting())
	}
	s.must(s.engine.Restart())

	// A row that another refers to cannot be deleted, so this round fails after publishing.
	s.exec(`CREATE TABLE pin (id bigint REFERENCES webhook_outbox); INSERT INTO pin SELECT id FROM webhook_outbox`)
	if _, err := relay(t.Context(), s.db, s.barid); err == nil || s.waiting() != 1 || len(s.published()) != 1 {
		t.Fatalf("with the delete failing: error %v, want an error, the row kept and the event published", err)
	}
	s.exec(`DROP TABLE pin`)

	_, err := relay(t.Context(), s.db, s.barid)
	s.must(err)
	if orders := s.published(); s.waiting() != 0 || !slices.Equal(orders, []string{"1042"}) {
		t.Errorf("%d rows wait and %v are published, want none and 1042 once", s.waiting(), orders)
	}
}
