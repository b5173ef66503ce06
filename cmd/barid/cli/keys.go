package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/barid/barid/api/client"
	"github.com/barid/barid/webhook"
)

func keysCommand() *cobra.Command {
	return group("keys", "List, create and revoke API keys", listKeysCommand, createKeyCommand(), revokeKeyCommand())
}

func listKeysCommand() *cobra.Command {
	return remote(&cobra.Command{Use: "list", Short: "List API keys"}, func(ctx context.Context, r *run) error {
		header := []string{"ID", "ROLE", "ACCOUNT", "MODE", "CREATED", "NAME"}
		return printList(r, r.api.Keys(ctx), 0, header, func(k webhook.Key) []string {
			return []string{k.ID.String(), string(k.Role), string(k.Account), string(k.Mode), when(k.CreatedAt), k.Name}
		})
	})
}

func createKeyCommand() *cobra.Command {
	var wanted client.NewKey
	cmd := &cobra.Command{
		Use:     "create",
		Short:   "Create an API key, and print it once",
		Example: "  key=$(barid keys create --name checkout --role publisher --mode live)",
	}
	textFlag(cmd, &wanted.Name, "name", "who or what uses it, for the audit log")
	ChoiceFlag(cmd, &wanted.Role, "role", "what it may do",
		webhook.RoleAdmin, webhook.RolePublisher, webhook.RoleSupport, webhook.RoleMerchant, webhook.RoleMonitor)
	accountFlag(cmd, &wanted.Account, "confine it to this account")
	modeFlag(cmd, &wanted.Mode, "confine it to this mode")
	required(cmd, "name", "role")
	return remote(cmd, func(ctx context.Context, r *run) error {
		key, err := r.api.CreateKey(ctx, wanted)
		if err != nil {
			return err
		}
		if r.json {
			return r.out.JSON(key)
		}
		r.notes.Linef("Created %s. Keep the key now; it is not shown again.", key.ID)
		r.out.Linef("%s", key.Key)
		return nil
	})
}

func revokeKeyCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "revoke KEY_ID", Aliases: []string{"delete"}, Short: "Revoke an API key, and the sessions that came from it"}
	return remoteOn(cmd, func(ctx context.Context, r *run, id webhook.KeyID) error {
		if err := r.api.RevokeKey(ctx, id); err != nil {
			return err
		}
		r.notes.Linef("Revoked %s", id)
		return nil
	})
}
