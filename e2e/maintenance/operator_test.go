package maintenance

import (
	"encoding/json"
	"fmt"
	"io"
	"iter"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/barid/barid/api/client"
	"github.com/barid/barid/e2e/testbed"
	"github.com/barid/barid/e2e/testbed/expect"
	"github.com/barid/barid/webhook"
)

const (
	account  = "shop"
	otherKey = "YW5vdGhlci1lbmNyeXB0aW9uLWtleS0zMi1ieXRlcyE="
)

// An operator has settings, and runs commands and an engine with them.
type operator struct {
	*testing.T
	env    testbed.Settings
	engine *testbed.Barid
	api    *client.Client
}

// retries keep a delivery pending for as long as a test's merchant fails.
var retries = testbed.Settings{"schedules.live": strings.Repeat("250ms,", 999) + "250ms"}

// embedded returns an operator whose keys are made in data_dir.
func embedded(t *testing.T) *operator {
	t.Parallel()
	return &operator{T: t, env: testbed.Embedded(t).With(retries).With(testbed.Settings{"admin_key": "", "encryption_key": ""})}
}

func production(t *testing.T) *operator {
	t.Parallel()
	return &operator{T: t, env: testbed.Production(t).With(retries)}
}

// with returns the operator at another shell.
func (o *operator) with(changes testbed.Settings) *operator {
	return &operator{T: o.T, env: o.env.With(changes)}
}

func (o *operator) path(name string) string { return filepath.Join(o.env["data_dir"], name) }

func (o *operator) read(name string) string {
	o.Helper()
	text, err := os.ReadFile(o.path(name))
	expect.OK(o, err)
	return strings.TrimSpace(string(text))
}

func (o *operator) adminKey() string {
	if key := o.env["admin_key"]; key != "" {
		return key
	}
	return o.read("admin.key")
}

func (o *operator) start() *operator {
	o.Helper()
	o.engine = testbed.NewBarid(o.T, testbed.RoleAll, o.env)
	var err error
	o.api, err = client.New(o.engine.URL(), o.adminKey())
	expect.OK(o, err)
	return o
}

func (o *operator) stop() {
	o.Helper()
	expect.OK(o, o.engine.Stop())
}

// does runs a command that must succeed and say words.
func (o *operator) does(words string, args ...string) {
	o.Helper()
	if out, err := testbed.Command(o.T, o.env, args...).CombinedOutput(); err != nil || !strings.Contains(string(out), words) {
		o.Fatalf("barid %s: %v, want %q in:\n%s", args, err, words, out)
	}
}

// isRefused runs a command that must fail and say words.
func (o *operator) isRefused(words string, args ...string) {
	o.Helper()
	if out, err := testbed.Command(o.T, o.env, args...).CombinedOutput(); err == nil || !strings.Contains(string(out), words) {
		o.Fatalf("barid %s: %v, want a failure and %q in:\n%s", args, err, words, out)
	}
}

func (o *operator) cannotStart(words string) {
	o.Helper()
	engine, err := testbed.StartBarid(testbed.RoleAll, o.env)
	if err == nil {
		engine.Close()
	}
	if err == nil || !strings.Contains(err.Error(), words) {
		o.Fatalf("serve gave %v, want a failure and %q", err, words)
	}
}

// call makes a request that the Go client has no method for.
func (o *operator) call(method, path, key string) string {
	o.Helper()
	req, err := http.NewRequestWithContext(o.Context(), method, o.engine.URL()+path, nil)
	expect.OK(o, err)
	req.Header.Set("Authorization", "Bearer "+key)
	resp, err := http.DefaultClient.Do(req)
	expect.OK(o, err)
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	if err != nil || resp.StatusCode != http.StatusOK {
		o.Fatalf("%s %s: %s, %v\n%s", method, path, resp.Status, err, body)
	}
	return string(body)
}

// payment holds what SQLite takes and a careless copy to Postgres would not.
func payment(n int) webhook.Publication {
	return webhook.Publication{
		Account: account, Mode: webhook.Live, Type: "payment.succeeded", IdempotencyKey: fmt.Sprint("key-", n),
		References: map[string]string{"order": fmt.Sprint("طلب-", n)},
		Payload:    fmt.Appendf(nil, `{"z": 10.10, "id":"\u0000", "n":%d}`, n),
	}
}

func (o *operator) publish(n int) webhook.Receipt {
	o.Helper()
	receipt, err := o.api.Publish(o.Context(), payment(n))
	expect.OK(o, err)
	return receipt
}

func all[T any](o *operator, items iter.Seq2[T, error]) (list []T) {
	o.Helper()
	for item, err := range items {
		expect.OK(o, err)
		list = append(list, item)
	}
	return list
}

// A past is what an engine has been through, and must still know afterwards.
type past struct {
	merchant  *testbed.Receiver
	secrets   []webhook.Secret
	key       string // of a support person
	delivered webhook.EventID
	record    string // of delivered
	retrying  webhook.DeliveryID
	failures  int // of retrying, at least
}

// live gives a running engine a delivered event, and one that is being retried.
func (o *operator) live() *past {
	o.Helper()
	p := &past{merchant: testbed.NewReceiver(o.T, func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte("\x00\xff شكرا")) })}
	endpoint, err := o.api.CreateEndpoint(o.Context(), account, client.NewEndpoint{
		URL: p.merchant.URL, Mode: webhook.Live, Headers: map[string]string{"X-Token": "opaque-token"},
	})
	expect.OK(o, err)
	rotated, err := o.api.RotateSecret(o.Context(), endpoint.ID, time.Hour)
	expect.OK(o, err)
	key, err := o.api.CreateKey(o.Context(), client.NewKey{Name: "desk", Role: webhook.RoleSupport})
	expect.OK(o, err)
	p.secrets, p.key = []webhook.Secret{endpoint.Secret, rotated.Secret}, key.Key

	first := o.publish(1)
	o.settled(first.Deliveries[0].ID)
	p.delivered, p.record = first.ID, o.record(p.key, first.ID)

	p.merchant.Handle(testbed.Statuses(http.StatusServiceUnavailable))
	p.retrying = o.publish(2).Deliveries[0].ID
	testbed.Eventually(o.T, "a failed attempt", func() bool {
		d, err := o.api.Delivery(o.Context(), p.retrying)
		expect.OK(o, err)
		p.failures = d.AttemptCount
		return p.failures > 0
	})
	return p
}

func (o *operator) settled(id webhook.DeliveryID) (d webhook.Delivery) {
	o.Helper()
	testbed.Eventually(o.T, "the end of "+id.String(), func() bool {
		var err error
		d, err = o.api.Delivery(o.Context(), id)
		expect.OK(o, err)
		return d.Status != webhook.Pending
	})
	return d
}

// record is an event's whole history, as a key's holder reads it.
func (o *operator) record(key string, id webhook.EventID) string {
	o.Helper()
	api, err := client.New(o.engine.URL(), key)
	expect.OK(o, err)
	event, err := api.Event(o.Context(), id)
	expect.OK(o, err)
	text, err := json.Marshal(event)
	expect.OK(o, err)
	return string(text) + string(event.Payload)
}

// carriesOn checks that the running engine knows the past, and finishes the retry.
func (o *operator) carriesOn(p *past) {
	o.Helper()
	if got := o.record(p.key, p.delivered); got != p.record {
		o.Errorf("the history is\n%s\nand was\n%s", got, p.record)
	}
	if again := o.publish(1); !again.Replayed || again.ID != p.delivered {
		o.Errorf("a repeated idempotency key gave %+v", again)
	}
	p.merchant.Handle(nil)
	d := o.settled(p.retrying)
	if d.Status != webhook.Succeeded || d.AttemptCount <= p.failures {
		o.Fatalf("the retry is %s after %d attempts, and had failed %d", d.Status, d.AttemptCount, p.failures)
	}

	requests := p.merchant.Requests()
	if slices.ContainsFunc(requests[1:], func(r testbed.Request) bool { return r.Event() == p.delivered.String() }) {
		o.Error("the delivered event was sent again")
	}
	tries := slices.DeleteFunc(requests, func(r testbed.Request) bool { return r.Event() != d.Event.String() })
	last := tries[len(tries)-1]
	if string(last.Body) != string(tries[0].Body) || last.Header.Get("X-Token") != "opaque-token" {
		o.Errorf("the retry came with %v\n%s", last.Header, last.Body)
	}
	for _, secret := range p.secrets {
		expect.OK(o, webhook.XPay.Verify(last.Header, last.Body, secret, last.At))
	}
}
