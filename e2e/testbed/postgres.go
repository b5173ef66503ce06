package testbed

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/barid/barid/e2e/testbed/expect"
)

// Postgres is a server with a cluster of its own. Its superuser, barid, needs
// no password.
type Postgres struct {
	Addr string   // host:port, the same after a restart
	Env  []string // added to the server's environment from the next restart on

	bin       string
	dir       string
	remove    func()
	owner     *syscall.Credential
	settings  []string
	proc      *process
	databases atomic.Int64
}

// StartPostgres starts a server with Postgres's own defaults, durability
// included, changed only by settings such as "max_connections=200".
func StartPostgres(settings ...string) (*Postgres, error) {
	p := &Postgres{settings: settings}
	var err error
	if p.bin, err = postgresBin(); err != nil {
		return nil, err
	}
	if p.dir, p.remove, err = scratch("postgres"); err != nil {
		return nil, err
	}
	if err := p.create(); err != nil {
		p.remove()
		return nil, err
	}
	return p, nil
}

// startQuickPostgres skips fsync, which only a crash of the whole machine
// would notice: commits still survive [Postgres.Kill].
func startQuickPostgres(settings ...string) (*Postgres, error) {
	return StartPostgres(append([]string{"fsync=off", "max_connections=500"}, settings...)...)
}

// NewPostgres starts a server for a test that will kill or freeze it. Other
// tests should use [Database].
func NewPostgres(t testing.TB, settings ...string) *Postgres {
	t.Helper()
	p, err := startQuickPostgres(settings...)
	expect.OK(t, err)
	t.Cleanup(p.Stop)
	return p
}

var sharedPostgres = sync.OnceValues(func() (*Postgres, error) { return startQuickPostgres() })

// CreateDatabase returns the URL of an empty database on a server that all
// tests in this process share.
func CreateDatabase() (string, error) {
	p, err := sharedPostgres()
	if err != nil {
		return "", err
	}
	return p.NewDatabase()
}

// Database is [CreateDatabase] for a test.
func Database(t testing.TB) string {
	t.Helper()
	url, err := CreateDatabase()
	expect.OK(t, err)
	return url
}

// NewDatabase creates an empty database and returns its URL.
func (p *Postgres) NewDatabase() (string, error) {
	name := fmt.Sprint("barid_", p.databases.Add(1))
	if err := p.exec("CREATE DATABASE " + name); err != nil {
		return "", err
	}
	return p.url(name), nil
}

// PIDs lists the server's processes, the postmaster first.
func (p *Postgres) PIDs() ([]int, error) {
	out, err := exec.Command("pgrep", "-P", strconv.Itoa(p.proc.pid())).Output()
	if err != nil {
		return nil, fmt.Errorf("list the children of postgres: pgrep: %w", err)
	}
	pids := []int{p.proc.pid()}
	for field := range strings.FieldsSeq(string(out)) {
		pid, err := strconv.Atoi(field)
		if err != nil {
			return nil, err
		}
		pids = append(pids, pid)
	}
	return pids, nil
}

// Signal sends SIGSTOP, SIGCONT or SIGKILL to all of the server's processes.
// SIGSTOP freezes it with its connections open, and SIGCONT thaws it.
func (p *Postgres) Signal(sig syscall.Signal) error {
	// A postmaster that ran on could fork a backend that the list lacks.
	if err := p.proc.cmd.Process.Signal(syscall.SIGSTOP); err != nil {
		return err
	}
	pids, err := p.PIDs()
	for _, pid := range pids {
		if e := syscall.Kill(pid, sig); !errors.Is(e, syscall.ESRCH) {
			err = errors.Join(err, e)
		}
	}
	return err
}

// Kill is kill -9 of all of the server's processes. Its data stays.
func (p *Postgres) Kill() error {
	if !p.proc.running() {
		return nil
	}
	err := p.Signal(syscall.SIGKILL)
	p.proc.kill()
	return err
}

// Restart kills the server if it is running and starts it on the same address
// and data. It returns when crash recovery is over.
func (p *Postgres) Restart() error {
	err := p.Kill()
	if err != nil {
		return err
	}
	// Postgres refuses to start until the last old backend has died.
	timeout := Poll(Patience, "the old backends to die", func() bool {
		err = p.launch()
		return err == nil || !strings.Contains(err.Error(), "pre-existing shared memory")
	})
	return errors.Join(timeout, err)
}

// Stop ends the server and removes its data.
func (p *Postgres) Stop() {
	_ = p.proc.stop(syscall.SIGQUIT) // unlike SIGKILL, this frees its shared memory
	p.remove()
}

func (p *Postgres) create() (err error) {
	if p.owner, err = disown(p.dir); err != nil {
		return err
	}
	initdb := p.command("initdb", "--username=barid", "--auth=trust", "--encoding=UTF8", "--locale=C", "--no-sync")
	if out, err := initdb.CombinedOutput(); err != nil {
		return fmt.Errorf("initdb: %w\n%s", err, out)
	}
	if p.Addr, err = FreeAddr(); err != nil {
		return err
	}
	return p.launch()
}

func (p *Postgres) launch() error {
	args := []string{"-h", "127.0.0.1", "-p", port(p.Addr), "-c", "unix_socket_directories="}
	for _, setting := range p.settings {
		args = append(args, "-c", setting)
	}
	proc, err := start(p.command("postgres", args...), p.dir, "QUIT")
	if err != nil {
		return err
	}
	p.proc = proc
	return proc.await("ready to accept connections")
}

func (p *Postgres) command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(filepath.Join(p.bin, program), append([]string{"-D", "data"}, args...)...)
	cmd.Dir = p.dir
	cmd.Env = slices.Concat(os.Environ(), []string{"LC_ALL=C"}, p.Env)
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: p.owner}
	return cmd
}

func (p *Postgres) url(database string) string {
	return "postgres://barid@" + p.Addr + "/" + database + "?sslmode=disable"
}

func (p *Postgres) exec(sql string) error {
	ctx, cancel := context.WithTimeout(context.Background(), Patience)
	defer cancel()
	conn, err := pgx.Connect(ctx, p.url("postgres"))
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	_, err = conn.Exec(ctx, sql)
	return err
}

// postgresBin finds the server's programs, which Debian keeps off PATH.
func postgresBin() (string, error) {
	if path, err := exec.LookPath("initdb"); err == nil {
		return filepath.Dir(path), nil
	}
	if found, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb"); len(found) > 0 {
		return filepath.Dir(found[len(found)-1]), nil
	}
	return "", errors.New("initdb is not on PATH: install PostgreSQL, or run `make deps`")
}

// disown gives dir to the user nobody when we are root, as whom Postgres will
// not run, and returns that user's credential. Otherwise it returns nil.
func disown(dir string) (*syscall.Credential, error) {
	if os.Geteuid() != 0 {
		return nil, nil
	}
	nobody, err := user.Lookup("nobody")
	if err != nil {
		return nil, err
	}
	var c syscall.Credential
	if _, err := fmt.Sscan(nobody.Uid+" "+nobody.Gid, &c.Uid, &c.Gid); err != nil {
		return nil, err
	}
	return &c, os.Chown(dir, int(c.Uid), int(c.Gid))
}
