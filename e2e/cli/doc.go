// Package cli tests the command line, the Go client and the manual's examples
// against the real binary.
package cli
