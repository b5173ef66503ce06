// Package cli holds the commands that talk to an engine or to a merchant's
// handler, and the exit codes of the whole program.
package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/barid/barid/api/client"
	"github.com/barid/barid/cmd/barid/terminal"
)

// defaultURL is where barid serve listens unless told otherwise.
const defaultURL = "http://127.0.0.1:8080"

// showAliases are what other tools call show.
var showAliases = []string{"get", "retrieve"}

// AddCommands adds the commands to root. Requests to handlers carry userAgent,
// as the engine's do.
func AddCommands(root *cobra.Command, userAgent string) {
	AddGroup(root, "Use an engine (set BARID_URL and BARID_KEY):",
		publishCommand(), eventsCommand(), tailCommand(), resendCommand(), recoverCommand(), endpointsCommand(), keysCommand())
	AddGroup(root, "Build a handler:", listenCommand(userAgent), checkCommand(userAgent), signCommand(), verifyCommand())
}

// AddGroup adds commands to root, to be listed under a title in its help.
func AddGroup(root *cobra.Command, title string, commands ...*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: title, Title: title})
	for _, cmd := range commands {
		cmd.GroupID = title
		root.AddCommand(cmd)
	}
}

// A run is what one command works with.
type run struct {
	args []string
	api  *client.Client // nil in a command that needs no engine
	// out gets results, and notes gets progress and remarks, which scripts ignore.
	out, notes *terminal.Printer
	json       bool
	stdin      io.Reader
}

// An action is the body of a command.
type action func(ctx context.Context, r *run) error

// local gives cmd its action and the --json flag.
func local(cmd *cobra.Command, act action) *cobra.Command {
	asJSON := cmd.Flags().Bool("json", false, "print JSON, one object on each line")
	if cmd.Args == nil {
		cmd.Args = cobra.NoArgs
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		r := &run{
			args: args, json: *asJSON, stdin: cmd.InOrStdin(),
			out: terminal.New(cmd.OutOrStdout()), notes: terminal.New(cmd.ErrOrStderr()),
		}
		defer r.notes.EndProgress()
		return cmp.Or(act(cmd.Context(), r), r.out.Err())
	}
	return cmd
}

// remote is local for an action that calls the engine.
func remote(cmd *cobra.Command, act action) *cobra.Command {
	return local(cmd, func(ctx context.Context, r *run) (err error) {
		if r.api, err = connect(); err != nil {
			return err
		}
		return unreachable(act(ctx, r))
	})
}

// connect returns a client for the engine that the environment names.
func connect() (*client.Client, error) {
	key := os.Getenv("BARID_KEY")
	if key == "" {
		return nil, failf(exitDenied, "BARID_KEY is not set; for an embedded engine: export BARID_KEY=$(cat barid-data/admin.key)")
	}
	api, err := client.New(cmp.Or(os.Getenv("BARID_URL"), defaultURL), key)
	if err != nil {
		return nil, failf(exitBadInput, "%v; check BARID_URL and BARID_KEY", err)
	}
	return api, nil
}

// group returns a command that lists by itself, and has list and others below it.
func group(use, short string, list func() *cobra.Command, others ...*cobra.Command) *cobra.Command {
	cmd := list()
	cmd.Use, cmd.Short = use, short
	cmd.AddCommand(list())
	cmd.AddCommand(others...)
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		if len(args) == 0 {
			return nil
		}
		var names []string
		for _, below := range cmd.Commands() {
			names = append(names, below.Name())
		}
		return fmt.Errorf("unknown command %q; after %s comes one of %s", args[0], use, strings.Join(names, ", "))
	}
	return cmd
}
