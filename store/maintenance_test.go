package store

import (
	"bytes"
	"encoding/json"
	"errors"
	"path/filepath"
	"strings"
	"testing"

	"github.com/barid/barid/webhook"
)

var otherKey = bytes.Repeat([]byte{9}, 32)

// portrait is all that a user or the scheduler can see of the endpoint and the events.
func (f *fixture) portrait(endpoint webhook.EndpointID) string {
	f.t.Helper()
	f.ok(f.Refresh(f.ctx))
	health, err := f.Health(f.ctx, endpoint)
	f.ok(err)
	heads, err := f.Heads(f.ctx)
	f.ok(err)
	parts := []any{f.endpoint(endpoint), health, heads, f.Catalog().Paused(), f.Catalog().Version(), f.events(EventFilter{Reference: "1042"})}
	for _, e := range f.events(EventFilter{}) {
		parts = append(parts, f.history(e.ID), string(e.Payload))
	}
	text, err := json.Marshal(parts)
	f.ok(err)
	return string(text)
}

// livedIn leaves some of everything, and returns the endpoint and the draft of a keyed event.
func (f *fixture) livedIn() (webhook.EndpointID, Draft) {
	f.t.Helper()
	id, keyed := f.addEndpoint(shop, webhook.Live), payment()
	keyed.IdempotencyKey, keyed.References = "k", map[string]string{"order": "1042"}
	f.failAmongSuccesses(2)
	f.attempt(500, f.publish(keyed).Deliveries[0].ID)
	f.startRecovery(id, false)
	f.advanceRecovery(id)
	f.ok(f.Update(f.ctx, func(tx *Tx) error { return tx.SetPaused(f.ctx, true) }))
	return id, keyed
}

func TestMoveToPostgresKeepsEverythingUnderTheNewKey(t *testing.T) {
	t.Parallel()
	production := emptyPostgres(t)
	production.EncryptionKey = otherKey
	from, to := newFixture(t, emptySQLite(t)), newFixture(t, production)
	id, keyed := from.livedIn()
	big := payment()
	big.Payload = webhook.Payload(`{"a":"` + strings.Repeat("x", moveBytes) + `"}`)
	big.Account = "other"
	from.publishAll(big, payment())
	from.ok(from.db.write(from.ctx, sqlf(`UPDATE events SET type = 'a' || char(0) WHERE account = 'other'`)))
	if _, err := from.MoveTo(from.ctx, to.Store); !errors.Is(err, errBadValue) {
		t.Fatalf("a move that Postgres refuses halfway gave %v", err)
	}
	from.ok(refuseMoved(from.options.DataDir))
	from.ok(from.db.write(from.ctx, sqlf(`DELETE FROM events WHERE account = 'other'`)))

	moved, err := from.MoveTo(from.ctx, to.Store)
	from.ok(err)
	from.same("events", moved["events"], 5)
	to.shut()
	to.now.Store(from.now.Load())
	to.open()
	to.same("portrait", to.portrait(id), from.portrait(id))
	to.same("mail", to.takeMail(), from.takeMail())
	to.same("replayed", to.publish(keyed).Replayed, true)
	if _, err := from.MoveTo(from.ctx, to.Store); err == nil || !strings.Contains(err.Error(), "only into an empty one") {
		t.Errorf("a second move gave %v", err)
	}
	from.shut()
	refusesToOpen(t, from.options, "was moved to Postgres")
	from.options.Moving = true
	from.open()
}

func TestBackupOfAnOpenStoreRestores(t *testing.T) {
	t.Parallel()
	f := newFixture(t, emptySQLite(t))
	id, _ := f.livedIn()
	restored := *f
	restored.options.DataDir = filepath.Join(t.TempDir(), "backup")
	if err := Backup(f.ctx, Options{DataDir: f.options.DataDir, EncryptionKey: otherKey}, restored.options.DataDir, nil); !errors.Is(err, ErrWrongKey) {
		t.Errorf("with another key: %v", err)
	}
	f.ok(Backup(f.ctx, f.options, restored.options.DataDir, nil))
	restored.open()
	f.same("portrait", restored.portrait(id), f.portrait(id))
}

func TestRekeyKeepsTheSecretsAndRetiresTheOldKey(t *testing.T) {
	onBoth(t, func(t *testing.T, f *fixture) {
		id, _ := f.livedIn()
		before := f.portrait(id)
		_, err := f.Rekey(f.ctx, otherKey)
		f.ok(err)
		// This store now stands for an engine that was frozen throughout.
		err = f.Update(f.ctx, func(tx *Tx) error { return tx.SaveEndpoint(f.ctx, &Endpoint{}) })
		f.same("sealing with the old key", err, ErrWrongKey)
		f.shut()
		refusesToOpen(t, f.options, ErrWrongKey.Error())
		f.options.EncryptionKey = otherKey
		f.open()
		f.same("portrait", f.portrait(id), before)
	})
}

func TestRekeyWaitsForEveryEngineToStop(t *testing.T) {
	t.Parallel()
	f := newFixture(t, emptyPostgres(t))
	engine := f.node()
	if _, err := f.Rekey(f.ctx, otherKey); err == nil || !strings.Contains(err.Error(), "stop them all first") {
		t.Errorf("beside an engine: %v", err)
	}
	engine.shut()
	_, err := f.Rekey(f.ctx, otherKey)
	f.ok(err)
}
