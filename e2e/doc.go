// Package e2e tests the real barid binary from outside, as a publisher, a
// merchant and a support agent meet it. Nearly every test runs on both
// set-ups: embedded, and Postgres and Redis with one API process and two workers.
package e2e
