package maintenance

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/barid/barid/e2e/testbed"
	"github.com/barid/barid/e2e/testbed/expect"
)

func (o *operator) write(path, line string) {
	o.Helper()
	expect.OK(o, os.WriteFile(path, []byte(line+"\n"), 0o600))
}

func (o *operator) keyFile(key string) string {
	path := filepath.Join(o.TempDir(), "new.key")
	o.write(path, key)
	return path
}

func TestRekeyOnPostgresRetiresTheOldKey(t *testing.T) {
	o := production(t).start()
	p, file := o.live(), o.keyFile(otherKey)
	o.isRefused("stop them all first", "rekey", file)
	o.stop()
	o.isRefused("name a file that holds the new key", "rekey")
	o.isRefused("is not a regular file", "rekey", os.DevNull)
	o.isRefused("must be the base64 of 32 bytes", "rekey", o.keyFile("too short"))
	o.isRefused("holds the same key", "rekey", o.keyFile(testbed.EncryptionKey))

	o.killHalfway("endpoints", "rekey", file)
	renewed := o.with(testbed.Settings{"encryption_key": otherKey})
	renewed.cannotStart("is not the key")

	for range 2 { // Whoever missed the answer can ask again.
		o.does("Sealed the secrets of 1 endpoint", "rekey", file)
	}
	o.cannotStart("is not the key")
	renewed.start().carriesOn(p)
}

func TestRekeyOfAFolderSurvivesACrashOnEitherSideOfItsCommit(t *testing.T) {
	o := embedded(t)
	o.isRefused("holds no database", "rekey")
	p := o.start().live()
	first := o.read("encryption.key")
	o.isRefused("another barid process", "rekey")
	o.stop()
	o.isRefused("encryption_key is not set", "rekey", o.keyFile(otherKey))

	o.does("Sealed the secrets of 1 endpoint", "rekey")
	o.with(testbed.Settings{"encryption_key": first}).cannotStart("is not the key")
	if got := o.names(o.env["data_dir"]); slices.Contains(got, "encryption.key.next") {
		t.Errorf("the folder holds %v", got)
	}

	// Before the commit the database has the old key, and after it the next.
	for _, crash := range []struct{ old, next string }{{o.read("encryption.key"), otherKey}, {first, otherKey}} {
		o.write(o.path("encryption.key"), crash.old)
		o.write(o.path("encryption.key.next"), crash.next)
		o.cannotStart("run barid rekey again")
		o.does("Sealed the secrets of 1 endpoint", "rekey")
		if o.read("encryption.key") != crash.next {
			t.Error("the rekey did not go on with its key")
		}
	}
	o.start().carriesOn(p)
}
