package webhook_test

import (
	"encoding/json"
	"errors"
	"testing"
	"time"

	"github.com/barid/barid/webhook"
)

// awkwardPayloads are those that decoding and encoding again would change.
var awkwardPayloads = []string{
	`{}`,
	`{"z":7615917337495251231,"a":10.10}`,
	`{"s":"<a>&ñ😊 دفعة"}`,
	`{"a":"\u0000","b":"\ud800"}`,
	"{ \"a\" :\n\t1e3 }",
}

func event(payload string) *webhook.Event {
	return &webhook.Event{
		ID: 42, Account: "shop", Mode: webhook.Live, Type: "payment.succeeded", APIVersion: `v"1\`,
		CreatedAt: time.Date(2026, 5, 1, 15, 0, 0, 999, time.FixedZone("", 3*60*60)), Payload: webhook.Payload(payload),
	}
}

func TestTheEnvelopeHasItsFieldsInOrderAroundTheUnchangedPayload(t *testing.T) {
	for _, payload := range awkwardPayloads {
		want := `{"id":"evt_live_000000000001a","object":"event","api_version":"v\"1\\","created":"2026-05-01T12:00:00.000Z",` +
			`"type":"payment.succeeded","livemode":true,"data":{"object":` + payload + `}}`
		if got := webhook.XPay.BodyOf(event(payload)); string(got) != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
		if got := webhook.Qvard.BodyOf(event(payload)); string(got) != payload {
			t.Errorf("got the bare payload %s; want %s", got, payload)
		}
	}
}

func TestAMerchantCanDecodeTheEnvelope(t *testing.T) {
	for _, payload := range awkwardPayloads {
		e := event(payload)
		e.ID, e.Mode = 43, webhook.Test
		var got webhook.Envelope
		err := json.Unmarshal(webhook.Standard.BodyOf(e), &got)
		if err != nil || got.ID != "evt_test_000000000001b" || got.Livemode || got.APIVersion != e.APIVersion || string(got.Data.Object) != payload {
			t.Errorf("got %+v, %v", got, err)
		}
	}
}

func TestAppendJSONKeepsThePayloadsBytes(t *testing.T) {
	for _, payload := range awkwardPayloads {
		for _, holder := range []interface{ AppendJSON([]byte) ([]byte, error) }{
			event(payload), webhook.Publication{Payload: webhook.Payload(payload)}, webhook.TestEvent{Payload: webhook.Payload(payload)},
		} {
			text, err := holder.AppendJSON(nil)
			var got struct{ Payload webhook.Payload }
			if err := errors.Join(err, json.Unmarshal(text, &got)); err != nil || string(got.Payload) != payload {
				t.Errorf("%T: got %s, %v", holder, text, err)
			}
		}
	}
}

func TestOnlyQvardInsistsOn200(t *testing.T) {
	for status, is2xx := range map[int]bool{199: false, 200: true, 204: true, 299: true, 300: false, 500: false} {
		if webhook.XPay.Success.Accepts(status) != is2xx || webhook.Qvard.Success.Accepts(status) != (status == 200) {
			t.Errorf("%d is judged wrongly", status)
		}
	}
}

func TestABarePayloadGoesOnlyWhereItsTypeIsListed(t *testing.T) {
	e := &webhook.Endpoint{EventTypes: []webhook.TypePattern{"payment.succeeded", webhook.TypePattern(webhook.TypeDisabled)}}
	for eventType, want := range map[webhook.EventType]bool{
		"payment.succeeded": true, webhook.TypeTest: true, "refund.created": false, webhook.TypeDisabled: false,
	} {
		if webhook.Qvard.Carries(e, eventType) != want || !webhook.XPay.Carries(e, eventType) {
			t.Errorf("%s is judged wrongly", eventType)
		}
	}
}

func TestMaskURLHidesPasswordsAndTokens(t *testing.T) {
	for raw, want := range map[string]string{
		"https://shop.example/a%2Fb?c=d":    "https://shop.example/a%2Fb?c=d",
		"https://user:p%40ss@shop.example/": "https://user:xxxxx@shop.example/",
		"https://token@shop.example/":       "https://xxxxx@shop.example/",
		"https://token:@shop.example/":      "https://xxxxx@shop.example/",
		"https://user:p%zz@shop.example/":   "xxxxx",
	} {
		if got := webhook.MaskURL(raw); got != want {
			t.Errorf("%s: got %s", raw, got)
		}
	}
}
