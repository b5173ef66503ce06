package webhook_test

import (
	"path"
	"regexp"
	"strings"
	"testing"

	"github.com/barid/barid/webhook"
)

func TestTypesAreDottedWordsAndPatternsMayEndInAStar(t *testing.T) {
	for text, want := range map[string]struct{ isType, isPattern bool }{
		"a": {true, true}, "Payment_intent.re-tried.2": {true, true}, strings.Repeat("a", 255): {true, true},
		"*": {false, true}, "a.*": {false, true}, "a.b.*": {false, true},
		"": {}, ".": {}, "a.": {}, ".a": {}, "a..b": {}, "a b": {}, "a\x00": {}, `a"`: {}, "دفعة": {}, strings.Repeat("a", 256): {},
		"a*": {}, ".*": {}, "*.a": {}, "a.*.b": {}, "*.*": {},
	} {
		if webhook.EventType(text).Valid() != want.isType || webhook.TypePattern(text).Valid() != want.isPattern {
			t.Errorf("%.20q: want %+v", text, want)
		}
	}
}

func TestAPatternMatchesWholeWordsAndWildcardsSkipOperationalEvents(t *testing.T) {
	for _, c := range []struct {
		pattern   webhook.TypePattern
		eventType webhook.EventType
		want      bool
	}{
		{"*", "charge.paid", true},
		{"charge.*", "charge.dispute.won", true},
		{"charge.*", "charge", false},
		{"charge.*", "chargeback.won", false},
		{"charge", "charge.paid", false},
		{"charge.paid", "Charge.paid", false},
		{"*", webhook.TypeDisabled, false},
		{"webhook_endpoint.*", webhook.TypeDeliveryFailed, false},
		{"webhook_endpoint.disabled", webhook.TypeDisabled, true},
	} {
		e := webhook.Endpoint{EventTypes: []webhook.TypePattern{c.pattern}}
		if e.Subscribes(c.eventType) != c.want {
			t.Errorf("%s and %s: want %v", c.pattern, c.eventType, c.want)
		}
	}
}

func TestAccountIDsHaveABoundedAlphabet(t *testing.T) {
	for id, want := range map[string]bool{
		"a": true, "Org:7_shop-1.eu": true, strings.Repeat("a", 128): true,
		"": false, "a/b": false, "a b": false, "é": false, strings.Repeat("a", 129): false,
	} {
		if webhook.AccountID(id).Valid() != want {
			t.Errorf("%.20q: want %v", id, want)
		}
	}
}

func FuzzTypesAndAccountsFollowTheirGrammar(f *testing.F) {
	for _, seed := range []string{"a.b-c_1", "a.*", "*", "a..b", "acct:1", "a\n", ".", "..", "..."} {
		f.Add(seed, "a.b")
	}
	var (
		eventType = regexp.MustCompile(`^[\w-]+(\.[\w-]+)*$`)
		pattern   = regexp.MustCompile(`^([\w-]+\.)*([\w-]+|\*)$`)
		account   = regexp.MustCompile(`^[\w.:-]{1,128}$`)
	)
	f.Fuzz(func(t *testing.T, text, other string) {
		p, short := webhook.TypePattern(text), len(strings.TrimSuffix(text, ".*")) <= 255
		if webhook.EventType(text).Valid() != (short && eventType.MatchString(text)) ||
			p.Valid() != (short && pattern.MatchString(text)) || webhook.AccountID(text).Valid() != (account.MatchString(text) && text != "." && text != "..") {
			t.Fatalf("%q is misjudged", text)
		}
		if e := webhook.EventType(other); p.Valid() && e.Valid() {
			if want, _ := path.Match(text, other); p.Matches(e) != want {
				t.Fatalf("%q on %q: want %t", text, other, want)
			}
		}
	})
}
