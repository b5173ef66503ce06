package testbed

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// A process is a child that cannot outlive us. Its output goes to a file, so
// a talkative child costs no memory and never blocks on a pipe.
type process struct {
	cmd    *exec.Cmd
	log    string
	exited chan struct{}
	err    error // set before exited closes
}

// start runs cmd with its output in a new file in dir. If we die first, the
// child gets the signal named by orphanSignal.
func start(cmd *exec.Cmd, dir, orphanSignal string) (*process, error) {
	log, err := os.CreateTemp(dir, "*.log")
	if err != nil {
		return nil, err
	}
	defer log.Close()
	cmd.Stdout, cmd.Stderr = log, log
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	// CONT lets a child that a test froze act on the first signal.
	cancel, err := atExit(`kill -s "$1" "$2"; kill -s CONT "$2"`, orphanSignal, strconv.Itoa(cmd.Process.Pid))
	if err != nil {
		return nil, errors.Join(err, cmd.Process.Kill(), cmd.Wait())
	}
	p := &process{cmd: cmd, log: log.Name(), exited: make(chan struct{})}
	go func() {
		p.err = cmd.Wait()
		cancel()
		close(p.exited)
	}()
	return p, nil
}

func (p *process) pid() int { return p.cmd.Process.Pid }

func (p *process) running() bool {
	select {
	case <-p.exited:
		return false
	default:
		return true
	}
}

func (p *process) output() string {
	text, err := os.ReadFile(p.log)
	if err != nil {
		return err.Error()
	}
	return string(text)
}

// await waits until the output holds text. A server's own word, unlike a
// probe of its port, cannot come from another server that took the port.
func (p *process) await(text string) error {
	said := func() bool { return strings.Contains(p.output(), text) }
	err := Poll(Patience, strconv.Quote(text), func() bool { return !p.running() || said() })
	if said() {
		return nil
	}
	p.kill()
	return fmt.Errorf("%s did not start: %w\n%s", filepath.Base(p.cmd.Path), errors.Join(err, p.err), p.output())
}

// wait returns how the process ended, and kills it if that takes too long.
func (p *process) wait() error {
	select {
	case <-p.exited:
		return p.err
	case <-time.After(Patience):
		p.kill()
		return fmt.Errorf("%s was still running after %s", filepath.Base(p.cmd.Path), Patience)
	}
}

func (p *process) stop(sig syscall.Signal) error {
	// Signal fails only when the process has ended, and then wait says how.
	_ = p.cmd.Process.Signal(sig)
	_ = p.cmd.Process.Signal(syscall.SIGCONT)
	return p.wait()
}

func (p *process) kill() {
	_ = p.cmd.Process.Kill()
	<-p.exited
}

// atExit runs a shell script once this process has ended, even by a panic, a
// test timeout or kill -9: the shell waits for the end of a pipe that only we
// hold open.
func atExit(script string, args ...string) (cancel func(), err error) {
	cmd := exec.Command("sh", append([]string{"-c", "read -r _; " + script, "testbed"}, args...)...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} // out of reach of Ctrl-C
	if _, err := cmd.StdinPipe(); err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	// Wait keeps cmd, and so the pipe, from the garbage collector.
	go func() { _ = cmd.Wait() }()
	return func() { _ = cmd.Process.Kill() }, nil
}

// scratch makes a directory that lasts until remove is called or we end.
func scratch(name string) (dir string, remove func(), err error) {
	if dir, err = os.MkdirTemp("", "barid-"+name+"-"); err != nil {
		return "", nil, err
	}
	// The pause lets the server that writes there die first.
	cancel, err := atExit(`sleep 1; rm -rf "$1"`, dir)
	if err != nil {
		return "", nil, errors.Join(err, os.Remove(dir))
	}
	return dir, func() {
		if os.RemoveAll(dir) == nil {
			cancel()
		}
	}, nil
}
