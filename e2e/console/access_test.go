package console

import (
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/barid/barid/api/client"
	"github.com/barid/barid/e2e/testbed"
	"github.com/barid/barid/e2e/testbed/expect"
	"github.com/barid/barid/webhook"
)

// belongings are one of each thing that has a page.
type belongings struct {
	endpoint webhook.Endpoint
	event    webhook.EventID
	delivery webhook.DeliveryID
	recovery webhook.RecoveryID
}

func (s *shop) furnish(order string) (b belongings) {
	s.t.Helper()
	b.endpoint = s.addEndpoint(client.NewEndpoint{URL: "/" + order, Mode: webhook.Live})
	receipt := s.pay(webhook.Live, order)
	b.event, b.delivery = receipt.ID, receipt.Deliveries[0].ID
	s.awaitAttempts(b.delivery, 1)
	recovery, err := s.api.Recover(s.t.Context(), b.endpoint.ID, client.RecoveryPlan{Since: time.Now().Add(-time.Hour)})
	expect.OK(s.t, err)
	b.recovery = recovery.ID
	return b
}

// requests returns all that can be asked about the things.
func (b belongings) requests() (list []string) {
	for _, request := range []string{
		"GET /events/{event}", "GET /events/{event}/body", "GET /deliveries/{delivery}", "GET /recoveries/{recovery}",
		"GET /endpoints/{endpoint}", "GET /endpoints/{endpoint}/edit", "GET /endpoints/{endpoint}/recover",
		"GET /events?undelivered=true&endpoint={endpoint}",
		"POST /events/{event}/send", "POST /deliveries/{delivery}/resend", "POST /recoveries/{recovery}/cancel",
		"POST /endpoints/{endpoint}", "POST /endpoints/{endpoint}/test", "POST /endpoints/{endpoint}/enable",
		"POST /endpoints/{endpoint}/disable", "POST /endpoints/{endpoint}/delete", "POST /endpoints/{endpoint}/recover",
		"POST /endpoints/{endpoint}/rotate-secret", "POST /endpoints/{endpoint}/finish-rotation",
	} {
		list = append(list, strings.NewReplacer("{event}", b.event.String(), "{delivery}", b.delivery.String(),
			"{recovery}", b.recovery.String(), "{endpoint}", b.endpoint.ID.String()).Replace(request))
	}
	return list
}

// try sends a form that would do for any action.
func (v *visitor) try(s *shop, request string, to webhook.Endpoint, header http.Header) answer {
	v.t.Helper()
	method, path, _ := strings.Cut(request, " ")
	form := url.Values{
		"url": {to.URL + "/moved"}, "all": {"on"}, "endpoint": {to.ID.String()}, "since": {"2026-05-01T12:00:00Z"},
		"account": {string(s.account)}, "mute": {"on"}, "name": {"mine"}, "role": {"merchant"},
	}
	return v.ask(method, s.url(path), form, header)
}

var adminRequests = []string{
	"GET /keys", "GET /sessions", "POST /keys", "POST /keys/key_0000000000001/revoke", "POST /sessions/1/revoke", "POST /pause", "POST /resume",
}

func TestAPortalSessionSeesOnlyItsOwnAccount(t *testing.T) {
	t.Parallel()
	mine, theirs := newShop(t, shared), newShop(t, shared)
	own, other := mine.furnish("own-order"), theirs.furnish("their-order")
	theirs.publish(webhook.Publication{Mode: webhook.Live, Type: "their.type", Payload: []byte("{}")})
	v := newVisitor(t)
	v.get(mine.portalLink())
	before := theirs.audit()

	account := "/accounts/" + string(theirs.account)
	for _, request := range append(other.requests(), "GET "+account, "POST "+account, "POST "+account+"/mute", "POST /endpoints",
		"GET /endpoints?account="+string(theirs.account), "GET /endpoints/new?account="+string(theirs.account),
		"GET /endpoints/"+own.endpoint.ID.String()+"?test="+other.delivery.String(),
		"GET /events/"+own.event.String()+"/body?endpoint="+other.endpoint.ID.String(), "POST /events/"+own.event.String()+"/send",
	) {
		a := v.try(theirs, request, other.endpoint, nil)
		expect.Same(t, request, a.StatusCode, http.StatusNotFound)
		expect.Lacks(t, request, a.body, "their-order", "their.type")
	}
	for _, request := range append(adminRequests, "POST /accounts/"+string(mine.account), "POST /accounts/"+string(mine.account)+"/portal-link") {
		expect.Same(t, request, v.try(mine, request, own.endpoint, nil).StatusCode, http.StatusForbidden)
	}
	for _, path := range []string{"", "/events", "/endpoints", "/endpoints/new", "/accounts", "/audit", "/search?q=127.0.0.1"} {
		a := v.get(mine.url(path))
		expect.Same(t, path, a.StatusCode, http.StatusOK)
		expect.Lacks(t, path, a.body, "their-order", "their.type", string(theirs.account), other.endpoint.ID.String())
	}
	for _, path := range []string{"/events?account=", "/audit?account="} {
		expect.Lacks(t, path, v.get(mine.url(path+string(theirs.account))).body, "their-order", other.endpoint.ID.String())
	}
	for _, query := range []string{"their-order", string(theirs.account), other.event.String(), other.delivery.String(), other.recovery.String(), other.endpoint.ID.String(), other.endpoint.URL} {
		expect.Contains(t, query, v.get(mine.url("/search?q="+url.QueryEscape(query))).body, "Nothing matches")
	}
	expect.Same(t, "their audit log", theirs.audit(), before)
	for _, request := range own.requests()[:8] {
		expect.Same(t, "their own "+request, v.try(mine, request, own.endpoint, nil).StatusCode, http.StatusOK)
	}
}

func TestAKeysRoleAndModeHoldInTheConsole(t *testing.T) {
	t.Parallel()
	s := newShop(t, shared)
	things := s.furnish("roles")
	signIn := func(n client.NewKey) (*visitor, answer) {
		v := newVisitor(t)
		return v, v.post(s.url("/sign-in"), url.Values{"key": {s.key(n).Key}})
	}
	support, _ := signIn(client.NewKey{Name: "support", Role: webhook.RoleSupport})
	endpoint := "/endpoints/" + things.endpoint.ID.String()
	for _, request := range append(adminRequests, "GET "+endpoint+"/edit", "POST "+endpoint, "POST "+endpoint+"/rotate-secret",
		"POST "+endpoint+"/delete", "POST /endpoints", "POST /accounts/"+string(s.account)+"/portal-link") {
		expect.Same(t, "support's "+request, support.try(s, request, things.endpoint, nil).StatusCode, http.StatusForbidden)
	}

	tester, _ := signIn(client.NewKey{Name: "tester", Role: webhook.RoleMerchant, Account: s.account, Mode: webhook.Test})
	for _, request := range things.requests() {
		expect.Same(t, "a test key's "+request, tester.try(s, request, things.endpoint, nil).StatusCode, http.StatusNotFound)
	}
	expect.Lacks(t, "a test key's list", tester.get(s.url("/events?mode=live")).body, things.event.String())

	for _, role := range []webhook.Role{webhook.RolePublisher, webhook.RoleMonitor} {
		v, a := signIn(client.NewKey{Name: "program", Role: role})
		expect.Same(t, string(role), a.StatusCode, http.StatusForbidden)
		expect.Same(t, string(role)+" is signed in", v.signedIn(s), false)
	}
	stranger := newVisitor(t)
	expect.Same(t, "a wrong key", stranger.post(s.url("/sign-in"), url.Values{"key": {"wrong"}}).StatusCode, http.StatusUnauthorized)
	for _, request := range append(things.requests(), adminRequests...) {
		expect.Same(t, "a stranger's "+request, stranger.try(s, request, things.endpoint, nil).path(), "/console/sign-in")
	}
}

func TestALinkWorksOnceAndExpires(t *testing.T) {
	t.Parallel()
	s := newShop(t, shared)
	e := s.addEndpoint(client.NewEndpoint{Mode: webhook.Live})
	link, v := s.portalLink(), newVisitor(t)
	v.ask("HEAD", link, nil, nil)
	fromMail := "/console/endpoints/" + e.ID.String()
	expect.Same(t, "before signing in", v.get(s.engine.URL()+fromMail).path(), "/console/sign-in")
	expect.Same(t, "where the link lands", v.get(link).Request.URL.RequestURI(), fromMail)

	late := newVisitor(t)
	expect.Contains(t, "a second use", late.get(link).body, "has been used or has expired")
	brief := rest[webhook.PortalLink](s, "POST", "/v1/accounts/"+string(s.account)+"/portal-links", `{"ttl":"50ms"}`)
	testbed.Eventually(t, "the link's time to pass", func() bool { return time.Since(brief.ExpiresAt) > 50*time.Millisecond })
	expect.Same(t, "an expired link", late.get(brief.URL).StatusCode, http.StatusUnauthorized)
	expect.Same(t, "signed in by either", late.signedIn(s), false)
}

func TestSessionsEnd(t *testing.T) {
	t.Parallel()
	s := newShop(t, shared)
	admin := newVisitor(t)
	admin.get(s.adminLink())
	root, err := url.Parse(s.url("/"))
	expect.OK(t, err)
	for way, end := range map[string]func(*visitor, webhook.Key){
		"signing out":      func(v *visitor, _ webhook.Key) { v.post(s.url("/sign-out"), nil) },
		"revoking the key": func(_ *visitor, key webhook.Key) { admin.post(s.url("/keys/"+key.ID.String()+"/revoke"), nil) },
		"revoking the session": func(_ *visitor, key webhook.Key) {
			_, row, _ := strings.Cut(admin.get(s.url("/sessions")).body, key.Name)
			admin.post(s.url(regexp.MustCompile(`/sessions/\d+/revoke`).FindString(row)), nil)
		},
	} {
		key := s.key(client.NewKey{Name: "ended by " + way, Role: webhook.RoleSupport})
		v, kept := newVisitor(t), newVisitor(t)
		v.post(s.url("/sign-in"), url.Values{"key": {key.Key}})
		kept.Jar.SetCookies(root, v.Jar.Cookies(root))
		expect.Same(t, "signed in before "+way, kept.signedIn(s), true)
		end(v, key)
		expect.Same(t, "signed in after "+way, kept.signedIn(s), false)
	}
}

func TestAnotherSiteCannotActForAVisitor(t *testing.T) {
	t.Parallel()
	s := newShop(t, shared)
	things := s.furnish("csrf")
	v, b := newVisitor(t), newTab(t)
	v.get(s.adminLink())
	b.open(s.adminLink())
	before := s.audit()

	for _, request := range append(things.requests(), append(adminRequests, "POST /sign-in", "POST /sign-out")...) {
		if strings.HasPrefix(request, "POST") {
			for _, header := range []http.Header{{"Origin": {s.server.URL}}, {"Origin": {"null"}}, {"Sec-Fetch-Site": {"same-site"}}} {
				expect.Same(t, fmt.Sprint(request, header), v.try(s, request, things.endpoint, header).StatusCode, http.StatusForbidden)
			}
		}
	}
	// Another port is the same site, so the browser does send the cookie.
	s.server.Handle(answering(200, `<html><form method="post" action="`+s.url("/endpoints/"+things.endpoint.ID.String()+"/delete")+`"><button>Win</button>`))
	b.open(s.server.URL)
	b.follow("Win")
	b.sees("Another site sent this request")
	expect.Same(t, "the audit log", s.audit(), before)
}

func TestAResendThatIsPostedManyTimesGoesOnce(t *testing.T) {
	t.Parallel()
	s := newShop(t, shared)
	things := s.furnish("twice")
	v := newVisitor(t)
	v.get(s.portalLink())
	for resends := 1; resends <= 2; resends++ { // A fresh page may resend again.
		once := regexp.MustCompile(`name="once" value="(\w+)"`).FindStringSubmatch(v.get(s.url("/events/" + things.event.String())).body)
		var posts sync.WaitGroup
		for range 4 {
			posts.Go(func() {
				expect.Same(t, "status", v.post(s.url("/deliveries/"+things.delivery.String()+"/resend"), url.Values{"once": once[1:]}).StatusCode, http.StatusOK)
			})
		}
		posts.Wait()
		expect.Same(t, "deliveries", len(s.deliveries(things.event)), 1+resends)
	}
}

func TestHeadersAndCookiesBehindATLSProxy(t *testing.T) {
	t.Parallel()
	const public = "https://webhooks.platform.example"
	s := newShop(t, testbed.NewBarid(t, testbed.RoleAPI, testbed.Production(t).With(testbed.Settings{"public_url": public})))
	v := newVisitor(t)
	v.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	a := v.ask("POST", s.url("/sign-in"), url.Values{"key": {testbed.AdminKey}}, http.Header{"Origin": {public}})
	expect.Contains(t, "the cookie", a.Header.Get("Set-Cookie"), "__Host-barid_session=", "Path=/;", "HttpOnly", "Secure", "SameSite=Lax")

	a = v.ask("GET", s.url(""), nil, http.Header{"Cookie": {a.Cookies()[0].Name + "=" + a.Cookies()[0].Value}})
	expect.Contains(t, "the overview with no worker", a.body, "Sending has stalled")
	policy := a.Header.Get("Content-Security-Policy")
	expect.Contains(t, "the policy", policy, "default-src 'none'", "frame-ancestors 'none'", "form-action 'self'", "base-uri 'none'")
	expect.Lacks(t, "the policy", policy, "unsafe", "http", "*")
	expect.Same(t, "caching", a.Header.Get("Cache-Control"), "no-store")
}
