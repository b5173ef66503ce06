package configs

import (
	"encoding/binary"
	"log/slog"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf16"

	"github.com/barid/barid/e2e/testbed/expect"
	"github.com/barid/barid/webhook"
)

const (
	sampleAdminKey      = "00000000000000000000000000000123"
	sampleEncryptionKey = "MDEyMzQ1Njc4OWFiY2RlZjAxMjM0NTY3ODlhYmNkZWY="
)

const sample = `# إعدادات
database_url: postgres://barid:p%40ss@db1:5432,db2:5432/barid
redis_url: redis-sentinel://s1:26379/2?master_name=main&addr=s2:26379
admin_key: ` + sampleAdminKey + `
encryption_key: ` + sampleEncryptionKey + `
public_url: https://webhooks.example.com/
api_version: 2026-05-01
default_profile: acme
profiles:
  acme:
    base: xpay
    signature_header: Acme-Signature
delivery:
  timeout: 1m30s
  allow_networks:
    - 10.1.0.0/16
    - fd00::/8
schedules.test: 250ms, 1d
retention: 1.5d
log_level: WARN
smtp: {url: "smtps://mail.example.com:465", from: "بريد <hooks@example.com>"}
oidc:
  issuer: https://id.example.com/
  client_id: 0123
  admin_groups: ["cn=ops,ou=staff", الدعم]
`

func TestMain(m *testing.M) {
	for _, s := range new(Config).settings() {
		os.Unsetenv(variable(s.key))
	}
	m.Run()
}

func mustLoad(t *testing.T, text string) Config {
	t.Helper()
	c, err := load("barid.yaml", []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func TestExampleFileAndEmptyFilesGiveTheDefaults(t *testing.T) {
	for _, file := range []string{"barid.example.yaml", ""} {
		c, err := Load(file)
		if err != nil {
			t.Fatal(err)
		}
		expect.Same(t, file, c, Default())
	}
	for _, text := range []string{"", "# nothing\n", "---\n", "delivery:\nlisten:\n"} {
		expect.Same(t, text, mustLoad(t, text), Default())
	}
}

func TestExampleFileAndManualShowEverySetting(t *testing.T) {
	example, err := os.ReadFile("barid.example.yaml")
	if err != nil {
		t.Fatal(err)
	}
	manual, err := os.ReadFile("../docs/settings.md")
	if err != nil {
		t.Fatal(err)
	}
	settings := new(Config).settings()
	written, err := readYAML("example", example, settings)
	if err != nil {
		t.Fatal(err)
	}
	for _, s := range settings {
		if _, ok := written[s.key]; !ok && s.key != "profiles" {
			t.Errorf("the example file lacks %s", s.key)
		}
	}
	for _, s := range append(settings, profileFields(new(webhook.Profile))...) {
		if !strings.Contains(string(manual), "`"+s.key+"`") {
			t.Errorf("docs/settings.md lacks %s", s.key)
		}
	}
}

func TestValuesAreReadAsWritten(t *testing.T) {
	c := mustLoad(t, sample)
	expect.Same(t, "admin_key", c.AdminKey, sampleAdminKey)
	expect.Same(t, "encryption_key", string(c.EncryptionKey), "0123456789abcdef0123456789abcdef")
	expect.Same(t, "public_url", c.PublicURL, "https://webhooks.example.com")
	expect.Same(t, "api_version", c.APIVersion, "2026-05-01")
	expect.Same(t, "timeout", c.Delivery.Timeout, 90*time.Second)
	expect.Same(t, "allow_networks", c.Delivery.AllowNetworks, []netip.Prefix{netip.MustParsePrefix("10.1.0.0/16"), netip.MustParsePrefix("fd00::/8")})
	expect.Same(t, "schedules.test", c.Schedules[webhook.ScheduleTest], []time.Duration{250 * time.Millisecond, 24 * time.Hour})
	expect.Same(t, "schedules.live", c.Schedules[webhook.ScheduleLive], Default().Schedules[webhook.ScheduleLive])
	expect.Same(t, "retention", c.Retention, 36*time.Hour)
	expect.Same(t, "log_level", c.LogLevel, slog.LevelWarn)
	expect.Same(t, "smtp.from", c.SMTP.From, "بريد <hooks@example.com>")
	expect.Same(t, "oidc", c.OIDC, OIDC{
		Issuer: "https://id.example.com/", ClientID: "0123", GroupsClaim: "groups", AdminGroups: []string{"cn=ops,ou=staff", "الدعم"},
	})
}

func TestFilesAsEditorsSaveThemReadTheSame(t *testing.T) {
	crlf := strings.ReplaceAll(sample, "\n", "\r\n")
	wide, _ := binary.Append(nil, binary.LittleEndian, utf16.Encode([]rune("\ufeff"+crlf)))
	for name, text := range map[string]string{
		"CRLF":             crlf,
		"byte-order mark":  "\ufeff" + crlf,
		"UTF-16":           string(wide),
		"blank lines":      strings.ReplaceAll(sample, "\n", "  \n\n"),
		"no final newline": strings.TrimSpace(sample),
		"document markers": "---\n" + sample + "---\n",
	} {
		expect.Same(t, name, mustLoad(t, text), mustLoad(t, sample))
	}
}

func TestEnvironmentWinsOverTheFile(t *testing.T) {
	t.Setenv("BARID_DELIVERY_TIMEOUT", "5s")
	t.Setenv("BARID_DELIVERY_MAX_IN_FLIGHT", "010")
	t.Setenv("BARID_SCHEDULES_TEST", "1s, 2s,")
	t.Setenv("BARID_OIDC_CLIENT_SECRET", "from a file\n")
	t.Setenv("BARID_PROFILES", `{"acme": {"base": "qvard", "success": "2xx"}}`)
	t.Setenv("BARID_RETENTION", "")
	c := mustLoad(t, sample)
	expect.Same(t, "timeout", c.Delivery.Timeout, 5*time.Second)
	expect.Same(t, "a key that only the environment sets", c.Delivery.MaxInFlight, 10)
	expect.Same(t, "a list", c.Schedules[webhook.ScheduleTest], []time.Duration{time.Second, 2 * time.Second})
	expect.Same(t, "a secret", c.OIDC.ClientSecret, "from a file")
	expect.Same(t, "a profile's body", c.Profiles["acme"].Body, webhook.BodyPayload)
	expect.Same(t, "an empty variable", c.Retention, 36*time.Hour)
}

func TestBadVariableIsNamed(t *testing.T) {
	t.Setenv("BARID_DELIVERY_TIMEOUT", "30")
	t.Setenv("BARID_SCHEDULES_LIVE", "1m,5")
	_, err := Load("")
	wantError(t, err, "BARID_DELIVERY_TIMEOUT: delivery.timeout:", "unit", "BARID_SCHEDULES_LIVE: schedules.live:")
}

func TestProfileIsItsBaseWithChanges(t *testing.T) {
	c := mustLoad(t, `profiles:
  acme: {base: xpay, signature_header: Acme-Signature}
  strict: {base: xpay, scheme: standard, success: 200, schedule: short, retry_after: true}
  patient: {base: standard, auto_disable: false}`)

	acme, strict, patient := webhook.XPay, webhook.XPay, webhook.Standard
	acme.Name, acme.SignatureHeader = "acme", "Acme-Signature"
	strict.Name, strict.Scheme, strict.SignatureHeader = "strict", webhook.SchemeStandard, ""
	strict.Success, strict.Schedule, strict.RetryAfter = webhook.SuccessOnly200, webhook.ScheduleShort, true
	patient.Name, patient.AutoDisable, patient.DisableOnGone = "patient", false, false
	want := webhook.BuiltinProfiles()
	want["acme"], want["strict"], want["patient"] = acme, strict, patient
	expect.Same(t, "profiles", c.Profiles, want)
}

// In these files, SECRET marks text that no error may repeat.
var badFiles = []struct {
	text string
	want []string
}{
	{"listen: :80\ndelivery:\n  timout: 5s", []string{"barid.yaml:3: delivery.timout: unknown key", "timeout, allow_networks"}},
	{"timeout:", []string{":1: timeout: unknown key"}},
	{"delivery:\n  timeout: 30", []string{":2: delivery.timeout:", "unit"}},
	{"delivery.timeout: 0s", []string{"from 1ms to 10m"}},
	{"delivery: 5s", []string{":1: delivery:", "key: value"}},
	{"delivery.timeout: 5s\ndelivery: {timeout: 6s}", []string{":2: delivery.timeout: already set on line 1"}},
	{"schedules:\n  live:\n    - 1m\n    - 5", []string{":4: schedules.live:", "unit"}},
	{`schedules.live: ""`, []string{":1: schedules.live:", "write []"}},
	{"retention: -1d\nmax_endpoints: 0", []string{":1: retention:", ":2: max_endpoints:"}},
	{"listen: 8080", []string{"listen:", "host:port"}},
	{"listen: [a, b]", []string{"listen:", "one value"}},
	{"data_dir: ''", []string{"data_dir: is empty"}},
	{"log_level: loud", []string{"log_level:", "debug"}},
	{"delivery.allow_networks: [10.0.0.1]", []string{"CIDR"}},
	{"delivery.allow_networks: [10.1.2.3/8]", []string{"10.0.0.0/8", "10.1.2.3/32"}},
	{"public_url: https://example.com/hooks", []string{"public_url:", "only the scheme"}},
	{"listen: :80\n---\nlisten: :81", []string{":3:", "second YAML document"}},
	{"delivery:\n\ttimeout: 5s", []string{"barid.yaml: not valid YAML: line 2", "spaces"}},
	{"retention: 1d\nschedules.test: [1s,\n  2s]\n# caf\xe9 au lait\nlisten: :80\n", []string{"line 4:", "UTF-8"}},
	{"```yaml\nretention: 1d\n```\n", []string{"not valid YAML: line 1:"}},

	{"admin_key: SECRET", []string{"admin_key:", "32 or more", "openssl"}},
	{"admin_key=SECRET", []string{":1:", "key: value"}},
	{"{admin_key=SECRET}", []string{"admin_key…: unknown key"}},
	{"admin_key: *SECRET", []string{"quote"}},
	{"admin_key: !SECRET", []string{"admin_key:", "quotes"}},
	{"admin_key: &SECRET", []string{"admin_key:", "quotes"}},
	{"encryption_key: SECRET", []string{"encryption_key:", "base64 of 32 bytes"}},
	{"database_url: mysql://u:SECRET@db/x", []string{"database_url:", "postgres://"}},
	{"redis_url: redis://u:SECRET/x@cache", []string{"redis_url:", "percent-encode"}},
	{"redis_url: redis-sentinel://:SECRET@s1:26379", []string{"master_name"}},
	{"smtp.url: smtp://u:SECRET%zz@mail:25", []string{"smtp.url:", "percent-encode"}},
	{"delivery.proxy_url: socks5://u:SECRET@proxy:1080", []string{"http:// or https://"}},

	{"database_url: postgres://u:SECRET@db/x", []string{"redis_url (BARID_REDIS_URL) is not set", "admin_key", "encryption_key"}},
	{"smtp.url: smtp://u:SECRET@mail:25", []string{"smtp.from"}},
	{"oidc.client_secret: SECRET", []string{"oidc.issuer", "oidc.client_id", "nobody could sign in"}},
	{"oidc.issuer: http://id.example.com", []string{"https://"}},

	{"default_profile: acme", []string{"default_profile:", `"xpay"`}},
	{"profiles: {xpay: {base: qvard}}", []string{"profiles.xpay:", "another name"}},
	{"profiles: {Acme.v2: {base: xpay}}", []string{"profiles.Acme.v2:", "lower-case"}},
	{"profiles: {acme: {body: payload}}", []string{"base: xpay"}},
	{"profiles:\n  acme:\n    base: xpay\n    header: X", []string{":4: profiles.acme.header: unknown key", "signature_header"}},
	{"profiles: {acme: {base: xpay, signature_header: content-length}}", []string{"cannot carry a signature"}},
	{"profiles: {acme: {base: xpay, signature_header: \"A\\nB\"}}", []string{"cannot carry a signature"}},
	{"profiles: {acme: {base: standard, signature_header: X}}", []string{"fixed headers"}},
	{"profiles: {acme: {base: standard, scheme: body}}", []string{"needs a signature_header"}},
	{"profiles: {acme: {base: qvard, disable_on_gone: true}}", []string{"auto_disable: true"}},
}

func TestBadFileNamesThePlaceAndTheCureButNoSecret(t *testing.T) {
	for _, bad := range badFiles {
		_, err := load("barid.yaml", []byte(bad.text))
		if err == nil || strings.Contains(err.Error(), "SECRET") {
			t.Errorf("%q gave the error %v", bad.text, err)
			continue
		}
		wantError(t, err, bad.want...)
	}
}

func TestMissingFileIsAnError(t *testing.T) {
	file := filepath.Join(t.TempDir(), "absent.yaml")
	_, err := Load(file)
	wantError(t, err, file)
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	if err == nil || slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(err.Error(), part) }) {
		t.Errorf("got the error %v\nwant one with %q", err, parts)
	}
}

func FuzzAcceptedFileIsUsable(f *testing.F) {
	f.Add(sample)
	f.Add("delivery: &d {timeout: *d}\nprofiles: &p {a: *p}")
	for _, bad := range badFiles {
		f.Add(bad.text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		c, err := load("barid.yaml", []byte(text))
		if err != nil {
			return
		}
		if c.Delivery.Timeout <= 0 || c.Delivery.MaxInFlight <= 0 || c.Retention <= 0 || c.Profiles[c.DefaultProfile].Name == "" {
			t.Errorf("accepted %+v", c)
		}
		for _, p := range c.Profiles {
			headers, err := p.Sign("evt_test_1", nil, time.Unix(0, 0), webhook.NewSecret())
			if _, scheduled := c.Schedules[p.ScheduleFor(webhook.Live)]; err != nil || headers[0].Name == "" || !scheduled {
				t.Errorf("accepted the profile %+v", p)
			}
		}
	})
}
