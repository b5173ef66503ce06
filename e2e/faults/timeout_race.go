//go:build race

package faults

import "time"

// timeout is longer under the race detector, whose merchants are slow enough
// on a busy machine to miss two seconds in earnest.
const timeout = 4 * time.Second
