package store

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/barid/barid/schedule"
	"github.com/barid/barid/webhook"
)

// Both statements below write their rows in sorted order, so that workers
// cannot deadlock on them.

// updateHealth notes each endpoint's latest success, and the failures since.
func updateHealth(outcomes []*Outcome) statement {
	type health struct {
		lastSuccess, failingSince schedule.Instant
		cause                     webhook.Cause
		message                   string
	}
	byEndpoint := make(map[webhook.EndpointID]health, len(outcomes))
	for _, o := range outcomes {
		h := byEndpoint[o.Endpoint]
		switch {
		case o.succeeded():
			byEndpoint[o.Endpoint] = health{lastSuccess: max(h.lastSuccess, o.Ended)}
		case o.failed():
			byEndpoint[o.Endpoint] = health{h.lastSuccess, cmp.Or(h.failingSince, o.Ended), o.Attempt.Cause, o.Attempt.Message}
		}
	}
	upsert := insertInto("health", "endpoint, last_success_at, failing_since, last_cause, last_message", `ON CONFLICT (endpoint) DO UPDATE SET
		last_success_at = greatest(health.last_success_at, excluded.last_success_at),
		failing_since = CASE WHEN excluded.last_success_at > 0 OR health.failing_since = 0 THEN excluded.failing_since ELSE health.failing_since END,
		last_cause = excluded.last_cause, last_message = excluded.last_message`)
	for _, id := range slices.Sorted(maps.Keys(byEndpoint)) {
		h := byEndpoint[id]
		upsert.add(id, h.lastSuccess, h.failingSince, h.cause, h.message)
	}
	return upsert
}

// updateTallies counts attempts under the minute in which the latest of them ended.
func updateTallies(outcomes []*Outcome) statement {
	upsert := insertInto("tallies", "minute, mode, succeeded, failed, duration_ms, first_attempts, first_delay_ms", `ON CONFLICT (mode, minute) DO UPDATE SET
		succeeded = tallies.succeeded + excluded.succeeded, failed = tallies.failed + excluded.failed,
		duration_ms = tallies.duration_ms + excluded.duration_ms, first_attempts = tallies.first_attempts + excluded.first_attempts,
		first_delay_ms = tallies.first_delay_ms + excluded.first_delay_ms`)
	for _, mode := range []webhook.Mode{webhook.Live, webhook.Test} {
		var latest schedule.Instant
		var succeeded, failed, duration, firsts, delay int64
		for _, o := range outcomes {
			if o.Attempt == nil || o.Event.Mode() != mode {
				continue
			}
			latest, duration = max(latest, o.Ended), duration+o.Attempt.DurationMS
			if o.succeeded() {
				succeeded++
			} else {
				failed++
			}
			if o.Lane == schedule.Fresh {
				firsts, delay = firsts+1, delay+max(o.firstAttempt().Sub(o.Due).Milliseconds(), 0)
			}
		}
		if latest != 0 {
			upsert.add(schedule.At(latest.Time().Truncate(time.Minute)), mode, succeeded, failed, duration, firsts, delay)
		}
	}
	return upsert
}
