package faults

import (
	"fmt"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/barid/barid/e2e/testbed"
	"github.com/barid/barid/e2e/testbed/expect"
)

var (
	killPostgres   = fault{strike: (*rig).killPostgres, repeats: 1}
	freezePostgres = fault{strike: (*rig).freezePostgres, repeats: 1}
	cutSessions    = fault{strike: (*rig).cutSessions}

	losePublishReply = fault{strike: (*rig).losePublishReply}
	loseClaimReply   = fault{strike: func(r *rig) { r.cutOnce("a claim's reply", answersClaim) }}
	loseResultReply  = fault{strike: func(r *rig) { r.cutOnce("a result's reply", answersCommit) }}
	failResultWrite  = fault{strike: func(r *rig) { r.cutOnce("the write of a 200", writesSuccess) }}
)

func (r *rig) killPostgres() {
	r.dawdle()
	expect.OK(r.t, r.postgres.Kill())
	r.awaitRefusal()
	r.awaitDatabaseDown()
	expect.OK(r.t, r.postgres.Restart())
}

func (r *rig) freezePostgres() {
	r.dawdle()
	expect.OK(r.t, r.postgres.Signal(syscall.SIGSTOP))
	r.awaitRefusal()
	r.awaitDatabaseDown()
	expect.OK(r.t, r.postgres.Signal(syscall.SIGCONT))
}

func (r *rig) cutSessions() {
	for range kills {
		r.dawdle()
		r.await("sessions to cut", func() bool {
			cut, err := r.db.number(r.t.Context(), `SELECT count(pg_terminate_backend(pid)) FROM pg_stat_activity
				WHERE datname = current_database() AND backend_type = 'client backend' AND pid <> pg_backend_pid()`)
			return err == nil && cut > 0
		})
	}
}

// These tell Barid's writes apart on the wire. If the store comes to write
// otherwise they match nothing, and the fault fails for want of a blow.

// A publish is one round trip, so its reply comes after its commit.
func answersPublish(request, reply []byte) bool { return reply != nil && holds(request, payloadStart) }
func answersClaim(_, reply []byte) bool         { return holds(reply, "SET\x00") && holds(reply, "COMMIT\x00") }
func answersCommit(request, reply []byte) bool  { return reply != nil && holds(request, "commit\x00") }

// Only an attempt holds the URL, and only a failed one a message with its status.
func writesSuccess(request, reply []byte) bool {
	return reply == nil && holds(request, hookPath) && !holds(request, "503 ")
}

// cutOnce cuts the first connection to Postgres that carries matching bytes.
func (r *rig) cutOnce(what string, matches meddler) {
	var done atomic.Bool
	defer r.sqlTap.meddle(func(request, reply []byte) bool { return matches(request, reply) && !done.Swap(true) })()
	r.await("a chance to cut off "+what, done.Load)
}

func (r *rig) losePublishReply() {
	before := r.publisher.replayed.Load()
	r.cutOnce("a publish's reply", answersPublish)
	r.await("the publisher to be told of its first event", func() bool { return r.publisher.replayed.Load() > before })
}

// migrateTogether starts nodes on the empty database, and holds each back at
// the migration lock until all have come that far.
func (r *rig) migrateTogether() {
	const nodes = 3
	var come atomic.Int64
	together := make(chan struct{})
	open := sync.OnceFunc(func() { close(together) })
	defer r.sqlTap.meddle(func(request, reply []byte) bool {
		if reply == nil && holds(request, "pg_try_advisory_lock") {
			if come.Add(1) == nodes {
				open()
			}
			<-together
		}
		return false
	})()
	defer open()

	var starts errgroup.Group
	for range nodes {
		starts.Go(func() error {
			n, err := testbed.StartBarid(testbed.RoleAll, r.settings)
			if err != nil {
				return err
			}
			defer n.Close()
			return n.Stop()
		})
	}
	expect.OK(r.t, starts.Wait())
	if come.Load() < nodes {
		r.t.Fatal("the nodes did not meet at the migration lock")
	}
}

// skewClock restarts Postgres with its clock off from the nodes'. Go reads the
// time past libc, so libfaketime can shift Postgres but not Barid.
func (r *rig) skewClock(skew time.Duration) {
	offset := fmt.Sprintf("%+d", int64(skew.Seconds()))
	r.postgres.Env = []string{
		"LD_PRELOAD=" + r.tool("faketime", "-f", offset, "printenv", "LD_PRELOAD"),
		"FAKETIME=" + offset, "FAKETIME_DONT_FAKE_MONOTONIC=1",
	}
	expect.OK(r.t, r.postgres.Restart())
	var now time.Time
	expect.OK(r.t, r.db.QueryRowContext(r.t.Context(), `SELECT clock_timestamp()`).Scan(&now))
	if got := time.Until(now).Round(time.Hour); got != skew {
		r.t.Fatalf("the database's clock is off by %s, want %s", got, skew)
	}
	r.skew = skew
}
