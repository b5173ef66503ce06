package console

import "net/url"

// A secret is shown once, in the answer to the form that made it.
type secret struct{ Title, Advice, Text string }

type secretPage struct {
	Secret *secret
	Next   string
}

func (secretPage) file() string { return "secret.html" }

// reveal answers a form with the page at another address, which show renders
// with the secret on it. A redirect would have to carry the secret there in a
// URL or a cookie. If the page cannot be made, the secret is shown alone: it is
// in force by now, and there is no other copy.
func (v *visit) reveal(s *secret, location string, show func() error) error {
	v.url, _ = url.Parse(location) // It is one of our own links.
	v.r.Form = v.url.Query()
	v.w.Header().Set("Content-Location", location)
	err := show()
	if err == nil {
		return nil
	}
	v.log.WarnContext(v.ctx, "a new secret is shown without its page", "route", v.r.Pattern, "err", err)
	v.Poll = 0
	return v.show(secretPage{s, location})
}
