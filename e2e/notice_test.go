package e2e

import (
	"errors"
	"net"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/barid/barid/e2e/testbed"
	"github.com/barid/barid/e2e/testbed/expect"
	"github.com/barid/barid/webhook"
)

func (m *merchant) address(role string) string {
	return role + "@" + strings.ReplaceAll(string(m.account), "_", "-") + ".example"
}

// hire gives the account a member in each of four roles.
func (m *merchant) hire() {
	m.t.Helper()
	members := each([]string{"owner", "admin", "developer", "finance"}, func(role string) fields {
		return fields{"email": m.address(role), "role": role}
	})
	m.do(http.MethodPut, m.path(""), fields{"name": "متجر <One>", "members": members}).is(200)
}

func (m *merchant) inbox(role string) []testbed.Mail { return m.engine.smtp.MailsTo(m.address(role)) }

func (m *merchant) awaitMail() testbed.Mail {
	m.t.Helper()
	testbed.Eventually(m.t, "a mail to the owner", func() bool { return len(m.inbox("owner")) > 0 })
	return m.inbox("owner")[0]
}

// settleMail gives the engine its chance to send mail that it must not: it
// waits for a later mail to another account.
func (m *merchant) settleMail() {
	m.t.Helper()
	witness := m.neighbour()
	witness.hire()
	witness.shop(always(500), nil)
	witness.pay()
	witness.awaitMail()
}

func TestDeliveriesThatFailTogetherCauseOneDisableAndOneMail(t *testing.T) {
	onShared(t, func(t *testing.T, m *merchant) {
		m.hire()
		watcher := m.shop(nil, fields{"event_types": []webhook.EventType{webhook.TypeDisabled}})
		release := make(chan struct{})
		s := m.shop(holdingLast(release), nil)
		m.payMany(20)
		s.Wait(t, 20*liveAttempts)
		close(release)

		mail := m.awaitMail()
		s.drained()
		m.settleMail()
		watcher.drained()
		expect.Contains(t, "mail", mail.Text, "disabled", s.URL+"/hooks", paid, "500", publicURL+"/console/endpoints/"+s.id.String())
		expect.Lacks(t, "mail", mail.Text, private, string(s.secret))
		for role, want := range map[string]int{"owner": 1, "admin": 1, "developer": 1, "finance": 0} {
			expect.Same(t, "mails to the "+role, len(m.inbox(role)), want)
		}
		expect.Same(t, "operational events", watcher.Count(), 1)
		disables := slices.DeleteFunc(m.audit(), func(r webhook.AuditRecord) bool { return r.Action != webhook.ActionDisable })
		expect.Same(t, "who disabled it", each(disables, func(r webhook.AuditRecord) string { return r.Actor }), []string{webhook.SystemActor})
		expect.Same(t, "nobody_told", s.endpoint().Health.NobodyTold, false)
	})
}

func TestFirstFailureIsMailedAtOnceAndTheRestWaitForADigest(t *testing.T) {
	onShared(t, func(t *testing.T, m *merchant) {
		m.hire()
		s := m.shop(always(500), fields{"profile": "tolerant"})
		m.ends(m.pay(), webhook.Failed, liveAttempts)
		expect.Contains(t, "mail", m.awaitMail().Text, s.URL+"/hooks", paid)

		m.payMany(3)
		s.drained()
		m.settleMail()
		expect.Same(t, "mails", len(m.inbox("owner")), 1)
	})
}

func TestMutingStopsFailureMailButNotWordOfADisable(t *testing.T) {
	onShared(t, func(t *testing.T, m *merchant) {
		m.hire()
		m.do(http.MethodPut, m.path(""), fields{"mute_failure_emails": true}).is(200)
		m.shop(always(500), fields{"profile": "tolerant"})
		dead := m.shop(always(500), nil)
		m.publish(paid, payment)

		expect.Contains(t, "mail", m.awaitMail().Text, "disabled", dead.URL+"/hooks")
		m.settleMail()
		expect.Same(t, "mails", len(m.inbox("owner")), 1)
	})
}

func TestNoMailForTestModeManualSendsOrEventsThatGotThrough(t *testing.T) {
	onShared(t, func(t *testing.T, m *merchant) {
		m.hire()
		trial := m.in(webhook.Test).shop(always(500), nil)
		m.in(webhook.Test).pay()
		trial.awaitDisabled()

		release := make(chan struct{})
		s := m.shop(holdingLast(release), nil)
		original := m.pay()
		s.Wait(t, liveAttempts)
		m.ends(m.resend(original), webhook.Failed, 1)
		m.ends(s.probe().ID, webhook.Failed, 1)
		s.Handle(nil)
		m.ends(m.resend(original), webhook.Succeeded, 1)
		close(release)
		m.ends(original, webhook.Failed, liveAttempts)

		m.settleMail()
		expect.Same(t, "mails", len(m.inbox("owner")), 0)
	})
}

func TestEndpointShowsWhenNobodyCouldBeTold(t *testing.T) {
	onShared(t, func(t *testing.T, m *merchant) {
		s := m.shop(always(500), nil)
		m.pay()
		testbed.Eventually(t, "nobody_told", func() bool { return s.endpoint().Health.NobodyTold })
	})
}

func TestMailOutlastsAnSMTPOutageAndARestart(t *testing.T) {
	onOwn(t, nil, func(t *testing.T, m *merchant) {
		m.hire()
		m.engine.smtp.Stop()
		// In its place, a server that hangs up shows when Barid has tried.
		broken, err := testbed.Listen(m.engine.smtp.Addr)
		expect.OK(t, err)
		defer broken.Close()
		expect.OK(t, broken.(*net.TCPListener).SetDeadline(time.Now().Add(testbed.Patience)))

		s := m.shop(always(500), nil)
		m.pay()
		conn, err := broken.Accept()
		expect.OK(t, err)
		expect.OK(t, errors.Join(conn.Close(), broken.Close()))
		expect.Same(t, "status", s.endpoint().Status, webhook.Disabled)
		m.settle()

		expect.OK(t, m.engine.restart())
		expect.OK(t, m.engine.smtp.Restart())
		expect.Contains(t, "mail", m.awaitMail().Text, s.URL+"/hooks")
		m.settleMail()
		expect.Same(t, "mails", len(m.inbox("owner")), 1)
	})
}

func TestOperationalEventsGoOnlyToOtherEndpointsThatNameThem(t *testing.T) {
	onShared(t, func(t *testing.T, m *merchant) {
		operational := []webhook.EventType{webhook.TypeDeliveryFailed, webhook.TypeDisabled}
		watcher := m.shop(nil, fields{"event_types": operational})
		wildcard := m.shop(nil, fields{"event_types": []string{"*", "webhook_endpoint.*"}})
		failing := m.shop(always(500), fields{"event_types": append(operational, paid), "profile": "tolerant"})
		event := m.publish(paid, payment)
		expect.Contains(t, "event", string(watcher.Wait(t, 1)[0].Body), `"type":"`+string(webhook.TypeDeliveryFailed), failing.id.String(), event.ID.String())
		failing.drained()
		expect.Same(t, "requests to the endpoint that failed", failing.Count(), liveAttempts)
		failing.act("/disable", nil)

		dead := m.shop(always(500), nil)
		second := m.publish(paid, payment)
		dead.awaitDisabled()
		watcher.drained()
		wildcard.drained()
		told := slices.ContainsFunc(watcher.Requests(), func(r testbed.Request) bool {
			body := string(r.Body)
			return strings.Contains(body, `"type":"`+string(webhook.TypeDisabled)) && strings.Contains(body, dead.id.String()) && stripeAccepts(r, watcher.secret)
		})
		expect.Same(t, "told of the disable", told, true)
		wildcard.gotOnce(event, second)
	})
}

func TestFailedOperationalEventCausesNothingFurther(t *testing.T) {
	onShared(t, func(t *testing.T, m *merchant) {
		m.hire()
		operational := fields{"event_types": []webhook.EventType{webhook.TypeDeliveryFailed, webhook.TypeDisabled}}
		broken, watcher := m.shop(always(500), operational), m.shop(nil, operational)
		m.shop(always(500), fields{"profile": "tolerant"})
		m.pay()

		broken.Wait(t, liveAttempts)
		broken.drained()
		m.awaitMail()
		m.settleMail()
		expect.Same(t, "status", broken.endpoint().Status, webhook.Enabled)
		expect.Same(t, "operational events", watcher.Count(), 1)
		expect.Same(t, "mails", len(m.inbox("owner")), 1)
	})
}
