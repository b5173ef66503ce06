package cli

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/barid/barid/api/client"
	"github.com/barid/barid/cmd/barid/terminal"
	"github.com/barid/barid/webhook"
)

func eventsCommand() *cobra.Command {
	return group("events", "List events, find one by its reference, and show its timeline",
		listEventsCommand, findEventsCommand(), showEventCommand(), resendCommand())
}

// scopeFlags adds the filters that every view of events has.
func scopeFlags(cmd *cobra.Command, filter *client.EventFilter) {
	accountFlag(cmd, &filter.Account, "only this account")
	modeFlag(cmd, &filter.Mode, "only this mode")
	textFlag(cmd, &filter.Type, "type", "only this type, or a prefix such as 'charge.*'")
}

func listEventsCommand() *cobra.Command {
	var filter client.EventFilter
	cmd := &cobra.Command{
		Use:     "list",
		Short:   "List events, newest first",
		Example: "  barid events --account acct_1 --undelivered --since 3d\n  barid events find 1042",
	}
	scopeFlags(cmd, &filter)
	textFlag(cmd, &filter.Reference, "reference", "only events with this reference value or payload id")
	timeFlag(cmd, &filter.Since, "since", "only events from then on: 3d, 2026-05-01 or an RFC 3339 time")
	timeFlag(cmd, &filter.Until, "until", "only events before then")
	cmd.Flags().BoolVar(&filter.Undelivered, "undelivered", false, "only events that an endpoint has yet to accept")
	limit := cmd.Flags().Uint("limit", 20, "how many at most; 0 for all")
	return remote(cmd, func(ctx context.Context, r *run) error {
		header := []string{"ID", "CREATED", "ACCOUNT", "TYPE", "VERDICT", "REFERENCES"}
		return printList(r, r.api.Events(ctx, filter), *limit, header, func(e webhook.Event) []string {
			return []string{e.ID.String(), when(e.CreatedAt), string(e.Account), string(e.Type), string(e.Verdict.State), referencesText(e.References)}
		})
	})
}

func findEventsCommand() *cobra.Command {
	const mostTimelines = 10
	var filter client.EventFilter
	cmd := &cobra.Command{
		Use:     "find REFERENCE",
		Short:   "Show the timelines of the events with a reference value or payload id",
		Example: "  barid events find 1042",
		Args:    oneArg,
	}
	scopeFlags(cmd, &filter)
	return remote(cmd, func(ctx context.Context, r *run) error {
		if filter.Reference = strings.TrimSpace(r.args[0]); filter.Reference == "" {
			return failf(exitBadInput, "the reference is empty")
		}
		found := 0
		for event, err := range r.api.Events(ctx, filter) {
			if err != nil {
				return err
			}
			if found++; found > mostTimelines {
				r.notes.Linef("These are the newest %d. For all: barid events --reference %q --limit 0", mostTimelines, filter.Reference)
				break
			}
			if found > 1 && !r.json {
				r.out.Blank()
			}
			if err := showEvent(ctx, r, event.ID); err != nil {
				return err
			}
		}
		if found == 0 {
			return failf(exitNotFound, "no event has %q as a reference or as its payload's id", filter.Reference)
		}
		return nil
	})
}

func showEventCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "show EVENT", Aliases: showAliases, Short: "Show an event's verdict, and every attempt at each endpoint"}
	payloadOnly := cmd.Flags().Bool("payload", false, "print only the payload, byte for byte")
	return remoteOn(cmd, func(ctx context.Context, r *run, id webhook.EventID) error {
		if !*payloadOnly {
			return showEvent(ctx, r, id)
		}
		event, err := r.api.Event(ctx, id)
		if err == nil {
			r.out.Payload(event.Payload)
		}
		return err
	})
}

func showEvent(ctx context.Context, r *run, id webhook.EventID) error {
	event, err := r.api.Event(ctx, id)
	if err != nil {
		return err
	}
	if r.json {
		return r.out.JSON(event)
	}
	r.out.Headingf("%s  %s", event.ID, event.Type)
	fields := r.out.Table()
	fields.Field("Account", fmt.Sprintf("%s (%s)", event.Account, event.Mode))
	fields.Field("Created", when(event.CreatedAt))
	fields.Field("References", referencesText(event.References))
	fields.Field("Verdict", fmt.Sprintf("%s: %s", event.Verdict.State, event.Verdict.Text))
	fields.Flush()
	for _, deliveries := range byEndpoint(event.Deliveries) {
		for _, delivery := range deliveries {
			r.out.Blank()
			printDelivery(r.out, delivery)
		}
	}
	return nil
}

// byEndpoint keeps each original delivery together with its resends, in their order.
func byEndpoint(deliveries []webhook.Delivery) [][]webhook.Delivery {
	var groups [][]webhook.Delivery
	place := map[webhook.EndpointID]int{}
	for _, d := range deliveries {
		if _, known := place[d.Endpoint]; !known {
			place[d.Endpoint], groups = len(groups), append(groups, nil)
		}
		groups[place[d.Endpoint]] = append(groups[place[d.Endpoint]], d)
	}
	return groups
}

func printDelivery(out *terminal.Printer, d webhook.Delivery) {
	status := string(d.Status)
	if d.CancelReason != "" {
		status += " (" + string(d.CancelReason) + ")"
	}
	out.Linef("%s  %s to %s: %s", d.ID, d.Kind, d.Endpoint, status)
	url := ""
	for _, attempt := range d.Attempts {
		if attempt.URL != url {
			url = attempt.URL
			out.Linef("    POST %s", url)
		}
		out.Attempt(fmt.Sprintf("%s  attempt %d", when(attempt.StartedAt), attempt.Number), attempt)
		if body := strings.TrimSpace(attempt.ResponseBody); body != "" && !attempt.Succeeded() {
			out.Linef("      It said: %.160s", body)
		}
	}
	switch {
	case d.Status != webhook.Pending:
	case d.WaitingFor == webhook.WaitSchedule && d.NextAttemptAt != nil:
		out.Markf(terminal.Neutral, "%s  attempt %d is due", when(*d.NextAttemptAt), d.AttemptCount+1)
	default:
		out.Markf(terminal.Neutral, "attempt %d waits for %s", d.AttemptCount+1, cmp.Or(waitWords[d.WaitingFor], "its turn"))
	}
}

var waitWords = map[webhook.Wait]string{
	webhook.WaitResume:    "sending to be resumed",
	webhook.WaitEnable:    "the endpoint to be enabled",
	webhook.WaitRateLimit: "the rate limit",
	webhook.WaitSlot:      "a free slot",
	webhook.WaitResponse:  "the response",
}
