package console

import (
	"net/http"
	"net/url"
	"testing"

	"github.com/oauth2-proxy/mockoidc"

	"github.com/barid/barid/e2e/testbed"
	"github.com/barid/barid/e2e/testbed/expect"
)

func oidcSettings() testbed.Settings {
	return testbed.Settings{
		"oidc.issuer": provider.Issuer(), "oidc.client_id": provider.ClientID, "oidc.client_secret": provider.ClientSecret,
		"oidc.admin_groups": "ops", "oidc.support_groups": "care", "oidc.support_emails": "listed@platform.example",
	}
}

// The provider signs in whoever was queued last, so one test has all its cases.
func TestSingleSignOn(t *testing.T) {
	t.Parallel()
	s := newShop(t, shared)

	t.Run("leads back to the page that was asked for", func(t *testing.T) {
		provider.QueueUser(&mockoidc.MockUser{Subject: "1", Email: "oncall@platform.example", Groups: []string{"care", "ops"}})
		b := newTab(t)
		b.open(s.url("/keys"))
		b.follow("Continue with single sign-on")
		b.seesIn(".foot", "oncall@platform.example", "Admin")
		expect.Same(t, "the address", b.address(), s.url("/keys"))
	})

	for name, c := range map[string]struct {
		user mockoidc.MockUser
		want string
	}{
		"a group":               {mockoidc.MockUser{Email: "desk@platform.example", Groups: []string{"care"}}, "<small>Support"},
		"a verified address":    {mockoidc.MockUser{Email: "Listed@platform.example", EmailVerified: true}, "<small>Support"},
		"an unverified address": {mockoidc.MockUser{Email: "listed@platform.example"}, "has no role here"},
		"anyone else":           {mockoidc.MockUser{Email: "sales@platform.example", EmailVerified: true, Groups: []string{"Ops"}}, "has no role here"},
		"no address":            {mockoidc.MockUser{Groups: []string{"ops"}}, "with an email address"},
	} {
		t.Run(name, func(t *testing.T) {
			c.user.Subject = name
			provider.QueueUser(&c.user)
			v := newVisitor(t)
			expect.Contains(t, "the page", v.get(s.url("/oidc/start")).body, c.want)
			expect.Same(t, "signed in", v.signedIn(s), c.want == "<small>Support")
		})
	}

	// begin returns the provider's answer to a sign-in, without following it.
	begin := func(v *visitor, change func(url.Values)) string {
		provider.QueueUser(&mockoidc.MockUser{Subject: "2", Email: "oncall@platform.example", Groups: []string{"ops"}})
		v.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
		defer func() { v.CheckRedirect = nil }()
		authorize, err := v.get(s.url("/oidc/start")).Location()
		expect.OK(v.t, err)
		query := authorize.Query()
		expect.Same(v.t, "PKCE", query.Get("code_challenge_method"), "S256")
		change(query)
		authorize.RawQuery = query.Encode()
		return v.get(authorize.String()).Header.Get("Location")
	}
	t.Run("an answer works only in the browser that asked", func(t *testing.T) {
		asker, other := newVisitor(t), newVisitor(t)
		callback := begin(asker, func(url.Values) {})
		expect.Same(t, "in another browser", other.get(callback).StatusCode, http.StatusUnauthorized)
		expect.Same(t, "in the one that asked", asker.get(callback).path(), "/console")
		expect.Same(t, "a second time", asker.get(callback).StatusCode, http.StatusUnauthorized)
	})
	for _, parameter := range []string{"state", "nonce", "code_challenge"} {
		t.Run("another "+parameter, func(t *testing.T) {
			v := newVisitor(t)
			a := v.get(begin(v, func(query url.Values) { query.Set(parameter, "another") }))
			expect.Contains(t, "the page", a.body, `role="alert"`)
			expect.Same(t, "signed in", v.signedIn(s), false)
		})
	}
}

func TestKeysWorkWhileTheProviderIsDown(t *testing.T) {
	t.Parallel()
	down := testbed.NewReceiver(t, testbed.Statuses(503))
	s := newShop(t, testbed.NewBarid(t, testbed.RoleAll, testbed.Embedded(t).With(oidcSettings()).With(testbed.Settings{"oidc.issuer": down.URL})))
	v := newVisitor(t)
	expect.Contains(t, "the page", v.get(s.url("/oidc/start")).body, "try again, or use a key")
	v.post(s.url("/sign-in"), url.Values{"key": {testbed.AdminKey}})
	expect.Same(t, "signed in", v.signedIn(s), true)
}
