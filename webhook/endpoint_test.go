package webhook_test

import (
	"net/url"
	"testing"

	"github.com/barid/barid/webhook"
)

func FuzzAMaskedURLTellsNothingOfItsCredential(f *testing.F) {
	for _, seed := range []string{"https://u:p%40ss@shop.example/a?b", "https://token@shop.example", "https://token:@shop.example", "https://a:b@[::1", "/a@b"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, raw string) {
		masked := webhook.MaskURL(raw)
		before, err := url.Parse(raw)
		if err != nil || before.User == nil {
			if masked != webhook.Masked && (err != nil || masked != raw) {
				t.Fatalf("%q became %q", raw, masked)
			}
			return
		}
		// Whatever the credential was, the result is the same.
		if password, _ := before.User.Password(); password == "" {
			before.User = url.User("another")
		} else {
			before.User = url.UserPassword(before.User.Username(), "another")
		}
		if other := webhook.MaskURL(before.String()); other != masked && other != webhook.Masked {
			t.Fatalf("%q became %q, and with another credential %q", raw, masked, other)
		}
	})
}
