package outbound

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/barid/barid/webhook"
)

// judge decides an attempt by the response recorded in it, and words the
// outcome so that a support agent can pass it on.
func judge(a *webhook.Attempt, t target, rule webhook.SuccessRule) {
	status, location := *a.StatusCode, a.ResponseHeaders["Location"]
	var advice string
	switch {
	case rule.Accepts(status):
		if looksLikePage(a.ResponseHeaders["Content-Type"], a.ResponseBody) {
			a.Warning = "The response is an HTML page. A maintenance page or a cache may have answered in place of the webhook handler."
		}
		return
	case status/100 == 3:
		a.Cause, advice = webhook.CauseRedirect, redirectAdvice(t.url, location)
	default:
		a.Cause, advice = webhook.CauseStatus, statusAdvice(status)
	}
	name := strings.TrimSpace(fmt.Sprint(status, " ", http.StatusText(status)))
	a.Message = clean("The server answered "+name+". "+advice, maxMessageBytes)
}

// looksLikePage does not go by the type alone: PHP and Express call a bare "OK" text/html.
func looksLikePage(contentType, body string) bool {
	body = strings.TrimLeft(body, "\uFEFF \t\r\n")
	if !strings.HasPrefix(body, "<") {
		return false
	}
	start := strings.ToLower(body[:min(len(body), len("<!doctype html"))])
	return start == "<!doctype html" || strings.HasPrefix(start, "<html") || strings.HasPrefix(strings.ToLower(contentType), "text/html")
}

func statusAdvice(status int) string {
	switch status {
	case http.StatusBadRequest, http.StatusUnauthorized:
		return "The handler probably has the wrong secret, or checks the signature against a re-encoded body instead of the raw bytes."
	case http.StatusForbidden:
		return "A firewall, bot filter or CSRF check is probably turning us away before the handler runs."
	case http.StatusNotFound:
		return "Nothing is at this path. Check the URL, and that the handler is deployed."
	case http.StatusMethodNotAllowed:
		return "The handler must accept POST at this path."
	case http.StatusGone:
		return "It says that this URL has been removed for good."
	case http.StatusRequestEntityTooLarge:
		return "Raise the server's limit on the size of a request's body."
	case http.StatusUnsupportedMediaType:
		return "The handler must accept application/json."
	case http.StatusTooManyRequests:
		return "Raise the server's limit, or give this endpoint a rate_limit."
	case http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
		return "The application behind it is probably down, restarting or overloaded."
	}
	switch status / 100 {
	case 2:
		return "This endpoint's profile counts only 200 as success, so the handler must answer exactly 200."
	case 5:
		return "The handler failed. Its own logs for this time should say why."
	default:
		return "The handler did not accept the event. The response's body may say why."
	}
}

func redirectAdvice(from *url.URL, location string) string {
	to, err := from.Parse(location)
	if location == "" || err != nil {
		return "It gave no usable Location. Redirects are never followed, so the handler must answer at the endpoint's own URL."
	}
	to.User = nil
	var kinds []string
	if from.Scheme == "http" && to.Scheme == "https" {
		kinds = append(kinds, "from http to https")
	}
	switch fromHost, toHost := strings.ToLower(from.Hostname()), strings.ToLower(to.Hostname()); {
	case toHost == "www."+fromHost:
		kinds = append(kinds, "adding www")
	case fromHost == "www."+toHost:
		kinds = append(kinds, "dropping www")
	}
	switch {
	case to.Path == from.Path+"/" && from.Path != "":
		kinds = append(kinds, "adding a trailing slash")
	case from.Path == to.Path+"/" && to.Path != "":
		kinds = append(kinds, "dropping the trailing slash")
	}
	if len(kinds) == 0 {
		return fmt.Sprintf("It redirects to %.500s, and redirects are never followed. If that is a sign-in page, exempt the handler from sign-in; "+
			"if the handler has moved, change the endpoint's URL.", to)
	}
	return fmt.Sprintf("It redirects to %.500s (%s), and redirects are never followed. Change the endpoint's URL to that address.", to, strings.Join(kinds, ", "))
}
