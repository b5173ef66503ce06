package cli

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/barid/barid/e2e/testbed"
	"github.com/barid/barid/e2e/testbed/expect"
)

const readme = repository + "/README.md"

var (
	prompted  = regexp.MustCompile(`(?m)^\$ (.*\n)`)
	serveLine = regexp.MustCompile(`(?m)^(.*barid serve[^&#\n]*).*$`)
)

// setUps returns the lines that the README has its reader type after a prompt,
// before and after it turns to production.
func setUps(t *testing.T) (embedded, production string) {
	text, err := os.ReadFile(readme)
	if err != nil {
		t.Fatal(err)
	}
	typed := func(text string) (script string) {
		for _, line := range prompted.FindAllStringSubmatch(text, -1) {
			script += line[1]
		}
		if !serveLine.MatchString(script) {
			t.Fatalf("the README lacks a set-up; found only:\n%s", script)
		}
		return script
	}
	before, after, _ := strings.Cut(string(text), "In production")
	return typed(before), typed(after)
}

// developer returns a user whose go builds as this test was built, which
// reuses what has been compiled.
func developer(t *testing.T) user {
	info, _ := debug.ReadBuildInfo()
	race := slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
	return user{T: t, env: testbed.Settings{"GOFLAGS": fmt.Sprintf("%s -race=%t -ldflags=-w", os.Getenv("GOFLAGS"), race)}}
}

func TestTheREADMEsFirstCommandWorks(t *testing.T) {
	t.Parallel()
	const first = "go run ./cmd/barid demo"
	if blocks := examples(t, readme); len(blocks) == 0 || !strings.Contains(blocks[0], first) {
		t.Fatalf("the README does not open with %s", first)
	}
	developer(t).program(repository, 10*time.Minute, "sh", "-c", "exec "+first+" --once").exits(0).prints("resend, signature verified: 200", "Done")
}

func TestTheREADMEsEmbeddedSetUpDeliversAPayment(t *testing.T) {
	t.Parallel()
	script, _ := setUps(t)
	install, rest, _ := strings.Cut(script, "\n")
	bin := t.TempDir()
	u := developer(t).with(testbed.Settings{"GOBIN": bin})
	u.program(repository, 10*time.Minute, "sh", "-c", install).exits(0)

	addr, err := testbed.FreeAddr()
	expect.OK(u, err)
	u.with(testbed.Settings{"listen": addr}).followREADME(bin, rest, addr)
}

func TestTheREADMEsProductionSetUpDeliversAPayment(t *testing.T) {
	t.Parallel()
	u := user{T: t}
	binary, err := testbed.Binary()
	expect.OK(u, err)
	api, err := testbed.FreeAddr()
	expect.OK(u, err)
	_, script := setUps(t)
	for pattern, ours := range map[string]string{
		`postgres://\S+`: "'" + testbed.Database(t) + "'", `redis://\S+`: testbed.NewRedis(t).URL(),
		`LISTEN=\S*:8080`: "LISTEN=" + api, `LISTEN=\S*:8081`: "LISTEN=127.0.0.1:0",
	} {
		theirs := regexp.MustCompile(pattern)
		if !theirs.MatchString(script) {
			t.Fatalf("no %s to put on loopback in:\n%s", pattern, script)
		}
		script = theirs.ReplaceAllLiteralString(script, ours)
	}
	u.followREADME(filepath.Dir(binary), script+"BARID_URL=http://127.0.0.1:8080 BARID_KEY=$BARID_ADMIN_KEY\n", api)
}

// followREADME types a set-up's lines and then the README's curl examples, and
// expects the payment to reach the shop.
func (u user) followREADME(bin, setUp, api string) {
	shop := testbed.NewReceiver(u.T, nil)
	// Like a person, it lets a server come up before typing on.
	const whenReady = "$1 &\nuntil curl -sf http://127.0.0.1:8080/healthz >/dev/null; do kill -0 $$!; sleep 0.05; done"
	script := "trap 'kill $(jobs -p); wait' EXIT\n" + serveLine.ReplaceAllString(setUp, whenReady)
	for _, block := range examples(u.T, readme) {
		if usesEngine.MatchString(block) {
			script += block
		}
	}
	u = u.with(testbed.Settings{"PATH": bin + ":" + os.Getenv("PATH"), "delivery.allow_networks": "127.0.0.0/8"})
	// The servers last until the shell's input ends.
	c := u.program(u.TempDir(), 2*testbed.Patience, "bash", "-e", "-c", onLoopback(script, "http://"+api, shop.URL)+"read -r || true")
	if got := shop.Wait(u.T, 1)[0]; !strings.Contains(string(got.Body), `"id":"pay_1042"`) {
		u.Errorf("the shop got %s", got.Body)
	}
	c.exits(0).prints(`"order":"1042"`)
}
