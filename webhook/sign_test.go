package webhook_test

import (
	"bytes"
	"errors"
	"log/slog"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	standard "github.com/standard-webhooks/standard-webhooks/libraries/go"
	stripe "github.com/stripe/stripe-go/v85/webhook"

	"github.com/barid/barid/webhook"
)

const (
	secret      webhook.Secret = "whsec_AAECAwQFBgcICQoLDA0ODxAREhMUFRYX"
	newSecret   webhook.Secret = "whsec_GBkaGxwdHh8gISIjJCUmJygpKissLS4v"
	otherSecret webhook.Secret = "whsec_MDEyMzQ1Njc4OTo7PD0+P0BBQkNERUZH"

	xpayVector     = "t=1730000000,v1=42bd699ce073537d2b0484be3e3f883885702c1afa3fca070e551bae97fa2c13"
	qvardVector    = "3e494fb55fc373314a0c968ace75075b0fed48650a9248a24b3a049ec05b040a"
	standardVector = "v1,Fr1zXS8esKkEgF/qyqDlFQzyzrgLBU8CfCSBa2cD6t0="
)

var (
	vectorTime = time.Unix(1730000000, 0)
	vectorBody = []byte(`{"id":"1042","status":"completed"}`)
)

func signed(t *testing.T, p webhook.Profile, body []byte, at time.Time, secrets ...webhook.Secret) http.Header {
	t.Helper()
	lines, err := p.Sign("evt_test_1", body, at, secrets...)
	if err != nil {
		t.Fatal(err)
	}
	header := http.Header{}
	for _, line := range lines {
		header.Add(line.Name, line.Value)
	}
	return header
}

func TestSignaturesMatchThePublishedVectors(t *testing.T) {
	want := map[webhook.ProfileName][]webhook.Header{
		"xpay":  {{Name: "XPay-Signature", Value: xpayVector}},
		"qvard": {{Name: "X-Qvard-Signature", Value: qvardVector}},
		"standard": {
			{Name: "webhook-id", Value: "evt_test_1"},
			{Name: "webhook-timestamp", Value: "1730000000"},
			{Name: "webhook-signature", Value: standardVector},
		},
	}
	for name, p := range webhook.BuiltinProfiles() {
		got, err := p.Sign("evt_test_1", vectorBody, vectorTime, secret)
		if err != nil || !slices.Equal(got, want[name]) {
			t.Errorf("%s: got %v, %v", name, got, err)
		}
		if !slices.EqualFunc(got, p.SignatureHeaders(), func(h webhook.Header, name string) bool { return h.Name == name }) {
			t.Errorf("%s: SignatureHeaders gives %v", name, p.SignatureHeaders())
		}
	}
}

func TestDuringARotationTheOldSecretSignsLast(t *testing.T) {
	value := func(p webhook.Profile, secrets ...webhook.Secret) string {
		names := p.SignatureHeaders()
		return signed(t, p, vectorBody, vectorTime, secrets...).Get(names[len(names)-1])
	}
	for p, want := range map[webhook.Profile]string{
		webhook.XPay:     value(webhook.XPay, newSecret) + strings.TrimPrefix(xpayVector, "t=1730000000"),
		webhook.Qvard:    qvardVector,
		webhook.Standard: value(webhook.Standard, newSecret) + " " + standardVector,
	} {
		if got := value(p, newSecret, secret); got != want {
			t.Errorf("%s: got %s; want %s", p.Name, got, want)
		}
	}
}

func TestIndependentVerifiersAcceptOurSignaturesAndNoOthers(t *testing.T) {
	verifiers := map[webhook.Profile]func(http.Header, []byte, webhook.Secret) error{
		webhook.XPay: func(h http.Header, body []byte, s webhook.Secret) error {
			return stripe.ValidatePayload(body, h.Get("XPay-Signature"), string(s))
		},
		webhook.Standard: func(h http.Header, body []byte, s webhook.Secret) error {
			verifier, err := standard.NewWebhook(string(s))
			if err != nil {
				return err
			}
			return verifier.Verify(body, h)
		},
	}
	for p, verify := range verifiers {
		for _, payload := range awkwardPayloads {
			body := p.BodyOf(event(payload))
			for _, secrets := range [][]webhook.Secret{{secret}, {newSecret, secret}} {
				header := signed(t, p, body, time.Now(), secrets...)
				for _, s := range []webhook.Secret{secret, newSecret, otherSecret} {
					theirs, ours := verify(header, body, s), p.Verify(header, body, s, time.Now())
					if want := slices.Contains(secrets, s); (theirs == nil) != want || (ours == nil) != want {
						t.Errorf("%s, %s, %d secrets: theirs says %v and ours %v; want valid=%v", p.Name, payload, len(secrets), theirs, ours, want)
					}
				}
			}
		}
	}
}

func TestVerifySaysWhyItRefuses(t *testing.T) {
	for name, p := range webhook.BuiltinProfiles() {
		header, stale := signed(t, p, vectorBody, vectorTime, secret), webhook.ErrStale
		if p.Scheme == webhook.SchemeBody {
			stale = nil // It signs no time.
		}
		past := webhook.Tolerance + time.Second
		for what, c := range map[string]struct{ got, want error }{
			"at the limit":   {p.Verify(header, vectorBody, secret, vectorTime.Add(webhook.Tolerance)), nil},
			"too old":        {p.Verify(header, vectorBody, secret, vectorTime.Add(past)), stale},
			"in the future":  {p.Verify(header, vectorBody, secret, vectorTime.Add(-past)), stale},
			"unsigned":       {p.Verify(http.Header{}, vectorBody, secret, vectorTime), webhook.ErrUnsigned},
			"another secret": {p.Verify(header, vectorBody, otherSecret, vectorTime), webhook.ErrWrongSignature},
			"another body":   {p.Verify(header, append(bytes.Clone(vectorBody), '\n'), secret, vectorTime), webhook.ErrWrongSignature},
		} {
			if !errors.Is(c.got, c.want) {
				t.Errorf("%s, %s: got %v; want %v", name, what, c.got, c.want)
			}
		}
	}
}

func TestASignatureCannotBeMovedToAnotherTimeOrID(t *testing.T) {
	for _, c := range []struct {
		profile      webhook.Profile
		header, text string
	}{
		{webhook.XPay, "XPay-Signature", strings.Replace(xpayVector, "t=1730000000", "t=1730000001", 1)},
		{webhook.XPay, "XPay-Signature", strings.Replace(xpayVector, "v1=", "v0=", 1)},
		{webhook.Standard, "webhook-timestamp", "1730000001"},
		{webhook.Standard, "webhook-id", "evt_test_2"},
	} {
		header := signed(t, c.profile, vectorBody, vectorTime, secret)
		header.Set(c.header, c.text)
		if err := c.profile.Verify(header, vectorBody, secret, vectorTime); !errors.Is(err, webhook.ErrWrongSignature) {
			t.Errorf("%s: %s: got %v", c.header, c.text, err)
		}
	}
}

func TestAnEmptySecretNeitherSignsNorVerifies(t *testing.T) {
	for name, p := range webhook.BuiltinProfiles() {
		for _, secrets := range [][]webhook.Secret{nil, {""}, {"whsec_"}} {
			if _, err := p.Sign("evt_test_1", vectorBody, vectorTime, secrets...); err == nil {
				t.Errorf("%s signed with %q", name, secrets)
			}
		}
	}
	// A receiver whose secret is unset must not accept what anyone could sign.
	forged := stripe.GenerateTestSignedPayload(&stripe.UnsignedPayload{Payload: vectorBody, Secret: ""})
	header := http.Header{"Xpay-Signature": {forged.Header}}
	if webhook.XPay.Verify(header, vectorBody, "", time.Now()) == nil {
		t.Error("the empty secret verified")
	}
	if _, err := webhook.Standard.Sign("evt_test_1", vectorBody, vectorTime, "not base64!"); err == nil {
		t.Error("standard signed with a secret that is not base64")
	}
}

func TestANewSecretIsRandomAndStaysOutOfLogs(t *testing.T) {
	s := webhook.NewSecret()
	if !regexp.MustCompile(`^whsec_[A-Za-z0-9+/]{32}$`).MatchString(string(s)) || s == webhook.NewSecret() {
		t.Errorf("got %s", s)
	}
	var logged strings.Builder
	slog.New(slog.NewJSONHandler(&logged, nil)).Info("rotated", "secret", s)
	if strings.Contains(logged.String(), string(s)) {
		t.Errorf("logged %s", &logged)
	}
}

func FuzzVerifyNeedsTheRightSignature(f *testing.F) {
	for _, seed := range []string{xpayVector, qvardVector, standardVector, "t=,v1=", ",,t=1", "t=-9223372036854775808,v1=0"} {
		f.Add(seed, "1730000000")
	}
	proofs := map[webhook.Profile]string{
		webhook.XPay: strings.TrimPrefix(xpayVector, "t=1730000000,"), webhook.Qvard: qvardVector, webhook.Standard: standardVector,
	}
	f.Fuzz(func(t *testing.T, signature, timestamp string) {
		header := http.Header{
			"Xpay-Signature": {signature}, "X-Qvard-Signature": {signature},
			"Webhook-Signature": {signature}, "Webhook-Timestamp": {timestamp}, "Webhook-Id": {"evt_test_1"},
		}
		for p, proof := range proofs {
			if p.Verify(header, vectorBody, secret, vectorTime) == nil && !strings.Contains(signature, proof) {
				t.Errorf("%s accepted %q", p.Name, signature)
			}
		}
	})
}
