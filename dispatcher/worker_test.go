package dispatcher

import (
	"log/slog"
	"net/http"
	"net/netip"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/barid/barid/dispatcher/outbound"
	"github.com/barid/barid/e2e/testbed"
	"github.com/barid/barid/e2e/testbed/expect"
	"github.com/barid/barid/schedule"
	"github.com/barid/barid/store"
	"github.com/barid/barid/webhook"
)

func TestTicketThatWaitedOutAStallIsSentOnlyWithoutARateLimit(t *testing.T) {
	db, err := store.Open(t.Context(), store.Options{DataDir: t.TempDir(), EncryptionKey: make([]byte, 32)})
	expect.OK(t, err)
	defer db.Close()
	d, err := New(Options{
		Store: db, Profiles: webhook.BuiltinProfiles(), Sockets: 1, Timeout: testbed.Patience, Metrics: prometheus.NewRegistry(),
		Guard: outbound.Guard{Allow: []netip.Prefix{netip.MustParsePrefix("127.0.0.0/8")}}, Log: slog.New(slog.DiscardHandler),
	})
	expect.OK(t, err)
	w := newWorker(d)
	w.alive = t.Context()
	defer w.sender.Close()

	stale := store.TaskID(webhook.FirstIDAt(db.Now().Add(-time.Second)))
	for limit, want := range map[*int]int{nil: 1, new(5): 0} {
		shop := testbed.NewReceiver(t, testbed.Statuses(http.StatusOK))
		e := &store.Endpoint{
			Endpoint:    webhook.Endpoint{Account: "shop", Mode: webhook.Test, Profile: webhook.XPay.Name, Status: webhook.Enabled, RateLimit: limit},
			Credentials: store.Credentials{URL: shop.URL, Secret: webhook.NewSecret()},
		}
		expect.OK(t, db.Update(t.Context(), func(tx *store.Tx) error { return tx.SaveEndpoint(t.Context(), e) }))
		expect.OK(t, db.Refresh(t.Context()))
		job := store.Job{Content: &webhook.Event{Mode: webhook.Test, Type: "payment.succeeded", Payload: webhook.Payload(`{}`)}}
		job.Endpoint, job.Lane = e.ID, schedule.Fresh
		_, err := w.attempt(&job, stale, time.Now())
		expect.OK(t, err)
		expect.Same(t, "requests", shop.Count(), want)
	}
}
