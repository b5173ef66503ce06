package cli

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/barid/barid/api/client"
	"github.com/barid/barid/cmd/barid/handler"
	"github.com/barid/barid/webhook"
)

const listenPoll = 200 * time.Millisecond

func listenCommand(userAgent string) *cobra.Command {
	// The endpoint exists only here, so that the engine's rules say what is forwarded.
	var endpoint webhook.Endpoint
	cmd := &cobra.Command{
		Use:   "listen",
		Short: "Forward an account's test-mode events to a local handler",
		Long: `Forward an account's test-mode events to a local handler.

It follows the account's feed from now, and signs each event with a throwaway
secret that it prints. It opens no port and creates no endpoint. Each event is
tried once, in order.`,
		Example: "  barid listen --account acct_1 --forward-to http://localhost:3000/webhooks",
	}
	accountFlag(cmd, &endpoint.Account, "the merchant's account")
	textFlag(cmd, &endpoint.URL, "forward-to", "the handler's URL")
	typesFlag(cmd, &endpoint.EventTypes, "only these types, such as 'payment.*,refund.created'")
	cmd.Flags().Var(cmd.Flag("event-types").Value, "events", "the Stripe CLI's name for --event-types")
	handlerAt := handlerFlags(cmd, userAgent)
	required(cmd, "account", "forward-to")
	return remote(cmd, func(ctx context.Context, r *run) error {
		h, err := handlerAt(endpoint.URL, webhook.NewSecret())
		if err != nil {
			return err
		}
		if endpoint.EventTypes == nil {
			endpoint.EventTypes = []webhook.TypePattern{"*"}
		}
		if h.Profile.Body == webhook.BodyPayload && slices.ContainsFunc(endpoint.EventTypes, webhook.TypePattern.Wildcard) {
			return failf(exitBadInput, "a bare payload does not say what it is, so the %s profile needs --event-types with no wildcard", h.Profile.Name)
		}
		feed := r.api.Feed(endpoint.Account, webhook.Test, client.Now)
		forwardNew := func() error {
			for event, err := range feed.Events(ctx) {
				if err == nil && endpoint.Subscribes(event.Type) && h.Profile.Carries(&endpoint, event.Type) {
					err = forward(ctx, r, h, &event)
				}
				if err != nil {
					return err
				}
			}
			return nil
		}
		// The first read fixes where "now" is: nothing after the greeting is missed.
		if err := forwardNew(); err != nil {
			return err
		}
		if err := greet(r, h, endpoint.Account); err != nil {
			return err
		}
		return r.follow(ctx, listenPoll, forwardNew)
	})
}

func greet(r *run, h handler.Handler, account webhook.AccountID) error {
	if r.json {
		return r.out.JSON(map[string]webhook.Secret{"secret": h.Secret})
	}
	r.out.Linef("Forwarding the test-mode events of %s to %s. Ctrl-C stops.", account, webhook.MaskURL(h.URL))
	r.out.Headingf("Signing secret: %s", h.Secret)
	return nil
}

func forward(ctx context.Context, r *run, h handler.Handler, event *webhook.Event) error {
	attempt, err := h.Post(ctx, event, time.Now())
	if err != nil {
		return err
	}
	if r.json {
		return r.out.JSON(struct {
			Event   webhook.EventID   `json:"event"`
			Type    webhook.EventType `json:"type"`
			Attempt webhook.Attempt   `json:"attempt"`
		}{event.ID, event.Type, attempt})
	}
	r.out.Attempt(fmt.Sprintf("%s  %s  %s", attempt.StartedAt.Format(time.TimeOnly), event.ID, event.Type), attempt)
	return nil
}
