// Package queue carries tasks from the scheduler to the workers, and hints
// back. Nothing in it needs to survive: a message may be lost, repeated or
// late, and SQL decides what it is worth.
package queue

import (
	"context"

	"github.com/barid/barid/store"
)

// consumers is how many tasks one worker takes at a time. Taking a task only
// starts its attempts, so few are needed.
const consumers = 4

// Queue is Local or Redis.
type Queue interface {
	// Enqueue hands a task to any one worker. After an error it may still arrive.
	Enqueue(ctx context.Context, task store.Task) error
	// Consume calls take for tasks until ctx ends, and returns when take has.
	Consume(ctx context.Context, take func(store.Task)) error
	// Hint sends a hint to the process that is listening, if any.
	Hint(ctx context.Context, hint store.Hint) error
	// Listen calls hear for other processes' hints until ctx ends.
	Listen(ctx context.Context, hear func(store.Hint))
	// Check returns nil if tasks can be enqueued.
	Check(ctx context.Context) error
	Close() error
}
