package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/barid/barid/cmd/barid/demo"
	"github.com/barid/barid/cmd/barid/terminal"
)

func newDemoCommand() *cobra.Command {
	var listen string
	var once bool
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "See it work, with sample merchants and nothing to set up",
		Long: "Run an engine and sample merchants on loopback, and show a payment that is verified at once,\n" +
			"one that is retried and one that is resent. It reads no settings, and its data is removed when it ends.",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return runDemo(cmd, listen, once) },
	}
	cmd.Flags().StringVar(&listen, "listen", "127.0.0.1:0", "the engine's `address`; port 0 takes any free one")
	cmd.Flags().BoolVar(&once, "once", false, "exit after the tour")
	return cmd
}

func runDemo(cmd *cobra.Command, listen string, once bool) (err error) {
	dir, err := os.MkdirTemp("", "barid-demo-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	cfg, err := demo.Settings(dir, listen)
	if err != nil {
		return err
	}
	log := slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), &slog.HandlerOptions{Level: slog.LevelError}))

	ctx, stop := context.WithCancel(cmd.Context())
	defer stop()
	running, ctx := errgroup.WithContext(ctx)
	running.Go(func() error {
		return serve(ctx, cfg, roleAll, log, func(addr net.Addr) {
			running.Go(func() error {
				defer stop()
				return demo.Run(ctx, terminal.New(cmd.OutOrStdout()), urlOf(addr), cfg.AdminKey, once)
			})
		})
	})
	err = running.Wait()
	if refusal, ok := errors.AsType[*net.OpError](err); ok && refusal.Op == "listen" {
		return fmt.Errorf("%w; choose another address with --listen", refusal) // The demo reads no settings.
	}
	return err
}
