package configs

import (
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

// Folder is the data_dir of an embedded engine.
type Folder string

func (f Folder) path(name string) string { return filepath.Join(string(f), name) }
func (f Folder) holds(name string) bool  { return exists(f.path(name)) }

// RequireDatabase keeps a command that is given the wrong folder from
// succeeding on a new, empty database.
func (f Folder) RequireDatabase() error {
	if !f.holds(DatabaseFile) {
		return fmt.Errorf("%s holds no database; set data_dir (BARID_DATA_DIR) to the engine's folder", f)
	}
	return nil
}

// RequireOwner refuses a user, such as root, whose files the engine could not read.
func (f Folder) RequireOwner() error {
	info, err := os.Stat(f.path(DatabaseFile))
	if err != nil {
		return err
	}
	if owner := int(info.Sys().(*syscall.Stat_t).Uid); owner != os.Geteuid() {
		return fmt.Errorf("the database in %s belongs to another user; run this as that one, with sudo -u '#%d'", f, owner)
	}
	return nil
}

// EncryptionKey returns the key that is kept beside the database.
func (f Folder) EncryptionKey() ([]byte, error) {
	if f.holds(nextKeyFile) {
		return nil, fmt.Errorf("a change of the key in %s was interrupted; run barid rekey again to finish it, and delete no key file", f)
	}
	return f.readEncryptionKey()
}

func (f Folder) readEncryptionKey() ([]byte, error) {
	if !f.holds(EncryptionKeyFile) {
		return nil, fmt.Errorf("%s holds a database but not its key; restore %s or set encryption_key", f, EncryptionKeyFile)
	}
	return readKey(f.path(EncryptionKeyFile), parseEncryptionKey)
}

func (f Folder) ensureEncryptionKey(name string) ([]byte, error) {
	return keyFrom(f.path(name), base64.StdEncoding.EncodeToString, parseEncryptionKey)
}

// KeyFiles returns the content of each key file that the folder has, by name.
func (f Folder) KeyFiles() (files map[string][]byte, err error) {
	files = map[string][]byte{}
	for _, name := range []string{AdminKeyFile, EncryptionKeyFile} {
		if !f.holds(name) {
			continue
		}
		if files[name], err = readFile(f.path(name)); err != nil {
			return nil, err
		}
	}
	return files, nil
}

// PossibleKeys returns the folder's encryption key and, after an interrupted
// rekey, the next one. The database is sealed with one of them.
func (f Folder) PossibleKeys() ([][]byte, error) {
	key, err := f.readEncryptionKey()
	if err != nil || !f.holds(nextKeyFile) {
		return [][]byte{key}, err
	}
	next, err := readKey(f.path(nextKeyFile), parseEncryptionKey)
	return [][]byte{key, next}, err
}

// ReplaceKey has reseal change the database to a new key, and then keeps that
// in place of the old one. Both are on disk in between, so a crash loses
// neither, and the next call goes on with the same new key.
func (f Folder) ReplaceKey(reseal func(next []byte) error) error {
	next, err := f.ensureEncryptionKey(nextKeyFile)
	if err != nil {
		return err
	}
	if err := reseal(next); err != nil {
		return err
	}
	if err := os.Rename(f.path(nextKeyFile), f.path(EncryptionKeyFile)); err != nil {
		return err
	}
	return syncDir(string(f))
}

// ReadNewKey reads an encryption key from the operator's file. It refuses a
// pipe, which could hold the only copy.
func ReadNewKey(path string) ([]byte, error) {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is not a regular file; save the new key in one, so that it outlasts this command", path)
	}
	text, err := readFile(path)
	if err != nil {
		return nil, err
	}
	key, err := parseEncryptionKey(strings.TrimSpace(string(text)))
	if err != nil {
		return nil, fmt.Errorf("the content of %s %w", path, err)
	}
	return key, nil
}
