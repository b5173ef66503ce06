package console

import (
	"encoding/json"
	"errors"
	"html"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/barid/barid/store"
	"github.com/barid/barid/webhook"
)

func TestSigningInNeverLeadsOutOfTheConsole(t *testing.T) {
	for wanted, want := range map[string]string{
		"/console/search?q=a%26b": "/console/search?q=a%26b",
		"":                        home, "//shop.example/console/": home, "https://shop.example/": home, `/\shop.example`: home,
		"/console/..//shop.example": home, "/consoles": home, "https://shop.example/console/keys": "/console/keys",
	} {
		if got := returnTo(url.QueryEscape(wanted)); got != want {
			t.Errorf("%q leads to %q, want %q", wanted, got, want)
		}
	}
}

func TestRolesFromClaims(t *testing.T) {
	o := OIDC{GroupsClaim: "roles", AdminGroups: []string{"ops"}, SupportEmails: []string{"desk@platform.example"}}
	for text, want := range map[string]webhook.Role{
		`{"roles":["sales","ops"]}`: webhook.RoleAdmin,
		`{"roles":"ops"}`:           webhook.RoleAdmin,
		`{"roles":"devops"}`:        "",
		`{"roles":{"ops":true}}`:    "",
		`{"groups":["ops"]}`:        "",
		`{"email":"DESK@platform.example","email_verified":"true"}`:    webhook.RoleSupport,
		`{"email":"desk@platform.example","email_verified":"false"}`:   "",
		`{"email":"desk@platform.example"}`:                            "",
		`{"email":"des\u212a@platform.example","email_verified":true}`: "",
	} {
		var claims map[string]json.RawMessage
		if err := json.Unmarshal([]byte(text), &claims); err != nil {
			t.Fatal(err)
		}
		if got, ok := o.roleOf(o.readClaims(claims)); got != want || ok != (want != "") {
			t.Errorf("%s gives %q, want %q", text, got, want)
		}
	}
}

func TestASecretIsShownThoughItsPageCannotBeRead(t *testing.T) {
	templates, err := parseTemplates()
	if err != nil {
		t.Fatal(err)
	}
	w := httptest.NewRecorder()
	v := &visit{console: &console{templates: templates, log: slog.New(slog.DiscardHandler)}, ctx: t.Context(), w: w, r: httptest.NewRequest(http.MethodPost, "/console/keys", nil)}
	err = v.reveal(&secret{Text: "whsec_only_copy"}, "/console/keys", func() error { return errors.New("the database is away") })
	if err != nil || w.Code != http.StatusOK || !strings.Contains(w.Body.String(), "whsec_only_copy") {
		t.Errorf("got %v, status %d:\n%s", err, w.Code, w.Body)
	}
}

func FuzzJSONIsShownAsItsOwnText(f *testing.F) {
	for _, seed := range []string{`{"a\"<":"</pre>&amp;", "ب" : 1}`, `"cut <b`, "\"\u202e\"\r\n", `"\`} {
		f.Add(seed)
	}
	ours := regexp.MustCompile(`</?(bdi|mark)( class="(key|string)")?>`)
	f.Fuzz(func(t *testing.T, text string) {
		shown := ours.ReplaceAllString(string(exactJSON([]byte(text))), "")
		if strings.ContainsAny(shown, "<>") || strings.ContainsFunc(shown, invisible) {
			t.Errorf("%q gives markup or an invisible character: %q", text, shown)
		}
		if utf8.ValidString(text) && !strings.ContainsFunc(text, invisible) && html.UnescapeString(shown) != text {
			t.Errorf("%q is shown as %q", text, shown)
		}
	})
}

func TestOneFailureAmongMillionsIsVisible(t *testing.T) {
	c := outcomeChart([]store.Tally{{}, {Succeeded: 2_999_999, Failed: 1}})
	if got, want := c.Series[1].Bars, "M1.15 25.0v-1.0h.7V25.0z"; got != want {
		t.Errorf("the failed bar is %q, want %q", got, want)
	}
	if want := [3]string{"4,000,000", "2,000,000", "0"}; c.Scale != want {
		t.Errorf("the scale is %v, want %v", c.Scale, want)
	}
	if got := percent(2_999_999, 3_000_000); got != "99.9%" {
		t.Errorf("the share that succeeded is %s", got)
	}
}

func TestTheLatencyLineBreaksWhereNothingWasSent(t *testing.T) {
	sent := store.Tally{Succeeded: 1, MeanDuration: 100 * time.Millisecond}
	if got, want := latencyChart([]store.Tally{sent, sent, {}, sent}).Series[0].Line, "M0.5 0.0L1.5 0.0M3.5 0.0"; got != want {
		t.Errorf("the line is %q, want %q", got, want)
	}
}

func TestAFormSendsBackTheControlsThatThePageSpelledOut(t *testing.T) {
	const name = "\u202bمكتبة\u202c \u2067x\u2069"
	if shown := string(revealReordering([]byte(name))); shown == name || restoreReordering(shown) != name {
		t.Errorf("%+q was shown as %+q, and came back as %+q", name, shown, restoreReordering(shown))
	}
}
