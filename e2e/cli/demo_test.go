package cli

import (
	"io"
	"net/http"
	"net/http/cookiejar"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/barid/barid/e2e/testbed"
	"github.com/barid/barid/e2e/testbed/expect"
	"github.com/barid/barid/webhook"
)

func TestAllThatTheDemoInvitesToWorks(t *testing.T) {
	t.Parallel()
	temp := t.TempDir()
	demo := user{T: t, env: testbed.Settings{"TMPDIR": temp}}.barid("demo")
	demo.await("Serving until")
	demo.prints("attempt 1, signature verified: 200", "attempt 1: 503", "attempt 2, signature verified: 200", "resend, signature verified: 200")
	u := userOf(t, demo.await(`BARID_URL=(\S+)`), demo.await(`BARID_KEY=(\S+)`))

	lines := regexp.MustCompile(`(?m)^ +curl .*\n`).FindAllString(demo.stdout.String(), -1)
	if len(lines) != 3 {
		t.Fatalf("want three curl lines: %s", demo)
	}
	demo.shell(strings.Join(lines, "")).prints(`"order":"1042"`)
	demo.await(`got evt_test_\w+ and answered 200`)
	demo.await(`got evt_live_\w+ and answered 200`)

	jar, err := cookiejar.New(nil)
	expect.OK(u, err)
	page, err := (&http.Client{Jar: jar}).Get(demo.await(`signs you in.*\n +(\S+)`))
	expect.OK(u, err)
	defer page.Body.Close()
	html, err := io.ReadAll(page.Body)
	if err != nil || page.StatusCode != http.StatusOK || len(jar.Cookies(page.Request.URL)) == 0 {
		t.Errorf("the link gave %s and no session: %.500s", page.Status, html)
	}

	u.barid("events", "find", "1042").exits(0).prints("delivered", "attempt 2: 500", "resend")
	disabled := u.barid("endpoints").exits(0).prints("qvard", "standard", "enabled (failing)").await(`(ep_\w+) .*disabled \(gone\)`)
	u.barid("recover", disabled, "--since", "1h", "--yes").exits(5).warns("barid endpoints enable")
	u.barid("endpoints", "enable", disabled).exits(0)
	testbed.Eventually(t, "the one pending delivery to resume", func() bool {
		return object[webhook.Event](u, "events", "find", "4001").Verdict.State == webhook.VerdictDelivered
	})
	u.barid("recover", disabled, "--since", "1h", "--yes").exits(0).prints("12 of 12 delivered")
	testbed.Eventually(t, "the steady merchant's first fare", func() bool {
		return strings.Contains(u.barid("events", "--reference", "50001").exits(0).stdout.String(), "delivered")
	})

	if complaints := demo.interrupted(0).stderr.String(); complaints != "" {
		t.Errorf("the demo complained: %s", complaints)
	}
	if left, err := os.ReadDir(temp); err != nil || len(left) > 0 {
		t.Errorf("the demo left %v behind: %v", left, err)
	}
}

func TestTheDemoNamesItsOwnFlagWhenThePortIsTaken(t *testing.T) {
	u := newMerchant(t)
	taken := strings.TrimPrefix(testbed.NewReceiver(t, nil).URL, "http://")
	u.barid("demo", "--once", "--listen", taken).exits(1).warns("already in use", "--listen")
}
