package dispatcher

import (
	"log/slog"
	"time"

	"github.com/barid/barid/schedule"
	"github.com/barid/barid/store"
)

// report counts an attempt and logs it by its ids alone: the merchant's URL
// and answer may hold secrets. History has every attempt, so only the one that
// ends a delivery in failure is worth a line by default.
func (w *worker) report(o *store.Outcome) {
	a, mode := o.Attempt, string(o.Event.Mode())
	result, level := "succeeded", slog.LevelDebug
	if !a.Succeeded() {
		result = string(a.Cause)
		if o.Retry == 0 {
			level = slog.LevelInfo
			w.metrics.failed.WithLabelValues(mode).Inc()
		}
	}
	w.metrics.attempts.WithLabelValues(mode, result).Inc()
	w.metrics.attemptTime.Observe((time.Duration(a.DurationMS) * time.Millisecond).Seconds())
	if o.Lane == schedule.Fresh {
		w.metrics.firstAttempt.WithLabelValues(mode).Observe(max(a.StartedAt.Sub(o.Due.Time()), 0).Seconds())
	}
	if w.Log.Enabled(w.alive, level) {
		w.Log.Log(w.alive, level, "attempt", "event", o.Event, "delivery", o.Delivery, "endpoint", o.Endpoint,
			"number", a.Number, "outcome", result, "last", o.Retry == 0, "duration_ms", a.DurationMS)
	}
}
