package cli

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/barid/barid/e2e/testbed"
	"github.com/barid/barid/e2e/testbed/expect"
)

func TestAGeneratedTypeScriptClientPublishesAndResends(t *testing.T) {
	u := newUser(t)
	dir := t.TempDir()
	expect.OK(u, os.CopyFS(dir, os.DirFS("testdata/typescript")))
	document, err := filepath.Abs(repository + "/docs/openapi.json")
	expect.OK(u, err)
	shop := testbed.NewReceiver(t, nil)

	const limit = 5 * time.Minute
	u.program(dir, limit, "npm", "ci", "--prefer-offline", "--ignore-scripts", "--no-audit", "--no-fund").exits(0)
	u.program(dir, limit, "node_modules/.bin/openapi-typescript", document, "--output", "barid.d.ts").exits(0)
	u.program(dir, limit, "node_modules/.bin/tsc").exits(0)
	event := u.program(dir, limit, "node", "main.js", u.account, shop.URL).exits(0).await(`evt_test_\w+`)

	got := shop.Wait(t, 2)
	if got[0].Event() != event || got[1].Event() != event || !strings.Contains(string(got[1].Body), `{"id":"pay_1042","amount":25000}`) {
		t.Errorf("the shop got %s and %s, want %s twice", got[0].Body, got[1].Body, event)
	}
}
