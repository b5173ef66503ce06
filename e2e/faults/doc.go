// Package faults breaks a running Barid and checks that it keeps its promises.
//
// A rig runs the real binary under load while a fault strikes. What the
// publisher was told, what the merchants received and what the database says
// make up a run, and check judges every run by the same rules. docs/faults.md
// has the promises and the results.
package faults
