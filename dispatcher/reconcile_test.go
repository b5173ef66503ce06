package dispatcher

import (
	"testing"
	"time"
)

func TestLostHintsAreSoughtEachSecondUnlessLanesAreVeryMany(t *testing.T) {
	for lanes, want := range map[int]time.Duration{0: time.Second, 1000: time.Second, 4000: 4 * time.Second, 1_000_000: 10 * time.Second} {
		if got := surveyRest(lanes); got != want {
			t.Errorf("the rest after %d lanes is %s, want %s", lanes, got, want)
		}
	}
}
