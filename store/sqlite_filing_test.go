package store

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/barid/barid/e2e/testbed"
	"github.com/barid/barid/webhook"
)

// file has SQLite file its new rows now.
func (f *fixture) file() {
	f.t.Helper()
	if f.Embedded() {
		f.ok(f.db.write(f.ctx, fileAll...))
	}
}

func TestNewRowsAreFiledUnaskedAndPurgedWithTheirEvents(t *testing.T) {
	t.Parallel()
	f := newFixture(t, emptySQLite(t))
	f.addEndpoint(shop, webhook.Live)
	filed := func() []int { return []int{f.count("filed_events"), f.count("filed_deliveries")} }
	ids := f.pay(2)
	f.attempt(200, ids...)
	f.attempt(200, f.resend(ids[0]))
	testbed.Eventually(t, "the rows to be filed", func() bool { return slices.Equal(filed(), []int{2, 3}) })
	f.advance(2 * retention)
	f.purge()
	f.same("filed after the purge", filed(), []int{0, 0})
}

func TestEventThatCommitsAfterAFilingIsFound(t *testing.T) {
	t.Parallel()
	f := newFixture(t, emptySQLite(t))
	commit := f.publishSlowly()
	f.advance(day)
	early := f.publish(payment()).ID
	f.file()
	late := commit()
	f.same("events", eventIDs(f.events(EventFilter{Account: shop})), []webhook.EventID{late, early})
}

func TestRowsAreFoundThoughTheClockWentBackAfterAPurge(t *testing.T) {
	t.Parallel()
	f := newFixture(t, emptySQLite(t))
	endpoint := f.addEndpoint(shop, webhook.Live)
	f.advance(day)
	f.attempt(200, f.pay(1)...)
	f.file()
	f.advance(2 * retention)
	f.purge()
	f.shut()
	f.advance(-2*retention - day)
	f.open()
	want := []webhook.DeliveryID{f.sendTest(endpoint), f.pay(1)[0]}
	slices.Reverse(want)
	f.same("deliveries", f.deliveries(DeliveryFilter{Endpoint: endpoint}), want)
}

// A query that SQLite cannot merge from the two halves of a view gives the
// right answer too, but reads the whole history for it.
func TestEveryQueryOfTheViewsMergesTwoRanges(t *testing.T) {
	t.Parallel()
	f := newFixture(t, emptySQLite(t))
	endpoint := f.addEndpoint(shop, webhook.Live)
	f.pay(fewPending)
	f.poll(new(webhook.Cursor), 1)
	_, err := f.Events(f.ctx, EventFilter{Account: shop, Undelivered: true}, Paging{})
	f.ok(err)
	for _, status := range []webhook.DeliveryStatus{"", webhook.Pending} {
		_, err = f.Deliveries(f.ctx, DeliveryFilter{Endpoint: endpoint, Status: status}, Paging{})
		f.ok(err)
	}
	_, err = f.CountMissed(f.ctx, f.endpoint(endpoint), webhook.XPay, webhook.Recovery{})
	f.ok(err)

	var queries []string
	for key := range f.db.(*sqlite).readers.prepared.Range {
		if sql := key.(preparedKey).sql; strings.Contains(sql, "account_events") || strings.Contains(sql, "endpoint_deliveries") {
			queries = append(queries, sql)
		}
	}
	f.same("queries", len(queries), 6)
	merged := regexp.MustCompile(`(?s)MERGE \(UNION ALL\)\nLEFT\nSEARCH f USING PRIMARY KEY \([^)]*id>\? AND id<\?\)\n.*RIGHT\nSEARCH \w+ USING INTEGER PRIMARY KEY \(rowid>\?\)\nSCALAR SUBQUERY \d+\nSCAN filing\n`)
	for _, sql := range queries {
		var steps []string
		f.ok(f.db.run(f.ctx, collect(sqlf(`EXPLAIN QUERY PLAN `+sql, make([]any, 6)...), &steps, func(r row) (step string, err error) {
			err = r.Scan(new(int), new(int), new(int), &step)
			return step, err
		})))
		plan := strings.Join(steps, "\n")
		if filedHalf, _, _ := strings.Cut(plan, "RIGHT"); !merged.MatchString(plan) || strings.Contains(filedHalf, "TEMP B-TREE") {
			t.Errorf("%s\nhas the plan\n%s", sql, plan)
		}
	}
}
