package store

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"maps"
	"reflect"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/barid/barid/webhook"
)

// idempotencyHash stands for a key within its account and mode, in few enough
// bytes to keep the index small. It is nil without a key.
func idempotencyHash(d *Draft) []byte {
	if d.IdempotencyKey == "" {
		return nil
	}
	sum := sha256.Sum256([]byte(string(d.Account) + " " + string(d.Mode) + " " + d.IdempotencyKey))
	return sum[:16]
}

// firstUses returns, by hash, the stored events whose keys the items repeat.
func (s *Store) firstUses(ctx context.Context, items []*publishing) (map[string]*publishing, error) {
	var hashes [][]byte
	for _, it := range items {
		if it.hash != nil {
			hashes = append(hashes, it.hash)
		}
	}
	var ids []webhook.EventID
	byHash, byID := map[string]*publishing{}, map[webhook.EventID]*publishing{}
	err := s.db.run(ctx, sqlf(`SELECT `+eventColumns+`, api_version_sent, idempotency_hash FROM events
		WHERE idempotency_hash = ANY($1::bytea[]) AND idempotency_hash IS NOT NULL`, hashes).each(func(r row) error {
		var versionSent bool
		first := &publishing{}
		e, err := scanEventAnd(r, &versionSent, &first.hash)
		first.draft = &Draft{Publication: webhook.Publication{Type: e.Type, References: e.References, Payload: e.Payload}}
		if versionSent {
			first.draft.APIVersion = e.APIVersion
		}
		first.Receipt = webhook.Receipt{ID: e.ID, Deliveries: []webhook.DeliveryReceipt{}}
		byHash[string(first.hash)], byID[e.ID], ids = first, first, append(ids, e.ID)
		return err
	}))
	if err != nil || len(ids) == 0 {
		return byHash, err
	}
	return byHash, s.db.run(ctx, sqlf(`SELECT event, id, endpoint, status FROM delivery_states
		WHERE event = ANY($1) AND kind = 'automatic' ORDER BY event, id`, ids).each(func(r row) error {
		var event webhook.EventID
		var d webhook.DeliveryReceipt
		if err := r.Scan(&event, &d.ID, &d.Endpoint, &d.Status); err != nil {
			return err
		}
		receipt := &byID[event].Receipt
		receipt.Deliveries = append(receipt.Deliveries, d)
		return nil
	}))
}

// replay answers a draft that repeats the key of first.
func replay(first *publishing, again *Draft) Published {
	if a := first.draft; a.Type != again.Type || a.APIVersion != again.APIVersion ||
		!maps.Equal(a.References, again.References) || !sameJSON(a.Payload, again.Payload) {
		problem := webhook.Conflict("idempotency_key: this key made event %s, which has other content; use a new key for a new event", first.Receipt.ID)
		problem.Field = "idempotency_key"
		return Published{Err: problem}
	}
	receipt := first.Receipt
	receipt.Replayed = true
	return Published{Receipt: receipt}
}

// sameJSON ignores spacing and the order of keys, and compares numbers by their digits.
func sameJSON(a, b webhook.Payload) bool {
	if bytes.Equal(a, b) {
		return true
	}
	if !jsontext.Value(a).IsValid() || !jsontext.Value(b).IsValid() {
		// Decoding would blur repeated names and lone surrogates, so here only spacing is ignored.
		var compact [2]bytes.Buffer
		return json.Compact(&compact[0], a) == nil && json.Compact(&compact[1], b) == nil && bytes.Equal(compact[0].Bytes(), compact[1].Bytes())
	}
	var values [2]any
	for i, text := range []webhook.Payload{a, b} {
		decoder := json.NewDecoder(bytes.NewReader(text))
		decoder.UseNumber()
		if decoder.Decode(&values[i]) != nil {
			return false
		}
	}
	return reflect.DeepEqual(values[0], values[1])
}
