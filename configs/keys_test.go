package configs

import (
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/barid/barid/e2e/testbed/expect"
)

func inDir(dir string) *Config {
	c := Default()
	c.DataDir = dir
	return &c
}

func TestRacingStartsAgreeOnOwnerOnlyKeys(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "new", "data")
	starts := make([]*Config, 8)
	var wg sync.WaitGroup
	for i := range starts {
		starts[i] = inDir(dir)
		wg.Go(func() { expect.Same(t, "error", starts[i].EnsureKeys(), nil) })
	}
	wg.Wait()

	later := inDir(dir)
	expect.Same(t, "error", later.EnsureKeys(), nil)
	expect.Same(t, "key sizes", [2]int{len(later.AdminKey), len(later.EncryptionKey)}, [2]int{64, 32})
	for _, c := range starts {
		expect.Same(t, "keys", c, later)
	}
	expect.Same(t, "files", modes(t, dir), map[string]fs.FileMode{".": 0o700, AdminKeyFile: 0o600, EncryptionKeyFile: 0o600})
}

func TestKeysThatAreSetAreNotWrittenDown(t *testing.T) {
	c := mustLoad(t, "admin_key: "+sampleAdminKey+"\nencryption_key: "+sampleEncryptionKey)
	c.DataDir = filepath.Join(t.TempDir(), "data")
	expect.Same(t, "error", c.EnsureKeys(), nil)
	expect.Same(t, "admin_key", c.AdminKey, sampleAdminKey)
	expect.Same(t, "files", modes(t, c.DataDir), map[string]fs.FileMode{".": 0o700})
}

func TestLostOrDamagedEncryptionKeyIsNotReplaced(t *testing.T) {
	for file, want := range map[string]string{DatabaseFile: "restore encryption.key", EncryptionKeyFile: "damaged"} {
		dir := t.TempDir()
		if err := os.WriteFile(filepath.Join(dir, file), []byte("x"), 0o600); err != nil {
			t.Fatal(err)
		}
		before := modes(t, dir)
		wantError(t, inDir(dir).EnsureKeys(), want)
		expect.Same(t, "files", modes(t, dir), before)
	}
}

func modes(t *testing.T, dir string) map[string]fs.FileMode {
	t.Helper()
	found := map[string]fs.FileMode{}
	err := fs.WalkDir(os.DirFS(dir), ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		info, err := entry.Info()
		if err == nil {
			found[path] = info.Mode().Perm()
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return found
}
