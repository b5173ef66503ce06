package faults

import (
	"time"

	"github.com/barid/barid/e2e/testbed"
)

// timeout is delivery.timeout. It is short because scenarios wait out leases.
// Under the race detector, merchants on a busy machine miss two seconds in earnest.
var timeout = map[bool]time.Duration{false: 2 * time.Second, true: 4 * time.Second}[testbed.Race()]

var claimLease = timeout + 10*time.Second
