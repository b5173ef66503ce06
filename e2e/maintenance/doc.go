// Package maintenance tests what an operator does with the real binary: backup,
// restore, the move to Postgres, a change of key, and monitoring.
package maintenance
