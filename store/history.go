package store

import (
	"context"
	"slices"

	"github.com/barid/barid/schedule"
	"github.com/barid/barid/webhook"
)

// briefAttemptColumns is attemptColumns with only what a verdict needs.
const briefAttemptColumns = `delivery, number, started_at, duration_ms, status_code, url, '', '', '', cause, message, warning`

// deliveryRow is a delivery with, while it is pending, its place in line.
type deliveryRow struct {
	webhook.Delivery
	lane schedule.Lane
	turn int32
}

func publicDeliveries(rows []*deliveryRow) []webhook.Delivery {
	list := make([]webhook.Delivery, len(rows))
	for i, d := range rows {
		list[i] = d.Delivery
	}
	return list
}

// readDeliveries returns the deliveries that the rest of a query, from WHERE
// on, selects, and leaves their endpoints in the catalog. It is one statement,
// so that it never sees a delivery between two tables.
func (s *Store) readDeliveries(ctx context.Context, where statement) (rows []*deliveryRow, err error) {
	query := sqlf(`SELECT id, event, endpoint, kind, resend_of, recovery, status,
		coalesce((SELECT cancel_reason FROM misses WHERE id = d.id), ''),
		coalesce((SELECT due FROM pending WHERE id = d.id), 0),
		coalesce((SELECT lane FROM pending WHERE id = d.id), 0),
		coalesce((SELECT turn FROM pending WHERE id = d.id), 0),
		(SELECT count(*) FROM attempts WHERE delivery = d.id)
		FROM delivery_states d `+where.sql, where.args...)
	err = s.db.run(ctx, collect(query, &rows, func(r row) (*deliveryRow, error) {
		var (
			d        deliveryRow
			resendOf webhook.DeliveryID
			due      schedule.Instant
		)
		err := r.Scan(&d.ID, &d.Event, &d.Endpoint, &d.Kind, &resendOf, &d.Recovery, &d.Status,
			&d.CancelReason, &due, &d.lane, &d.turn, &d.AttemptCount)
		d.ResendOf, d.NextAttemptAt, d.CreatedAt = optional(resendOf), optionalTime(due), webhook.IDTime(d.ID)
		return &d, err
	}))
	if err == nil && slices.ContainsFunc(rows, func(d *deliveryRow) bool { return s.catalog.Endpoint(d.Endpoint) == nil }) {
		err = s.Refresh(ctx)
	}
	if err != nil {
		return nil, err
	}
	return rows, nil
}

// deliveriesOf returns each event's deliveries, oldest first.
func (s *Store) deliveriesOf(ctx context.Context, events []webhook.EventID) (map[webhook.EventID][]*deliveryRow, error) {
	rows, err := s.readDeliveries(ctx, sqlf(`WHERE event = ANY($1) ORDER BY event, id`, events))
	byEvent := make(map[webhook.EventID][]*deliveryRow, len(events))
	for _, d := range rows {
		byEvent[d.Event] = append(byEvent[d.Event], d)
	}
	return byEvent, err
}

// Delivery returns a delivery with its attempts.
func (s *Store) Delivery(ctx context.Context, id webhook.DeliveryID) (webhook.Delivery, error) {
	if err := s.Refresh(ctx); err != nil {
		return webhook.Delivery{}, err
	}
	rows, err := s.readDeliveries(ctx, sqlf(`WHERE id = $1`, id))
	if err != nil {
		return webhook.Delivery{}, err
	}
	if len(rows) == 0 {
		return webhook.Delivery{}, webhook.NotFound("there is no delivery %s; if there was, it has passed retention", id)
	}
	if err = s.addAttempts(ctx, rows, attemptColumns); err == nil {
		err = s.explainWaits(ctx, rows)
	}
	return rows[0].Delivery, err
}

// EventHistory returns an event with its deliveries, their attempts and its verdict.
func (s *Store) EventHistory(ctx context.Context, id webhook.EventID) (*webhook.Event, error) {
	if err := s.Refresh(ctx); err != nil {
		return nil, err
	}
	e, err := s.Event(ctx, id)
	if err != nil {
		return nil, err
	}
	events := []webhook.Event{*e}
	return &events[0], s.addHistory(ctx, events, attemptColumns)
}

// addHistory gives events their deliveries and verdicts. Attempts are kept only if read whole.
func (s *Store) addHistory(ctx context.Context, events []webhook.Event, columns string) error {
	if len(events) == 0 {
		return nil
	}
	ids := make([]webhook.EventID, len(events))
	for i := range events {
		ids[i] = events[i].ID
	}
	byEvent, err := s.deliveriesOf(ctx, ids)
	if err != nil {
		return err
	}
	var all []*deliveryRow
	for _, rows := range byEvent {
		all = append(all, rows...)
	}
	if err := s.addAttempts(ctx, all, columns); err != nil {
		return err
	}
	if err := s.explainWaits(ctx, all); err != nil {
		return err
	}
	for i := range events {
		e := &events[i]
		e.Verdict, e.Deliveries = verdictOn(e, legsOf(byEvent[e.ID], s.catalog.Endpoint)), publicDeliveries(byEvent[e.ID])
		if columns == briefAttemptColumns {
			for j := range e.Deliveries {
				e.Deliveries[j].Attempts = nil
			}
		}
	}
	return nil
}

func (s *Store) addAttempts(ctx context.Context, rows []*deliveryRow, columns string) error {
	var tried []webhook.DeliveryID
	byID := make(map[webhook.DeliveryID]*deliveryRow, len(rows))
	for _, d := range rows {
		d.Attempts = make([]webhook.Attempt, 0, d.AttemptCount)
		if d.AttemptCount > 0 {
			tried, byID[d.ID] = append(tried, d.ID), d
		}
	}
	if len(tried) == 0 {
		return nil
	}
	return s.db.run(ctx, sqlf(`SELECT `+columns+` FROM attempts WHERE delivery = ANY($1) ORDER BY delivery, number`, tried).each(func(r row) error {
		id, attempt, err := scanAttempt(r)
		// An attempt that came after the delivery was read would contradict its status.
		if d := byID[id]; err == nil && len(d.Attempts) < d.AttemptCount {
			for _, h := range webhook.DeliveryHeaders(d.Event, d.ID, attempt.Number) {
				attempt.RequestHeaders[h.Name] = h.Value
			}
			d.Attempts = append(d.Attempts, attempt)
		}
		return err
	}))
}

// explainWaits sets WaitingFor on the deliveries that are pending.
func (s *Store) explainWaits(ctx context.Context, rows []*deliveryRow) error {
	now := s.Now()
	claimed := map[schedule.Ticket]bool{}
	if slices.ContainsFunc(rows, func(d *deliveryRow) bool { return d.Status == webhook.Pending && !d.NextAttemptAt.After(now) }) {
		claims, err := s.Claims(ctx)
		if err != nil {
			return err
		}
		for _, c := range claims {
			for _, t := range c.Tickets {
				claimed[t] = claimed[t] || c.Expires > schedule.At(now)
			}
		}
	}
	for _, d := range rows {
		switch e := s.catalog.Endpoint(d.Endpoint); {
		case d.Status != webhook.Pending:
		case claimed[schedule.Ticket{Delivery: d.ID, Event: d.Event, Endpoint: d.Endpoint, Turn: d.turn}]:
			d.WaitingFor = webhook.WaitResponse
		case e.Status == webhook.Disabled && !e.Takes(d.lane):
			d.WaitingFor = webhook.WaitEnable
		case d.NextAttemptAt.After(now):
			d.WaitingFor = webhook.WaitSchedule
		case s.catalog.Paused():
			d.WaitingFor = webhook.WaitResume
		case e.RateLimit != nil || d.lane == schedule.Recovery:
			d.WaitingFor = webhook.WaitRateLimit
		default:
			d.WaitingFor = webhook.WaitSlot
		}
	}
	return nil
}
