package dispatcher

import (
	"context"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/barid/barid/store"
	"github.com/barid/barid/webhook"
)

const scrapeTimeout = 2 * time.Second

// metrics has no label for an account or an endpoint, so its size is fixed.
type metrics struct {
	attempts, failed, mail       *prometheus.CounterVec
	released                     prometheus.Counter
	firstAttempt                 *prometheus.HistogramVec
	attemptTime                  prometheus.Observer
	inFlight, sockets, scheduler prometheus.Gauge
}

const mailPostponed = "postponed"

func newMetrics(registry prometheus.Registerer, s *store.Store) *metrics {
	registry.MustRegister(stateCollector{s})
	auto := promauto.With(registry)
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return auto.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	gauge := func(name, help string) prometheus.Gauge {
		return auto.NewGauge(prometheus.GaugeOpts{Name: name, Help: help})
	}
	histogram := func(name, help string, labels ...string) *prometheus.HistogramVec {
		buckets := []float64{.005, .01, .025, .05, .1, .25, .5, 1, 2.5, 5, 10, 30, 60, 300}
		return auto.NewHistogramVec(prometheus.HistogramOpts{Name: name, Help: help, Buckets: buckets}, labels)
	}
	m := &metrics{
		attempts:     counter("barid_attempts_total", "Attempts, as succeeded or by the cause of their failure.", "mode", "outcome"),
		failed:       counter("barid_deliveries_failed_total", "Deliveries whose last attempt failed.", "mode"),
		mail:         counter("barid_mail_total", "Mails to merchants, by what became of them.", "fate"),
		released:     counter("barid_released_total", "Deliveries put back unsent for a fault of ours.").WithLabelValues(),
		firstAttempt: histogram("barid_first_attempt_seconds", "Time from publishing to the first attempt.", "mode"),
		attemptTime:  histogram("barid_attempt_seconds", "How long attempts took.").WithLabelValues(),
		inFlight:     gauge("barid_in_flight", "Attempts in flight in this process."),
		sockets:      gauge("barid_sockets", "Attempts that this process can have in flight."),
		scheduler:    gauge("barid_scheduler", "1 if this process is the scheduler."),
	}
	// A series that starts at zero shows its first increase.
	for _, mode := range []string{string(webhook.Live), string(webhook.Test)} {
		m.attempts.WithLabelValues(mode, "succeeded")
		for _, cause := range webhook.Causes() {
			m.attempts.WithLabelValues(mode, string(cause))
		}
		m.failed.WithLabelValues(mode)
		m.firstAttempt.WithLabelValues(mode)
	}
	for _, fate := range []store.MailFate{store.MailSent, store.MailUnwanted, store.MailNobodyTold, mailPostponed} {
		m.mail.WithLabelValues(string(fate))
	}
	return m
}

var (
	databaseUp = prometheus.NewDesc("barid_database_up", "1 if the database takes this process's writes.", nil, nil)
	oldestDue  = prometheus.NewDesc("barid_oldest_due_seconds", "How late the oldest due delivery is.", nil, nil)
	stalled    = prometheus.NewDesc("barid_sending_stalled", "1 if there is no scheduler, or it cannot reach the queue.", nil, nil)
	paused     = prometheus.NewDesc("barid_paused", "1 if all sending is paused.", nil, nil)
	disabled   = prometheus.NewDesc("barid_disabled_endpoints", "Endpoints that are disabled.", []string{"mode"}, nil)
	mailDue    = prometheus.NewDesc("barid_mail_backlog", "Mails that are due or being retried.", nil, nil)
)

// stateCollector reads what all nodes share at each scrape. It leaves out what it cannot read.
type stateCollector struct{ store *store.Store }

func (stateCollector) Describe(out chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{databaseUp, oldestDue, stalled, paused, disabled, mailDue} {
		out <- desc
	}
}

func (c stateCollector) Collect(out chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(context.Background(), scrapeTimeout)
	defer cancel()
	gauge := func(desc *prometheus.Desc, value float64, labels ...string) {
		out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, labels...)
	}
	flag := map[bool]float64{true: 1}

	gauge(databaseUp, flag[c.store.Writable() == nil])
	if sending, err := c.store.Sending(ctx); err == nil {
		gauge(oldestDue, sending.Late.Seconds())
		gauge(stalled, flag[sending.Stall != ""])
		gauge(paused, flag[sending.Paused])
	}
	if backlog, err := c.store.MailBacklog(ctx); err == nil {
		gauge(mailDue, float64(backlog))
	}
	if c.store.Refresh(ctx) == nil {
		for _, mode := range []webhook.Mode{webhook.Live, webhook.Test} {
			endpoints := c.store.Catalog().Select(func(e *store.Endpoint) bool { return e.Mode == mode && e.Status == webhook.Disabled })
			gauge(disabled, float64(len(endpoints)), string(mode))
		}
	}
}
