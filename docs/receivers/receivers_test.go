// Package receivers_test runs the merchant guide's receivers against Barid's own sender.
package receivers_test

import (
	"bufio"
	"bytes"
	"io"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/barid/barid/dispatcher/outbound"
	"github.com/barid/barid/webhook"
)

var secret, otherSecret = webhook.NewSecret(), webhook.NewSecret()

// receiver is one of the examples, running.
type receiver struct {
	url, inbox string
	kill       func()
}

func start(t *testing.T, inbox string, command []string) receiver {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), command[0], command[1:]...)
	cmd.Env = append(os.Environ(), "WEBHOOK_SECRET="+string(secret), "INBOX="+inbox, "PORT=0")
	stderr, err := cmd.StderrPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		t.Fatalf("%v; make test installs what is missing", err)
	}
	kill := sync.OnceFunc(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})
	t.Cleanup(kill)
	var said []string
	for lines := bufio.NewScanner(stderr); lines.Scan(); said = append(said, lines.Text()) {
		if _, url, ok := strings.Cut(lines.Text(), "listening on "); ok {
			go func() { _, _ = io.Copy(io.Discard, stderr) }()
			return receiver{url, inbox, kill}
		}
	}
	t.Fatalf("it did not start:\n%s", strings.Join(said, "\n"))
	return receiver{}
}

func event(id webhook.EventID) *webhook.Event {
	return &webhook.Event{
		ID: id, Mode: id.Mode(), Type: "payment.succeeded", APIVersion: "v1",
		Payload: webhook.Payload(`{"z":7615917337495251231, "a":10.10,"s":"<a>&ñ😊 دفعة"}`),
	}
}

// post sends an event signed at skew from now, and returns the status, or 0 for none.
func (r receiver) post(t *testing.T, id webhook.EventID, skew time.Duration, secrets ...webhook.Secret) int {
	t.Helper()
	sender := outbound.NewSender(outbound.Options{
		Guard: outbound.Guard{Allow: []netip.Prefix{netip.MustParsePrefix("127.0.0.1/32")}},
		Now:   func() time.Time { return time.Now().Add(skew) },
	})
	defer sender.Close()
	attempt, err := sender.Send(t.Context(), outbound.Request{
		URL: r.url, Secrets: secrets, Profile: webhook.XPay, Event: event(id), Delivery: 1, Number: 1,
	})
	if err != nil {
		t.Error(err)
	}
	if attempt.StatusCode == nil {
		return 0
	}
	return *attempt.StatusCode
}

func (r receiver) path(id webhook.EventID) string { return filepath.Join(r.inbox, id.String()+".json") }

func (r receiver) holds(id webhook.EventID) bool {
	stored, _ := os.ReadFile(r.path(id))
	return bytes.Equal(stored, webhook.XPay.BodyOf(event(id)))
}

func TestTheGuidesReceivers(t *testing.T) {
	binary := filepath.Join(t.TempDir(), "receiver")
	if out, err := exec.CommandContext(t.Context(), "go", "build", "-buildvcs=false", "-o", binary, "./go").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	for language, command := range map[string][]string{
		"go": {binary}, "node": {"node", "node/receiver.mjs"}, "python": {"python3", "python/receiver.py"},
	} {
		for promise, check := range map[string]func(*testing.T, []string){
			"stores only what is signed and recent":         storesOnlyWhatIsSignedAndRecent,
			"answers 500 when it cannot store":              answers500WhenItCannotStore,
			"keeps and remembers its events through a kill": keepsAndRemembersThroughAKill,
		} {
			t.Run(language+" "+promise, func(t *testing.T) {
				t.Parallel()
				check(t, command)
			})
		}
	}
}

func storesOnlyWhatIsSignedAndRecent(t *testing.T, command []string) {
	r := start(t, t.TempDir(), command)
	for i, c := range []struct {
		name    string
		skew    time.Duration
		secrets []webhook.Secret
		status  int
	}{
		{"valid", 0, []webhook.Secret{secret}, 200},
		{"a bad signature", 0, []webhook.Secret{otherSecret}, 400},
		{"stale", -time.Hour, []webhook.Secret{secret}, 400},
		{"from the future", time.Hour, []webhook.Secret{secret}, 400},
		{"a rotation, holding the new secret", 0, []webhook.Secret{secret, otherSecret}, 200},
		{"a rotation, holding the old secret", 0, []webhook.Secret{otherSecret, secret}, 200},
	} {
		id := webhook.EventID(i + 1)
		if status := r.post(t, id, c.skew, c.secrets...); status != c.status || r.holds(id) != (c.status == 200) {
			t.Errorf("%s: got %d, and stored is %v", c.name, status, r.holds(id))
		}
	}
}

func answers500WhenItCannotStore(t *testing.T, command []string) {
	r := start(t, filepath.Join(t.TempDir(), "inbox"), command)
	if err := os.Remove(r.inbox); err != nil {
		t.Fatal(err)
	}
	if status := r.post(t, 1, 0, secret); status != 500 {
		t.Errorf("got %d", status)
	}
}

func keepsAndRemembersThroughAKill(t *testing.T, command []string) {
	const copies, events = 3, 8
	r := start(t, t.TempDir(), command)
	var running sync.WaitGroup
	for i := range copies * events { // Copies of one event race each other.
		running.Go(func() {
			if status := r.post(t, webhook.EventID(1+i/copies), 0, secret); status != 200 {
				t.Errorf("got %d", status)
			}
		})
	}
	running.Wait()
	r.kill()

	r = start(t, r.inbox, command)
	for id := webhook.EventID(1); id <= events; id++ {
		before, err := os.Stat(r.path(id))
		if err != nil || !r.holds(id) {
			t.Fatalf("%s was acknowledged and lost: %v", id, err)
		}
		status := r.post(t, id, 0, secret)
		if after, err := os.Stat(r.path(id)); status != 200 || err != nil || !os.SameFile(before, after) {
			t.Errorf("a duplicate of %s got %d, or was stored again (%v)", id, status, err)
		}
	}
	if files, _ := os.ReadDir(r.inbox); len(files) != events {
		t.Errorf("the inbox holds %v", files)
	}
}
