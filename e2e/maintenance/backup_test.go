package maintenance

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"github.com/barid/barid/api/client"
	"github.com/barid/barid/e2e/testbed"
	"github.com/barid/barid/e2e/testbed/expect"
	"github.com/barid/barid/webhook"
)

// names lists a folder, and fails the test if others may read any of it.
func (o *operator) names(dir string) (names []string) {
	o.Helper()
	expect.OK(o, filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
		if err != nil {
			return err
		}
		if info.Mode().Perm()&0o077 != 0 {
			o.Errorf("%s has the mode %s", path, info.Mode())
		}
		if path != dir {
			names = append(names, info.Name())
		}
		return nil
	}))
	return names
}

func TestBackupOfABusyEngineRestoresAllThatWasAcknowledged(t *testing.T) {
	o := embedded(t).start()
	p := o.live()

	var (
		mu           sync.Mutex
		acknowledged []webhook.EventID
		publishing   sync.WaitGroup
	)
	soFar := func() []webhook.EventID {
		mu.Lock()
		defer mu.Unlock()
		return slices.Clone(acknowledged)
	}
	busy, rest := context.WithCancel(t.Context())
	defer publishing.Wait()
	defer rest()
	publishing.Go(func() {
		for n := 0; busy.Err() == nil; n++ {
			event := payment(n)
			event.Account = "busy"
			receipt, err := o.api.Publish(context.WithoutCancel(busy), event)
			if err != nil {
				t.Error(err)
				return
			}
			mu.Lock()
			acknowledged = append(acknowledged, receipt.ID)
			mu.Unlock()
		}
	})
	testbed.Eventually(t, "some traffic", func() bool { return len(soFar()) >= 20 })
	before, backup := soFar(), filepath.Join(t.TempDir(), "a backup?#%20")
	o.does("holds encryption.key", "backup", backup)
	rest()
	publishing.Wait()
	o.isRefused("replaces nothing", "backup", backup)
	if got := o.names(backup); !slices.Equal(got, []string{"admin.key", "barid.db", "encryption.key"}) {
		t.Errorf("the backup holds %v", got)
	}

	o.engine.Kill()
	expect.OK(o, os.RemoveAll(o.env["data_dir"]))
	expect.OK(o, os.Rename(backup, o.env["data_dir"]))
	o.start().carriesOn(p)
	restored := all(o, o.api.Events(t.Context(), client.EventFilter{Account: "busy"}))
	for _, id := range before {
		if !slices.ContainsFunc(restored, func(e webhook.Event) bool { return e.ID == id }) {
			t.Errorf("%s was acknowledged before the backup, and is not in it", id)
		}
	}
}

func TestBackupThatCouldNotBeRestoredIsNotMade(t *testing.T) {
	o := embedded(t).with(testbed.Settings{"encryption_key": testbed.EncryptionKey})
	shelf := t.TempDir()
	backup := filepath.Join(shelf, "backup")
	o.isRefused("holds no database", "backup", backup)
	if _, err := os.Stat(o.env["data_dir"]); err == nil {
		t.Error("the backup made a data_dir")
	}

	p := o.start().live()
	o.engine.Kill() // which leaves the newest commits in the write-ahead log alone
	o.with(testbed.Settings{"encryption_key": ""}).isRefused("but not its key", "backup", backup)
	o.with(testbed.Settings{"encryption_key": otherKey}).isRefused("is not the key", "backup", backup)
	o.with(testbed.Production(t)).isRefused("back up Postgres with its own tools", "backup", backup)
	if left, err := os.ReadDir(shelf); err != nil || len(left) > 0 {
		t.Errorf("the refused backups left %v (%v)", left, err)
	}

	o.does("cannot be restored without the encryption_key setting", "backup", backup)
	restored := o.with(testbed.Settings{"data_dir": backup})
	restored.with(testbed.Settings{"encryption_key": ""}).cannotStart("but not its key")
	restored.start().carriesOn(p)
}
