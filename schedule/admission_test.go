package schedule

import (
	"flag"
	"os"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/barid/barid/webhook"
)

const ms = time.Millisecond

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // The command line can still choose another.
	os.Exit(m.Run())
}

func between(t *testing.T, what string, got, low, high int) {
	t.Helper()
	if got < low || got > high {
		t.Errorf("%s: %d, want %d to %d", what, got, low, high)
	}
}

func TestEndpointGetsItsCapAndItsRateAndNoMore(t *testing.T) {
	w := newWorld(t, 4096)
	capped, paced := w.merchant(100*ms), w.merchant(ms)
	capped.MaxInFlight, paced.Rate = 5, 200
	w.publish(capped, Fresh, 2000)
	w.publish(paced, Fresh, 3000)
	w.run(10 * time.Second)
	between(t, "peak in flight", capped.peak, 5, 5)
	between(t, "sent at 5 per 100 ms", len(capped.got), 500, 505)
	between(t, "sent at 200 a second", len(paced.got), 2000, 2021)
	between(t, "busiest second", paced.busiestSecond(), 200, 221)
}

func TestThousandsOfHangingEndpointsDelayNoHealthyOne(t *testing.T) {
	for _, hanging := range []int{10, 1000, 6000} {
		w := newWorld(t, 4096)
		healthy := w.merchant(10 * ms)
		w.publish(healthy, Fresh, 1)
		w.run(time.Second)
		for range hanging {
			w.publish(w.hanging(), Fresh, 40)
		}
		for range 200 {
			w.run(time.Second)
			w.publish(healthy, Fresh, 1)
		}
		if wait := healthy.longestWait(Fresh); wait != 0 || len(healthy.got) != 200 {
			t.Errorf("beside %d that hang, %d of 200 were sent, after up to %v", hanging, len(healthy.got), wait)
		}
	}
}

func TestAccountWithManyEndpointsCannotCrowdOutAnother(t *testing.T) {
	w := newWorld(t, 64)
	var big []*merchant
	for range 100 {
		m := w.merchant(100 * ms)
		m.Account, big = "big", append(big, m)
		w.publish(m, Fresh, 500)
	}
	w.run(5 * time.Second)
	small := w.merchant(100 * ms)
	w.publish(small, Fresh, 5000)
	w.run(10 * time.Second)
	between(t, "the small account's slots", small.open, 20, 32)
	for _, m := range big {
		between(t, "sent to one of the big account's endpoints", len(m.got), 30, 80)
	}
}

func TestLiveGoesAheadOfTestAndBulkAndNoneStarves(t *testing.T) {
	w := newWorld(t, 1)
	live, test, bulk := w.merchant(ms), w.merchant(ms), w.merchant(ms)
	test.Mode = webhook.Test
	w.publish(live, Fresh, 1000)
	w.publish(test, Fresh, 1000)
	w.publish(bulk, Recovery, 1000)
	w.run(900 * ms)
	between(t, "live", len(live.got), 580, 620)
	between(t, "test", len(test.got), 180, 220)
	between(t, "bulk", len(bulk.got), 80, 120)
}

func TestEndpointThatTimesOutLosesItsSlotsAndGetsThemBackQuickly(t *testing.T) {
	w := newWorld(t, 4096)
	m := w.hanging()
	w.publish(m, Fresh, 20000)
	w.run(2*time.Minute + time.Second)
	between(t, "slots while it hangs", m.open, 1, 1)

	m.takes, m.result, m.peak = 100*ms, Accepted, 0
	w.run(29*time.Second + 5*time.Second)
	between(t, "slots 5 s after its first answer", m.peak, 32, 32)
}

func TestScoutKeepsItsScheduleBehindADeepBacklog(t *testing.T) {
	w := newWorld(t, 4096)
	m := w.hanging()
	w.publish(m, Fresh, 10000)
	w.publish(m, Retry, 10000)
	w.admission.Offer(w.store(m, Scout, 1, w.now.Add(10*time.Minute+time.Second))[0], w.now)
	w.run(11 * time.Minute)
	if len(w.lanes[LaneID{m.id, Scout}]) != 0 || m.longestWait(Scout) > 50*ms {
		t.Errorf("the scout is unsent, or was %v late", m.longestWait(Scout))
	}
}

func TestBacklogOfRetriesLeavesRoomForFreshEvents(t *testing.T) {
	w := newWorld(t, 4096)
	m := w.merchant(5 * time.Second)
	w.publish(m, Retry, 10000)
	w.publish(m, Recovery, 10000)
	w.run(12 * time.Second)
	w.publish(m, Fresh, 3)
	w.run(6 * time.Second)
	if left := len(w.lanes[LaneID{m.id, Fresh}]); left != 0 || m.longestWait(Fresh) != 0 {
		t.Errorf("%d fresh events are left, and one waited %v", left, m.longestWait(Fresh))
	}
}

func TestEnabledEndpointIsRampedUpToFullSpeed(t *testing.T) {
	w := newWorld(t, 4096)
	m := w.merchant(ms)
	m.Open = [Lanes]bool{Manual: true}
	w.publish(m, Fresh, 20000)
	w.publish(m, Manual, 1)
	w.run(time.Minute)
	between(t, "sent while disabled", len(m.got), 1, 1)
	between(t, "rows read while disabled", w.rowsRead, 0, 0)

	m.Open = allOpen
	w.admission.Reload(w.now)
	w.run(time.Second)
	between(t, "sent in the first second", len(m.got), 50, 60)
	w.run(8 * time.Second)
	between(t, "sent in nine seconds", len(m.got), 20001, 20001)
}

func TestBacklogStaysInSQLAndIsReadOnce(t *testing.T) {
	w := newWorld(t, 4096)
	m := w.merchant(ms)
	w.publish(m, Fresh, 50000)
	between(t, "tickets in memory", len(w.admission.tickets), 1, maxRead)
	w.run(time.Minute)
	between(t, "sent", len(m.got), 50000, 50000)
	between(t, "rows read", w.rowsRead, 0, 60000)

	w.run(forgetAfter)
	w.survey()
	between(t, "state left when idle", len(w.admission.tickets)+len(w.admission.endpoints)+len(w.admission.accounts), 0, 0)
}

// The world itself checks that nothing goes early, twice or past a cap.
func TestEveryDeliveryGoesOutOnceWhateverHintsAreLost(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := newWorld(t, rapid.SampledFrom([]int{1, 3, 16, 4096}).Draw(t, "sockets"))
		var merchants []*merchant
		for range rapid.IntRange(1, 5).Draw(t, "merchants") {
			m := w.merchant(time.Duration(rapid.IntRange(1, 300).Draw(t, "takes")) * ms)
			m.Account, m.MaxInFlight = rapid.SampledFrom([]webhook.AccountID{"a", "b"}).Draw(t, "account"), rapid.IntRange(1, 12).Draw(t, "cap")
			m.Rate, merchants = rapid.SampledFrom([]int{0, 1, 40}).Draw(t, "rate"), append(merchants, m)
		}
		pick := func() *merchant { return rapid.SampledFrom(merchants).Draw(t, "merchant") }
		t.Repeat(map[string]func(*rapid.T){
			"publish": func(t *rapid.T) {
				lane, due := Lane(rapid.Uint8Max(uint8(Lanes-1)).Draw(t, "lane")), w.now
				if lane == Retry || lane == Scout {
					due = due.Add(time.Duration(rapid.IntRange(0, 5000).Draw(t, "in")) * ms)
				}
				for _, p := range w.store(pick(), lane, rapid.IntRange(1, 30).Draw(t, "count"), due) {
					for range rapid.IntRange(0, 2).Draw(t, "hints") {
						w.admission.Offer(p, w.now)
					}
				}
			},
			"wait":   func(t *rapid.T) { w.run(time.Duration(rapid.IntRange(0, 2000).Draw(t, "for")) * ms) },
			"survey": func(*rapid.T) { w.survey() },
			"change": func(t *rapid.T) {
				m := pick()
				m.result = Result(rapid.Uint8Max(uint8(TimedOut)).Draw(t, "result"))
				m.Open = rapid.SampledFrom([][Lanes]bool{allOpen, {Manual: true}, {}}).Draw(t, "open")
				w.admission.Reload(w.now)
			},
		})
		for _, m := range merchants {
			m.Open = allOpen
		}
		w.admission.Reload(w.now)
		w.survey()
		w.run(24 * time.Hour)
		sent := 0
		for _, m := range merchants {
			if sent += len(m.got); m.Rate > 0 && m.busiestSecond() > m.Rate+m.Rate/10+1 {
				t.Fatalf("%d in a second at a rate of %d", m.busiestSecond(), m.Rate)
			}
		}
		if sent != int(w.lastID) || w.admission.sockets.used != 0 || w.admission.sockets.unproven != 0 {
			t.Fatalf("%d of %d were sent, leaving %+v", sent, w.lastID, w.admission.sockets)
		}
	})
}

func TestWorkerThatLeavesWithHangingAttemptsDelaysNoHealthyEndpoint(t *testing.T) {
	w := newWorld(t, 1024)
	healthy := w.merchant(10 * ms)
	w.publish(healthy, Fresh, 1)
	for range 1000 {
		w.publish(w.hanging(), Fresh, 1)
	}
	w.run(time.Second)
	w.admission.SetSockets(512)
	w.publish(healthy, Fresh, 1)
	w.run(time.Second)
	between(t, "sent to the healthy one", len(healthy.got), 2, 2)
	w.run(2 * time.Minute)
	between(t, "sockets once those have ended", w.admission.sockets.total, 512, 512)
}

func TestAttemptThatHeldItsSocketToTheEndCountsAsTimedOut(t *testing.T) {
	if got := ResultOf(webhook.Attempt{DurationMS: 30_001}, 30*time.Second); got != TimedOut {
		t.Errorf("a 200 whose body stalled gave the result %d", got)
	}
}
