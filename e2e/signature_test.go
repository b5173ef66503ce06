package e2e

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	stripe "github.com/stripe/stripe-go/v85/webhook"

	"github.com/barid/barid/e2e/testbed"
	"github.com/barid/barid/e2e/testbed/expect"
	"github.com/barid/barid/webhook"
)

// A verifier accepts or refuses a request without using any of Barid's code.
type verifier func(testbed.Request, webhook.Secret) bool

func stripeAccepts(r testbed.Request, secret webhook.Secret) bool {
	header := r.Header.Get("XPay-Signature")
	// Stripe's verifier lets a timestamp from the future through.
	return stripe.ValidatePayload(r.Body, header, string(secret)) == nil && signedAt(r) <= r.At.Unix()
}

func signedAt(r testbed.Request) (unix int64) {
	_, _ = fmt.Sscanf(r.Header.Get("XPay-Signature"), "t=%d,", &unix)
	return unix
}

func standardAccepts(r testbed.Request, secret webhook.Secret) bool {
	w, err := standardwebhooks.NewWebhook(string(secret))
	return err == nil && w.Verify(r.Body, r.Header) == nil && r.Header.Get("Webhook-Id") == r.Event()
}

func qvardAccepts(r testbed.Request, secret webhook.Secret) bool {
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write(r.Body)
	return r.Header.Get("X-Qvard-Signature") == hex.EncodeToString(mac.Sum(nil))
}

func TestMerchantReceivesASignedEnvelope(t *testing.T) {
	onShared(t, func(t *testing.T, m *merchant) {
		for mode, version := range map[webhook.Mode]string{webhook.Live: "v1", webhook.Test: "2026-05-01"} {
			m := m.in(mode)
			s := m.shop(nil, nil)
			var more []string
			if mode == webhook.Test {
				more = append(more, `"api_version":"`+version+`"`)
			}
			receipt := m.publish(paid, payment, more...)
			d := m.ends(receipt.Deliveries[0].ID, webhook.Succeeded, 1)

			got := s.Requests()[0]
			created := m.readEvent(receipt.ID).CreatedAt.UTC().Format("2006-01-02T15:04:05.000Z")
			expect.Same(t, "body", string(got.Body), fmt.Sprintf(
				`{"id":"%s","object":"event","api_version":"%s","created":"%s","type":"%s","livemode":%t,"data":{"object":%s}}`,
				receipt.ID, version, created, paid, mode == webhook.Live, payment))
			expect.Same(t, "request line", got.Method+" "+got.Path, "POST /hooks")
			for name, pattern := range map[string]string{
				"Content-Type":      "application/json",
				"Content-Length":    strconv.Itoa(len(got.Body)),
				"User-Agent":        "Barid/.+",
				"Barid-Event-Id":    "evt_" + string(mode) + "_.+",
				"Barid-Delivery-Id": d.ID.String(),
				"Barid-Attempt":     "1",
				"XPay-Signature":    "t=[0-9]+,v1=[0-9a-f]{64}",
			} {
				if value := got.Header.Get(name); !regexp.MustCompile("^" + pattern + "$").MatchString(value) {
					t.Errorf("%s is %q, want %s", name, value, pattern)
				}
			}
			expect.Same(t, "accepted with the secret", stripeAccepts(got, s.secret), true)
			expect.Same(t, "accepted with another secret", stripeAccepts(got, webhook.NewSecret()), false)

			attempt := d.Attempts[0]
			expect.Same(t, "recorded URL", attempt.URL, s.URL+"/hooks")
			expect.Same(t, "recorded status", attempt.StatusCode, new(200))
			expect.Contains(t, "recorded headers", fmt.Sprint(attempt.RequestHeaders), got.Event(), got.Header.Get("User-Agent"))
		}
	})
}

func TestPayloadBytesSurviveEveryRoute(t *testing.T) {
	onShared(t, func(t *testing.T, m *merchant) {
		s := m.shop(func(w http.ResponseWriter, r *http.Request) {
			if r.Header.Get("Barid-Attempt") == "1" {
				w.WriteHeader(500)
			}
		}, nil)
		for i, payload := range []string{
			`{"z":7615917337495251231,"a":10.10}`,
			`{"s":"<a>&ñ😊 دفعة"}`,
			`{}`,
			"{ \"a\" :\n\t[1e400, \"\\u00e9\\/\u2028\"] }",
			`{"a":"\u0000","b":"\ud800"}`,
		} {
			receipt := m.publish(paid, payload)
			original := m.ends(receipt.Deliveries[0].ID, webhook.Succeeded, 2)
			m.ends(m.resend(original.ID), webhook.Failed, 1)

			requests := s.Requests()[3*i:]
			for _, got := range requests {
				expect.Same(t, "body of a retry or resend", string(got.Body), string(requests[0].Body))
				expect.Contains(t, "body", string(got.Body), `"data":{"object":`+payload+`}}`)
				expect.Same(t, "accepted", stripeAccepts(got, s.secret), true)
			}
			expect.Same(t, "payload in the API", string(m.readEvent(receipt.ID).Payload), payload)
			expect.Same(t, "payload in the list", string(m.events("")[0].Payload), payload)
		}
	})
}

func TestRetryIsSignedAfreshWithTheCurrentSecret(t *testing.T) {
	onShared(t, func(t *testing.T, m *merchant) {
		release := make(chan struct{})
		s := m.shop(heldThen(release, 500), nil)
		id := m.pay()
		first := s.Wait(t, 1)[0]

		rotated := s.act("/rotate-secret", fields{"overlap": "0s"})
		testbed.Eventually(t, "the next second", func() bool { return time.Now().Unix() > signedAt(first) })
		s.Handle(nil)
		close(release)
		m.ends(id, webhook.Succeeded, 2)

		retry := s.Requests()[1]
		expect.Same(t, "accepted with the new secret", stripeAccepts(retry, rotated.Secret), true)
		expect.Same(t, "accepted with the leaked secret", stripeAccepts(retry, s.secret), false)
		expect.Same(t, "timestamp is fresh", signedAt(retry) > signedAt(first), true)
	})
}

func TestRotationOverlapsWithoutBreakingAReceiver(t *testing.T) {
	onShared(t, func(t *testing.T, m *merchant) {
		for profile, accepts := range map[string]verifier{"xpay": stripeAccepts, "standard": standardAccepts, "qvard": qvardAccepts} {
			m := m.neighbour()
			s := m.shop(nil, fields{"profile": profile, "event_types": []string{paid}})
			secrets := []webhook.Secret{s.secret}
			rotate := func(body fields) { secrets = append(secrets, s.act("/rotate-secret", body).Secret) }
			// signedWith sends an event and checks which secrets verify it, oldest first.
			signedWith := func(when string, want ...int) testbed.Request {
				if profile == "qvard" {
					want = want[:1] // room for one signature, the older
				}
				m.ends(m.pay(), webhook.Succeeded, 1)
				got := s.Requests()[s.Count()-1]
				var accepted []int
				for i, secret := range secrets {
					if accepts(got, secret) {
						accepted = append(accepted, i)
					}
				}
				expect.Same(t, profile+", secrets that verify "+when, accepted, want)
				return got
			}

			signedWith("at first", 0)
			rotate(fields{})
			during := signedWith("during the overlap", 0, 1)
			if parts := strings.Split(during.Header.Get("XPay-Signature"), ","); profile == "xpay" {
				during.Header.Set("XPay-Signature", parts[0]+","+parts[len(parts)-1])
				expect.Same(t, "the last v1 is the old secret's", stripeAccepts(during, secrets[0]), true)
			}
			rotate(fields{"overlap": "1h"})
			signedWith("after a second rotation", 1, 2)
			s.act("/finish-rotation", nil)
			signedWith("once it is finished", 2)
			rotate(fields{"overlap": "100ms"})
			testbed.Eventually(t, "the overlap to end", func() bool { return s.endpoint().RotationEndsAt == nil })
			signedWith("once the overlap has run out", 3)
		}
	})
}

func TestSecretFromAnEarlierSystemSigns(t *testing.T) {
	onShared(t, func(t *testing.T, m *merchant) {
		const brought = "0123-an-older-secret-" + private
		s := m.shop(nil, fields{"secret": brought})
		m.pay()
		expect.Same(t, "accepted", stripeAccepts(s.Wait(t, 1)[0], brought), true)
		m.post(m.path("/endpoints"), fields{"url": s.URL, "mode": m.mode, "profile": "standard", "secret": brought}).refused(422, "secret")
	})
}
