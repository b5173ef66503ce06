package cli

import (
	"context"
	"time"

	"github.com/barid/barid/api/client"
)

// follow calls poll at intervals until ctx ends, which is how such a command
// is meant to stop. It outlasts an engine that is away for a while.
func (r *run) follow(ctx context.Context, interval time.Duration, poll func() error) error {
	for away := false; sleep(ctx, interval) && r.out.Err() == nil; {
		err := poll()
		switch {
		case ctx.Err() != nil:
		case err != nil && !client.Temporary(err):
			return err
		case err != nil && !away:
			r.notes.Linef("Lost the engine, and will keep trying: %v", err)
		case err == nil && away:
			r.notes.Linef("The engine is back.")
		}
		away = err != nil
	}
	return nil
}
