package store

import (
	"flag"
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/barid/barid/schedule"
	"github.com/barid/barid/webhook"
)

// The property test is short and the same on every run, unless the -rapid
// flags ask for more.
func init() {
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "10", "rapid.steps": "50", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
}

// modelDelivery is what the contract says a delivery is by now.
type modelDelivery struct {
	event     webhook.EventID
	automatic bool
	status    webhook.DeliveryStatus
	attempts  int
	// first is when its first attempt began, and due when its retry may.
	first, due schedule.Instant
	// holder is the job that may still record for it, if any, and cutShort the
	// one that held it when it was cancelled.
	holder, cutShort *Job
}

// machine holds one endpoint and its deliveries against a model, while workers
// hold on to jobs for as long as they like.
type machine struct {
	*fixture
	account    webhook.AccountID
	id         webhook.EndpointID
	status     webhook.EndpointStatus
	lastGood   schedule.Instant // the latest success or enabling
	deliveries map[webhook.DeliveryID]*modelDelivery
	jobs       []*Job
}

func TestDeliveryStateMachine(t *testing.T) {
	onBoth(t, func(t *testing.T, shared *fixture) {
		runs := 0
		rapid.Check(t, func(t *rapid.T) {
			f := *shared
			f.t, runs = t, runs+1
			m := &machine{
				fixture: &f, account: webhook.AccountID(fmt.Sprint("shop", runs)), status: webhook.Enabled,
				deliveries: map[webhook.DeliveryID]*modelDelivery{},
			}
			m.id = f.addEndpoint(m.account, webhook.Live)
			t.Repeat(map[string]func(*rapid.T){
				"publish": m.publishOne, "resend": m.resendOne, "take": m.takeOne, "record": m.recordAny, "release": m.releaseAny,
				"attempt": m.attemptOne, "attempt again": m.attemptOne, "switch": m.switchEndpoint, "": m.check,
			})
		})
	})
}

func (m *machine) pick(t *rapid.T, keep func(*modelDelivery) bool) webhook.DeliveryID {
	ids := slices.DeleteFunc(slices.Sorted(maps.Keys(m.deliveries)), func(id webhook.DeliveryID) bool { return !keep(m.deliveries[id]) })
	if len(ids) == 0 {
		t.Skip("no such delivery")
	}
	return ids[rapid.IntRange(0, len(ids)-1).Draw(t, "delivery")]
}

func (m *machine) publishOne(*rapid.T) {
	receipt := m.publish(draftOf(m.account, webhook.Live, paid))
	if m.status == webhook.Deleted {
		m.same("deliveries", len(receipt.Deliveries), 0)
		return
	}
	d := &modelDelivery{event: receipt.ID, automatic: true, status: webhook.Pending}
	if m.status == webhook.Disabled {
		d.status = webhook.Skipped
	}
	m.deliveries[receipt.Deliveries[0].ID] = d
}

func (m *machine) resendOne(t *rapid.T) {
	of := m.pick(t, func(*modelDelivery) bool { return m.status != webhook.Deleted })
	m.deliveries[m.resend(of)] = &modelDelivery{event: m.deliveries[of].event, status: webhook.Pending}
}

func (m *machine) takeOne(t *rapid.T) {
	id := m.pick(t, func(d *modelDelivery) bool { return d.status == webhook.Pending && d.holder == nil })
	task := m.task(id)
	job := &m.take(task)[0]
	m.ok(m.Forget(m.ctx, []TaskID{task.ID}))
	m.deliveries[id].holder, m.jobs = job, append(m.jobs, job)
}

func (m *machine) anyJob(t *rapid.T) *Job {
	if len(m.jobs) == 0 {
		t.Skip("no job was taken")
	}
	return m.jobs[len(m.jobs)-1-rapid.IntRange(0, len(m.jobs)-1).Draw(t, "age of the job")]
}

func (m *machine) releaseAny(t *rapid.T) {
	job := m.anyJob(t)
	m.ok(m.Release(m.ctx, []schedule.Ticket{job.Ticket}))
	if d := m.deliveries[job.Delivery]; d.holder == job {
		d.holder = nil
	}
}

func (m *machine) recordAny(t *rapid.T) { m.record(t, m.anyJob(t)) }

func (m *machine) attemptOne(t *rapid.T) {
	m.takeOne(t)
	m.record(t, m.jobs[len(m.jobs)-1])
}

func (m *machine) record(t *rapid.T, job *Job) {
	m.advance(time.Second)
	o := m.outcome(*job, rapid.SampledFrom([]int{500, 503, 404, 403, 200}).Draw(t, "status"))
	m.ok(m.Record(m.ctx, o))
	m.advance(time.Second)
	d := m.deliveries[job.Delivery]
	if d.cutShort == job {
		d.attempts, d.cutShort = d.attempts+1, nil
	}
	if d.holder != job {
		return
	}
	if d.attempts, d.holder = d.attempts+1, nil; d.attempts == 1 {
		d.first = schedule.At(o.Attempt.StartedAt)
	}
	switch {
	case o.Attempt.Succeeded():
		d.status, m.lastGood = webhook.Succeeded, o.Ended
	case d.automatic && d.attempts <= len(testSchedules[webhook.ScheduleLive]):
		d.due = o.Ended.Add(testSchedules[webhook.ScheduleLive][d.attempts-1])
	default:
		if d.status = webhook.Failed; d.automatic && d.first > m.lastGood {
			m.status = webhook.Disabled
		}
	}
}

func (m *machine) switchEndpoint(t *rapid.T) {
	switch roll := rapid.IntRange(0, 11).Draw(t, "roll"); {
	case m.status == webhook.Disabled:
		m.enable(m.id)
		m.status, m.lastGood = webhook.Enabled, m.instant()
	case m.status == webhook.Deleted || roll < 8:
		t.Skip("it stays as it is")
	case roll < 11:
		m.disable(m.id)
		m.status = webhook.Disabled
	default:
		m.remove(m.id)
		m.status = webhook.Deleted
		for _, d := range m.deliveries {
			if d.status == webhook.Pending {
				d.status, d.holder, d.cutShort = webhook.Cancelled, nil, d.holder
			}
		}
	}
}

func (m *machine) check(*rapid.T) {
	m.same("endpoint", m.endpoint(m.id).Status, m.status)
	page, err := m.Deliveries(m.ctx, DeliveryFilter{Endpoint: m.id}, Paging{Limit: MaxPageItems})
	m.ok(err)
	m.same("deliveries", len(page.Data), min(len(m.deliveries), MaxPageItems))
	for _, got := range page.Data {
		want := m.deliveries[got.ID]
		m.same(got.ID.String(), []any{got.Event, got.Status, got.AttemptCount}, []any{want.event, want.status, want.attempts})
		if got.Status == webhook.Pending && want.attempts > 0 {
			m.same("next attempt", schedule.At(*got.NextAttemptAt), want.due)
		}
	}
}
