package outbound

import "testing"

func TestSpellingsOfOneURLHaveOneDestination(t *testing.T) {
	const plain = "https://xn--bcher-kva.example/hooks"
	for url, want := range map[string]bool{
		"https://bücher.example/hooks":                 true,
		"https://me:pw@XN--BCHER-KVA.example./h%6Foks": true,
		"https://bücher.example:0443/hooks#top":        true,
		"http://bücher.example:443/hooks":              false,
		"https://bücher.example:444/hooks":             false,
		"https://bücher.example/hooks?shop=2":          false,
		"https://bucher.example/hooks":                 false,
	} {
		if got := DestinationOf(url) == DestinationOf(plain); got != want {
			t.Errorf("%s leads to %s: %t, want %t", url, plain, got, want)
		}
	}
}

func TestSpellingsOfOneAddressHaveOneDestination(t *testing.T) {
	for a, b := range map[string]string{"http://[::ffff:127.0.0.1]/": "http://127.0.0.1", "http://[0:0::1]": "http://[::1]"} {
		if DestinationOf(a) != DestinationOf(b) {
			t.Errorf("%s and %s differ", a, b)
		}
	}
}
