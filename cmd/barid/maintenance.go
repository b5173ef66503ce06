package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/barid/barid/cmd/barid/terminal"
	"github.com/barid/barid/configs"
	"github.com/barid/barid/store"
)

// maintenance is what a command that works on the database itself has at hand.
type maintenance struct {
	configs.Config
	folder configs.Folder
	args   []string
	out    *terminal.Printer
}

// maintain gives cmd its action, and the settings that serve would have.
func maintain(cmd *cobra.Command, act func(maintenance, context.Context) error) *cobra.Command {
	file := cmd.Flags().String("config", "", "a YAML `file` of settings")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		cfg, err := configs.Load(*file)
		if err != nil {
			return err
		}
		return act(maintenance{cfg, configs.Folder(cfg.DataDir), args, terminal.New(cmd.OutOrStdout())}, cmd.Context())
	}
	return cmd
}

func newBackupCommand() *cobra.Command {
	return maintain(&cobra.Command{
		Use:   "backup FOLDER",
		Short: "Copy an embedded engine's data to a new folder, while it runs",
		Long: "Copy the database in data_dir, and the keys that are kept there, to a new folder. The engine may be running.\n" +
			"To restore, stop the engine and put a copy of that folder in place of the whole of data_dir.",
		Args: cobra.ExactArgs(1),
	}, maintenance.backup)
}

func (m maintenance) backup(ctx context.Context) (err error) {
	if m.DatabaseURL != "" {
		return errors.New("database_url is set, and this copies only SQLite; back up Postgres with its own tools, and keep encryption_key")
	}
	if err := m.folder.RequireDatabase(); err != nil {
		return err
	}
	key := m.EncryptionKey
	if key == nil {
		if key, err = m.folder.EncryptionKey(); err != nil {
			return err
		}
	}
	files, err := m.folder.KeyFiles()
	if err != nil {
		return err
	}
	if err := store.Backup(ctx, store.Options{DataDir: m.DataDir, EncryptionKey: key}, m.args[0], files); err != nil {
		return err
	}
	m.out.Linef("Backed up %s to %s.", m.DataDir, m.args[0])
	if m.EncryptionKey != nil {
		m.out.Linef("The backup cannot be restored without the encryption_key setting. Keep a copy of that.")
	}
	if files[configs.EncryptionKeyFile] != nil {
		m.out.Linef("The backup holds %s, which opens every secret in it. Keep it private.", configs.EncryptionKeyFile)
	}
	return nil
}

func newMoveCommand() *cobra.Command {
	return maintain(&cobra.Command{
		Use:   "move",
		Short: "Move a stopped embedded engine's data to Postgres",
		Long: "Copy everything in data_dir to the empty database at database_url, all or nothing.\n" +
			"Stop the engine, run this with the settings that the new engines will have, then start those.",
		Args: cobra.NoArgs,
	}, maintenance.move)
}

func (m maintenance) move(ctx context.Context) (err error) {
	if m.DatabaseURL == "" {
		return errors.New("database_url (BARID_DATABASE_URL) is not set; run this with the settings that the new engines will have")
	}
	if err := m.folder.RequireDatabase(); err != nil {
		return err
	}
	// The new settings may have the embedded engine's key, or another.
	keys := [][]byte{m.EncryptionKey}
	kept, missing := m.folder.EncryptionKey()
	if missing == nil {
		keys = append(keys, kept)
	}
	from, err := openWithAny(ctx, store.Options{DataDir: m.DataDir, Moving: true}, keys)
	if errors.Is(err, store.ErrWrongKey) {
		return errors.Join(fmt.Errorf("%s: %w", m.DataDir, err), missing)
	} else if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, from.Close()) }()
	files, err := m.folder.KeyFiles()
	if err != nil {
		return err
	}

	to, err := store.Open(ctx, store.Options{DatabaseURL: m.DatabaseURL, EncryptionKey: m.EncryptionKey})
	if err != nil {
		return fmt.Errorf("open Postgres: %w", err)
	}
	defer func() { err = errors.Join(err, to.Close()) }()
	moved, err := from.MoveTo(ctx, to)
	if err != nil {
		return err
	}
	m.out.Linef("Moved %s, %s and %s, %d of them pending.", terminal.Count(moved["endpoints"], "endpoint", "endpoints"),
		terminal.Count(moved["events"], "event", "events"), terminal.Count(moved["deliveries"], "delivery", "deliveries"), moved["pending"])
	m.out.Linef("Start the engines with these settings. %s keeps its data, but no engine will start on it.", m.DataDir)
	if old, ok := files[configs.AdminKeyFile]; ok && strings.TrimSpace(string(old)) != m.AdminKey {
		m.out.Linef("admin_key is not the one in %s, so whatever uses that one will be refused. Other API keys work as before.", configs.AdminKeyFile)
	}
	return nil
}

func newRekeyCommand() *cobra.Command {
	return maintain(&cobra.Command{
		Use:   "rekey [NEW_KEY_FILE]",
		Short: "Change the encryption key, while the engines are stopped",
		Long: "Seal every endpoint's secrets with a new encryption key. Merchants see no change.\n" +
			"If encryption_key is a setting, name a file that holds the new key, and change the setting afterwards.\n" +
			"If the key is kept in data_dir, name none: a new key is made there. If interrupted, run it again.",
		Args: cobra.MaximumNArgs(1),
	}, maintenance.rekey)
}

func (m maintenance) rekey(ctx context.Context) error {
	if m.DatabaseURL == "" {
		if err := m.folder.RequireDatabase(); err != nil {
			return err
		}
		if err := m.folder.RequireOwner(); err != nil {
			return err
		}
	}
	switch isSetting, named := m.EncryptionKey != nil, len(m.args) > 0; {
	case isSetting && named:
		return m.rekeySetting(ctx, m.args[0])
	case isSetting:
		return errors.New("encryption_key is a setting, so name a file that holds the new key; make one with `openssl rand -base64 32 > new.key`")
	case named:
		return errors.New("encryption_key is not set; set it to the present key, or name no file to have the key in data_dir replaced")
	default:
		return m.rekeyFolder(ctx)
	}
}

func (m maintenance) rekeySetting(ctx context.Context, file string) (err error) {
	next, err := configs.ReadNewKey(file)
	if err != nil {
		return err
	}
	if bytes.Equal(next, m.EncryptionKey) {
		return fmt.Errorf("%s holds the same key as encryption_key; leave the setting at the old key until this has run", file)
	}
	// The new key opens it if an earlier run committed and could not say so.
	db, err := openWithAny(ctx, store.Options{DatabaseURL: m.DatabaseURL, DataDir: m.DataDir}, [][]byte{m.EncryptionKey, next})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, db.Close()) }()
	endpoints, err := db.Rekey(ctx, next)
	if err != nil {
		return err
	}
	m.out.Linef("Sealed the secrets of %s with the new key.", terminal.Count(endpoints, "endpoint", "endpoints"))
	m.out.Linef("Set encryption_key to the content of %s, then start the engines. Earlier backups still need the old key.", file)
	return nil
}

func (m maintenance) rekeyFolder(ctx context.Context) (err error) {
	keys, err := m.folder.PossibleKeys()
	if err != nil {
		return err
	}
	// The open store locks the folder, so no engine starts between the two keys.
	db, err := openWithAny(ctx, store.Options{DataDir: m.DataDir}, keys)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, db.Close()) }()
	var endpoints int
	err = m.folder.ReplaceKey(func(next []byte) (err error) {
		endpoints, err = db.Rekey(ctx, next)
		return err
	})
	if err != nil {
		return err
	}
	m.out.Linef("Sealed the secrets of %s with a new key.", terminal.Count(endpoints, "endpoint", "endpoints"))
	m.out.Linef("It has replaced %s in %s. Start the engine, and make a new backup.", configs.EncryptionKeyFile, m.DataDir)
	return nil
}

// openWithAny opens the store with the first of the keys that fits.
func openWithAny(ctx context.Context, o store.Options, keys [][]byte) (db *store.Store, err error) {
	for _, o.EncryptionKey = range keys {
		if db, err = store.Open(ctx, o); !errors.Is(err, store.ErrWrongKey) {
			break
		}
	}
	return db, err
}
