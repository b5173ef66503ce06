package cli

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/barid/barid/webhook"
)

// waitFlag adds --wait, whose default outlasts an attempt that times out.
func waitFlag(cmd *cobra.Command) *time.Duration {
	wait := 45 * time.Second
	durationFlag(cmd, &wait, "wait", "how long to wait for the answer; 0s returns at once")
	return &wait
}

func resendCommand() *cobra.Command {
	var endpoint webhook.EndpointID
	var reason string
	cmd := &cobra.Command{
		Use:   "resend DELIVERY|EVENT",
		Short: "Send a delivery or an event again, and show the answer",
		Long: `Send a delivery or an event again, and show the answer.

An event goes to every endpoint that it has a delivery for, or only to --endpoint,
which need not have had it before. Each gets one attempt.`,
		Example:           "  barid resend dlv_0200000000000 --reason 'ticket 7781'",
		Args:              oneArg,
		ValidArgsFunction: completeEvents,
	}
	flagOf(cmd, &endpoint, "endpoint", "id", "send the event to this endpoint alone", parseID[webhook.EndpointID])
	completeFlag(cmd, "endpoint", completeEndpoints)
	reasonFlag(cmd, &reason)
	wait := waitFlag(cmd)
	return remote(cmd, func(ctx context.Context, r *run) error {
		if strings.HasPrefix(r.args[0], "evt_") {
			id, err := parseID[webhook.EventID](r.args[0])
			if err != nil {
				return err
			}
			made, err := resendEvent(ctx, r, id, endpoint, reason)
			return errors.Join(err, r.report(ctx, *wait, made...))
		}
		id, err := parseID[webhook.DeliveryID](r.args[0])
		if err != nil {
			return failf(exitBadInput, "%q is not the id of a delivery (dlv_…) or an event (evt_…); to look up a reference, use barid events find", r.args[0])
		}
		if endpoint != 0 {
			return failf(exitBadInput, "a delivery has its endpoint already; --endpoint goes with an event's id")
		}
		sibling, err := r.api.Resend(ctx, id, reason)
		if err != nil {
			return err
		}
		return r.report(ctx, *wait, sibling)
	})
}

// resendEvent returns the deliveries that it made, even if some endpoints were refused.
func resendEvent(ctx context.Context, r *run, id webhook.EventID, only webhook.EndpointID, reason string) ([]webhook.Delivery, error) {
	event, err := r.api.Event(ctx, id)
	if err != nil {
		return nil, err
	}
	var made []webhook.Delivery
	var refusals []error
	keep := func(delivery webhook.Delivery, err error) {
		if err != nil {
			refusals = append(refusals, err)
		} else {
			made = append(made, delivery)
		}
	}
	for _, deliveries := range byEndpoint(event.Deliveries) {
		if original := deliveries[0]; only == 0 || original.Endpoint == only {
			keep(r.api.Resend(ctx, original.ID, reason))
		}
	}
	if len(made)+len(refusals) == 0 {
		if only == 0 {
			return nil, failf(exitConflict, "%s went to no endpoint; name one with --endpoint", id)
		}
		keep(r.api.Send(ctx, id, only, reason))
	}
	return made, errors.Join(refusals...)
}

// report waits for deliveries of one attempt and prints them. It fails unless
// all succeeded, or there is no wait.
func (r *run) report(ctx context.Context, wait time.Duration, deliveries ...webhook.Delivery) error {
	patience, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	var outcome error
	for _, d := range deliveries {
		if wait > 0 {
			latest, err := r.api.Await(patience, d.ID)
			if err != nil && patience.Err() != nil {
				latest, err = r.api.Delivery(ctx, d.ID) // to say what it waits for
			}
			if err != nil {
				return err
			}
			d = latest
		}
		if r.json {
			if err := r.out.JSON(d); err != nil {
				return err
			}
		} else {
			printDelivery(r.out, d)
		}
		if wait > 0 && d.Status != webhook.Succeeded {
			outcome = failf(exitFailed, "%s was not delivered (%s)", d.ID, d.Status)
		}
	}
	return outcome
}
