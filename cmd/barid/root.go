package main

import "github.com/spf13/cobra"

// newRootCommand returns the tree of commands. The context of each ends on
// SIGINT or SIGTERM.
func newRootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:           "barid",
		Short:         "Barid delivers signed webhooks to merchants, and keeps their history",
		Version:       version(),
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.AddCommand(newVersionCommand())
	return root
}
