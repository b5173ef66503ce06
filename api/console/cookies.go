package console

import (
	"net/http"
	"time"
)

type cookieName string

const (
	sessionCookie cookieName = "barid_session"
	// returnCookie holds the page that somebody asked for before they signed in.
	returnCookie cookieName = "barid_return"
	// oidcCookie ties the provider's answer to the browser that asked.
	oidcCookie cookieName = "barid_oidc"
)

// cookies are Lax, not Strict, since people arrive by links from mail and from
// the platform's dashboard.
type cookies struct{ secure bool }

func (c cookies) blank(name cookieName) *http.Cookie {
	cookie := &http.Cookie{Name: string(name), Path: home, HttpOnly: true, SameSite: http.SameSiteLaxMode}
	if c.secure {
		// The prefix keeps a sibling domain, such as a merchant's shop, from planting one.
		cookie.Name, cookie.Path, cookie.Secure = "__Host-"+cookie.Name, "/", true
	}
	return cookie
}

func (v *visit) cookie(name cookieName) string {
	cookie, err := v.r.Cookie(v.cookies.blank(name).Name)
	if err != nil {
		return ""
	}
	return cookie.Value
}

func (v *visit) setCookie(name cookieName, value string, life time.Duration) {
	cookie := v.cookies.blank(name)
	cookie.Value, cookie.MaxAge = value, int(life.Seconds())
	http.SetCookie(v.w, cookie)
}

// takeCookie reads a cookie and removes it.
func (v *visit) takeCookie(name cookieName) string {
	value := v.cookie(name)
	if value != "" {
		v.setCookie(name, "", -time.Second)
	}
	return value
}
