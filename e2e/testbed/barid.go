package testbed

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/barid/barid/e2e/testbed/expect"
)

// The keys that [Embedded] and [Production] set.
const (
	AdminKey      = "testbed-admin-key-0123456789abcdef"
	EncryptionKey = "dGVzdGJlZC1lbmNyeXB0aW9uLWtleS0zMi1ieXRlcyE="
)

// Role is the value of `barid serve --role`.
type Role string

// The roles of a barid process.
const (
	RoleAll    Role = "all"
	RoleAPI    Role = "api"
	RoleWorker Role = "worker"
)

// Settings maps keys as the manual spells them, such as "delivery.timeout", to
// values. A process gets them as environment variables.
type Settings map[string]string

// Base returns what every set-up shares: any free port, known keys, and leave
// to deliver to loopback.
func Base() Settings {
	return Settings{
		"listen":                  "127.0.0.1:0",
		"admin_key":               AdminKey,
		"encryption_key":          EncryptionKey,
		"delivery.allow_networks": "127.0.0.0/8",
	}
}

// Embedded returns the settings for SQLite in a new directory.
func Embedded(t testing.TB) Settings {
	t.Helper()
	return Base().With(Settings{"data_dir": filepath.Join(t.TempDir(), "data")})
}

// Production returns the settings for a new [Database] and a new Redis.
func Production(t testing.TB) Settings {
	t.Helper()
	return Base().With(Settings{"database_url": Database(t), "redis_url": NewRedis(t).URL()})
}

// With returns a copy of s with changes laid over it. An empty value unsets.
func (s Settings) With(changes Settings) Settings {
	merged := Settings{}
	maps.Copy(merged, s)
	maps.Copy(merged, changes)
	maps.DeleteFunc(merged, func(_, value string) bool { return value == "" })
	return merged
}

// Environ returns our environment with s in place of its BARID_ variables. A
// key in upper case, such as SSL_CERT_FILE, is passed as it is.
func (s Settings) Environ() []string {
	env := slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "BARID_") })
	env = append(env, "GORACE=atexit_sleep_ms=0") // by default a -race binary lingers for a second
	for key, value := range s {
		if upper := strings.ToUpper(key); upper != key {
			key = "BARID_" + strings.ReplaceAll(upper, ".", "_")
		}
		env = append(env, key+"="+value)
	}
	return env
}

// Binary returns the path of the real barid program. It is built on first use,
// with the race detector if this program has it.
func Binary() (string, error) { return binary() }

// Race reports whether this program has the race detector.
func Race() bool {
	info, ok := debug.ReadBuildInfo()
	return ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}

// UseBinary makes path the program that is run, in place of a fresh build.
// Call it before any start.
func UseBinary(path string) { binary = func() (string, error) { return path, nil } }

var binary = sync.OnceValues(func() (string, error) {
	dir, _, err := scratch("build")
	if err != nil {
		return "", err
	}
	path := filepath.Join(dir, "barid")
	// Leaving out DWARF halves the time to link. Stack traces do not need it.
	build := exec.Command("go", "build", fmt.Sprint("-race=", Race()), "-buildvcs=false", "-ldflags=-w",
		"-o", path, "github.com/barid/barid/cmd/barid")
	if out, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("build barid: %w\n%s", err, out)
	}
	return path, nil
})

// Command prepares any barid command line, to be killed when the test ends.
func Command(t testing.TB, settings Settings, args ...string) *exec.Cmd {
	t.Helper()
	path, err := Binary()
	expect.OK(t, err)
	cmd := exec.CommandContext(t.Context(), path, args...)
	cmd.Env = settings.Environ()
	return cmd
}

// Barid is a running `barid serve`. Only one goroutine may kill, stop or
// restart it, and none may use it during a restart.
type Barid struct {
	Addr string // host:port, the same after a restart

	settings Settings
	args     []string
	dir      string
	remove   func()
	proc     *process
	earlier  string // the output of the runs before the last restart
}

// StartBarid runs `barid serve` with any extra arguments and returns once it
// listens. If it exits instead, the error holds its output.
func StartBarid(role Role, settings Settings, args ...string) (*Barid, error) {
	b := &Barid{settings: settings, args: append([]string{"serve", "--role", string(role)}, args...)}
	if settings["listen"] == Base()["listen"] {
		// A port of the kernel's choice might be taken during a restart.
		addr, err := FreeAddr()
		if err != nil {
			return nil, err
		}
		b.settings = settings.With(Settings{"listen": addr})
	}
	var err error
	if b.dir, b.remove, err = scratch("serve"); err != nil {
		return nil, err
	}
	if err := b.launch(); err != nil {
		b.remove()
		return nil, err
	}
	return b, nil
}

// NewBarid is [StartBarid] for the length of a test. A data race or a panic in
// the process fails the test, and a failed test shows the end of the log.
func NewBarid(t testing.TB, role Role, settings Settings, args ...string) *Barid {
	t.Helper()
	b, err := StartBarid(role, settings, args...)
	expect.OK(t, err)
	t.Cleanup(func() {
		b.Kill()
		if err := b.Crash(); err != nil {
			t.Error(err)
		}
		if t.Failed() {
			logs := b.Logs()
			t.Logf("the log of barid %s ends:\n%s", role, logs[max(0, len(logs)-3000):])
		}
		b.Close()
	})
	return b
}

// URL is the root of the process's HTTP server, with no trailing slash.
func (b *Barid) URL() string { return "http://" + b.Addr }

// PID is the id of the process.
func (b *Barid) PID() int { return b.proc.pid() }

// Logs returns all that the process has written, across restarts.
func (b *Barid) Logs() string { return b.earlier + b.proc.output() }

// Crash returns the first data race or panic in the logs, if there is one.
func (b *Barid) Crash() error {
	logs := b.Logs()
	for _, mark := range []string{"WARNING: DATA RACE", "\npanic: ", "\nfatal error: ", "panic serving"} {
		if at := strings.Index(logs, mark); at >= 0 {
			return fmt.Errorf("barid %s:\n%.8000s", b.args, logs[at:])
		}
	}
	return nil
}

// Signal sends sig to the process. SIGSTOP freezes it and SIGCONT thaws it.
func (b *Barid) Signal(sig syscall.Signal) error { return b.proc.cmd.Process.Signal(sig) }

// Wait waits for the process to exit, and returns nil if its status was 0.
func (b *Barid) Wait() error { return b.proc.wait() }

// Stop sends SIGTERM and then is [Barid.Wait].
func (b *Barid) Stop() error { return b.proc.stop(syscall.SIGTERM) }

// Kill is kill -9.
func (b *Barid) Kill() { b.proc.kill() }

// Restart kills the process if it is running, and starts it again.
func (b *Barid) Restart() error {
	b.Kill()
	return b.launch()
}

// Close kills the process if it is running, and removes its log.
func (b *Barid) Close() {
	b.Kill()
	b.remove()
}

func (b *Barid) launch() error {
	path, err := Binary()
	if err != nil {
		return err
	}
	cmd := exec.Command(path, b.args...)
	cmd.Dir = b.dir // so that a default data_dir is thrown away too
	cmd.Env = b.settings.Environ()
	proc, err := start(cmd, b.dir, "KILL")
	if err != nil {
		return err
	}
	if b.proc != nil {
		b.earlier = b.Logs()
	}
	b.proc = proc
	if err := proc.await(`"msg":"listening"`); err != nil {
		return err
	}
	for line := range strings.Lines(proc.output()) {
		var entry struct{ Msg, Addr string }
		if json.Unmarshal([]byte(line), &entry) == nil && entry.Msg == "listening" {
			b.Addr = entry.Addr
			return nil
		}
	}
	proc.kill()
	return errors.New("barid logged no address:\n" + proc.output())
}
