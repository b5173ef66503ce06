package cli

import (
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/barid/barid/api/client"
	"github.com/barid/barid/e2e/testbed"
	"github.com/barid/barid/e2e/testbed/expect"
	"github.com/barid/barid/webhook"
)

const (
	vectorSecret = "whsec_AAECAwQFBgcICQoLDA0ODxAREhMUFRYX"
	vectorBody   = `{"id":"1042","status":"completed"}`
	vectorHeader = "XPay-Signature: t=1730000000,v1=42bd699ce073537d2b0484be3e3f883885702c1afa3fca070e551bae97fa2c13"
)

func TestListenForwardsNewTestEventsSignedThroughARestart(t *testing.T) {
	u, engine := newUserWithEngine(t)
	key, err := u.api.CreateKey(t.Context(), client.NewKey{Name: "laptop", Role: webhook.RoleMerchant, Account: webhook.AccountID(u.account)})
	expect.OK(u, err)
	laptop := testbed.NewReceiver(t, testbed.Statuses(500, 200))
	u.publish(webhook.Test, "payment.succeeded", "past")
	c := u.with(testbed.Settings{"key": key.Key}).barid("listen", "--account", u.account,
		"--forward-to", strings.TrimPrefix(laptop.URL, "http://"), "--events", "payment.*")
	secret := webhook.Secret(c.await(`Signing secret: (\S+)`))

	u.publish(webhook.Live, "payment.succeeded", "live")
	u.publish(webhook.Test, "refund.created", "unwanted")
	first := u.publish(webhook.Test, "payment.succeeded", "1").ID.String()
	c.await(first + ".* 500")
	engine.Kill()
	expect.OK(u, engine.Restart())
	second := u.publish(webhook.Test, "payment.failed", "2").ID.String()
	c.await(second + ".* 200")
	c.interrupted(0)

	got := laptop.Requests()
	if len(got) != 2 || got[0].Event() != first || got[1].Event() != second {
		t.Fatalf("the laptop got %d requests: %s", len(got), c)
	}
	expect.OK(u, webhook.XPay.Verify(got[1].Header, got[1].Body, secret, time.Now()))
	u.barid("endpoints").exits(0).warns("Nothing found")

	// The engine itself would have sent the very same bytes.
	shop, endpoint := u.shop(webhook.Test, nil)
	u.barid("resend", second, "--endpoint", endpoint.ID.String()).exits(0)
	if sent := shop.Requests()[0].Body; string(sent) != string(got[1].Body) {
		t.Errorf("forwarded %s, but the engine sends %s", got[1].Body, sent)
	}
}

func TestListenWillNotSendEveryTypeAsABarePayload(t *testing.T) {
	u := newUser(t)
	laptop := testbed.NewReceiver(t, nil)
	u.barid("listen", "--account", u.account, "--forward-to", laptop.URL, "--profile", "qvard").exits(2).warns("--event-types")
}

func TestCheckExitsNonZeroOnlyWhenATestFails(t *testing.T) {
	u := newMerchant(t)
	shop := testbed.NewReceiver(t, func(w http.ResponseWriter, r *http.Request) {
		if body, _ := io.ReadAll(r.Body); webhook.XPay.Verify(r.Header, body, vectorSecret, time.Now()) != nil {
			w.WriteHeader(http.StatusBadRequest)
		}
	})
	u.barid("check", shop.URL, "--secret", vectorSecret, "--slow", "1m").exits(0).prints("A stale timestamp: passed", "No test failed")
	u.barid("check", shop.URL, "--secret", "whsec_other", "--json").exits(1).prints(`"test":"valid"`, `"outcome":"failed"`, "wrong secret")
	shop.Handle(testbed.Statuses(200))
	u.barid("check", shop.URL, "--secret", vectorSecret, "--slow", "1m").exits(1).prints("can fake a payment").warns("3 tests failed")
	u.barid("check", shop.URL).exits(2).warns("--secret")
}

func TestSignGivesThePublishedVectorsAndVerifyAcceptsThem(t *testing.T) {
	u := newMerchant(t).with(testbed.Settings{"secret": vectorSecret})
	for profile, want := range map[string]string{
		"xpay":     vectorHeader,
		"qvard":    "X-Qvard-Signature: 3e494fb55fc373314a0c968ace75075b0fed48650a9248a24b3a049ec05b040a",
		"standard": "webhook-signature: v1,Fr1zXS8esKkEgF/qyqDlFQzyzrgLBU8CfCSBa2cD6t0=",
	} {
		signed := u.barid("sign", "--profile", profile, "--at", "1730000000", "--id", "evt_test_1").types(vectorBody).exits(0).prints(want)
		u.barid("verify", "--at", "1730000000", "--header", signed.stdout.String()).types(vectorBody).exits(0).prints("valid for the " + profile)
	}
}

func TestVerifyNamesTheMistake(t *testing.T) {
	u := newMerchant(t)
	for _, test := range []struct{ body, secret, header, cause string }{
		{vectorBody, vectorSecret, vectorHeader, "more than 5 minutes"},
		{vectorBody + "\r\n", vectorSecret, vectorHeader, "line break"},
		{"\ufeff" + vectorBody, vectorSecret, vectorHeader, "byte-order mark"},
		{strings.ReplaceAll(vectorBody, ":", ": "), vectorSecret, vectorHeader, "reformatted"},
		{vectorBody, strings.TrimPrefix(vectorSecret, "whsec_"), vectorHeader, "whsec_ before the secret"},
		{vectorBody, "whsec_other", vectorHeader, "another endpoint"},
		{vectorBody, vectorSecret, "Accept: */*", "needs XPay-Signature"},
	} {
		u.barid("verify", u.file("body.json", test.body), "--secret", test.secret, "--header", test.header).exits(1).prints(test.cause)
	}
}
