package store

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
)

// Backup makes the new, owner-only folder to, which can serve as a data_dir. It
// holds the SQLite database in o.DataDir as it is at one moment, and the files
// given by name. An engine may be running. The folder appears whole or not at all.
func Backup(ctx context.Context, o Options, to string, files map[string][]byte) error {
	to, err := filepath.Abs(to) // so that SQLite takes no name for a URI
	if err != nil {
		return err
	}
	if _, err := os.Lstat(to); err == nil {
		return fmt.Errorf("%s exists, and a backup replaces nothing; name a new folder", to)
	}
	draft, err := os.MkdirTemp(filepath.Dir(to), filepath.Base(to)+".partial-")
	if err != nil {
		return fmt.Errorf("make the backup's folder: %w", err)
	}
	defer os.RemoveAll(draft)

	for name, content := range files {
		if err := writePrivate(filepath.Join(draft, name), content); err != nil {
			return err
		}
	}
	if err := snapshot(ctx, o, filepath.Join(draft, sqliteFile)); err != nil {
		return err
	}
	if err := os.Rename(draft, to); err != nil {
		return err
	}
	return syncPath(filepath.Dir(to))
}

// snapshot copies the database in one read transaction, which delays no writer.
func snapshot(ctx context.Context, o Options, to string) error {
	// SQLite would let everyone read a file that it makes, and does not sync this one.
	if err := writePrivate(to, nil); err != nil {
		return err
	}
	err := withSealedFile(ctx, filepath.Join(o.DataDir, sqliteFile), o.EncryptionKey, sqlf(`VACUUM INTO $1`, to))
	if err != nil {
		return fmt.Errorf("copy the database in %s: %w", o.DataDir, err)
	}
	// Rekey may have run meanwhile, and it is the copy that the key must open.
	if err := withSealedFile(ctx, to, o.EncryptionKey); err != nil {
		return fmt.Errorf("read the copy: %w", err)
	}
	return syncPath(to)
}

// withSealedFile runs statements on a SQLite file if key opens its secrets.
// Unlike Open, it neither locks the folder nor migrates.
func withSealedFile(ctx context.Context, path string, key []byte, statements ...statement) (err error) {
	keys, err := newSealer(key)
	if err != nil {
		return err
	}
	conns, err := newSQLiteConns(sqliteURL(path)+"&mode=rw", 1)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, conns.db.Close()) }()

	var check []byte
	if err := conns.run(ctx, sqlf(`SELECT key_check FROM catalog`).into(&check)); err != nil {
		return err
	}
	if _, err := keys.open(0, check); err != nil {
		return err
	}
	return errors.Join(conns.run(ctx, statements...), ctx.Err()) // SQLite's own error hides an interrupt.
}

// writePrivate writes a durable, owner-only file.
func writePrivate(path string, content []byte) error {
	if err := os.WriteFile(path, content, 0o600); err != nil {
		return err
	}
	return errors.Join(syncPath(path), syncPath(filepath.Dir(path)))
}

func syncPath(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}
