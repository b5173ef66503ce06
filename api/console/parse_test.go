package console

import (
	"net/url"
	"path"
	"strings"
	"testing"
)

func FuzzSigningInLeadsOnlyIntoTheConsole(f *testing.F) {
	for _, seed := range []string{"/console/events?q=1", "//shop.example/console", "https://shop.example/console/", "/console/../v1", "/consoles", "%"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, cookie string) {
		to := returnTo(cookie)
		u, err := url.Parse(to)
		if err == nil && (u.Host != "" || !strings.HasPrefix(path.Clean(u.Path)+"/", home+"/")) || !strings.HasPrefix(to, home) {
			t.Fatalf("%q leads to %q", cookie, to)
		}
	})
}

func FuzzAChallengeIsReadWholeOrNotAtAll(f *testing.F) {
	for _, seed := range []string{"a.b.c", "a.b", "a.b.c.d", ".."} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, cookie string) {
		if c := parseChallenge(cookie); c != (challenge{}) && c.String() != cookie {
			t.Fatalf("%q gave %q", cookie, c)
		}
	})
}

func FuzzNoLineOfHeadersIsDropped(f *testing.F) {
	for _, seed := range []string{"A: b:c\nB:", "A: 1\n A : 2", "token"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		lines := strings.Split(text, "\n")
		if headers, err := parseHeaders(lines); err == nil && len(headers) != len(lines) {
			t.Fatalf("%q gave %q", text, headers)
		}
	})
}
