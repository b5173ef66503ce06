package cli

import (
	"testing"
	"time"
)

func TestTimesAreReadInTheUsersZoneOrRefused(t *testing.T) {
	now := time.Date(2026, 5, 4, 12, 0, 0, 0, time.FixedZone("Cairo", 3*3600))
	for text, want := range map[string]string{
		"3d":                        "2026-05-01T09:00:00Z",
		"90m":                       "2026-05-04T07:30:00Z",
		"2026-05-01":                "2026-04-30T21:00:00Z",
		"2026-05-01 08:30":          "2026-05-01T05:30:00Z",
		"2026-05-01T08:30:00Z":      "2026-05-01T08:30:00Z",
		"2026-05-01T08:30:00+02:00": "2026-05-01T06:30:00Z",
		"1730000000":                "2024-10-27T03:33:20Z",
		"3":                         "",
		"01/05/2026":                "",
		"":                          "",
	} {
		got, err := parseTime(text, now)
		if (err != nil) != (want == "") || err == nil && got.UTC().Format(time.RFC3339) != want {
			t.Errorf("%q: got %s and %v, want %q", text, got, err, want)
		}
	}
}

func FuzzATimeIsReadTheSameInAnyOtherSpelling(f *testing.F) {
	for _, seed := range []string{"3d", "2026-05-01 08:30", "2026-05-01T08:30:00.5+02:00", "1730000000", "-123456789", "+123456789"} {
		f.Add(seed)
	}
	now := time.Date(2026, 5, 4, 12, 0, 0, 0, time.FixedZone("Cairo", 3*3600))
	f.Fuzz(func(t *testing.T, text string) {
		got, err := parseTime(text, now)
		if err != nil {
			return
		}
		if again, err := parseTime(got.Format(time.RFC3339Nano), now); err != nil || !again.Equal(got) {
			t.Fatalf("%q is %s, which reads as %s (%v)", text, got, again, err)
		}
	})
}
