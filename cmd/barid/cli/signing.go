package cli

import (
	"cmp"
	"os"
	"regexp"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/barid/barid/cmd/barid/handler"
	"github.com/barid/barid/webhook"
)

// signing is the flags that say how a request is signed.
type signing struct {
	name   webhook.ProfileName
	header string
	secret webhook.Secret
}

func signingFlags(cmd *cobra.Command) *signing {
	s := new(signing)
	textFlag(cmd, &s.secret, "secret", "the signing secret (default $BARID_SECRET)")
	ChoiceFlag(cmd, &s.name, "profile", "the form of the request (default xpay)", webhook.XPay.Name, webhook.Qvard.Name, webhook.Standard.Name)
	textFlag(cmd, &s.header, "signature-header", "the signature's header, if the platform has renamed it")
	return s
}

// resolve returns the profile and the secret, or fallback if no secret is given.
func (s *signing) resolve(fallback webhook.Secret) (webhook.Profile, webhook.Secret, error) {
	profile := webhook.BuiltinProfiles()[cmp.Or(s.name, webhook.XPay.Name)]
	profile.SignatureHeader = cmp.Or(s.header, profile.SignatureHeader)
	secret := cmp.Or(s.secret, webhook.Secret(os.Getenv("BARID_SECRET")), fallback)
	if s.header != "" && profile.Scheme == webhook.SchemeStandard {
		return profile, "", failf(exitBadInput, "the standard profile has fixed headers; leave out --signature-header")
	}
	if _, err := profile.Scheme.Key(secret); err != nil {
		return profile, "", failf(exitBadInput, "%v; give --secret or set BARID_SECRET, with no quotes or spaces in the value", err)
	}
	return profile, secret, nil
}

// thisMachine matches a URL with no scheme for which plain http is a safe guess.
var thisMachine = regexp.MustCompile(`^(localhost|127\.0\.0\.1|\[::1\])(:\d+)?(/|$)`)

// handlerFlags adds the flags that describe a handler, and returns what reads them.
func handlerFlags(cmd *cobra.Command, userAgent string) func(url string, fallback webhook.Secret) (handler.Handler, error) {
	h := handler.Handler{Timeout: 30 * time.Second, UserAgent: userAgent}
	signing := signingFlags(cmd)
	pairsFlag(cmd, &h.Headers, "header", ":", "a header for every request")
	durationFlag(cmd, &h.Timeout, "timeout", "how long the handler has to answer")
	return func(url string, fallback webhook.Secret) (_ handler.Handler, err error) {
		if h.Profile, h.Secret, err = signing.resolve(fallback); err != nil {
			return h, err
		}
		if h.URL = url; thisMachine.MatchString(url) {
			h.URL = "http://" + url
		} else if !strings.Contains(url, "://") {
			return h, failf(exitBadInput, "the URL must start with http:// or https://, as in http://localhost:3000/webhooks")
		}
		return h, h.Validate()
	}
}
