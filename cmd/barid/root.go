package main

import (
	"github.com/spf13/cobra"

	"github.com/barid/barid/cmd/barid/cli"
)

// newRootCommand returns the tree of commands. The context of each ends on
// SIGINT or SIGTERM.
func newRootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:     "barid",
		Short:   "Barid delivers signed webhooks to merchants, and keeps their history",
		Version: version(),
	}
	root.AddCommand(newVersionCommand())
	cli.AddGroup(root, "Run an engine:", newDemoCommand(), newServeCommand())
	cli.AddCommands(root, "Barid/"+version())
	cli.AddGroup(root, "Look after the database (with the settings of serve):", newBackupCommand(), newMoveCommand(), newRekeyCommand())
	return root
}
