package cli

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/barid/barid/api/client"
	"github.com/barid/barid/e2e/testbed"
	"github.com/barid/barid/e2e/testbed/expect"
	"github.com/barid/barid/webhook"
)

// sharedEngine serves every test that an account of its own keeps apart. In
// test mode a delivery fails for good at once; in live mode it stays pending.
var sharedEngine = sync.OnceValues(func() (*testbed.Barid, error) {
	return testbed.StartBarid(testbed.RoleAll, testbed.Base().With(testbed.Settings{"schedules.test": "10ms", "schedules.live": "1h"}))
})

var accounts atomic.Int64

// A user is someone at a shell, with an engine and an account.
type user struct {
	*testing.T
	env     testbed.Settings
	api     *client.Client
	account string
}

func newUser(t *testing.T) user {
	t.Parallel()
	engine, err := sharedEngine()
	if err != nil {
		t.Fatal(err)
	}
	return userOf(t, engine.URL(), testbed.AdminKey)
}

// newMerchant returns a user with no engine.
func newMerchant(t *testing.T) user {
	t.Parallel()
	return user{T: t}
}

// newUserWithEngine is for tests that stop the engine, flood it or see all of its events.
func newUserWithEngine(t *testing.T) (user, *testbed.Barid) {
	t.Parallel()
	engine := testbed.NewBarid(t, testbed.RoleAll, testbed.Embedded(t).With(testbed.Settings{"schedules.test": "10ms"}))
	return userOf(t, engine.URL(), testbed.AdminKey), engine
}

func userOf(t *testing.T, url, key string) user {
	u := user{T: t, env: testbed.Settings{"url": url, "key": key}, account: fmt.Sprint("acct_", accounts.Add(1))}
	var err error
	u.api, err = client.New(url, key)
	expect.OK(u, err)
	return u
}

// with returns the same user with other variables.
func (u user) with(changes testbed.Settings) user {
	u.env = u.env.With(changes)
	return u
}

func (u user) file(name, content string) string {
	path := filepath.Join(u.TempDir(), name)
	expect.OK(u, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// shop returns a receiver and the endpoint that leads to it.
func (u user) shop(mode webhook.Mode, answer http.HandlerFunc) (*testbed.Receiver, webhook.Endpoint) {
	receiver := testbed.NewReceiver(u.T, answer)
	endpoint, err := u.api.CreateEndpoint(u.Context(), webhook.AccountID(u.account), client.NewEndpoint{URL: receiver.URL, Mode: mode})
	expect.OK(u, err)
	return receiver, endpoint
}

// publish publishes an event about an order through the API.
func (u user) publish(mode webhook.Mode, eventType webhook.EventType, order string) webhook.Receipt {
	receipt, err := u.api.Publish(u.Context(), webhook.Publication{
		Account: webhook.AccountID(u.account), Mode: mode, Type: eventType,
		References: map[string]string{"order": order}, Payload: webhook.Payload(oddPayload),
	})
	expect.OK(u, err)
	return receipt
}

// oddPayload changes if anything parses it and writes it again.
const oddPayload = `{"z":7615917337495251231, "a":10.10,"s":"<a>&\u00f1 دفعة"}`

// attempted waits for the first attempt of an event's first delivery.
func (u user) attempted(receipt webhook.Receipt) {
	testbed.Eventually(u.T, "an attempt", func() bool {
		delivery, err := u.api.Delivery(u.Context(), receipt.Deliveries[0].ID)
		return err == nil && delivery.AttemptCount > 0
	})
}

// events returns the account's events, oldest first.
func (u user) events(mode webhook.Mode) (events []webhook.Event) {
	for event, err := range u.api.Feed(webhook.AccountID(u.account), mode, "").Events(u.Context()) {
		expect.OK(u, err)
		events = append(events, event)
	}
	return events
}

// output collects what a process prints, and can be read meanwhile.
type output struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (o *output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.Write(p)
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.String()
}

// A command is a process that has been started.
type command struct {
	user
	cmd            *exec.Cmd
	stdin          io.WriteCloser
	stdout, stderr output
}

func (u user) launch(cmd *exec.Cmd) *command {
	u.Helper()
	c := &command{user: u, cmd: cmd}
	cmd.Stdout, cmd.Stderr = &c.stdout, &c.stderr
	var err error
	c.stdin, err = cmd.StdinPipe()
	expect.OK(u, err)
	expect.OK(u, cmd.Start())
	u.Cleanup(func() {
		if cmd.ProcessState == nil {
			_ = cmd.Wait() // The test's context has killed it.
			u.Log(c)
		}
	})
	return c
}

// barid starts the program.
func (u user) barid(args ...string) *command {
	u.Helper()
	return u.launch(testbed.Command(u.T, u.env, args...))
}

func (c *command) String() string {
	return fmt.Sprintf("%.300s\nstdout:\n%.3000s\nstderr:\n%.3000s", c.cmd, &c.stdout, &c.stderr)
}

func (c *command) types(input string) *command {
	c.Helper()
	_, err := io.WriteString(c.stdin, input)
	expect.OK(c, err)
	return c
}

// exits ends the command's input, and expects an exit code.
func (c *command) exits(code int) *command {
	c.Helper()
	_ = c.stdin.Close()
	return c.ends(code)
}

func (c *command) interrupted(code int) *command {
	c.Helper()
	expect.OK(c, c.cmd.Process.Signal(os.Interrupt))
	return c.ends(code)
}

func (c *command) ends(code int) *command {
	c.Helper()
	if err := c.cmd.Wait(); !errors.As(err, new(*exec.ExitError)) {
		expect.OK(c, err)
	}
	if got := c.cmd.ProcessState.ExitCode(); got != code {
		c.Fatalf("exit code %d, want %d: %s", got, code, c)
	}
	return c
}

func (c *command) prints(phrases ...string) *command { c.Helper(); return c.has(&c.stdout, phrases) }
func (c *command) warns(phrases ...string) *command  { c.Helper(); return c.has(&c.stderr, phrases) }

func (c *command) has(o *output, phrases []string) *command {
	c.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(o.String(), phrase) {
			c.Errorf("no %q from %s", phrase, c)
		}
	}
	return c
}

// await waits until the command prints a match, and returns its last group.
func (c *command) await(pattern string) string {
	c.Helper()
	var groups []string
	expression := regexp.MustCompile(pattern)
	testbed.Eventually(c.T, pattern, func() bool {
		groups = expression.FindStringSubmatch(c.stdout.String() + c.stderr.String())
		return groups != nil
	})
	return groups[len(groups)-1]
}

// objects decodes each line that a command has printed.
func objects[T any](c *command) (all []T) {
	c.Helper()
	for line := range strings.Lines(c.stdout.String()) {
		var object T
		if err := json.Unmarshal([]byte(line), &object); err != nil {
			c.Fatalf("%v: %s", err, c)
		}
		all = append(all, object)
	}
	return all
}

// object runs a command with --json, and decodes the one line that it prints.
func object[T any](u user, args ...string) T {
	u.Helper()
	c := u.barid(append(args, "--json")...).exits(0)
	all := objects[T](c)
	if len(all) != 1 {
		u.Fatalf("want one object from %s", c)
	}
	return all[0]
}
