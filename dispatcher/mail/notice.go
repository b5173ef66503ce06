package mail

import (
	"cmp"
	_ "embed" // for the templates
	"fmt"
	htmltemplate "html/template"
	"net/url"
	"strings"
	texttemplate "text/template"
	"unicode"

	gomail "github.com/wneessen/go-mail"

	"github.com/barid/barid/webhook"
)

// Notice is one mail about one endpoint.
type Notice struct {
	// ID is the same on every try, and becomes the Message-ID.
	ID       string
	To       []string
	Account  webhook.Account
	Endpoint webhook.Endpoint
	// Disabled says that the endpoint was disabled, and not just that events failed.
	Disabled bool
	// Failures are the newest few of the Total that the mail covers.
	Failures []Failure
	Total    int
}

// Failure is a delivery that used up its schedule, with its last attempt's outcome.
type Failure struct {
	Event   webhook.EventID
	Type    webhook.EventType
	Cause   webhook.Cause
	Message string
}

var (
	//go:embed notice.txt
	textSource string
	//go:embed notice.html
	htmlSource string

	textBody = texttemplate.Must(texttemplate.New("text").Parse(textSource))
	htmlBody = htmltemplate.Must(htmltemplate.New("html").Parse(htmlSource))
)

// content is what the text and the HTML both say.
type content struct {
	Subject, Summary, Advice, Footer string
	Account, URL, Link               string
	Failures                         []Failure
	Unlisted                         int
}

func contentOf(n Notice, publicURL string) content {
	c := content{
		Account: oneLine(cmp.Or(n.Account.Name, string(n.Account.ID))),
		URL:     oneLine(webhook.MaskURL(n.Endpoint.URL)),
		Link:    publicURL + "/console/endpoints/" + n.Endpoint.ID.String(),
		Advice:  "The endpoint is still enabled. Once the fault is fixed, resend what was missed from the endpoint's page.",
		Footer:  "You get at most one of these an hour for each endpoint. They can be muted for the account.",
	}
	for _, f := range n.Failures {
		f.Message = oneLine(f.Message)
		c.Failures = append(c.Failures, f)
	}
	total := max(n.Total, len(n.Failures))
	c.Unlisted = total - len(c.Failures)

	host := "your endpoint"
	if u, err := url.Parse(c.URL); err == nil && u.Host != "" {
		host = oneLine(u.Hostname())
	}
	switch {
	case n.Disabled:
		c.Subject = "Webhooks to " + host + " have been disabled"
		c.Summary = "We have disabled this endpoint, because it accepted nothing during a whole schedule of retries."
		if n.Endpoint.DisabledReason == webhook.DisabledGone {
			c.Summary = "We have disabled this endpoint, because it answered 410 Gone."
		}
		c.Advice = "New events are kept but not sent. Once the fault is fixed, enable the endpoint on its page, and start a recovery to get what was missed."
		c.Footer = "This mail is sent once, even if failure mail is muted."
	case total > 1:
		c.Subject = fmt.Sprintf("%d webhooks to %s could not be delivered", total, host)
		c.Summary = fmt.Sprintf("%d events used up their retries without being accepted by this endpoint.", total)
	default:
		c.Subject = "A webhook to " + host + " could not be delivered"
		c.Summary = "An event used up its retries without being accepted by this endpoint."
	}
	return c
}

// oneLine keeps a merchant's text from adding lines of its own to a mail.
func oneLine(text string) string {
	return strings.Join(strings.FieldsFunc(text, func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) }), " ")
}

func (m *Mailer) compose(n Notice, to []string) (*gomail.Msg, error) {
	c := contentOf(n, m.publicURL)
	message := gomail.NewMsg(gomail.WithNoDefaultUserAgent())
	message.FromMailAddress(m.from)
	message.Subject(c.Subject)
	domain := m.from.Address[strings.LastIndexByte(m.from.Address, '@'):]
	message.SetMessageIDWithValue(url.QueryEscape(n.ID) + domain)
	message.SetGenHeader("Auto-Submitted", "auto-generated") // No out-of-office replies.
	return message, cmp.Or(
		message.To(to...),
		message.SetBodyTextTemplate(textBody, c),
		message.AddAlternativeHTMLTemplate(htmlBody, c),
	)
}
