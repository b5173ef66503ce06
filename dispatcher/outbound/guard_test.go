package outbound

import (
	"bufio"
	"bytes"
	"errors"
	"net/http"
	"net/netip"
	"strconv"
	"strings"
	"testing"

	"github.com/barid/barid/webhook"
)

// The addresses in this file are only ever judged. None is dialled.

func expectProblem(t *testing.T, err error, field, phrase string) {
	t.Helper()
	p, ok := errors.AsType[*webhook.Problem](err)
	if !ok || p.Status != http.StatusUnprocessableEntity || p.Field != field || !strings.Contains(p.Detail, phrase) {
		t.Errorf("got %v; want a 422 on %s that says %q", err, field, phrase)
	}
}

func TestLiteralAddressesThatAreNotPublicAreRefused(t *testing.T) {
	for host := range strings.FieldsSeq(`
		0.0.0.0 0.1.2.3 10.0.0.1 100.64.0.1 100.127.255.255 127.0.0.1 127.255.0.1 168.63.129.16 169.254.169.254
		172.16.0.1 172.31.255.255 192.0.0.192 192.0.2.1 192.88.99.1 192.168.1.1 198.19.0.1 198.51.100.1
		203.0.113.1 224.0.0.1 240.0.0.1 255.255.255.255 １２７。０。０。１
		[::] [::1] [fe80::1] [fec0::1] [fd00:ec2::254] [ff02::1] [100::1] [2001:db8::1] [3fff::1] [2001::1]
		[::ffff:127.0.0.1] [::FFFF:a9fe:a9fe] [::127.0.0.1] [::ffff:0:10.0.0.1]
		[64:ff9b::10.0.0.1] [64:ff9b::7f00:1] [64:ff9b:1::8.8.8.8] [2002:7f00:1::] [2002:a00:1::1]`) {
		t.Run(host, func(t *testing.T) {
			expectProblem(t, Guard{}.CheckURL("https://"+host+"/hook", webhook.Test), "url", "delivery.allow_networks")
		})
	}
}

func TestPublicAddressesAndNamesAreAccepted(t *testing.T) {
	for host := range strings.FieldsSeq(`
		1.1.1.1 100.63.255.255 100.128.0.0 172.15.255.255 172.32.0.0 223.255.255.255
		[2606:4700::1] [::ffff:8.8.8.8] [64:ff9b::8.8.8.8]
		shop.example SHOP.example.:8443 my_shop.example 7eleven.example متجر.example user:p%40ss@shop.example localhost`) {
		if err := (Guard{}).CheckURL("https://"+host+"/hook?a=b", webhook.Live); err != nil {
			t.Errorf("%s: %v", host, err)
		}
	}
}

func TestMalformedURLsAreRefusedWithoutQuotingThem(t *testing.T) {
	for raw, phrase := range map[string]string{
		"":                                     "must look like",
		"shop.example/hook":                    "must look like",
		"ftp://shop.example":                   "must look like",
		"https:shop.example":                   "must look like",
		"https://:443/":                        "must look like",
		"https://u:hunter2/x@shop.example":     "percent-encoded",
		"https://u:hunter2@shop.example:0":     "port",
		"https://shop.example:65536":           "port",
		" https://shop.example":                "space",
		"https://shop.example/?a=b c":          "space",
		"https://shop.example/\r\nX: y":        "invisible",
		"https://shop.example/\u202e":          "invisible",
		"https://shop.example/\xff":            "invisible",
		"https://2130706433/":                  "four decimal numbers",
		"https://0x7f000001/":                  "four decimal numbers",
		"https://0177.0.0.1/":                  "four decimal numbers",
		"https://127.1/":                       "four decimal numbers",
		"https://127.0.0.1./":                  "four decimal numbers",
		"https://[fe80::1%25eth0]/":            "no zone",
		"https://shop..example/":               "domain name",
		"https://<shop>.example/":              "domain name",
		"https://" + strings.Repeat("a", 2048): "longer",
	} {
		t.Run(raw[:min(len(raw), 40)], func(t *testing.T) {
			err := allowLoopback.CheckURL(raw, webhook.Test)
			expectProblem(t, err, "url", phrase)
			if err != nil && strings.Contains(err.Error(), "hunter2") {
				t.Errorf("the password is in %q", err)
			}
		})
	}
}

func TestLiveNeedsHTTPSOutsideTheAllowedNetworks(t *testing.T) {
	expectProblem(t, Guard{}.CheckURL("http://shop.example", webhook.Live), "url", "https")
	expectProblem(t, allowLoopback.CheckURL("http://8.8.8.8", webhook.Live), "url", "https")
	expectProblem(t, allowLoopback.CheckURL("http://10.0.0.1", webhook.Live), "url", "not a public address")
	if err := errors.Join(
		Guard{}.CheckURL("http://shop.example", webhook.Test),
		allowLoopback.CheckURL("http://127.0.0.1:9000", webhook.Live),
		allowLoopback.CheckURL("http://[::ffff:127.0.0.1]", webhook.Live),
		allowLoopback.CheckURL("http://judged-when-dialled.example", webhook.Live),
	); err != nil {
		t.Error(err)
	}
}

func TestANameKeepsOnlyItsAllowedAddresses(t *testing.T) {
	v4, v6 := netip.MustParseAddr("8.8.8.8"), netip.MustParseAddr("2606:4700::1")
	d := dialer{lookup: resolvesTo(netip.MustParseAddr("10.0.0.1"), v6, netip.AddrFrom16(v4.As16()))}
	addrs, err := d.resolve(t.Context(), origin{host: "shop.example"})
	if err != nil || len(addrs) != 2 || addrs[0] != v4 || addrs[1] != v6 {
		t.Errorf("got %v, %v; want the public two, IPv4 first", addrs, err)
	}

	d.lookup = resolvesTo(v4)
	_, err = d.resolve(t.Context(), origin{host: "shop.example", plainLive: true})
	if f, ok := errors.AsType[*failure](err); !ok || f.cause != webhook.CauseBlocked || !strings.Contains(f.message, "https") {
		t.Errorf("live over http to a public address: got %v", err)
	}
}

func TestCustomHeadersCannotForgeOrReframeARequest(t *testing.T) {
	type headers = map[string]string
	many := headers{}
	for i := range maxCustomHeaders + 1 {
		many["X-"+strconv.Itoa(i)] = "1"
	}
	for _, c := range []struct {
		headers headers
		phrase  string
	}{
		{headers{"content-length": "1"}, "Barid's control"},
		{headers{"Transfer-Encoding": "chunked"}, "Barid's control"},
		{headers{"HOST": "a"}, "Barid's control"},
		{headers{"Barid-Event-Id": "a"}, "Barid's control"},
		{headers{"xpay-signature": "a"}, "Barid's control"},
		{headers{"Proxy-Authorization": "a"}, "Barid's control"},
		{headers{"": "a"}, "name"},
		{headers{"X: y": "a"}, "name"},
		{headers{"X-A": "a\r\nX-B: b"}, "control character"},
		{headers{"X-A": "a\x00"}, "control character"},
		{headers{"X-A": "1", "x-a": "2"}, "twice"},
		{headers{"X-A": strings.Repeat("a", maxCustomHeaderBytes)}, "bytes"},
		{many, "at most"},
	} {
		expectProblem(t, CheckHeaders(c.headers, webhook.XPay), "headers", c.phrase)
	}
	expectProblem(t, CheckHeaders(headers{"Webhook-Id": "a"}, webhook.Standard), "headers", "Barid's control")
	if err := CheckHeaders(headers{"Authorization": "Bearer a", "X-Shop": "متجر"}, webhook.XPay); err != nil {
		t.Error(err)
	}
}

// Whatever passes the checks goes out as exactly one well-formed request, to the host that was judged.
func FuzzAcceptedInputMakesOneRequest(f *testing.F) {
	f.Add("https://u:p%40ss@Shop.example:8443/a%2Fb?q=دفعة#f", "X-Key", "v")
	f.Add("http://[::ffff:1.2.3.4]", "Authorization", "Bearer a")
	f.Add("http://متجر.example/%0d%0a", "a", "")
	f.Add("https://0x7f.1//x", "X", "a\nb")
	f.Fuzz(func(t *testing.T, raw, name, value string) {
		r := request(raw)
		r.Headers = map[string]string{name: value}
		target, err := parseTarget(raw, webhook.Test)
		if err != nil || CheckHeaders(r.Headers, r.Profile) != nil {
			return
		}
		p, err := newPost(&r, target, "Barid", r.Event.CreatedAt)
		if err != nil {
			t.Fatal(err)
		}
		head := p.appendHead(nil)
		in := bufio.NewReaderSize(bytes.NewReader(head), len(head))
		got, err := http.ReadRequest(in)
		if err != nil || in.Buffered() != 0 || got.ContentLength != int64(len(p.body)) {
			t.Fatalf("%v, in\n%s", err, head)
		}
		if again, err := parseTarget(target.url.Scheme+"://"+got.Host, webhook.Test); err != nil || again.origin != target.origin {
			t.Fatalf("Host %q is not %v (%v)", got.Host, target.origin, err)
		}
	})
}
