package console

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"sync"
	"testing"

	"github.com/chromedp/cdproto/browser"
	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"

	"github.com/barid/barid/e2e/testbed"
	"github.com/barid/barid/e2e/testbed/expect"
)

// startChromium returns the context of a browser that chromedp finds on PATH.
func startChromium() (ctx context.Context, stop func(), err error) {
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.DisableGPU, chromedp.StartTimeout(testbed.Patience),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("host-resolver-rules", "MAP localhost 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"),
		chromedp.Flag("no-proxy-server", true), chromedp.Flag("no-sandbox", os.Geteuid() == 0))
	allocator, release := chromedp.NewExecAllocator(context.Background(), options...)
	ctx, cancel := chromedp.NewContext(allocator)
	return ctx, func() { cancel(); release() }, chromedp.Do(ctx)
}

// A tab is a person at a browser with cookies of its own, in Cairo. They find
// things by the words on the screen, and use the real mouse and keyboard. An
// exception or a breach of the content security policy fails their test.
type tab struct {
	t   *testing.T
	ctx context.Context
}

func newTab(t *testing.T) *tab {
	ctx, cancel := chromedp.NewContext(chromium, chromedp.WithNewBrowserContext())
	b := &tab{t, ctx}
	b.do(chromedp.EmulateViewport(1280, 800))
	_, err := chromedp.Call(ctx, emulation.SetTimezoneOverride, emulation.SetTimezoneOverrideParams{TimezoneID: "Africa/Cairo"})
	expect.OK(t, err)
	_, err = chromedp.Call(ctx, emulation.SetFocusEmulationEnabled, emulation.SetFocusEmulationEnabledParams{Enabled: true})
	expect.OK(t, err)

	var watching sync.WaitGroup
	messages := chromedp.Console(ctx)
	watching.Go(func() {
		for m, err := range messages {
			if err != nil {
				return
			}
			if m.IsException() || m.Type == chromedp.ConsoleError && m.Source != "network" {
				t.Errorf("the browser reported %s", m)
			}
		}
	})
	t.Cleanup(func() { cancel(); watching.Wait() })
	return b
}

func (b *tab) do(actions ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	expect.OK(b.t, chromedp.Do(b.ctx, actions...))
}

// tryEval runs a script whose %s stand for strings.
func tryEval[T any](b *tab, script string, texts ...string) (T, error) {
	quoted := make([]any, len(texts))
	for i, text := range texts {
		quoted[i], _ = json.Marshal(text)
	}
	return chromedp.Run(b.ctx, chromedp.Evaluate[T](fmt.Sprintf(script, quoted...), chromedp.EvalAwaitPromise))
}

func eval[T any](b *tab, script string, texts ...string) T {
	b.t.Helper()
	value, err := tryEval[T](b, script, texts...)
	expect.OK(b.t, err)
	return value
}

// await waits for a loaded page on which a condition holds. An error only
// means that the page is being replaced.
func (b *tab) await(what, condition string, texts ...string) {
	b.t.Helper()
	err := testbed.Poll(testbed.Patience, what, func() bool {
		holds, _ := tryEval[bool](b, `document.readyState === 'complete' && Boolean(`+condition+`)`, texts...)
		return holds
	})
	if err != nil {
		b.t.Fatalf("%v; %s shows:\n%s", err, b.address(), b.text("body"))
	}
}

func (b *tab) open(url string) {
	b.t.Helper()
	b.do(chromedp.Navigate(url))
}

func (b *tab) address() string { return eval[string](b, `location.href`) }

func (b *tab) text(selector string) string {
	b.t.Helper()
	return eval[string](b, `document.querySelector(%s).innerText`, selector)
}

// sees waits until each text is on the screen.
func (b *tab) sees(texts ...string) {
	b.t.Helper()
	b.seesIn("body", texts...)
}

func (b *tab) seesIn(selector string, texts ...string) {
	b.t.Helper()
	for _, text := range texts {
		b.await(fmt.Sprintf("%q in %s", text, selector), `document.querySelector(%s).innerText.replace(/\s+/g, ' ').includes(%s)`, selector, text)
	}
}

// lacks looks in the markup, so hidden text counts too.
func (b *tab) lacks(texts ...string) {
	b.t.Helper()
	expect.Lacks(b.t, b.address(), eval[string](b, `document.documentElement.outerHTML`), texts...)
}

// control finds the first visible element of a kind whose words begin so. An
// open dialog hides the rest of the page.
const control = `[...(document.querySelector('dialog[open]') ?? document).querySelectorAll(%s)]
	.find((e) => e.checkVisibility() && e.innerText.trim().startsWith(%s))`

func (b *tab) locate(kinds, words string) (x, y float64) {
	b.t.Helper()
	b.await("the control "+words, control, kinds, words)
	point := eval[[2]float64](b, `(e => {
		e.scrollIntoView({block: 'center'});
		const box = e.getClientRects()[0];
		return [box.x + box.width / 2, box.y + box.height / 2];
	})(`+control+`)`, kinds, words)
	return point[0], point[1]
}

const pressable = "a, button, summary, label"

func (b *tab) press(words string) {
	b.t.Helper()
	b.do(chromedp.MouseClickXY(b.locate(pressable, words)))
}

func (b *tab) doubleClick(words string) {
	b.t.Helper()
	x, y := b.locate(pressable, words)
	b.do(chromedp.MouseClickXY(x, y), chromedp.MouseClickXY(x, y, chromedp.ClickCount(2)))
}

// follow presses something that loads another page, and waits for that.
func (b *tab) follow(words string) {
	b.t.Helper()
	b.leaveBy(func() { b.press(words) })
}

func (b *tab) leaveBy(act func()) {
	b.t.Helper()
	eval[bool](b, `window.left = true`)
	act()
	b.await("another page", `!window.left`)
}

// fill replaces what is in the field with a label.
func (b *tab) fill(label, text string) {
	b.t.Helper()
	b.await("the field "+label, control, "label", label)
	eval[bool](b, `(field => { field.focus(); field.select(); return true })(`+control+`.control)`, "label", label)
	b.insert(text)
}

func (b *tab) insert(text string) {
	b.t.Helper()
	_, err := chromedp.Call(b.ctx, input.InsertText, input.InsertTextParams{Text: text})
	expect.OK(b.t, err)
}

// search uses the keyboard alone.
func (b *tab) search(query string) {
	b.t.Helper()
	b.leaveBy(func() {
		// chromedp.KeyEvent would type the slash even though the page takes it as a shortcut.
		_, err := chromedp.Call(b.ctx, input.DispatchKeyEvent, input.DispatchKeyEventParams{Type: "keyDown", Key: "/", Text: "/"})
		expect.OK(b.t, err)
		b.insert(query)
		b.do(chromedp.KeyEvent("\r"))
	})
}

// All tabs share one clipboard.
var clipboard sync.Mutex

// copy presses a button, and returns what it put on the clipboard.
func (b *tab) copy(words string) string {
	b.t.Helper()
	clipboard.Lock()
	defer clipboard.Unlock()
	for _, name := range []string{"clipboard-read", "clipboard-write"} {
		_, err := chromedp.CallBrowser(b.ctx, browser.SetPermission, browser.SetPermissionParams{
			Permission: &browser.PermissionDescriptor{Name: name}, Setting: browser.PermissionSettingGranted,
			BrowserContextID: chromedp.FromContext(b.ctx).BrowserContextID,
		})
		expect.OK(b.t, err)
	}
	eval[string](b, `document.getElementById('toast').textContent = ''`)
	b.press(words)
	b.seesIn("#toast", "Copied")
	return eval[string](b, `navigator.clipboard.readText()`)
}
