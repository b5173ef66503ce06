package cli

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/barid/barid/api/client"
	"github.com/barid/barid/cmd/barid/terminal"
	"github.com/barid/barid/webhook"
)

const recoveryPoll = 250 * time.Millisecond

func recoverCommand() *cobra.Command {
	var plan client.RecoveryPlan
	var yes bool
	cmd := &cobra.Command{
		Use:   "recover ENDPOINT",
		Short: "Resend everything that an endpoint missed",
		Long: `Resend everything that an endpoint missed.

It counts the undelivered events, asks, starts the recovery and follows it. The
recovery runs in the engine, so it goes on if this command is interrupted.`,
		Example: "  barid recover ep_0200000000000 --since 3d --reason 'down all weekend'",
	}
	timeFlag(cmd, &plan.Since, "since", "the start of the range: 3d, 2026-05-01 or an RFC 3339 time")
	timeFlag(cmd, &plan.Until, "until", "the end of the range (default now)")
	cmd.Flags().BoolVar(&plan.Backfill, "backfill", false, "also send matching events that never had a delivery there")
	cmd.Flags().IntVar(&plan.Rate, "rate", 0, "resends a second (default 50, or the endpoint's limit)")
	reasonFlag(cmd, &plan.Reason)
	yesFlag(cmd, &yes)
	dryRun := cmd.Flags().Bool("dry-run", false, "only count the events")
	detach := cmd.Flags().Bool("detach", false, "return as soon as the recovery has started")
	required(cmd, "since")
	cmd.AddCommand(watchRecoveryCommand(), cancelRecoveryCommand())
	return remoteOn(cmd, func(ctx context.Context, r *run, id webhook.EndpointID) error {
		endpoint, err := r.api.Endpoint(ctx, id)
		if err != nil {
			return err
		}
		total, err := r.api.PreviewRecovery(ctx, id, plan)
		if err != nil {
			return err
		}
		finished := *dryRun || total == 0
		if finished && r.json {
			return r.out.JSON(map[string]int{"total": total})
		}
		preview := r.notes
		if finished {
			preview = r.out
		}
		preview.Linef("%s has missed %s since %s.", endpoint.URL, terminal.Count(total, "event", "events"), when(plan.Since))
		if finished {
			return nil
		}
		if endpoint.Status == webhook.Disabled {
			return failf(exitConflict, "the endpoint is disabled; first run: barid endpoints enable %s", id)
		}
		if err := r.confirm(ctx, yes, "Resend now?"); err != nil {
			return err
		}
		recovery, err := r.api.Recover(ctx, id, plan)
		if err != nil {
			return err
		}
		if *detach {
			return printRecovery(r, recovery)
		}
		return followRecovery(ctx, r, recovery.ID)
	})
}

func watchRecoveryCommand() *cobra.Command {
	return remoteOn(&cobra.Command{Use: "watch RECOVERY", Short: "Follow a recovery to its end"}, followRecovery)
}

func cancelRecoveryCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "cancel RECOVERY", Short: "End a recovery early"}
	return remoteOn(cmd, func(ctx context.Context, r *run, id webhook.RecoveryID) error {
		recovery, err := r.api.CancelRecovery(ctx, id)
		if err != nil {
			return err
		}
		return printRecovery(r, recovery)
	})
}

// followRecovery fails unless the recovery ends with everything delivered.
func followRecovery(ctx context.Context, r *run, id webhook.RecoveryID) error {
	for {
		recovery, err := r.api.Recovery(ctx, id)
		if err == nil && recovery.Status != webhook.RecoveryRunning {
			return endRecovery(r, recovery)
		}
		if err == nil {
			done := recovery.Succeeded + recovery.Failed
			r.notes.Progressf("%s %d of %d, %d failed", terminal.Bar(done, recovery.Total), done, recovery.Total, recovery.Failed)
			if sleep(ctx, recoveryPoll) {
				continue
			}
			err = ctx.Err()
		}
		if codeOf(err) != exitNotFound {
			r.notes.Linef("The recovery goes on in the engine. See barid recover watch %s, or barid recover cancel %[1]s", id)
		}
		return err
	}
}

func endRecovery(r *run, recovery webhook.Recovery) error {
	r.notes.EndProgress()
	if err := printRecovery(r, recovery); err != nil {
		return err
	}
	if recovery.Status == webhook.RecoveryFinished && recovery.Failed == 0 {
		return nil
	}
	return failf(exitFailed, "some events are still undelivered; see barid endpoints show %s, then recover again to send only those", recovery.Endpoint)
}

func printRecovery(r *run, recovery webhook.Recovery) error {
	if r.json {
		return r.out.JSON(recovery)
	}
	r.out.Linef("%s %s: %d of %d delivered, %d failed", recovery.ID, recovery.Status, recovery.Succeeded, recovery.Total, recovery.Failed)
	return nil
}
