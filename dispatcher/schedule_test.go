package dispatcher_test

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"net/netip"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"go.uber.org/goleak"

	"github.com/barid/barid/configs"
	"github.com/barid/barid/dispatcher"
	"github.com/barid/barid/dispatcher/outbound"
	"github.com/barid/barid/e2e/testbed"
	"github.com/barid/barid/e2e/testbed/expect"
	"github.com/barid/barid/store"
	"github.com/barid/barid/webhook"
)

// engine is a store and a worker with the default settings, on a clock that moves only when told.
type engine struct {
	t     *testing.T
	store *store.Store
	micro atomic.Int64
}

func startEngine(t *testing.T, production bool) *engine {
	t.Helper()
	e, defaults := &engine{t: t}, configs.Default()
	e.micro.Store(time.Date(2027, 3, 1, 9, 0, 0, 0, time.UTC).UnixMicro())
	where := store.Options{DataDir: t.TempDir(), EncryptionKey: make([]byte, 32), Now: e.now}
	var redisURL string
	if production {
		where.DatabaseURL, redisURL = testbed.Database(t), testbed.NewRedis(t).URL()
	}
	var err error
	e.store, err = store.Open(t.Context(), where)
	expect.OK(t, err)
	d, err := dispatcher.New(dispatcher.Options{
		Store: e.store, RedisURL: redisURL, Profiles: defaults.Profiles, Schedules: defaults.Schedules,
		Guard:   outbound.Guard{Allow: []netip.Prefix{netip.MustParsePrefix("127.0.0.0/8")}},
		Timeout: defaults.Delivery.Timeout, MaxInFlight: defaults.Delivery.MaxInFlight, Sockets: defaults.Delivery.Sockets,
		Retention: defaults.Retention, Metrics: prometheus.NewRegistry(), Log: slog.New(slog.DiscardHandler),
	})
	expect.OK(t, err)
	var working sync.WaitGroup
	working.Go(func() {
		if err := d.Work(t.Context()); err != nil {
			t.Error(err)
		}
	})
	t.Cleanup(func() {
		working.Wait()
		expect.OK(t, d.Close())
		expect.OK(t, e.store.Close())
	})
	return e
}

func (e *engine) now() time.Time { return time.UnixMicro(e.micro.Load()).UTC() }

func (e *engine) addEndpoint(account webhook.AccountID, mode webhook.Mode, profile webhook.ProfileName, url string) webhook.EndpointID {
	endpoint := &store.Endpoint{
		Endpoint: webhook.Endpoint{
			Account: account, Mode: mode, Profile: profile, Status: webhook.Enabled, EventTypes: []webhook.TypePattern{"payment.succeeded"},
		},
		Credentials: store.Credentials{URL: url, Secret: webhook.NewSecret()},
	}
	expect.OK(e.t, e.store.Update(e.t.Context(), func(tx *store.Tx) error { return tx.SaveEndpoint(e.t.Context(), endpoint) }))
	return endpoint.ID
}

func (e *engine) publish(account webhook.AccountID, mode webhook.Mode) webhook.DeliveryID {
	results, err := e.store.Publish(e.t.Context(), store.Draft{
		Publication:       webhook.Publication{Account: account, Mode: mode, Type: "payment.succeeded", Payload: webhook.Payload(`{}`)},
		DefaultAPIVersion: "v1",
	})
	expect.OK(e.t, err)
	expect.OK(e.t, results[0].Err)
	return results[0].Receipt.Deliveries[0].ID
}

func (e *engine) awaitAttempt(id webhook.DeliveryID, number int) (d webhook.Delivery) {
	testbed.Eventually(e.t, "the attempt is recorded", func() bool {
		var err error
		d, err = e.store.Delivery(e.t.Context(), id)
		return err == nil && len(d.Attempts) >= number && d.AttemptCount == len(d.Attempts)
	})
	return d
}

func TestDefaultSchedulesHoldGapByGap(t *testing.T) {
	const s, m, h = time.Second, time.Minute, time.Hour
	for _, c := range []struct {
		name    string
		mode    webhook.Mode
		profile webhook.ProfileName
		gaps    []time.Duration
		after   webhook.EndpointStatus
	}{
		{"live", webhook.Live, "xpay", []time.Duration{m, 5 * m, 30 * m, 2 * h, 3 * h, 4 * h, 6 * h, 8 * h, 10 * h, 12 * h, 13 * h, 14 * h}, webhook.Disabled},
		{"test", webhook.Test, "xpay", []time.Duration{m, 5 * m, 30 * m, 2 * h}, webhook.Disabled},
		{"short", webhook.Live, "qvard", []time.Duration{30 * s, 60 * s, 90 * s, 180 * s}, webhook.Enabled},
	} {
		for setUp, production := range map[string]bool{"embedded": false, "production": true} {
			t.Run(c.name+"/"+setUp, func(t *testing.T) {
				t.Parallel()
				e := startEngine(t, production)
				dead := testbed.NewReceiver(t, testbed.Statuses(http.StatusForbidden))
				endpoint := e.addEndpoint("dead", c.mode, c.profile, dead.URL)
				e.addEndpoint("healthy", c.mode, "xpay", testbed.NewReceiver(t, testbed.Statuses(http.StatusOK)).URL)
				// Once another event has got through, the scheduler has seen the new time.
				moveTo := func(now time.Time) {
					e.micro.Store(now.UnixMicro())
					e.awaitAttempt(e.publish("healthy", c.mode), 1)
				}

				id := e.publish("dead", c.mode)
				for i, gap := range c.gaps {
					d := e.awaitAttempt(id, i+1)
					due := *d.NextAttemptAt
					if got := due.Sub(d.Attempts[i].EndedAt()); got < gap || got > gap+gap/50 {
						t.Fatalf("gap %d is %v, want %v and at most 2%% more", i+1, got, gap)
					}
					if moveTo(due.Add(-time.Millisecond)); dead.Count() != i+1 {
						t.Fatalf("attempt %d came before it was due", i+2)
					}
					moveTo(due.Add(time.Second))
				}

				last := e.awaitAttempt(id, len(c.gaps)+1)
				moveTo(e.now().Add(30 * 24 * h))
				state, err := e.store.Endpoint(t.Context(), endpoint)
				expect.OK(t, err)
				if last.Status != webhook.Failed || dead.Count() != len(c.gaps)+1 || state.Status != c.after {
					t.Errorf("%s after %d POSTs, endpoint %s; want failed after %d, %s", last.Status, dead.Count(), state.Status, len(c.gaps)+1, c.after)
				}
			})
		}
	}
}

func TestStopLeavesNoGoroutineBehind(t *testing.T) {
	before := goleak.IgnoreCurrent()
	t.Run("a worker's life", func(t *testing.T) {
		e := startEngine(t, false)
		e.addEndpoint("shop", webhook.Live, "xpay", testbed.NewReceiver(t, testbed.Statuses(http.StatusOK)).URL)
		e.awaitAttempt(e.publish("shop", webhook.Live), 1)
	})
	goleak.VerifyNone(t, before)
}

func TestStopAtTheVeryStartIsClean(t *testing.T) {
	db, err := store.Open(t.Context(), store.Options{DatabaseURL: testbed.Database(t), EncryptionKey: make([]byte, 32)})
	expect.OK(t, err)
	d, err := dispatcher.New(dispatcher.Options{Store: db, Sockets: 1, Metrics: prometheus.NewRegistry(), Log: slog.New(slog.DiscardHandler)})
	expect.OK(t, err)
	stopped, stop := context.WithCancel(t.Context())
	stop()
	expect.OK(t, errors.Join(d.Work(stopped), d.Close(), db.Close()))
}
