package testbed

import (
	"fmt"
	"testing"
	"time"

	"github.com/barid/barid/e2e/testbed/expect"
)

// Patience bounds every wait that names no bound of its own. It is long
// because it only matters when a test is about to fail on a busy machine.
const Patience = 90 * time.Second

// Poll returns once done reports true, or fails after limit. what completes
// the sentence "waited for ...".
func Poll(limit time.Duration, what string, done func() bool) error {
	deadline := time.Now().Add(limit)
	for pause := 5 * time.Millisecond; !done(); pause = min(2*pause, 200*time.Millisecond) {
		if time.Now().After(deadline) {
			return fmt.Errorf("waited %s for %s", limit, what)
		}
		time.Sleep(pause)
	}
	return nil
}

// Eventually fails the test unless done reports true within [Patience].
func Eventually(t testing.TB, what string, done func() bool) {
	t.Helper()
	expect.OK(t, Poll(Patience, what, done))
}
