// Barid delivers webhooks. This program is both the engine (barid serve) and
// its command-line client.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/barid/barid/cmd/barid/cli"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// The first signal asks for a graceful stop. A second one ends the process.
	context.AfterFunc(ctx, stop)
	os.Exit(cli.Execute(ctx, newRootCommand()))
}
