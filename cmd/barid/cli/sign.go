package cli

import (
	"context"
	"encoding/json"
	"time"

	"github.com/spf13/cobra"

	"github.com/barid/barid/webhook"
)

func signCommand() *cobra.Command {
	var id string
	at := time.Now()
	cmd := &cobra.Command{
		Use:     "sign [FILE]",
		Short:   "Print the signature headers for a body",
		Long:    "Print the signature headers for the exact bytes of a file or of standard input.",
		Example: `  printf '{"id":"1042"}' | barid sign --secret whsec_...`,
		Args:    cobra.MaximumNArgs(1),
	}
	signing := signingFlags(cmd)
	timeFlag(cmd, &at, "at", "the moment of signing, such as 1730000000 (default now)")
	textFlag(cmd, &id, "id", "the event id, which the standard profile signs (default the body's id)")
	return local(cmd, func(ctx context.Context, r *run) error {
		profile, secret, err := signing.resolve("")
		if err != nil {
			return err
		}
		body, err := r.readFile(ctx, r.fileArg())
		if err != nil {
			return err
		}
		if id == "" && profile.Scheme == webhook.SchemeStandard {
			var envelope struct{ ID string }
			if json.Unmarshal(body, &envelope) != nil || envelope.ID == "" {
				return failf(exitBadInput, "the standard profile signs the event's id, and the body has none; give --id")
			}
			id = envelope.ID
		}
		headers, err := profile.Sign(id, body, at, secret)
		if err != nil {
			return err
		}
		byName := map[string]string{}
		for _, header := range headers {
			if byName[header.Name] = header.Value; !r.json {
				r.out.Linef("%s: %s", header.Name, header.Value)
			}
		}
		if r.json {
			return r.out.JSON(byName)
		}
		return nil
	})
}
