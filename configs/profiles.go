package configs

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"

	"github.com/barid/barid/webhook"
)

var (
	profileName = regexp.MustCompile(`^[a-z0-9][a-z0-9_-]{0,63}$`)
	headerName  = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_-]{0,63}$`)
	// takenHeader matches the headers that Barid or HTTP itself uses.
	takenHeader = regexp.MustCompile(`(?i)^(barid-(event-id|delivery-id|attempt)|(content|proxy|accept)-.*|accept|authorization|` +
		`connection|expect|host|keep-alive|te|trailer|transfer-encoding|upgrade|user-agent)$`)
)

// defineProfiles adds the operator's profiles to the built-in ones.
func (c *Config) defineProfiles(v value) error {
	if v.line == 0 { // a variable holds the same YAML as the file would
		parsed, err := parseYAML(v.source, []byte(v.node.Value))
		if err != nil {
			return err
		}
		v.node = parsed.node
	}
	return v.eachMember(func(text string, definition value) error {
		name := webhook.ProfileName(text)
		if !profileName.MatchString(text) {
			return definition.errorf("name a profile with up to 64 lower-case letters, digits, _ and -")
		}
		if _, taken := c.Profiles[name]; taken {
			return definition.errorf("a profile of this name exists; choose another name")
		}
		profile, err := readProfile(definition)
		profile.Name = name
		c.Profiles[name] = profile
		return err
	})
}

// readProfile starts from a built-in profile and changes the fields given.
func readProfile(definition value) (p webhook.Profile, err error) {
	fields := profileFields(&p)
	written, err := definition.find(fields)
	if err != nil {
		return p, err
	}
	if _, ok := written["base"]; !ok {
		return p, definition.errorf("say which built-in profile it starts from, as in `base: xpay`")
	}
	for _, field := range fields {
		if v, ok := written[field.key]; ok {
			err = errors.Join(err, field.set(v))
		}
	}
	if err != nil {
		return p, err
	}

	if p.Scheme == webhook.SchemeStandard {
		if v, ok := written["signature_header"]; ok {
			return p, v.errorf("the standard scheme has fixed headers; remove this or choose another scheme")
		}
		p.SignatureHeader = ""
	} else if p.SignatureHeader == "" {
		return p, definition.errorf("the %s scheme needs a signature_header", p.Scheme)
	}
	if !p.AutoDisable && p.DisableOnGone {
		if v, ok := written["disable_on_gone"]; ok {
			return p, v.errorf("needs `auto_disable: true`")
		}
		p.DisableOnGone = false
	}
	return p, nil
}

func profileFields(p *webhook.Profile) []setting {
	return []setting{
		{"base", one(p, parseBuiltin)}, // first, since it sets all the others
		{"body", one(&p.Body, oneOf(webhook.BodyEnvelope, webhook.BodyPayload))},
		{"scheme", one(&p.Scheme, oneOf(webhook.SchemeTimestamped, webhook.SchemeBody, webhook.SchemeStandard))},
		{"signature_header", one(&p.SignatureHeader, parseHeaderName)},
		{"success", one(&p.Success, oneOf(webhook.SuccessAny2xx, webhook.SuccessOnly200))},
		{"schedule", one(&p.Schedule, oneOf(webhook.ScheduleByMode, webhook.ScheduleLive, webhook.ScheduleTest, webhook.ScheduleShort))},
		{"auto_disable", one(&p.AutoDisable, parseBool)},
		{"disable_on_gone", one(&p.DisableOnGone, parseBool)},
		{"retry_after", one(&p.RetryAfter, parseBool)},
	}
}

func parseBuiltin(text string) (webhook.Profile, error) {
	builtin := webhook.BuiltinProfiles()
	name, err := oneOf(slices.Sorted(maps.Keys(builtin))...)(text)
	return builtin[name], err
}

func parseHeaderName(text string) (string, error) {
	if !headerName.MatchString(text) || takenHeader.MatchString(text) {
		return "", fmt.Errorf("%.64q cannot carry a signature; choose a name of your own, such as Acme-Signature", text)
	}
	return text, nil
}
