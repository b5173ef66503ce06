//go:build !race

package faults

import "time"

// timeout is delivery.timeout. It is short because scenarios wait out leases.
const timeout = 2 * time.Second
