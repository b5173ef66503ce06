//go:build soak

package faults

import (
	"net"
	"strings"
	"syscall"
	"testing"

	"github.com/barid/barid/e2e/testbed"
	"github.com/barid/barid/e2e/testbed/expect"
)

const masterName = "barid"

// A watchedRedis is the rig's Redis with a replica and three sentinels.
type watchedRedis struct {
	replica   *testbed.Redis
	sentinels [3]*testbed.Redis
}

func (w *watchedRedis) start(r *rig) {
	host, port, err := net.SplitHostPort(r.redis.Addr)
	expect.OK(r.t, err)
	r.tellRedis("CONFIG", "SET", "repl-diskless-sync-delay", "0")
	w.replica = testbed.NewRedis(r.t, "--replicaof", host, port)
	r.await("the replica to be in step", func() bool { return strings.Contains(r.tellRedis("INFO", "replication"), "state=online") })
	for i := range w.sentinels {
		w.sentinels[i] = testbed.NewSentinel(r.t, masterName, r.redis)
	}
	w.awaitAll(r, "the sentinels to find the replica and one another", "slaves=1,sentinels=3")
	r.settings["redis_url"] = "redis-sentinel://" + w.sentinels[0].Addr + "?master_name=" + masterName +
		"&addr=" + w.sentinels[1].Addr + "&addr=" + w.sentinels[2].Addr
}

func (w *watchedRedis) awaitAll(r *rig, what, text string) {
	for _, s := range w.sentinels {
		r.await(what, func() bool {
			info, err := s.Do("INFO", "sentinel")
			return err == nil && strings.Contains(info, text)
		})
	}
}

// The old master never comes back, so whatever arrives later went through the new one.
func TestSendingMovesToTheNewMasterAfterASentinelFailover(t *testing.T) {
	t.Parallel()
	for name, blow := range map[string]syscall.Signal{"killed": syscall.SIGKILL, "frozen": syscall.SIGSTOP} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var redis watchedRedis
			failover := fault{strike: func(r *rig) {
				r.dawdle()
				expect.OK(t, r.redis.Signal(blow))
				redis.awaitAll(r, "the replica to be promoted", "status=ok,address="+redis.replica.Addr)
			}}
			s := scenario{name: "Redis: Sentinel failover, the master " + name, fault: failover, plan: plan{load: stream, prepare: redis.start}}
			s.run(t, production)
		})
	}
}
