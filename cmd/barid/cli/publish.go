package cli

import (
	"context"
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/barid/barid/cmd/barid/terminal"
	"github.com/barid/barid/webhook"
)

func publishCommand() *cobra.Command {
	var event webhook.Publication
	var payload string
	cmd := &cobra.Command{
		Use:   "publish [FILE]",
		Short: "Publish one event from flags, or many from a file or standard input",
		Long: `Publish one event from flags, or many from a file or standard input.

The input is JSON Lines: each line is the body of a POST /v1/events. Events go
out in batches, in order, as they are read. A bad one is reported with its line
and does not stop the rest. Flags fill in the fields that an event leaves out.`,
		Example: `  barid publish --account acct_1 --mode test --type payment.succeeded \
      --reference order=1042 --payload '{"id":"pay_1","amount":25000}'
  barid publish events.jsonl --idempotency-key import-may
  export-payments | barid publish`,
		Args:       cobra.MaximumNArgs(1),
		SuggestFor: []string{"trigger", "send"},
	}
	accountFlag(cmd, &event.Account, "the merchant's account")
	modeFlag(cmd, &event.Mode, "the event's mode")
	textFlag(cmd, &event.Type, "type", "the event's type, such as payment.succeeded")
	textFlag(cmd, &payload, "payload", "a JSON object, or @FILE, or @- for standard input")
	pairsFlag(cmd, &event.References, "reference", "=", "a number by which support finds the event")
	textFlag(cmd, &event.APIVersion, "api-version", "for the envelope")
	textFlag(cmd, &event.IdempotencyKey, "idempotency-key", "makes the command safe to repeat; the Nth event of a file gets KEY:N unless it has its own")
	return remote(cmd, func(ctx context.Context, r *run) (err error) {
		switch single := cmd.Flags().Changed("payload"); {
		case single && len(r.args) > 0:
			return failf(exitBadInput, "give --payload for one event or a file of events, not both")
		case !single && len(r.args) == 0 && term.IsTerminal(int(os.Stdin.Fd())):
			return failf(exitBadInput, "nothing to publish; give --payload, name a file, or pipe JSON Lines in")
		case !single:
			return publishFile(ctx, r, event)
		}
		if event.Payload, err = r.payload(ctx, payload); err != nil {
			return err
		}
		receipt, err := r.api.Publish(ctx, event)
		if err != nil {
			return err
		}
		if r.json {
			return r.out.JSON(receipt)
		}
		printReceipt(r.out, receipt)
		return nil
	})
}

func printReceipt(out *terminal.Printer, receipt webhook.Receipt) {
	if receipt.Replayed {
		out.Linef("Already published as %s; nothing new is sent.", receipt.ID)
		return
	}
	out.Linef("Published %s", receipt.ID)
	for _, d := range receipt.Deliveries {
		out.Markf(terminal.Neutral, "%s to %s: %s", d.ID, d.Endpoint, d.Status)
	}
	if len(receipt.Deliveries) == 0 {
		out.Markf(terminal.Warning, "No endpoint of this account and mode takes this type.")
	}
}
