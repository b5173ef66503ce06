package cli

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/barid/barid/webhook"
)

func endpointsCommand() *cobra.Command {
	cmd := group("endpoints", "List and manage merchants' endpoints", listEndpointsCommand,
		showEndpointCommand(), createEndpointCommand(), updateEndpointCommand(), deleteEndpointCommand(),
		enableCommand(), disableCommand(), rotateSecretCommand(), finishRotationCommand(), testEndpointCommand())
	cmd.SuggestFor = []string{"webhook_endpoints", "webhooks"}
	return cmd
}

func listEndpointsCommand() *cobra.Command {
	var account webhook.AccountID
	var mode webhook.Mode
	cmd := &cobra.Command{Use: "list", Short: "List endpoints"}
	accountFlag(cmd, &account, "only this account")
	modeFlag(cmd, &mode, "only this mode")
	limit := cmd.Flags().Uint("limit", 200, "how many at most; 0 for all")
	return remote(cmd, func(ctx context.Context, r *run) error {
		header := []string{"ID", "ACCOUNT", "MODE", "STATUS", "PROFILE", "EVENT TYPES", "URL"}
		return printList(r, r.api.Endpoints(ctx, account, mode), *limit, header, func(e webhook.Endpoint) []string {
			return []string{e.ID.String(), string(e.Account), string(e.Mode), statusText(e), string(e.Profile), strings.Join(texts(e.EventTypes), ","), e.URL}
		})
	})
}

func showEndpointCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "show ENDPOINT", Aliases: showAliases, Short: "Show an endpoint and its health"}
	return remoteOn(cmd, func(ctx context.Context, r *run, id webhook.EndpointID) error {
		return r.printEndpoint(r.api.Endpoint(ctx, id))
	})
}

func statusText(e webhook.Endpoint) string {
	switch {
	case e.Status == webhook.Disabled:
		return fmt.Sprintf("%s (%s)", e.Status, e.DisabledReason)
	case e.Health != nil && e.Health.FailingSince != nil:
		return fmt.Sprintf("%s (failing)", e.Status)
	default:
		return string(e.Status)
	}
}

// printEndpoint prints the result of a call that returns an endpoint.
func (r *run) printEndpoint(e webhook.Endpoint, err error) error {
	if err != nil {
		return err
	}
	if r.json {
		return r.out.JSON(e)
	}
	r.out.Headingf("%s  %s", e.ID, e.URL)
	fields := r.out.Table()
	fields.Field("Account", fmt.Sprintf("%s (%s)", e.Account, e.Mode))
	fields.Field("Status", statusText(e))
	fields.Field("Disabled", whenIfEver(e.DisabledAt))
	fields.Field("Description", e.Description)
	fields.Field("Profile", string(e.Profile))
	fields.Field("Event types", strings.Join(texts(e.EventTypes), ", "))
	fields.Field("Headers", strings.Join(e.HeaderNames, ", "))
	if e.MaxInFlight != nil {
		fields.Field("Max in flight", strconv.Itoa(*e.MaxInFlight))
	}
	if e.RateLimit != nil {
		fields.Field("Rate limit", fmt.Sprintf("%d a second", *e.RateLimit))
	}
	if h := e.Health; h != nil {
		backlog := fmt.Sprintf("%d pending", h.Backlog)
		if h.BacklogCapped {
			backlog = "over " + backlog
		}
		fields.Field("Last success", whenIfEver(h.LastSuccessAt))
		fields.Field("Failing since", whenIfEver(h.FailingSince))
		fields.Field("Last failure", h.LastMessage)
		fields.Field("Backlog", backlog)
		if h.NobodyTold {
			fields.Field("Mail", "nobody was told: the account has no members, or no SMTP server is set")
		}
	}
	fields.Field("Old secret until", whenIfEver(e.RotationEndsAt))
	fields.Field("Secret", string(e.Secret))
	fields.Flush()
	if e.Secret != "" {
		r.notes.Linef("Keep the secret now; it is not shown again.")
	}
	return nil
}
