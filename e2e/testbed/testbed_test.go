package testbed

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/barid/barid/e2e/testbed/expect"
)

func TestPostgresKeepsCommitsThroughAKill(t *testing.T) {
	t.Parallel()
	p := NewPostgres(t)
	url, err := p.NewDatabase()
	expect.OK(t, err)
	before, err := pgx.Connect(t.Context(), url)
	expect.OK(t, err)
	_, err = before.Exec(t.Context(), "CREATE TABLE kept AS SELECT 7 AS n")
	expect.OK(t, err)

	expect.OK(t, p.Kill())
	if before.Ping(t.Context()) == nil {
		t.Error("a session outlived the kill")
	}
	expect.OK(t, p.Restart())

	after, err := pgx.Connect(t.Context(), url)
	expect.OK(t, err)
	var n int
	expect.OK(t, after.QueryRow(t.Context(), "SELECT n FROM kept").Scan(&n))
	if n != 7 {
		t.Errorf("read %d after the restart, want 7", n)
	}
}

func TestRedisForgetsEverythingOnRestart(t *testing.T) {
	t.Parallel()
	r := NewRedis(t)
	_, err := r.Do("SET", "k", "v")
	expect.OK(t, err)
	expect.OK(t, r.Restart())
	if keys, err := r.Do("DBSIZE"); keys != "0" {
		t.Errorf("DBSIZE = %q, %v; want 0", keys, err)
	}
}

func TestSentinelKnowsItsMaster(t *testing.T) {
	t.Parallel()
	master := NewRedis(t)
	addr, err := NewSentinel(t, "main", master).Do("SENTINEL", "get-master-addr-by-name", "main")
	if addr != "127.0.0.1\n"+port(master.Addr) {
		t.Errorf("the sentinel names %q, %v; want %s", addr, err, master.Addr)
	}
}

func TestServersDieWithTheProcessThatStartedThem(t *testing.T) {
	t.Parallel()
	if os.Getenv("TESTBED_VICTIM") != "" {
		r := NewRedis(t)
		fmt.Println("started", r.Addr, r.dir)
		_, _ = io.Copy(io.Discard, os.Stdin)
		return
	}
	victim := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	victim.Env = append(os.Environ(), "TESTBED_VICTIM=1")
	_, err := victim.StdinPipe()
	expect.OK(t, err)
	stdout, err := victim.StdoutPipe()
	expect.OK(t, err)
	expect.OK(t, victim.Start())
	var addr, dir string
	_, err = fmt.Fscanf(bufio.NewReader(stdout), "started %s %s", &addr, &dir)
	expect.OK(t, err)

	expect.OK(t, victim.Process.Kill())
	_ = victim.Wait()

	Eventually(t, "Redis's files to go", func() bool {
		_, err := os.Stat(dir)
		return os.IsNotExist(err)
	})
	Eventually(t, "Redis to stop listening", func() bool {
		conn, err := net.Dial("tcp", addr)
		if err == nil {
			conn.Close()
		}
		return err != nil
	})
}
