package configs

import (
	"crypto/rand"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// The files in data_dir.
const (
	AdminKeyFile      = "admin.key"
	EncryptionKeyFile = "encryption.key"
	DatabaseFile      = "barid.db"
	// nextKeyFile exists only while a rekey is unfinished.
	nextKeyFile = "encryption.key.next"
)

const (
	keyBytes          = 32
	makeAdminKey      = "make one with `openssl rand -hex 32`"
	makeEncryptionKey = "make one with `openssl rand -base64 32`"
)

func parseAdminKey(text string) (string, error) {
	if len(text) < 32 || strings.ContainsFunc(text, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return "", errors.New("needs 32 or more printable ASCII characters and no spaces; " + makeAdminKey)
	}
	return text, nil
}

// parseEncryptionKey reads a key as the encryption_key setting spells it.
func parseEncryptionKey(text string) ([]byte, error) {
	key, err := base64.StdEncoding.DecodeString(text)
	if err != nil || len(key) != keyBytes {
		return nil, errors.New("must be the base64 of 32 bytes; " + makeEncryptionKey)
	}
	return key, nil
}

// EnsureKeys readies data_dir for the embedded set-up. Each key that is not
// set comes from its file there, which is made on first use. With Postgres it
// does nothing.
func (c *Config) EnsureKeys() (err error) {
	if c.DatabaseURL != "" {
		return nil
	}
	if err := os.MkdirAll(c.DataDir, 0o700); err != nil {
		return fmt.Errorf("data_dir: %w; choose a directory that this user can write", err)
	}
	if c.EncryptionKey == nil {
		folder := Folder(c.DataDir)
		if folder.holds(DatabaseFile) {
			// A new key could not open the secrets there, and would hide the loss.
			c.EncryptionKey, err = folder.EncryptionKey()
		} else {
			c.EncryptionKey, err = folder.ensureEncryptionKey(EncryptionKeyFile)
		}
		if err != nil {
			return err
		}
	}
	if c.AdminKey == "" {
		c.AdminKey, err = keyFrom(filepath.Join(c.DataDir, AdminKeyFile), hex.EncodeToString, parseAdminKey)
	}
	return err
}

// keyFrom reads a key file, first making it of random bytes if there is none.
func keyFrom[T any](path string, encode func([]byte) string, parse parser[T]) (key T, err error) {
	if !exists(path) {
		random := make([]byte, keyBytes)
		_, _ = rand.Read(random) // It never fails.
		if err := createOnce(path, encode(random)+"\n"); err != nil {
			return key, fmt.Errorf("create %s: %w", path, err)
		}
	}
	return readKey(path, parse)
}

func readKey[T any](path string, parse parser[T]) (key T, err error) {
	text, err := readFile(path)
	if err != nil {
		return key, err
	}
	if key, err = parse(strings.TrimSpace(string(text))); err != nil {
		return key, fmt.Errorf("%s is damaged; restore it from a backup (its content %w)", path, err)
	}
	return key, nil
}

// createOnce makes a durable, owner-only file that appears whole or not at
// all. When processes race, the first one's file stands.
func createOnce(path, text string) error {
	draft, err := os.CreateTemp(filepath.Dir(path), ".key-*")
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	_, err = draft.WriteString(text)
	if err := errors.Join(err, draft.Sync(), draft.Close()); err != nil {
		return err
	}
	if err := os.Link(draft.Name(), path); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return syncDir(filepath.Dir(path))
}

func syncDir(path string) error {
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return !errors.Is(err, fs.ErrNotExist)
}
