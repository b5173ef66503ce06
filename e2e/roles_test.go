package e2e

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/barid/barid/e2e/testbed"
	"github.com/barid/barid/e2e/testbed/expect"
	"github.com/barid/barid/webhook"
)

// The holders of a right, as the contract lists them.
var (
	admins     = []webhook.Role{webhook.RoleAdmin}
	publishers = []webhook.Role{webhook.RoleAdmin, webhook.RolePublisher}
	managers   = []webhook.Role{webhook.RoleAdmin, webhook.RoleMerchant}
	readers    = []webhook.Role{webhook.RoleAdmin, webhook.RoleMerchant, webhook.RoleSupport}
	everyone   = []webhook.Role{webhook.RoleAdmin, webhook.RoleMerchant, webhook.RoleSupport, webhook.RolePublisher, webhook.RoleMonitor}
)

// outsider is what a key of another account or mode gets from a route.
type outsider int

const (
	notFound     outsider = iota // 404, as if the thing did not exist
	otherAccount                 // 404 for another account; the route is not about one mode
	seesNothing                  // the call works, and shows or does nothing of the owner's
)

// right is one row of the table. In its path and body, <name> stands for a thing of the owner's.
type right struct {
	path, body string
	status     int
	roles      []webhook.Role
	outsider   outsider
}

const ownersEvent = `{"account":"<account>","mode":"live","type":"a.b","payload":{}}`

var rights = map[string]right{
	"POST /v1/events":                          {"/v1/events", ownersEvent, 202, publishers, notFound},
	"POST /v1/events/batch":                    {"/v1/events/batch", `{"events":[` + ownersEvent + `]}`, 200, publishers, seesNothing},
	"GET /v1/events":                           {"/v1/events", "", 200, readers, seesNothing},
	"GET /v1/events/{id}":                      {"/v1/events/<event>", "", 200, readers, notFound},
	"POST /v1/events/{id}/send":                {"/v1/events/<event>/send", `{"endpoint":"<endpoint>"}`, 202, readers, notFound},
	"GET /v1/deliveries":                       {"/v1/deliveries?event=<event>", "", 200, readers, seesNothing},
	"GET /v1/deliveries/{id}":                  {"/v1/deliveries/<delivery>", "", 200, readers, notFound},
	"POST /v1/deliveries/{id}/resend":          {"/v1/deliveries/<delivery>/resend", "", 202, readers, notFound},
	"GET /v1/accounts":                         {"/v1/accounts", "", 200, readers, seesNothing},
	"GET /v1/accounts/{account}":               {"/v1/accounts/<account>", "", 200, readers, otherAccount},
	"PUT /v1/accounts/{account}":               {"/v1/accounts/<account>", `{}`, 200, managers, otherAccount},
	"GET /v1/accounts/{account}/feed":          {"/v1/accounts/<account>/feed?mode=live", "", 200, readers, notFound},
	"POST /v1/accounts/{account}/portal-links": {"/v1/accounts/<account>/portal-links", "", 201, managers, otherAccount},
	"POST /v1/accounts/{account}/endpoints":    {"/v1/accounts/<account>/endpoints", `{"url":"<url>/new","mode":"live"}`, 201, managers, notFound},
	"GET /v1/accounts/{account}/endpoints":     {"/v1/accounts/<account>/endpoints?mode=live", "", 200, readers, notFound},
	"GET /v1/endpoints":                        {"/v1/endpoints", "", 200, readers, seesNothing},
	"GET /v1/endpoints/{id}":                   {"/v1/endpoints/<endpoint>", "", 200, readers, notFound},
	"PATCH /v1/endpoints/{id}":                 {"/v1/endpoints/<endpoint>", `{"url":"<url>/moved"}`, 200, managers, notFound},
	"DELETE /v1/endpoints/{id}":                {"/v1/endpoints/<endpoint>", "", 204, managers, notFound},
	"POST /v1/endpoints/{id}/enable":           {"/v1/endpoints/<endpoint>/enable", "", 200, readers, notFound},
	"POST /v1/endpoints/{id}/disable":          {"/v1/endpoints/<endpoint>/disable", "", 200, managers, notFound},
	"POST /v1/endpoints/{id}/rotate-secret":    {"/v1/endpoints/<endpoint>/rotate-secret", "", 200, managers, notFound},
	"POST /v1/endpoints/{id}/finish-rotation":  {"/v1/endpoints/<endpoint>/finish-rotation", "", 200, managers, notFound},
	"POST /v1/endpoints/{id}/test":             {"/v1/endpoints/<endpoint>/test", "", 202, readers, notFound},
	"POST /v1/endpoints/{id}/recover":          {"/v1/endpoints/<endpoint>/recover", `{"since":"2026-05-01T12:00:00Z","dry_run":true}`, 200, readers, notFound},
	"GET /v1/recoveries/{id}":                  {"/v1/recoveries/<recovery>", "", 200, readers, notFound},
	"POST /v1/recoveries/{id}/cancel":          {"/v1/recoveries/<recovery>/cancel", "", 200, readers, notFound},
	"GET /v1/audit":                            {"/v1/audit", "", 200, readers, seesNothing},
	"POST /v1/console-links":                   {"/v1/console-links", "", 201, readers, seesNothing},
	"GET /v1/me":                               {"/v1/me", "", 200, everyone, seesNothing},
	"POST /v1/keys":                            {"/v1/keys", `{"name":"n","role":"admin"}`, 201, admins, notFound},
	"GET /v1/keys":                             {"/v1/keys", "", 200, admins, notFound},
	"DELETE /v1/keys/{id}":                     {"/v1/keys/<key>", "", 204, admins, notFound},
	"POST /v1/pause":                           {"/v1/pause", "", 200, admins, notFound},
	"POST /v1/resume":                          {"/v1/resume", "", 200, admins, notFound},
	"GET /metrics":                             {"/metrics", "", 200, []webhook.Role{webhook.RoleAdmin, webhook.RoleMonitor}, notFound},
}

// An owner is an account with one thing of each kind, in live mode.
type owner struct {
	*merchant
	things *strings.Replacer
	ids    []string
}

func newOwner(m *merchant, url string) owner {
	m = m.neighbour()
	endpoint := as[webhook.Endpoint](m.post(m.path("/endpoints"), fields{"url": url, "mode": m.mode}), 201).ID.String()
	event := m.publish(paid, payment)
	recovery := as[webhook.Recovery](m.post("/v1/endpoints/"+endpoint+"/recover", fields{"since": "2026-05-01T12:00:00Z"}), 202).ID.String()
	key := as[webhook.Key](m.post("/v1/keys", fields{"name": "spare", "role": webhook.RoleMonitor}), 201).ID.String()
	delivery := event.Deliveries[0].ID.String()
	return owner{m, strings.NewReplacer(
		"<account>", string(m.account), "<endpoint>", endpoint, "<event>", event.ID.String(),
		"<delivery>", delivery, "<recovery>", recovery, "<key>", key, "<url>", url,
	), []string{endpoint, event.ID.String(), delivery, recovery}}
}

func (m *merchant) keyFor(role webhook.Role, account webhook.AccountID, mode webhook.Mode) caller {
	key := as[webhook.Key](m.post("/v1/keys", fields{"name": role, "role": role, "account": account, "mode": mode}), 201)
	return caller{m.t, m.url, key.Key}
}

func (o owner) call(c caller, route string) reply {
	method, _, _ := strings.Cut(route, " ")
	return c.do(method, o.things.Replace(rights[route].path), o.things.Replace(rights[route].body))
}

func TestEveryRouteHoldsEveryRoleToItsRightsAccountAndMode(t *testing.T) {
	onOwn(t, nil, func(t *testing.T, m *merchant) {
		served := []string{"GET /metrics"}
		for path, methods := range as[struct {
			Paths map[string]map[string]struct{}
		}](m.get("/openapi.json"), 200).Paths {
			for method := range methods {
				served = append(served, strings.ToUpper(method)+" "+path)
			}
		}
		routes := slices.Sorted(maps.Keys(rights))
		if !slices.Equal(sorted(served), routes) {
			t.Fatalf("the table needs one row for each route:\nserved %q\n table %q", sorted(served), routes)
		}

		url := testbed.NewReceiver(t, nil).URL
		for _, route := range routes {
			o := newOwner(m, url)
			o.call(caller{t, m.url, ""}, route).refused(401)
			for _, role := range everyone {
				var account webhook.AccountID
				if role == webhook.RoleMerchant {
					account = o.account
				}
				if !slices.Contains(rights[route].roles, role) {
					o.call(m.keyFor(role, account, ""), route).refused(403, string(role))
					continue
				}
				if role != webhook.RoleAdmin && role != webhook.RoleMonitor {
					o.keepsOut(role, route)
				}
				granted := o.call(m.keyFor(role, account, ""), route).is(rights[route].status)
				if !strings.HasSuffix(route, "/rotate-secret") && route != "POST /v1/accounts/{account}/endpoints" {
					expect.Lacks(t, route, string(granted.body), "whsec_")
				}
				o = newOwner(m, url) // The call may have used something up.
			}
		}
	})
}

// keepsOut calls a route with keys of a role that has the right, but for another account and another mode.
func (o owner) keepsOut(role webhook.Role, route string) {
	o.t.Helper()
	stranger, tester := o.keyFor(role, "stranger", ""), o.keyFor(role, o.account, webhook.Test)
	before := len(o.events(""))
	switch rights[route].outsider {
	case notFound:
		o.call(stranger, route).refused(404)
		o.call(tester, route).refused(404)
	case otherAccount:
		o.call(stranger, route).refused(404)
	case seesNothing:
		expect.Lacks(o.t, route, string(o.call(stranger, route).is(rights[route].status).body), append(o.ids, string(o.account))...)
		expect.Lacks(o.t, route, string(o.call(tester, route).is(rights[route].status).body), o.ids...)
	}
	expect.Same(o.t, "the owner's events after "+route, len(o.events("")), before)
}

func TestOnlyAnAdminChangesMembersBlocksOrRaisesTheCap(t *testing.T) {
	onShared(t, func(t *testing.T, m *merchant) {
		s := m.shop(nil, nil)
		own := m.keyFor(webhook.RoleMerchant, m.account, "")
		own.do("PUT", m.path(""), fields{"members": []fields{{"email": "dev@shop.example", "role": "owner"}}}).refused(403)
		own.post(s.path("/disable"), fields{"block": true}).refused(403)
		own.do("PATCH", s.path(""), fields{"max_in_flight": 33}).refused(403, "max_in_flight")
		own.do("PUT", m.path(""), fields{"mute_failure_emails": true}).is(200)

		s.act("/disable", fields{"block": true})
		own.post(s.path("/enable"), nil).refused(403, "admin")
		m.keyFor(webhook.RoleSupport, "", "").post(s.path("/enable"), nil).refused(403, "admin")
	})
}

func TestRevokedKeyEndsOnEveryNode(t *testing.T) {
	onShared(t, func(t *testing.T, m *merchant) {
		key := as[webhook.Key](m.post("/v1/keys", fields{"name": "desk", "role": webhook.RoleSupport}), 201)
		here, there := caller{t, m.url, key.Key}, caller{t, m.viaSecondNode().url, key.Key}
		here.get("/v1/me").is(200)
		there.get("/v1/me").is(200)

		m.do("DELETE", "/v1/keys/"+key.ID.String(), nil).is(204)
		here.get("/v1/me").refused(401)
		testbed.Eventually(t, "the other node to refuse the key", func() bool { return there.get("/v1/me").status == 401 })
	})
}
