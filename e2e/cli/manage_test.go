package cli

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/barid/barid/api/client"
	"github.com/barid/barid/e2e/testbed"
	"github.com/barid/barid/e2e/testbed/expect"
	"github.com/barid/barid/webhook"
)

func TestAnEndpointIsManagedFromCreationToDeletion(t *testing.T) {
	u := newUser(t)
	shop := testbed.NewReceiver(t, nil)
	created := object[webhook.Endpoint](u, "endpoints", "create", "--account", u.account, "--mode", "test", "--url", shop.URL,
		"--event-types", "payment.*, refund.created", "--header", "X-Token: a:b", "--rate-limit", "20", "--description", "مخبز")
	id := created.ID.String()
	// probe returns the latest request, and whether a secret verifies it.
	probe := func(secret webhook.Secret, flags ...string) (testbed.Request, bool) {
		u.barid(append([]string{"endpoints", "test", id}, flags...)...).exits(0).prints("succeeded")
		got := shop.Requests()[shop.Count()-1]
		return got, webhook.XPay.Verify(got.Header, got.Body, secret, time.Now()) == nil
	}
	got, verified := probe(created.Secret, "--type", "payment.succeeded", "--payload", oddPayload)
	if !verified || got.Header.Get("X-Token") != "a:b" || !strings.Contains(string(got.Body), oddPayload) {
		t.Errorf("verified: %t; got %v %s", verified, got.Header, got.Body)
	}
	u.barid("endpoints").exits(0).prints(id, "payment.*,refund.created", shop.URL)
	u.barid("endpoints", "list", "--account", u.account, "--mode", "live").exits(0).warns("Nothing found")
	u.barid("endpoints", "show", id).exits(0).prints("مخبز", "20 a second", "X-Token", "Last success")

	updated := object[webhook.Endpoint](u, "endpoints", "update", id, "--rate-limit", "0", "--header", "", "--max-in-flight", "2")
	if updated.RateLimit != nil || len(updated.HeaderNames) != 0 || *updated.MaxInFlight != 2 ||
		updated.Description != "مخبز" || !slices.Equal(updated.EventTypes, created.EventTypes) {
		t.Errorf("got %+v", updated)
	}

	u.barid("endpoints", "rotate-secret", id).exits(0).prints("whsec_", "Old secret until")
	u.barid("endpoints", "finish-rotation", id).exits(0)
	if _, verified := probe(created.Secret); verified {
		t.Error("the old secret still signs")
	}

	u.barid("endpoints", "disable", id, "--block", "--reason", "hijacked").exits(0).prints("disabled (blocked)")
	u.barid("endpoints", "test", id).exits(5)
	u.barid("endpoints", "enable", id).exits(0).prints("enabled")

	u.barid("endpoints", "delete", id).types("\n").exits(1).warns(shop.URL)
	u.barid("endpoints", "delete", id, "--yes").exits(0)
	u.barid("endpoints", "show", id).exits(4)
}

func TestAKeyWorksWithinItsRoleUntilItIsRevoked(t *testing.T) {
	u := newUser(t)
	create := u.barid("keys", "create", "--name", "checkout", "--role", "publisher", "--account", u.account, "--mode", "test").exits(0)
	id, token := create.await(`Created (key_\w+)`), strings.TrimSpace(create.stdout.String())
	publisher := u.with(testbed.Settings{"key": token})

	publisher.barid("publish").types(u.line("1", `{}`)).exits(0).prints("Published evt_test_")
	publisher.barid("events").exits(3)
	if list := u.barid("keys").exits(0).prints(id, "checkout", "publisher", u.account); strings.Contains(list.stdout.String(), token) {
		t.Error("the list shows the key itself")
	}
	u.barid("keys", "revoke", id).exits(0)
	publisher.barid("publish").types(u.line("2", `{}`)).exits(3).warns("BARID_KEY", "from line 1 on were not published")
}

func TestMistakesGetACureAndAnExitCode(t *testing.T) {
	u := newUser(t)
	nobody, err := testbed.FreeAddr()
	expect.OK(u, err)
	unreachable := u.with(testbed.Settings{"url": "http://" + nobody}).barid("events")
	for _, test := range []struct {
		env   testbed.Settings
		line  string
		code  int
		cause string
	}{
		{nil, "evnts", 2, "Did you mean"},
		{nil, "trigger payment.succeeded", 2, "publish"},
		{nil, "events 1042", 2, "one of find, list, resend, show"},
		{nil, "events resend 1042", 2, "barid events find"},
		{nil, "check shop.example/webhooks --secret whsec_1", 2, "must start with http"},
		{nil, "events --mode prod", 2, "live, test"},
		{nil, "keys create --name shop --role support --account=", 2, "empty"},
		{nil, "events --since 3", 2, "3d"},
		{nil, "events show 1042", 2, "not an event id"},
		{nil, "events retrieve evt_live_0200000000000", 4, "evt_live_0200000000000"},
		{nil, "recover ep_0200000000000", 2, `"since"`},
		{nil, "publish missing.jsonl", 2, "missing.jsonl"},
		{nil, "publish --account a --mode test --type a.b", 2, "--payload"},
		{nil, "publish --account a --type a.b --payload {}", 2, "mode"},
		{testbed.Settings{"key": ""}, "events", 3, "BARID_KEY"},
		{testbed.Settings{"url": "localhost:8080"}, "events", 2, "BARID_URL"},
		{testbed.Settings{"url": u.env["url"] + "/v1/"}, "events", 2, "must not end in /v1"},
	} {
		u.with(test.env).barid(strings.Fields(test.line)...).exits(test.code).warns(test.cause)
	}
	unreachable.exits(6).warns("BARID_URL", "refused")
}

func TestVersionAndCompletion(t *testing.T) {
	u := newMerchant(t)
	u.barid("version").exits(0).prints("barid dev (go")
	u.barid("completion", "bash").exits(0).prints("complete -o default -F __start_barid barid")
	u.barid("__complete", "keys", "create", "--role", "").exits(0).prints("publisher\nsupport\n")
}

func TestTabCompletesWhatTheEngineHas(t *testing.T) {
	u := newUser(t)
	_, endpoint := u.shop(webhook.Test, nil)
	event := u.publish(webhook.Test, "payment.succeeded", "1").ID
	key, err := u.api.CreateKey(t.Context(), client.NewKey{Name: "laptop", Role: webhook.RoleMerchant, Account: endpoint.Account})
	expect.OK(u, err)
	merchant := u.with(testbed.Settings{"key": key.Key})

	merchant.isOffered(u.account+"\n", "events", "--account")
	merchant.isOffered(endpoint.ID.String()+"\ttest "+u.account, "recover")
	merchant.isOffered(event.String()+"\tpayment.succeeded", "resend")
	u.isOffered(key.ID.String()+"\tmerchant", "keys", "revoke")
	if refused := merchant.barid("__complete", "keys", "revoke", "").exits(0); strings.Contains(refused.stdout.String(), "key_") {
		t.Errorf("a merchant is offered keys: %s", refused)
	}
}

// isOffered presses Tab after the words, and again if a slow engine made it give up.
func (u user) isOffered(completion string, words ...string) {
	u.Helper()
	testbed.Eventually(u.T, "the completion "+completion, func() bool {
		tab := u.barid(slices.Concat([]string{"__complete"}, words, []string{""})...)
		return strings.Contains(tab.exits(0).stdout.String(), completion)
	})
}
