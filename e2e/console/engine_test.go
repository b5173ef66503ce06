package console

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/oauth2-proxy/mockoidc"

	"github.com/barid/barid/api/client"
	"github.com/barid/barid/e2e/testbed"
	"github.com/barid/barid/e2e/testbed/expect"
	"github.com/barid/barid/webhook"
)

// Tests share these, each with accounts of its own.
var (
	chromium context.Context
	provider *mockoidc.MockOIDC
	shared   *testbed.Barid
)

// A live delivery runs out of attempts at once. The patient profile stays pending.
var schedules = testbed.Settings{
	"schedules.live":  "50ms",
	"schedules.short": "50ms,1h,2h,3h",
	"profiles":        "{patient: {base: xpay, schedule: short}}",
}

func TestMain(m *testing.M) {
	_ = flag.Set("test.parallel", "4") // These tests mostly wait.
	if err := run(m); err != nil {
		fmt.Println("FAIL:", err)
		os.Exit(1)
	}
}

func run(m *testing.M) (err error) {
	if provider, err = mockoidc.Run(); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, provider.Shutdown()) }()
	if shared, err = testbed.StartBarid(testbed.RoleAll, testbed.Base().With(schedules).With(oidcSettings())); err != nil {
		return err
	}
	defer shared.Close()
	var stop func()
	chromium, stop, err = startChromium()
	defer stop()
	if err != nil {
		return err
	}
	if m.Run() != 0 {
		err = errors.New("some tests failed")
	}
	for line := range strings.Lines(shared.Logs()) {
		for _, unwanted := range []string{`"level":"ERROR"`, "whsec_", "token=", testbed.AdminKey, provider.ClientSecret} {
			if strings.Contains(line, unwanted) {
				err = errors.Join(err, fmt.Errorf("the log has %s: %s", unwanted, line))
			}
		}
	}
	return errors.Join(err, shared.Crash())
}

// A shop is an account with a server, set up through the REST API.
type shop struct {
	t       *testing.T
	engine  *testbed.Barid
	api     *client.Client
	account webhook.AccountID
	server  *testbed.Receiver
}

var shops atomic.Int64

func newShop(t *testing.T, engine *testbed.Barid) *shop {
	api, err := client.New(engine.URL(), testbed.AdminKey)
	expect.OK(t, err)
	return &shop{t, engine, api, webhook.AccountID(fmt.Sprintf("shop-%d-x", shops.Add(1))), testbed.NewReceiver(t, nil)}
}

func (s *shop) addEndpoint(n client.NewEndpoint) webhook.Endpoint {
	s.t.Helper()
	n.URL = s.server.URL + n.URL
	e, err := s.api.CreateEndpoint(s.t.Context(), s.account, n)
	expect.OK(s.t, err)
	return e
}

func (s *shop) publish(p webhook.Publication) webhook.Receipt {
	s.t.Helper()
	p.Account = s.account
	receipt, err := s.api.Publish(s.t.Context(), p)
	expect.OK(s.t, err)
	return receipt
}

// payload has a number, a zero and a space that re-encoding would lose.
const payload = `{"z":7615917337495251231, "a":10.10,"card":"ends-4242"}`

func (s *shop) pay(mode webhook.Mode, order string) webhook.Receipt {
	s.t.Helper()
	return s.publish(webhook.Publication{Mode: mode, Type: "payment.succeeded", References: map[string]string{"order": order}, Payload: []byte(payload)})
}

func (s *shop) awaitAttempts(id webhook.DeliveryID, n int) {
	s.t.Helper()
	testbed.Eventually(s.t, fmt.Sprint(n, " attempts"), func() bool {
		d, err := s.api.Delivery(s.t.Context(), id)
		expect.OK(s.t, err)
		return d.AttemptCount >= n
	})
}

func (s *shop) endpoint(id webhook.EndpointID) webhook.Endpoint {
	s.t.Helper()
	e, err := s.api.Endpoint(s.t.Context(), id)
	expect.OK(s.t, err)
	return e
}

func (s *shop) deliveries(id webhook.EventID) []webhook.Delivery {
	s.t.Helper()
	event, err := s.api.Event(s.t.Context(), id)
	expect.OK(s.t, err)
	return event.Deliveries
}

func (s *shop) key(n client.NewKey) webhook.Key {
	s.t.Helper()
	key, err := s.api.CreateKey(s.t.Context(), n)
	expect.OK(s.t, err)
	return key
}

func (s *shop) portalLink() string {
	s.t.Helper()
	link, err := s.api.PortalLink(s.t.Context(), s.account)
	expect.OK(s.t, err)
	return link.URL
}

func (s *shop) adminLink() string {
	s.t.Helper()
	link, err := s.api.ConsoleLink(s.t.Context())
	expect.OK(s.t, err)
	return link.URL
}

func (s *shop) url(path string) string { return s.engine.URL() + "/console" + path }

// rest calls what the Go client leaves out.
func rest[T any](s *shop, method, path, body string) (reply T) {
	s.t.Helper()
	request, err := http.NewRequestWithContext(s.t.Context(), method, s.engine.URL()+path, strings.NewReader(body))
	expect.OK(s.t, err)
	request.Header = http.Header{"Authorization": {"Bearer " + testbed.AdminKey}, "Content-Type": {"application/json"}}
	response, err := http.DefaultClient.Do(request)
	expect.OK(s.t, err)
	defer response.Body.Close()
	if response.StatusCode/100 != 2 {
		s.t.Fatalf("%s %s: %s", method, path, response.Status)
	}
	expect.OK(s.t, json.NewDecoder(response.Body).Decode(&reply))
	return reply
}

// audit returns the account's records, newest first.
func (s *shop) audit() []webhook.AuditRecord {
	s.t.Helper()
	return rest[webhook.Page[webhook.AuditRecord]](s, "GET", "/v1/audit?account="+string(s.account), "").Data
}

// A visitor keeps cookies and follows redirects, but runs no script, so it can
// ask for what no page offers.
type visitor struct {
	t *testing.T
	http.Client
}

type answer struct {
	*http.Response
	body string
}

func (a answer) path() string { return a.Request.URL.Path }

func newVisitor(t *testing.T) *visitor {
	jar, err := cookiejar.New(nil)
	expect.OK(t, err)
	return &visitor{t, http.Client{Jar: jar, Timeout: testbed.Patience}}
}

func (v *visitor) ask(method, address string, form url.Values, header http.Header) answer {
	v.t.Helper()
	request, err := http.NewRequestWithContext(v.t.Context(), method, address, strings.NewReader(form.Encode()))
	expect.OK(v.t, err)
	if header != nil {
		request.Header = header
	}
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	response, err := v.Do(request)
	expect.OK(v.t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	expect.OK(v.t, err)
	return answer{response, string(body)}
}

func (v *visitor) get(address string) answer {
	v.t.Helper()
	return v.ask("GET", address, nil, nil)
}

func (v *visitor) post(address string, form url.Values) answer {
	v.t.Helper()
	return v.ask("POST", address, form, nil)
}

func (v *visitor) signedIn(s *shop) bool {
	v.t.Helper()
	return v.get(s.url("/events")).path() == "/console/events"
}
