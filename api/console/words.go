package console

import (
	"cmp"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/barid/barid/webhook"
)

// A tone is the colour of a state, as a CSS class.
type tone string

const (
	good tone = "good"
	bad  tone = "bad"
	warn tone = "warn"
	busy tone = "busy"
)

// tones is keyed by text, since the states of deliveries, events, endpoints
// and recoveries share their words.
var tones = map[string]tone{
	"succeeded": good, "delivered": good, "enabled": good, "live": good,
	"failed": bad, "endpoint_disabled": bad, "disabled": bad, "blocked": bad, "stopped": bad,
	"failing": warn, "skipped": warn, "test": warn,
	"pending": busy, "running": busy,
}

// toneOf and label take any, because a template cannot convert between string types.

func toneOf(state any) tone { return tones[fmt.Sprint(state)] }

// label turns a constant such as no_endpoint into words.
func label(constant any) string {
	return capitalize(strings.ReplaceAll(fmt.Sprint(constant), "_", " "))
}

func capitalize(text string) string {
	if text == "" || text[0] < 'a' || text[0] > 'z' {
		return text
	}
	return strings.ToUpper(text[:1]) + text[1:]
}

// sentence words a problem for a person, who has never seen the API's field names.
func sentence(p *webhook.Problem) string {
	text := p.Detail
	if rest, ok := strings.CutPrefix(text, p.Field+": "); ok {
		text = strings.Replace(label(p.Field), "Url", "URL", 1) + ": " + rest
	}
	return strings.TrimSuffix(capitalize(text), ".") + "."
}

// condition is an endpoint's status, made finer.
func condition(e webhook.Endpoint) string {
	switch {
	case e.Blocked && e.Status != webhook.Deleted:
		return "blocked"
	case e.Status == webhook.Enabled && e.Health != nil && e.Health.FailingSince != nil:
		return "failing"
	}
	return string(e.Status)
}

// kind says why a delivery was made.
func kind(d webhook.Delivery) string {
	if d.Recovery != 0 {
		return "Recovery"
	}
	return label(d.Kind)
}

var causes = map[webhook.Cause]string{
	webhook.CauseTimeout: "Timed out",
	webhook.CauseDNS:     "DNS error",
	webhook.CauseRefused: "Connection refused",
	webhook.CauseReset:   "Connection reset",
	webhook.CauseTLS:     "TLS error",
	webhook.CauseBlocked: "Address not allowed",
}

// answer is an attempt's status line, or why it has none.
func answer(a *webhook.Attempt) string {
	if a.StatusCode == nil {
		return causes[a.Cause]
	}
	return strings.TrimSpace(fmt.Sprint(*a.StatusCode, " ", http.StatusText(*a.StatusCode)))
}

// explanation is what there is to say of an attempt besides its answer.
func explanation(a *webhook.Attempt) string {
	return strings.TrimSpace(strings.TrimPrefix(cmp.Or(a.Message, a.Warning), "The server answered "+answer(a)+"."))
}

// format says what a profile's requests look like.
func format(p webhook.Profile) string {
	body := "an envelope"
	if p.Body == webhook.BodyPayload {
		body = "the payload alone"
	}
	return body + ", signed in " + cmp.Or(p.SignatureHeader, "webhook-signature")
}

// count writes a number that is not negative with its thousands apart.
func count(n int) string {
	if n < 1000 {
		return strconv.Itoa(n)
	}
	return fmt.Sprintf("%s,%03d", count(n/1000), n%1000)
}

func plural(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return count(n) + " " + noun
}

// percent rounds down, so that 100% means all.
func percent(part, whole int) string {
	if whole == 0 {
		return "–"
	}
	return fmt.Sprintf("%g%%", float64(part*1000/whole)/10)
}

// span writes a duration in the one unit that suits it.
func span(d time.Duration) string {
	switch {
	case d < time.Second:
		return fmt.Sprintf("%d ms", d.Round(time.Millisecond).Milliseconds())
	case d < 100*time.Second:
		return fmt.Sprintf("%g s", d.Round(time.Second/10).Seconds())
	case d < 100*time.Minute:
		return fmt.Sprintf("%.0f min", d.Minutes())
	}
	return fmt.Sprintf("%.1f h", d.Hours())
}

func milliseconds(ms int64) string { return span(time.Duration(ms) * time.Millisecond) }

// instant writes a time for programs, and nothing for the zero time.
func instant(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Format("2006-01-02T15:04:05.000Z")
}

func utc(t time.Time) string { return t.UTC().Format(time.DateTime) + " UTC" }
