package configs

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/barid/barid/webhook"
)

// A setting is a key, and how its value gets into place.
type setting struct {
	key string
	set func(value) error
}

// settings is the one list of keys. The file, the environment and the tests
// of the manual all follow from it.
func (c *Config) settings() []setting {
	return []setting{
		{"listen", one(&c.Listen, parseListen)},
		{"data_dir", one(&c.DataDir, parseText)},
		{"database_url", optional(&c.DatabaseURL, parseDatabaseURL)},
		{"redis_url", optional(&c.RedisURL, parseRedisURL)},
		{"admin_key", optional(&c.AdminKey, parseAdminKey)},
		{"encryption_key", optional(&c.EncryptionKey, parseEncryptionKey)},
		{"public_url", optional(&c.PublicURL, parsePublicURL)},
		{"api_version", one(&c.APIVersion, parseAPIVersion)},
		{"profiles", c.defineProfiles},
		{"default_profile", one(&c.DefaultProfile, c.parseProfileName)}, // after profiles, which it may name
		{"delivery.timeout", one(&c.Delivery.Timeout, durationIn("1ms", "10m"))},
		{"delivery.allow_networks", list(&c.Delivery.AllowNetworks, parseNetwork)},
		{"delivery.max_in_flight", one(&c.Delivery.MaxInFlight, countUpTo(10_000))},
		{"delivery.sockets", one(&c.Delivery.Sockets, countUpTo(1_000_000))},
		{"delivery.proxy_url", optional(&c.Delivery.ProxyURL, serverURL("http", "https"))},
		{"schedules.live", c.schedule(webhook.ScheduleLive)},
		{"schedules.test", c.schedule(webhook.ScheduleTest)},
		{"schedules.short", c.schedule(webhook.ScheduleShort)},
		{"retention", one(&c.Retention, durationIn("1s", "36500d"))},
		{"max_endpoints", one(&c.MaxEndpoints, countUpTo(4000))}, // An event and its deliveries take one run of ids.
		{"log_level", one(&c.LogLevel, parseLogLevel)},
		{"smtp.url", optional(&c.SMTP.URL, serverURL("smtp", "smtps"))},
		{"smtp.from", optional(&c.SMTP.From, parseSender)},
		{"oidc.issuer", optional(&c.OIDC.Issuer, parseIssuer)},
		{"oidc.client_id", optional(&c.OIDC.ClientID, parseText)},
		{"oidc.client_secret", optional(&c.OIDC.ClientSecret, parseText)},
		{"oidc.groups_claim", one(&c.OIDC.GroupsClaim, parseText)},
		{"oidc.admin_groups", list(&c.OIDC.AdminGroups, parseText)},
		{"oidc.admin_emails", list(&c.OIDC.AdminEmails, parseEmail)},
		{"oidc.support_groups", list(&c.OIDC.SupportGroups, parseText)},
		{"oidc.support_emails", list(&c.OIDC.SupportEmails, parseEmail)},
	}
}

func (c *Config) schedule(name webhook.ScheduleName) func(value) error {
	return func(v value) error {
		var gaps []time.Duration
		err := list(&gaps, durationIn("1ms", "365d"))(v)
		// A template whose variable is unset must not turn off retries.
		if err == nil && len(gaps) == 0 && v.node.Kind != yaml.SequenceNode {
			return v.errorf("lists no gaps; for no retries at all, write [] in the file")
		}
		c.Schedules[name] = gaps
		return err
	}
}

func (c *Config) parseProfileName(text string) (webhook.ProfileName, error) {
	return oneOf(slices.Sorted(maps.Keys(c.Profiles))...)(text)
}

// checkCompanions reports settings that another setting calls for.
func (c *Config) checkCompanions() error {
	var errs []error
	need := func(missing bool, key, why string) {
		if missing {
			errs = append(errs, fmt.Errorf("%s (%s) is not set: %s", key, variable(key), why))
		}
	}
	if c.DatabaseURL != "" {
		need(c.RedisURL == "", "redis_url", "with database_url, work is queued in Redis")
		need(c.AdminKey == "", "admin_key", "with database_url, all nodes share one; "+makeAdminKey)
		need(c.EncryptionKey == nil, "encryption_key", "with database_url, all nodes share one; "+makeEncryptionKey)
	}
	need(c.SMTP.URL != nil && c.SMTP.From == "", "smtp.from", "with smtp.url, mail needs a sender's address")

	o := c.OIDC
	staff := len(o.AdminGroups) + len(o.AdminEmails) + len(o.SupportGroups) + len(o.SupportEmails)
	if o.Issuer != "" || o.ClientID != "" || o.ClientSecret != "" || staff > 0 {
		need(o.Issuer == "", "oidc.issuer", "the other oidc settings need the provider's URL")
		need(o.ClientID == "", "oidc.client_id", "the provider gives one when you register Barid")
		need(staff == 0, "oidc.admin_groups", "nobody could sign in; set it, oidc.admin_emails, oidc.support_groups or oidc.support_emails")
	}
	return errors.Join(errs...)
}
