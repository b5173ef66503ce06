package console

import (
	"cmp"
	"errors"
	"net/http"
	"net/url"
	"path"
	"strings"
	"time"

	"github.com/barid/barid/api/ops"
	"github.com/barid/barid/webhook"
)

const (
	signInPath = "/console/sign-in"
	// signInTime is how long somebody may take over signing in.
	signInTime = 15 * time.Minute
)

// signedIn serves a handler to those with a session, and sends the rest to get one.
func signedIn(handle handler) handler {
	return func(v *visit) (err error) {
		v.Caller, err = v.ops.Session(v.ctx, v.cookie(sessionCookie))
		if p, ok := errors.AsType[*webhook.Problem](err); ok && p.Status == http.StatusUnauthorized {
			if v.r.Method == http.MethodGet && v.url.RequestURI() != home {
				v.setCookie(returnCookie, url.QueryEscape(v.url.RequestURI()), signInTime)
			}
			return v.redirect(signInPath)
		}
		if err != nil {
			return err
		}
		if mode := cmp.Or(v.Caller.Mode, webhook.Mode(v.Field("mode"))); mode.Valid() {
			v.Mode = mode
		}
		if v.Sending, err = v.ops.Sending(v.ctx); err != nil {
			return err
		}
		return handle(v)
	}
}

type signInPage struct {
	OIDC      bool
	Returning bool
	Refusal   *webhook.Problem
}

func (signInPage) file() string { return "sign_in.html" }

func (v *visit) signInPage(refusal *webhook.Problem) signInPage {
	return signInPage{OIDC: v.provider != nil, Returning: v.cookie(returnCookie) != "", Refusal: refusal}
}

func showSignIn(v *visit) error { return v.show(v.signInPage(nil)) }

func signInWithKey(v *visit) error {
	// A key in the address would be kept in histories and proxies' logs.
	return v.enter(v.ops.SignInWithKey(v.ctx, strings.TrimSpace(v.r.PostForm.Get("key"))))
}

// redeemLink answers with a redirect, so the token leaves the address bar.
func redeemLink(v *visit) error {
	if v.r.Method == http.MethodHead { // A link checker must not spend it.
		return nil
	}
	return v.enter(v.ops.RedeemLink(v.ctx, v.Field("token")))
}

// enter ends any way of signing in.
func (v *visit) enter(in ops.SignedIn, err error) error {
	if err != nil {
		p := v.problem(err)
		return v.render(p.Status, v.signInPage(p))
	}
	v.setCookie(sessionCookie, in.Token, in.ExpiresAt.Sub(v.ops.Now()))
	return v.redirect(returnTo(v.takeCookie(returnCookie)))
}

// returnTo never leads out of the console, whatever the cookie holds.
func returnTo(cookie string) string {
	text, _ := url.QueryUnescape(cookie)
	u, err := url.ParseRequestURI(text)
	if err != nil || !strings.HasPrefix(path.Clean(u.Path)+"/", home+"/") {
		return home
	}
	return (&url.URL{Path: path.Clean(u.Path), RawQuery: u.RawQuery}).String()
}

func signOut(v *visit) error {
	if err := v.ops.SignOut(v.ctx, v.Caller); err != nil {
		return err
	}
	v.takeCookie(sessionCookie)
	return v.redirect(signInPath)
}
