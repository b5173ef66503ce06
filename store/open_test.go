package store

import (
	"bytes"
	"errors"
	"strings"
	"sync"
	"testing"

	"github.com/barid/barid/webhook"
)

// refusesToOpen fails the test unless Open fails with words in its error.
func refusesToOpen(t *testing.T, o Options, words string) {
	t.Helper()
	s, err := Open(t.Context(), o)
	if err == nil {
		err = errors.Join(errors.New("it opened"), s.Close())
	}
	if !strings.Contains(err.Error(), words) {
		t.Errorf("got %q, want %q in it", err, words)
	}
}

func TestSecretsAreSealedAndAWrongKeyStopsTheStart(t *testing.T) {
	onBoth(t, func(t *testing.T, f *fixture) {
		id := f.addEndpoint(shop, webhook.Live)
		secret := f.endpoint(id).Credentials.Secret
		var sealed []byte
		f.ok(f.db.run(f.ctx, sqlf(`SELECT sealed FROM endpoints`).into(&sealed)))
		if bytes.Contains(sealed, []byte(secret)) {
			t.Error("the secret is stored as it is")
		}
		f.shut()
		wrong := f.options
		wrong.EncryptionKey = bytes.Repeat([]byte{8}, 32)
		refusesToOpen(t, wrong, ErrWrongKey.Error())
		f.open()
		f.same("secret", string(f.endpoint(id).Credentials.Secret), string(secret))
	})
}

func TestNewerSchemaStopsTheStart(t *testing.T) {
	onBoth(t, func(t *testing.T, f *fixture) {
		f.ok(f.db.write(f.ctx, sqlf(`INSERT INTO goose_db_version (version_id, is_applied) VALUES (9999, true)`)))
		f.shut()
		refusesToOpen(t, f.options, "run a newer release")
	})
}

func TestNodesThatStartTogetherMigrateOnceAndDifferInNumber(t *testing.T) {
	t.Parallel()
	o, stores := emptyPostgres(t), make([]*Store, 3)
	var starts sync.WaitGroup
	for i := range stores {
		starts.Go(func() {
			var err error
			if stores[i], err = Open(t.Context(), o); err != nil {
				t.Error(err)
			}
		})
	}
	starts.Wait()
	numbers := map[int64]bool{}
	for _, s := range stores {
		if s != nil {
			numbers[s.node.number.Load()] = true
			defer s.Close()
		}
	}
	if len(numbers) != len(stores) {
		t.Errorf("the nodes have the numbers %v", numbers)
	}
}

func TestSecondProcessOnOneFolderIsRefused(t *testing.T) {
	t.Parallel()
	f := newFixture(t, emptySQLite(t))
	refusesToOpen(t, f.options, "another barid process is using")
	f.publish(payment())
}
