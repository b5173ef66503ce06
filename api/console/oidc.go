package console

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"

	"github.com/barid/barid/api/ops"
	"github.com/barid/barid/webhook"
)

// OIDC is how staff sign in. With no Issuer, only keys and links do.
type OIDC struct {
	Issuer        string
	ClientID      string
	ClientSecret  string
	GroupsClaim   string
	AdminGroups   []string
	AdminEmails   []string
	SupportGroups []string
	SupportEmails []string
}

const (
	callbackPath    = "/console/oidc/callback"
	providerTimeout = 10 * time.Second
)

// A provider is first asked when somebody signs in, so that its outage cannot
// keep Barid from starting.
type provider struct {
	OIDC
	redirectURL string
	discovered  atomic.Pointer[relyingParty]
}

type relyingParty struct {
	oauth2.Config
	verifier *oidc.IDTokenVerifier
}

func withProviderClient(ctx context.Context) context.Context {
	return oidc.ClientContext(ctx, &http.Client{Timeout: providerTimeout})
}

func (p *provider) discover(ctx context.Context) (*relyingParty, error) {
	if party := p.discovered.Load(); party != nil {
		return party, nil
	}
	found, err := oidc.NewProvider(withProviderClient(ctx), p.Issuer)
	if err != nil {
		return nil, err
	}
	var offered struct {
		Scopes []string `json:"scopes_supported"`
	}
	if err := found.Claims(&offered); err != nil {
		return nil, err
	}
	scopes := []string{oidc.ScopeOpenID, "email", "profile"}
	// Some providers give groups only for this scope, and others refuse it.
	if slices.Contains(offered.Scopes, "groups") {
		scopes = append(scopes, "groups")
	}
	party := &relyingParty{
		oauth2.Config{ClientID: p.ClientID, ClientSecret: p.ClientSecret, Endpoint: found.Endpoint(), RedirectURL: p.redirectURL, Scopes: scopes},
		found.Verifier(&oidc.Config{ClientID: p.ClientID}),
	}
	p.discovered.Store(party)
	return party, nil
}

// A challenge lives in a cookie, so any node can finish what another began.
type challenge struct{ state, nonce, verifier string }

func (c challenge) String() string { return c.state + "." + c.nonce + "." + c.verifier }

func parseChallenge(text string) (c challenge) {
	if parts := strings.Split(text, "."); len(parts) == 3 {
		c = challenge{parts[0], parts[1], parts[2]}
	}
	return c
}

func errNoOIDC() error { return webhook.NotFound("single sign-on is not set up; use a key") }

// providerFailed keeps the details, which are for the operator, in the log.
func (v *visit) providerFailed(err error) error {
	v.log.WarnContext(v.ctx, "single sign-on failed", "issuer", v.provider.Issuer, "err", err)
	return webhook.Unavailable("the identity provider gave no answer that could be trusted; try again, or use a key")
}

func startOIDC(v *visit) error {
	if v.provider == nil {
		return errNoOIDC()
	}
	party, err := v.provider.discover(v.ctx)
	if err != nil {
		return v.enter(ops.SignedIn{}, v.providerFailed(err))
	}
	c := challenge{rand.Text(), rand.Text(), oauth2.GenerateVerifier()}
	v.setCookie(oidcCookie, c.String(), signInTime)
	return v.redirect(party.AuthCodeURL(c.state, oidc.Nonce(c.nonce), oauth2.S256ChallengeOption(c.verifier)))
}

func finishOIDC(v *visit) error {
	if v.provider == nil {
		return errNoOIDC()
	}
	return v.enter(v.signInVouched())
}

func (v *visit) signInVouched() (ops.SignedIn, error) {
	c := parseChallenge(v.takeCookie(oidcCookie))
	switch {
	case c.state == "" || c.state != v.Field("state"):
		return ops.SignedIn{}, webhook.Unauthorized("this sign-in began in another browser or too long ago; start again")
	case v.Field("error") != "":
		return ops.SignedIn{}, webhook.Forbidden("the identity provider refused the sign-in (%.64s)", v.Field("error"))
	}
	who, err := v.provider.identify(v.ctx, v.Field("code"), c)
	if err != nil {
		return ops.SignedIn{}, v.providerFailed(err)
	}
	role, ok := v.provider.roleOf(who)
	if !ok {
		v.log.InfoContext(v.ctx, "single sign-on refused", "email", who.email, "email_verified", who.verified, "groups", who.groups)
		return ops.SignedIn{}, webhook.Forbidden("you are signed in as %.254q, who has no role here; ask an admin to add your group or verified address", who.email)
	}
	return v.ops.SignInAs(v.ctx, who.email, role)
}

type identity struct {
	email    string
	verified bool
	groups   []string
}

func (p *provider) identify(ctx context.Context, code string, c challenge) (identity, error) {
	party, err := p.discover(ctx)
	if err != nil {
		return identity{}, err
	}
	tokens, err := party.Exchange(withProviderClient(ctx), code, oauth2.VerifierOption(c.verifier))
	if refused, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		// Its description may quote the client secret.
		return identity{}, fmt.Errorf("the token endpoint answered %s: %s", refused.Response.Status, refused.ErrorCode)
	} else if err != nil {
		return identity{}, err
	}
	raw, _ := tokens.Extra("id_token").(string)
	token, err := party.verifier.Verify(ctx, raw)
	if err != nil {
		return identity{}, err
	}
	if token.Nonce != c.nonce {
		return identity{}, errors.New("the ID token has another sign-in's nonce")
	}
	var claims map[string]json.RawMessage
	if err := token.Claims(&claims); err != nil {
		return identity{}, err
	}
	return p.readClaims(claims), nil
}

// readClaims takes a claim that is absent or of another shape to grant nothing.
// Some providers write a lone group without a list, and true as a string.
func (o OIDC) readClaims(claims map[string]json.RawMessage) (who identity) {
	_ = json.Unmarshal(claims["email"], &who.email)
	who.verified = strings.Trim(string(claims["email_verified"]), `"`) == "true"
	var lone string
	if json.Unmarshal(claims[o.GroupsClaim], &who.groups) != nil && json.Unmarshal(claims[o.GroupsClaim], &lone) == nil {
		who.groups = []string{lone}
	}
	return who
}

// roleOf goes by an address only if it is verified, since many providers let
// people type in their own.
func (o OIDC) roleOf(who identity) (webhook.Role, bool) {
	listed := func(groups, emails []string) bool {
		return slices.ContainsFunc(groups, func(group string) bool { return slices.Contains(who.groups, group) }) ||
			who.verified && slices.ContainsFunc(emails, func(email string) bool { return sameAddress(email, who.email) })
	}
	switch {
	case listed(o.AdminGroups, o.AdminEmails):
		return webhook.RoleAdmin, true
	case listed(o.SupportGroups, o.SupportEmails):
		return webhook.RoleSupport, true
	default:
		return "", false
	}
}

// sameAddress ignores case. The lengths keep a look-alike, such as the Kelvin
// sign, from folding to a letter of ASCII.
func sameAddress(a, b string) bool { return len(a) == len(b) && strings.EqualFold(a, b) }
