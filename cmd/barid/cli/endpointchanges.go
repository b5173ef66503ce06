package cli

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/barid/barid/api/client"
	"github.com/barid/barid/webhook"
)

// changeFlags adds the flags for what can be set at creation and changed later.
func changeFlags(cmd *cobra.Command, change *client.EndpointChange) {
	text := func(text string) (*string, error) { return &text, nil }
	limit := func(text string) (*client.Limit, error) {
		n, err := strconv.ParseUint(text, 10, 31)
		if err != nil {
			return nil, errors.New("write a whole number, or 0 for no limit of the endpoint's own")
		}
		return new(client.Limit(n)), nil
	}
	flagOf(cmd, &change.URL, "url", "string", "where events are posted", text)
	typesFlag(cmd, &change.EventTypes, "the types that it takes, such as 'payment.*,refund.created'")
	flagOf(cmd, &change.Description, "description", "string", "a note for people", text)
	pairsFlag(cmd, &change.Headers, "header", ":", "a header for every request")
	flagOf(cmd, &change.MaxInFlight, "max-in-flight", "int", "requests at once; 0 for the engine's setting", limit)
	flagOf(cmd, &change.RateLimit, "rate-limit", "int", "requests a second; 0 for no limit", limit)
}

func createEndpointCommand() *cobra.Command {
	var account webhook.AccountID
	var wanted client.NewEndpoint
	given := client.EndpointChange{Description: new(string), MaxInFlight: new(client.Limit), RateLimit: new(client.Limit)}
	cmd := &cobra.Command{
		Use:     "create",
		Short:   "Create an endpoint, and print its secret once",
		Example: "  barid endpoints create --account acct_1 --mode test --url https://shop.example/webhooks",
	}
	accountFlag(cmd, &account, "the merchant's account")
	modeFlag(cmd, &wanted.Mode, "the mode of the events that it takes")
	changeFlags(cmd, &given)
	textFlag(cmd, &wanted.Profile, "profile", "xpay, qvard, standard or one from the engine's settings")
	textFlag(cmd, &wanted.Secret, "secret", "a secret brought from an earlier system")
	required(cmd, "account", "mode", "url")
	return remote(cmd, func(ctx context.Context, r *run) error {
		wanted.URL, wanted.Description = *given.URL, *given.Description
		wanted.EventTypes, wanted.Headers = given.EventTypes, given.Headers
		wanted.MaxInFlight, wanted.RateLimit = *given.MaxInFlight, *given.RateLimit
		return r.printEndpoint(r.api.CreateEndpoint(ctx, account, wanted))
	})
}

func updateEndpointCommand() *cobra.Command {
	var change client.EndpointChange
	cmd := &cobra.Command{
		Use:   "update ENDPOINT",
		Short: "Change an endpoint",
		Long:  "Change an endpoint. What has no flag stays. --header replaces all headers, and --header '' removes them.",
	}
	changeFlags(cmd, &change)
	cmd.MarkFlagsOneRequired("url", "event-types", "description", "header", "max-in-flight", "rate-limit")
	return remoteOn(cmd, func(ctx context.Context, r *run, id webhook.EndpointID) error {
		return r.printEndpoint(r.api.UpdateEndpoint(ctx, id, change))
	})
}

func deleteEndpointCommand() *cobra.Command {
	var yes bool
	cmd := &cobra.Command{Use: "delete ENDPOINT", Short: "Delete an endpoint and cancel its pending deliveries"}
	yesFlag(cmd, &yes)
	return remoteOn(cmd, func(ctx context.Context, r *run, id webhook.EndpointID) error {
		endpoint, err := r.api.Endpoint(ctx, id)
		if err != nil {
			return err
		}
		question := fmt.Sprintf("Delete the %s endpoint %s of %s?", endpoint.Mode, endpoint.URL, endpoint.Account)
		if err := r.confirm(ctx, yes, question); err != nil {
			return err
		}
		if err := r.api.DeleteEndpoint(ctx, id); err != nil {
			return err
		}
		r.notes.Linef("Deleted %s", id)
		return nil
	})
}

func enableCommand() *cobra.Command {
	var reason string
	cmd := &cobra.Command{Use: "enable ENDPOINT", Short: "Enable an endpoint; its waiting deliveries resume"}
	reasonFlag(cmd, &reason)
	return remoteOn(cmd, func(ctx context.Context, r *run, id webhook.EndpointID) error {
		return r.printEndpoint(r.api.EnableEndpoint(ctx, id, reason))
	})
}

func disableCommand() *cobra.Command {
	var reason string
	cmd := &cobra.Command{Use: "disable ENDPOINT", Short: "Stop automatic deliveries to an endpoint"}
	reasonFlag(cmd, &reason)
	block := cmd.Flags().Bool("block", false, "stop resends and tests too, until an admin enables it")
	return remoteOn(cmd, func(ctx context.Context, r *run, id webhook.EndpointID) error {
		return r.printEndpoint(r.api.DisableEndpoint(ctx, id, reason, *block))
	})
}

func rotateSecretCommand() *cobra.Command {
	overlap := 24 * time.Hour
	cmd := &cobra.Command{Use: "rotate-secret ENDPOINT", Short: "Give an endpoint a new secret, and print it once"}
	durationFlag(cmd, &overlap, "overlap", "how long the old secret still signs; 0s after a leak")
	return remoteOn(cmd, func(ctx context.Context, r *run, id webhook.EndpointID) error {
		return r.printEndpoint(r.api.RotateSecret(ctx, id, overlap))
	})
}

func finishRotationCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "finish-rotation ENDPOINT", Short: "Stop signing with the old secret now"}
	return remoteOn(cmd, func(ctx context.Context, r *run, id webhook.EndpointID) error {
		return r.printEndpoint(r.api.FinishRotation(ctx, id))
	})
}

func testEndpointCommand() *cobra.Command {
	var event webhook.TestEvent
	var payload string
	cmd := &cobra.Command{Use: "test ENDPOINT", Short: "Have the engine send a test event, and show the answer"}
	textFlag(cmd, &event.Type, "type", "the event's type; test mode only")
	textFlag(cmd, &payload, "payload", "a JSON object, or @FILE; test mode only")
	wait := waitFlag(cmd)
	return remoteOn(cmd, func(ctx context.Context, r *run, id webhook.EndpointID) (err error) {
		if event.Payload, err = r.payload(ctx, payload); err != nil {
			return err
		}
		delivery, err := r.api.TestEndpoint(ctx, id, event)
		if err != nil {
			return err
		}
		return r.report(ctx, *wait, delivery)
	})
}
