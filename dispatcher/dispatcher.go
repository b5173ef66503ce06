// Package dispatcher gets pending deliveries to merchants. Every worker
// process sends; one of them at a time is also the scheduler, which admits
// deliveries and runs the background jobs.
package dispatcher

import (
	"context"
	"fmt"
	"log/slog"
	"net/url"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/barid/barid/dispatcher/mail"
	"github.com/barid/barid/dispatcher/outbound"
	"github.com/barid/barid/dispatcher/queue"
	"github.com/barid/barid/schedule"
	"github.com/barid/barid/store"
	"github.com/barid/barid/webhook"
)

// Options configure a Dispatcher.
type Options struct {
	Store *store.Store
	// RedisURL turns on Asynq. Without it the queue is in this process.
	RedisURL  string
	Profiles  webhook.Profiles
	Schedules schedule.Schedules
	Guard     outbound.Guard
	Proxy     *url.URL
	UserAgent string
	Timeout   time.Duration
	// MaxInFlight applies to endpoints with no limit of their own.
	MaxInFlight int
	// Sockets is lowered if the process may not open that many.
	Sockets   int
	Retention time.Duration
	// Mailer is nil when no SMTP server is set.
	Mailer  *mail.Mailer
	Metrics prometheus.Registerer
	Log     *slog.Logger
}

// Dispatcher passes on the hints of its process from New to Close, and is a
// worker during Work.
type Dispatcher struct {
	Options
	queue   queue.Queue
	metrics *metrics

	// inbox is set while this process is the scheduler. Otherwise hints go to outbox.
	inbox  atomic.Pointer[mailbox]
	outbox *mailbox

	// firstEpoch is that of this process's first term as the scheduler.
	firstEpoch store.Epoch

	stopHints context.CancelFunc
	hinting   sync.WaitGroup
}

// New returns a Dispatcher that sends nothing yet.
func New(o Options) (*Dispatcher, error) {
	// Sending with another profile would sign wrongly, and not sending would lose webhooks quietly.
	for _, e := range o.Store.Catalog().Select(func(e *store.Endpoint) bool { return e.Status != webhook.Deleted }) {
		if _, ok := o.Profiles[e.Profile]; !ok {
			return nil, fmt.Errorf("endpoint %s has the profile %q, which the settings lack; put it back under profiles", e.ID, e.Profile)
		}
	}
	d := &Dispatcher{Options: o, queue: queue.NewLocal(), metrics: newMetrics(o.Metrics, o.Store), outbox: newMailbox()}
	if o.RedisURL != "" {
		var err error
		if d.queue, err = queue.NewRedis(o.RedisURL, o.Log); err != nil {
			return nil, err
		}
	}
	ctx, stop := context.WithCancel(context.Background())
	d.stopHints = stop
	d.hinting.Go(func() { d.forwardHints(ctx) })
	o.Store.OnHint(d.hint)
	return d, nil
}

// Work sends deliveries until ctx ends, then lets the attempts in flight finish.
func (d *Dispatcher) Work(ctx context.Context) error {
	w := newWorker(d)
	_ = d.Store.Offer(ctx, w.capacity) // If it fails, the heartbeat says the same.
	ctx, stop := context.WithCancel(ctx)
	var scheduling sync.WaitGroup
	scheduling.Go(func() { d.standForScheduler(ctx) })
	err := w.run(ctx)
	stop()
	scheduling.Wait()
	return err
}

// Close sends the last hints and leaves the queue.
func (d *Dispatcher) Close() error {
	d.stopHints()
	d.hinting.Wait()
	return d.queue.Close()
}
