package cli

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/barid/barid/e2e/testbed"
	"github.com/barid/barid/e2e/testbed/expect"
)

const repository = "../.."

var (
	shellBlock = regexp.MustCompile("(?ms)(<!-- not run:[^\n]*-->\\s*)?^ *```sh\n(.*?)^ *```$")
	usesEngine = regexp.MustCompile(`\bcurl |\bbarid (publish|endpoints|events|resend|recover|keys|tail|listen|check|sign|verify)\b`)
	origin     = regexp.MustCompile(`https?://[^/\s'"]+`)
)

// examples returns a page's ```sh blocks, except those after <!-- not run: reason -->.
func examples(t *testing.T, page string) (blocks []string) {
	text, err := os.ReadFile(page)
	if err != nil {
		t.Fatal(err)
	}
	for _, match := range shellBlock.FindAllStringSubmatch(string(text), -1) {
		if match[1] == "" {
			blocks = append(blocks, match[2])
		}
	}
	return blocks
}

// onLoopback turns every HTTP origin in a script into the engine's or the shop's.
func onLoopback(script, engine, shop string) string {
	return origin.ReplaceAllStringFunc(script, func(origin string) string {
		if strings.HasSuffix(origin, ":8080") {
			return engine
		}
		return shop
	})
}

// program starts any program in dir, and bounds its life.
func (u user) program(dir string, limit time.Duration, name string, args ...string) *command {
	u.Helper()
	ctx, cancel := context.WithTimeout(u.Context(), limit)
	u.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, name, args...)
	cmd.Dir, cmd.Env, cmd.WaitDelay = dir, u.env.Environ(), testbed.Patience
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) } // so that a shell can stop its jobs
	return u.launch(cmd)
}

// watchful makes a curl with no 2xx, or a barid that fails, count even inside a pipe.
const watchful = `
curl() {
	local head; head=$(mktemp "$FAILURES.XXXXXX")
	command curl --dump-header "$head" "$@"
	grep -q '^HTTP/[0-9.]* 2' "$head" || echo "curl $*: $(head -1 "$head")" >> "$FAILURES"
}
barid() { command barid "$@" || echo "barid $*: exit code $?" >> "$FAILURES"; }
`

// shell runs a script in an empty folder, and expects all of it to work.
func (u user) shell(script string) *command {
	u.Helper()
	binary, err := testbed.Binary()
	expect.OK(u, err)
	failures := u.file("failures", "")
	u = u.with(testbed.Settings{"PATH": filepath.Dir(binary) + ":" + os.Getenv("PATH"), "FAILURES": failures})
	c := u.program(u.TempDir(), testbed.Patience, "bash", "-e", "-c", watchful+script).exits(0)
	if failed, err := os.ReadFile(failures); err != nil || len(failed) > 0 {
		u.Errorf("%s%v\n%s", failed, err, c)
	}
	return c
}

// Each page's examples that call curl or a client command run in order, in one
// shell, against a new engine. Every host in them becomes a server on loopback.
func TestTheManualsExamplesWork(t *testing.T) {
	t.Parallel()
	pages, err := filepath.Glob(repository + "/docs/*.md")
	if err != nil {
		t.Fatal(err)
	}
	var run []string
	for _, page := range append(pages, repository+"/README.md") {
		blocks := slices.DeleteFunc(examples(t, page), func(block string) bool { return !usesEngine.MatchString(block) })
		if len(blocks) == 0 {
			continue
		}
		run = append(run, filepath.Base(page))
		t.Run(filepath.Base(page), func(t *testing.T) {
			u, engine := newUserWithEngine(t)
			shop := testbed.NewReceiver(t, nil)
			u.shell(onLoopback(strings.Join(blocks, ""), engine.URL(), shop.URL))
		})
	}
	if !slices.Contains(run, "api.md") || !slices.Contains(run, "cli.md") {
		t.Errorf("found examples only in %v", run)
	}
}
