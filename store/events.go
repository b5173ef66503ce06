package store

import (
	"context"
	"encoding/json"
	"strings"

	"github.com/barid/barid/schedule"
	"github.com/barid/barid/webhook"
)

const eventColumns = `id, account, mode, type, origin, api_version, idempotency_key, refs, payload`

// scanEvent reads eventColumns.
func scanEvent(r row) (*webhook.Event, error) { return scanEventAnd(r) }

// scanEventAnd reads eventColumns and the columns after them.
func scanEventAnd(r row, more ...any) (*webhook.Event, error) {
	var e webhook.Event
	var refs string
	columns := []any{&e.ID, &e.Account, &e.Mode, &e.Type, &e.Origin, &e.APIVersion, &e.IdempotencyKey, &refs, (*[]byte)(&e.Payload)}
	err := r.Scan(append(columns, more...)...)
	if err == nil {
		e.References, err = parseReferences(refs)
	}
	e.CreatedAt = webhook.IDTime(e.ID)
	return &e, err
}

// Event returns an event without its deliveries or verdict.
func (s *Store) Event(ctx context.Context, id webhook.EventID) (*webhook.Event, error) {
	return readOne(ctx, s.db, sqlf(`SELECT `+eventColumns+` FROM events WHERE id = $1`, id), scanEvent, errNoEvent(id))
}

func errNoEvent(id webhook.EventID) error {
	return webhook.NotFound("there is no event %s; if there was, it has passed retention", id)
}

// newRows gathers new events and deliveries into one insert for each table.
type newRows struct {
	now                                             schedule.Instant
	events, references, deliveries, pending, misses statement
	ready                                           []schedule.Waiting
}

func startRows(now schedule.Instant) *newRows {
	return &newRows{
		now:        now,
		events:     insertInto("events", eventColumns+", api_version_sent, idempotency_hash, payload_id", ""),
		references: insertInto("event_references", "shelf, value, event", ""),
		deliveries: insertInto("deliveries", "id, event, endpoint, kind, resend_of, recovery, request_key", ""),
		pending:    insertInto("pending", pendingColumns, ""),
		misses:     insertMisses(),
	}
}

func (n *newRows) statements() []statement {
	return []statement{n.events, n.references, n.deliveries, n.pending, n.misses}
}

// addEvent adds an event, with an automatic delivery for each endpoint. The
// id must come from newEventID.
func (n *newRows) addEvent(id webhook.EventID, d *Draft, origin webhook.Origin, hash []byte, to []*Endpoint) webhook.Receipt {
	var refs []byte
	if len(d.References) > 0 {
		refs, _ = json.Marshal(d.References) // Strings always marshal.
	}
	n.events.add(id, d.Account, d.Mode, d.Type, origin, d.apiVersion(), d.IdempotencyKey, string(refs), []byte(d.Payload),
		d.APIVersion != "", hash, d.PayloadID)
	for _, value := range lookupValues(d.References, d.PayloadID) {
		n.references.add(shelfOf(id), value, id)
	}
	receipt := webhook.Receipt{ID: id, Deliveries: make([]webhook.DeliveryReceipt, len(to))}
	for i, e := range to {
		ticket := schedule.Ticket{Delivery: webhook.DeliveryID(id) + 1 + webhook.DeliveryID(i), Event: id, Endpoint: e.ID}
		n.deliveries.add(ticket.Delivery, id, e.ID, webhook.KindAutomatic, 0, 0, "")
		status := webhook.Pending
		if e.Status == webhook.Enabled {
			n.addPending(ticket, schedule.Fresh, 0)
		} else {
			status = webhook.Skipped
			addMiss(&n.misses, ticket, status, "", n.now)
		}
		receipt.Deliveries[i] = webhook.DeliveryReceipt{ID: ticket.Delivery, Endpoint: e.ID, Status: status}
	}
	return receipt
}

func (n *newRows) addPending(t schedule.Ticket, lane schedule.Lane, recovery webhook.RecoveryID) {
	p := Pending{Waiting: schedule.Waiting{Ticket: t, Lane: lane, Due: n.now}, Recovery: recovery}
	p.addTo(&n.pending)
	n.ready = append(n.ready, p.Waiting)
}

// insert writes new rows, and has the scheduler told of them after the commit.
func (tx *Tx) insert(ctx context.Context, n *newRows) error {
	tx.hint.Ready = append(tx.hint.Ready, n.ready...)
	return tx.db.run(ctx, n.statements()...)
}

// EventHeads returns those of the events that the purge has left, with no
// payload, deliveries or verdict.
func (s *Store) EventHeads(ctx context.Context, ids []webhook.EventID) (map[webhook.EventID]*webhook.Event, error) {
	heads := make(map[webhook.EventID]*webhook.Event, len(ids))
	err := s.db.run(ctx, sqlf(`SELECT `+strings.Replace(eventColumns, "payload", "NULL", 1)+` FROM events WHERE id = ANY($1)`, ids).each(func(r row) error {
		e, err := scanEvent(r)
		heads[e.ID] = e
		return err
	}))
	return heads, err
}
