// Package configs reads Barid's settings from a YAML file and the environment,
// and returns them as one validated [Config]. Its errors name the setting,
// where it was set and the cure, and never repeat a value that may be secret.
package configs

import (
	"log/slog"
	"net/netip"
	"net/url"
	"time"

	"github.com/barid/barid/webhook"
)

// Config is every setting, as docs/settings.md describes them.
type Config struct {
	Listen         string
	DataDir        string
	DatabaseURL    string // empty for SQLite
	RedisURL       string // empty for the in-process queue
	AdminKey       string // with SQLite, may be empty until EnsureKeys
	EncryptionKey  []byte // likewise; 32 bytes
	PublicURL      string // no trailing slash; empty means the address that was bound
	APIVersion     string
	DefaultProfile webhook.ProfileName
	Profiles       webhook.Profiles // the built-in ones included
	Delivery       Delivery
	Schedules      map[webhook.ScheduleName][]time.Duration
	Retention      time.Duration
	MaxEndpoints   int // for each account and mode
	LogLevel       slog.Level
	SMTP           SMTP
	OIDC           OIDC
}

// Delivery is how attempts are made.
type Delivery struct {
	Timeout       time.Duration
	AllowNetworks []netip.Prefix
	MaxInFlight   int      // for each endpoint, across all workers
	Sockets       int      // attempts in flight for each worker process
	ProxyURL      *url.URL // nil to connect directly
}

// SMTP is how mail leaves. With a nil URL, none does.
type SMTP struct {
	URL  *url.URL
	From string
}

// OIDC is how staff sign in to the console. With no Issuer, only keys and links do.
type OIDC struct {
	Issuer        string
	ClientID      string
	ClientSecret  string
	GroupsClaim   string
	AdminGroups   []string
	AdminEmails   []string
	SupportGroups []string
	SupportEmails []string
}

// Default returns the settings that apply with no file and no environment.
func Default() Config {
	const s, m, h = time.Second, time.Minute, time.Hour
	return Config{
		Listen:         "127.0.0.1:8080",
		DataDir:        "./barid-data",
		APIVersion:     "v1",
		DefaultProfile: webhook.XPay.Name,
		Profiles:       webhook.BuiltinProfiles(),
		Delivery:       Delivery{Timeout: 30 * s, MaxInFlight: 32, Sockets: 4096},
		Schedules: map[webhook.ScheduleName][]time.Duration{
			webhook.ScheduleLive:  {1 * m, 5 * m, 30 * m, 2 * h, 3 * h, 4 * h, 6 * h, 8 * h, 10 * h, 12 * h, 13 * h, 14 * h},
			webhook.ScheduleTest:  {1 * m, 5 * m, 30 * m, 2 * h},
			webhook.ScheduleShort: {30 * s, 60 * s, 90 * s, 180 * s},
		},
		Retention:    90 * 24 * h,
		MaxEndpoints: 100,
		LogLevel:     slog.LevelInfo,
		OIDC:         OIDC{GroupsClaim: "groups"},
	}
}
