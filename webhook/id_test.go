package webhook_test

import (
	"encoding/json"
	"errors"
	"math"
	"math/rand/v2"
	"net/http"
	"testing"
	"time"

	"github.com/barid/barid/webhook"
)

func TestEveryKindOfIDSurvivesJSON(t *testing.T) {
	type ids struct {
		Live, Test webhook.EventID
		Delivery   webhook.DeliveryID
		Endpoint   webhook.EndpointID
		Recovery   webhook.RecoveryID
		Key        webhook.KeyID
	}
	const want = `{"Live":"evt_live_0000000000002","Test":"evt_test_7zzzzzzzzzzzz","Delivery":"dlv_0000000000001",` +
		`"Endpoint":"ep_0000000000010","Recovery":"rec_000000000000a","Key":"key_000000000000z"}`
	in := ids{2, math.MaxInt64, 1, 32, 10, 31}
	text, err := json.Marshal(in)
	var out ids
	if err := errors.Join(err, json.Unmarshal(text, &out)); err != nil || string(text) != want || out != in {
		t.Errorf("got %s and %v, %v", text, out, err)
	}
}

func TestIDsSortAsTextAsTheyDoAsNumbers(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	next := func() webhook.DeliveryID { return webhook.DeliveryID(random.Int64() >> random.IntN(63)) }
	for range 1000 {
		if a, b := next(), next(); (a < b) != (a.String() < b.String()) {
			t.Fatalf("%d is %s, but %d is %s", a, a, b, b)
		}
	}
}

func TestAnIDTellsItsTime(t *testing.T) {
	at := time.Date(2031, 5, 1, 12, 0, 0, 123e6, time.UTC)
	first, last := webhook.FirstIDAt(at), webhook.FirstIDAt(at.Add(time.Millisecond))-1
	if !webhook.IDTime(first).Equal(at) || !webhook.IDTime(last).Equal(at) {
		t.Errorf("got %v and %v", webhook.IDTime(first), webhook.IDTime(last))
	}
	// A filter's bounds can be any time at all, and must not wrap around.
	if webhook.FirstIDAt(time.Time{}) != 0 || webhook.FirstIDAt(at.AddDate(7000, 0, 0)) < last {
		t.Error("a distant time gave an id out of order")
	}
}

var malformedEventIDs = []string{
	"", "evt_live_", "evt_live_2", "evt_live_0000000000000", "evt_live_0000000000001", "evt_test_0000000000002",
	"dlv_0000000000002", "evt_live_000000000000A", "evt_live_000000000000u", "evt_live_8000000000002",
	"evt_live_g000000000002", " evt_live_0000000000002", "evt_live_0000000000002\n",
}

func TestAMalformedIDIsNotFound(t *testing.T) {
	for _, text := range malformedEventIDs {
		var id webhook.EventID
		if p, ok := errors.AsType[*webhook.Problem](id.UnmarshalText([]byte(text))); !ok || p.Status != http.StatusNotFound || id != 0 {
			t.Errorf("%q: got %d, %v", text, id, p)
		}
	}
}

func FuzzAnIDHasOneSpelling(f *testing.F) {
	for i, text := range append(malformedEventIDs, "evt_live_0000000000002") {
		f.Add(text, int64(1)<<(4*i))
	}
	f.Fuzz(func(t *testing.T, text string, number int64) {
		var id webhook.EventID
		if id.UnmarshalText([]byte(text)) == nil && (id <= 0 || id.String() != text) {
			t.Errorf("%q was read as %s", text, id)
		}
		if want := webhook.EventID(number); want > 0 && (id.UnmarshalText([]byte(want.String())) != nil || id != want) {
			t.Errorf("%s was read as %s", want, id)
		}
	})
}
