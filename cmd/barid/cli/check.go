package cli

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/barid/barid/cmd/barid/check"
	"github.com/barid/barid/cmd/barid/terminal"
	"github.com/barid/barid/webhook"
)

var outcomeMarks = map[check.Outcome]terminal.Mark{
	check.Passed: terminal.Good, check.Warned: terminal.Warning, check.Failed: terminal.Bad, check.Skipped: terminal.Neutral,
}

func checkCommand(userAgent string) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "check URL",
		Short: "Test a handler with valid, repeated, forged and disordered events",
		Long: `Test a handler with valid, repeated, forged and disordered events.

The requests come from this machine, and need no engine. Each is a test-mode
event with the status "test", so none can be taken for a payment.`,
		Example:           "  barid check http://localhost:3000/webhooks --secret whsec_...",
		Args:              oneArg,
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	handlerAt := handlerFlags(cmd, userAgent)
	slow := 5 * time.Second
	durationFlag(cmd, &slow, "slow", "an answer that takes longer fails")
	return local(cmd, func(ctx context.Context, r *run) error {
		h, err := handlerAt(r.args[0], "")
		if err != nil {
			return err
		}
		if !r.json {
			r.out.Headingf("Checking %s with the %s profile", webhook.MaskURL(h.URL), h.Profile.Name)
		}
		failed := 0
		for result, err := range check.Run(ctx, h, slow) {
			if err != nil {
				return err
			}
			if result.Outcome == check.Failed {
				failed++
			}
			if !r.json {
				r.out.Markf(outcomeMarks[result.Outcome], "%s: %s. %s", result.Title, result.Outcome, result.Detail)
			} else if err := r.out.JSON(result); err != nil {
				return err
			}
		}
		if failed > 0 {
			return failf(exitFailed, "%s failed", terminal.Count(failed, "test", "tests"))
		}
		if !r.json {
			r.out.Linef("No test failed.")
		}
		return nil
	})
}
