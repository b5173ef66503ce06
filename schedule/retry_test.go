package schedule

import (
	"net/http"
	"testing"
	"time"

	"github.com/barid/barid/webhook"
)

var noon = time.Date(2027, 1, 1, 12, 0, 0, 0, time.UTC)

func TestJitterOnlyLengthensAGapByAtMostTwoPercent(t *testing.T) {
	schedules := Schedules{webhook.ScheduleLive: {100 * time.Second}}
	for jitter, want := range map[float64]time.Duration{0: 100 * time.Second, 0.5: 101 * time.Second, 1: 102 * time.Second} {
		next, ok := schedules.Next(webhook.XPay, webhook.Live, webhook.Attempt{Number: 1}, noon, jitter)
		if !ok || next.Sub(noon) != want {
			t.Errorf("jitter %v gave a gap of %v, %v; want %v", jitter, next.Sub(noon), ok, want)
		}
	}
	if _, ok := schedules.Next(webhook.XPay, webhook.Live, webhook.Attempt{Number: 2}, noon, 0); ok {
		t.Error("a schedule with one gap allowed a third attempt")
	}
}

func TestRetryAfterKeepsTheGapBetweenTheScheduleAndTheCap(t *testing.T) {
	schedules := Schedules{webhook.ScheduleLive: {time.Minute, 14 * time.Hour}}
	for _, c := range []struct {
		profile webhook.Profile
		number  int
		header  string
		want    time.Duration
	}{
		{webhook.Standard, 1, "120", 2 * time.Minute},
		{webhook.Standard, 1, "5", time.Minute},
		{webhook.Standard, 1, "9223372037", 12 * time.Hour},
		{webhook.Standard, 1, "99999999999999999999999", 12 * time.Hour},
		{webhook.Standard, 1, "-1", time.Minute},
		{webhook.Standard, 1, "abc", time.Minute},
		{webhook.Standard, 1, "", time.Minute},
		{webhook.Standard, 1, noon.Add(-time.Hour).Format(http.TimeFormat), time.Minute},
		{webhook.Standard, 1, noon.Add(time.Hour).Format(http.TimeFormat), time.Hour},
		{webhook.Standard, 1, "Fri, 31 Dec 9999 23:59:59 GMT", 12 * time.Hour},
		{webhook.Standard, 2, "9223372037", 14 * time.Hour},
		{webhook.XPay, 1, "120", time.Minute},
	} {
		failed := webhook.Attempt{Number: c.number, ResponseHeaders: map[string]string{"Retry-After": c.header}}
		if next, _ := schedules.Next(c.profile, webhook.Live, failed, noon, 0); next.Sub(noon) != c.want {
			t.Errorf("%s, attempt %d, Retry-After %q: gap %v, want %v", c.profile.Name, c.number, c.header, next.Sub(noon), c.want)
		}
	}
}

func FuzzRetryAfterNeverPassesTheCap(f *testing.F) {
	f.Add("120")
	f.Add(noon.Format(http.TimeFormat))
	f.Fuzz(func(t *testing.T, header string) {
		if wait := retryAfter(header, noon); wait > maxRetryAfter {
			t.Fatalf("%q asks for %v", header, wait)
		}
	})
}

func TestOnlyAWholeScheduleWithNoSignOfLifeDisables(t *testing.T) {
	gone := webhook.Attempt{StatusCode: new(http.StatusGone)}
	for name, c := range map[string]struct {
		Failure
		want webhook.DisabledReason
	}{
		"last attempt":           {Failure{Profile: webhook.XPay, Last: true, FirstAttempt: 5, LastSuccess: 4, Armed: 1}, webhook.DisabledFailing},
		"attempts left":          {Failure{Profile: webhook.XPay, FirstAttempt: 5}, ""},
		"a success since":        {Failure{Profile: webhook.XPay, Last: true, FirstAttempt: 5, LastSuccess: 6}, ""},
		"enabled since":          {Failure{Profile: webhook.XPay, Last: true, FirstAttempt: 5, Armed: 6}, ""},
		"qvard":                  {Failure{Profile: webhook.Qvard, Last: true, FirstAttempt: 5}, ""},
		"operational event":      {Failure{Profile: webhook.XPay, Type: webhook.TypeDisabled, Last: true, FirstAttempt: 5}, ""},
		"410 under standard":     {Failure{Profile: webhook.Standard, Attempt: gone, FirstAttempt: 5, LastSuccess: 6}, webhook.DisabledGone},
		"410 under xpay":         {Failure{Profile: webhook.XPay, Attempt: gone, FirstAttempt: 5}, ""},
		"410 from before enable": {Failure{Profile: webhook.Standard, Attempt: gone, FirstAttempt: 5, Armed: 6}, ""},
	} {
		if reason, ok := c.Disables(); reason != c.want || ok != (c.want != "") {
			t.Errorf("%s: got %q, %v; want %q", name, reason, ok, c.want)
		}
	}
}
