package outbound

import (
	"cmp"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/barid/barid/webhook"
)

// What an attempt keeps of a response's headers.
const (
	maxKeptHeaderBytes = 4 << 10
	maxKeptValueBytes  = 1 << 10
)

// response is a merchant's answer, as it came.
type response struct {
	status   int
	header   http.Header
	excerpt  string
	cut      bool // the body goes on after the excerpt
	reusable bool // the connection can take another request
}

// record writes r into a, bounded, as valid text and with no credential in it.
func (r response) record(a *webhook.Attempt, hidden credentials) {
	status := r.status
	a.StatusCode = &status
	excerpt := hidden.mask(r.excerpt)
	if r.cut {
		excerpt = hidden.maskTail(dropSplitRune(excerpt))
	}
	a.ResponseBody = clean(excerpt, webhook.MaxExcerptBytes)

	a.ResponseHeaders = make(map[string]string, len(r.header))
	size := 0
	for name, values := range r.header {
		value := webhook.Masked // A cookie may be a session at the merchant's.
		if name != "Set-Cookie" {
			value = clean(hidden.mask(strings.Join(values, ", ")), maxKeptValueBytes)
		}
		a.ResponseHeaders[name] = value
		size += len(name) + len(value)
	}
	if size > maxKeptHeaderBytes {
		dropLargest(a.ResponseHeaders, size)
	}
}

// dropLargest brings headers within their bound. It spares those that we act on.
func dropLargest(headers map[string]string, size int) {
	sizeOf := func(name string) int { return len(name) + len(headers[name]) }
	largestFirst := func(a, b string) int { return cmp.Or(sizeOf(b)-sizeOf(a), strings.Compare(a, b)) }
	for _, name := range slices.SortedFunc(maps.Keys(headers), largestFirst) {
		if size > maxKeptHeaderBytes && name != "Location" && name != "Retry-After" && name != "Content-Type" {
			size -= sizeOf(name)
			delete(headers, name)
		}
	}
}

// clean returns text as at most limit bytes of UTF-8 with no NUL, which every
// database and JSON encoder takes.
func clean(text string, limit int) string {
	text = strings.ReplaceAll(strings.ToValidUTF8(text, "\uFFFD"), "\x00", "\uFFFD")
	if len(text) > limit {
		return strings.Clone(dropSplitRune(text[:limit]))
	}
	return text
}

// dropSplitRune removes the first bytes of a character whose rest was cut off.
func dropSplitRune(text string) string {
	for i := len(text) - 1; i >= 0 && i > len(text)-utf8.UTFMax; i-- {
		if utf8.RuneStart(text[i]) && !utf8.FullRuneInString(text[i:]) {
			return text[:i]
		}
	}
	return text
}

// credentials are the texts that history must not show, the longest first.
// Debug pages echo a request's headers, and support may read history but not
// an endpoint's credentials.
type credentials []string

// minCredentialBytes keeps a header such as "X-Version: 2" from masking every 2.
const minCredentialBytes = 4

func (p *post) credentials() credentials {
	var all credentials
	add := func(text string) {
		if len(text) >= minCredentialBytes && !slices.Contains(all, text) {
			all = append(all, text)
		}
	}
	addSpellings := func(text string) {
		add(text)
		add(url.QueryEscape(text))
		add(strings.ReplaceAll(text, "/", `\/`)) // as PHP writes JSON
	}
	addHeader := func(value string) {
		value = strings.TrimSpace(value)
		addSpellings(value)
		if _, token, ok := strings.Cut(value, " "); ok { // after Basic or Bearer
			addSpellings(token)
		}
	}
	for _, secret := range p.Secrets {
		add(string(secret))
	}
	for _, value := range p.Headers {
		addHeader(value)
	}
	if user := p.target.url.User; user != nil {
		password, _ := user.Password()
		addSpellings(cmp.Or(password, user.Username()))
		addHeader(p.basicAuth)
	}
	slices.SortFunc(all, func(a, b string) int { return len(b) - len(a) })
	return all
}

func (c credentials) mask(text string) string {
	for _, secret := range c {
		text = strings.ReplaceAll(text, secret, webhook.Masked)
	}
	return text
}

// maskTail masks the start of a credential at the end of a text that was cut.
func (c credentials) maskTail(text string) string {
	longest := 0
	for _, secret := range c {
		for n := len(secret) - 1; n >= minCredentialBytes && n > longest; n-- {
			if strings.HasSuffix(text, secret[:n]) {
				longest = n
			}
		}
	}
	if longest == 0 {
		return text
	}
	return text[:len(text)-longest] + webhook.Masked
}
