package testbed

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/barid/barid/e2e/testbed/expect"
)

const redisConfig = "redis.conf"

// Redis is a redis-server that, unless told otherwise, persists nothing.
type Redis struct {
	Addr string // host:port, the same after a restart

	dir    string
	remove func()
	ready  string // what it logs once it is of use
	args   []string
	proc   *process
}

// StartRedis starts a server with extra arguments such as "--appendonly", "yes".
func StartRedis(args ...string) (*Redis, error) {
	return startRedis("save \"\"\n", "Ready to accept connections", args)
}

func startRedis(config, ready string, args []string) (*Redis, error) {
	r := &Redis{ready: ready, args: args}
	var err error
	if r.Addr, err = FreeAddr(); err != nil {
		return nil, err
	}
	if r.dir, r.remove, err = scratch("redis"); err != nil {
		return nil, err
	}
	if err = os.WriteFile(filepath.Join(r.dir, redisConfig), []byte(config), 0o600); err == nil {
		err = r.launch()
	}
	if err != nil {
		r.remove()
		return nil, err
	}
	return r, nil
}

// NewRedis is [StartRedis] for the length of a test.
func NewRedis(t testing.TB, args ...string) *Redis {
	t.Helper()
	r, err := StartRedis(args...)
	expect.OK(t, err)
	t.Cleanup(r.Stop)
	return r
}

// NewSentinel starts a sentinel that watches master under a name. Two must
// agree that the master has been down for two seconds before a failover.
func NewSentinel(t testing.TB, name string, master *Redis) *Redis {
	t.Helper()
	config := fmt.Sprintf(`sentinel monitor %[1]s 127.0.0.1 %[2]s 2
sentinel down-after-milliseconds %[1]s 2000
sentinel failover-timeout %[1]s 5000
`, name, port(master.Addr))
	r, err := startRedis(config, "+monitor", []string{"--sentinel"})
	expect.OK(t, err)
	t.Cleanup(r.Stop)
	return r
}

// URL is the value for the redis_url setting.
func (r *Redis) URL() string { return "redis://" + r.Addr }

// PID is the id of the server's process.
func (r *Redis) PID() int { return r.proc.pid() }

// Do runs one command, such as "FLUSHALL", and returns the reply as redis-cli
// prints it.
func (r *Redis) Do(command ...string) (string, error) {
	out, err := exec.Command("redis-cli", append([]string{"-e", "-u", r.URL()}, command...)...).CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("redis-cli %s: %w: %s", command, err, out)
	}
	return strings.TrimSpace(string(out)), nil
}

// Signal sends sig to the server. SIGSTOP freezes it and SIGCONT thaws it.
func (r *Redis) Signal(sig syscall.Signal) error { return r.proc.cmd.Process.Signal(sig) }

// Kill is kill -9.
func (r *Redis) Kill() { r.proc.kill() }

// Restart kills the server if it is running and starts it on the same address
// and directory.
func (r *Redis) Restart() error {
	r.Kill()
	return r.launch()
}

// Stop ends the server and removes its files.
func (r *Redis) Stop() {
	r.Kill()
	r.remove()
}

func (r *Redis) launch() error {
	args := []string{filepath.Join(r.dir, redisConfig), "--bind", "127.0.0.1", "--port", port(r.Addr), "--dir", r.dir}
	proc, err := start(exec.Command("redis-server", append(args, r.args...)...), r.dir, "KILL")
	if err != nil {
		return fmt.Errorf("%w: install Redis, or run `make deps`", err)
	}
	r.proc = proc
	return proc.await(r.ready)
}
