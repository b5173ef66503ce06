package store

import (
	"context"
	"slices"

	"github.com/barid/barid/schedule"
	"github.com/barid/barid/webhook"
)

// Manual is a delivery with one attempt that somebody asked for.
type Manual struct {
	Event    webhook.EventID
	Endpoint webhook.EndpointID
	Kind     webhook.DeliveryKind
	ResendOf webhook.DeliveryID
	// RequestKey makes a resend idempotent among those of the same delivery.
	RequestKey string
}

// AddManual queues a delivery. If its RequestKey was used before, it returns
// that delivery as replayed instead; call HoldEndpoint first, so that
// concurrent calls with one key take turns.
func (tx *Tx) AddManual(ctx context.Context, m Manual) (id webhook.DeliveryID, replayed bool, err error) {
	if m.RequestKey != "" {
		query := sqlf(`SELECT id FROM deliveries WHERE event = $1 AND resend_of = $2 AND request_key = $3`, m.Event, m.ResendOf, m.RequestKey)
		if err := tx.db.run(ctx, query.into(&id)); err != nil || id != 0 {
			return id, true, err
		}
	}
	ids, err := tx.addManuals(ctx, []Manual{m}, schedule.Manual, 0)
	if err != nil {
		return 0, false, err
	}
	if len(ids) == 0 {
		return 0, false, errNoEvent(m.Event)
	}
	return ids[0], false, nil
}

// addManuals queues those deliveries whose events the purge has not taken,
// and keeps it from taking them before the commit.
func (tx *Tx) addManuals(ctx context.Context, manuals []Manual, lane schedule.Lane, recovery webhook.RecoveryID) (ids []webhook.DeliveryID, err error) {
	var wanted, present []webhook.EventID
	for _, m := range manuals {
		wanted = append(wanted, m.Event)
	}
	query := sqlf(`SELECT id FROM events WHERE id = ANY($1) ORDER BY id`, wanted)
	if err := tx.db.run(ctx, lockPurge.shared(), collect(query, &present, scanOne)); err != nil {
		return nil, err
	}
	rows := startRows(tx.now)
	for _, m := range manuals {
		if _, ok := slices.BinarySearch(present, m.Event); ok {
			id := webhook.DeliveryID(tx.store.newIDs(1))
			rows.deliveries.add(id, m.Event, m.Endpoint, m.Kind, m.ResendOf, recovery, m.RequestKey)
			rows.addPending(schedule.Ticket{Delivery: id, Event: m.Event, Endpoint: m.Endpoint}, lane, recovery)
			ids = append(ids, id)
		}
	}
	return ids, tx.insert(ctx, rows)
}

// AddTest stores a test event and queues it for one endpoint. A draft with no
// payload gets the fixed test payload. Test events stay out of the feed and
// of recoveries.
func (tx *Tx) AddTest(ctx context.Context, d Draft, endpoint webhook.EndpointID) (webhook.DeliveryID, Manual, error) {
	m := Manual{Event: tx.store.newEventID(d.Mode, 0), Endpoint: endpoint, Kind: webhook.KindTest}
	if len(d.Payload) == 0 {
		d.Payload = webhook.TestPayload(m.Event)
	}
	if err := tx.addOwnEvent(ctx, m.Event, &d, webhook.OriginTest, nil); err != nil {
		return 0, m, err
	}
	id, _, err := tx.AddManual(ctx, m)
	return id, m, err
}

// addOwnEvent stores an event that no publisher sent.
func (tx *Tx) addOwnEvent(ctx context.Context, id webhook.EventID, d *Draft, origin webhook.Origin, to []*Endpoint) error {
	rows := startRows(tx.now)
	rows.addEvent(id, d, origin, nil, to)
	if err := tx.db.run(ctx, rows.noteTypes(seenType{webhook.Stream{Account: d.Account, Mode: d.Mode}, d.Type})...); err != nil {
		return err
	}
	return tx.insert(ctx, rows)
}
