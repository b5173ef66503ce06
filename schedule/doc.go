// Package schedule is Barid's policy, with no I/O and no clock of its own:
// when a delivery is tried again, when an endpoint is disabled, and which
// delivery gets the next free socket.
package schedule
