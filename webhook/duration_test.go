package webhook_test

import (
	"strings"
	"testing"
	"time"

	"github.com/barid/barid/webhook"
)

var (
	durations = map[string]time.Duration{
		"0s": 0, "250ms": 250 * time.Millisecond, "1h30m": 90 * time.Minute,
		"90d": 90 * 24 * time.Hour, "1.5d": 36 * time.Hour, "1d12h": 36 * time.Hour,
	}
	notDurations = []string{"", "30", "0", "d", ".d", "-1s", "+1s", "1d-1h", "1d5", "1d0", "1h1d", "1d1d", "1w", "1 s", "1e3d", "99999999d"}
)

func TestDurationsTakeUnitsUpToDays(t *testing.T) {
	for text, want := range durations {
		if got, err := webhook.ParseDuration(text); err != nil || got != want {
			t.Errorf("%s: got %v, %v", text, got, err)
		}
	}
}

func TestABadDurationIsRefusedWithTheCure(t *testing.T) {
	for _, text := range notDurations {
		if got, err := webhook.ParseDuration(text); err == nil || !strings.Contains(err.Error(), "a number and a unit") {
			t.Errorf("%q: got %v, %v", text, got, err)
		}
	}
}

func FuzzADurationNeverWrapsOrDisagreesWithGo(f *testing.F) {
	for text := range durations {
		f.Add(text)
	}
	for _, text := range notDurations {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		got, err := webhook.ParseDuration(text)
		if err != nil {
			return
		}
		if want, err := time.ParseDuration(text); got < 0 || !strings.Contains(text, "d") && (err != nil || got != want) {
			t.Errorf("%q was read as %v", text, got)
		}
	})
}
