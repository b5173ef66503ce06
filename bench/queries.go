package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/cookiejar"
	"strings"
	"time"

	"github.com/barid/barid/bench/load"
	"github.com/barid/barid/bench/report"
	"github.com/barid/barid/webhook"
)

// queries are what people ask of the history. The filters that match nothing
// are there because they make a database without the right index read it all.
var queries = []string{
	"/v1/events",
	"/v1/events?account={account}&mode=live",
	"/v1/events?mode=test",
	"/v1/events?type=payment.*",
	"/v1/events?type=refund.created",
	"/v1/events?reference={order}",
	"/v1/events?reference={payment}",
	"/v1/events?until={time}",
	"/v1/events?undelivered=true",
	"/v1/events/{event}",
	"/v1/deliveries?account={account}",
	"/v1/deliveries?endpoint={endpoint}",
	"/v1/deliveries?status=failed",
	"/v1/deliveries/{delivery}",
	"/v1/endpoints/{endpoint}",
	"/v1/accounts/{account}/feed?mode=live",
	"/console",
	"/console/events",
	"/console/events/{event}",
	"/console/endpoints/{endpoint}",
	"/console/search?q={order}",
}

// A query is repeated until it has this many samples or has had this long.
const (
	querySamples = 500
	queryTime    = time.Second
)

// randomEvents finds stored events, from all through the history.
func (b *bench) randomEvents(ctx context.Context, r *rig, count int) ([]webhook.Event, error) {
	r.draws++ // The same events again would be in the cache.
	random := rand.New(rand.NewPCG(b.seed, r.draws))
	events := make([]webhook.Event, count)
	for i := range events {
		order := load.Number(random.IntN(r.Published())).Order()
		var page webhook.Page[webhook.Event]
		if err := r.get(ctx, "/v1/events?reference="+order, &page); err != nil {
			return nil, err
		}
		if len(page.Data) != 1 || len(page.Data[0].Deliveries) == 0 {
			return nil, fmt.Errorf("order %s should find one event with a delivery, among %d found", order, len(page.Data))
		}
		events[i] = page.Data[0]
	}
	return events, nil
}

// signIn returns a browser with a console session.
func (r *rig) signIn(ctx context.Context) (*http.Client, error) {
	var link webhook.PortalLink
	if err := r.post(ctx, "/v1/console-links", "{}", &link); err != nil {
		return nil, err
	}
	jar, err := cookiejar.New(nil)
	if err != nil {
		return nil, err
	}
	browser := &http.Client{Jar: jar, Timeout: time.Minute, Transport: new(http.Transport)}
	return browser, visit(ctx, browser, link.URL)
}

// visit follows redirects, and fails if they end at the form for signing in.
func visit(ctx context.Context, browser *http.Client, url string) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	page, err := load.Fetch(browser, request)
	if err == nil && strings.Contains(string(page), `type="password"`) {
		err = fmt.Errorf("%s: the console asks to sign in", request.URL.Path)
	}
	return err
}

// timeQueries hands each query's time at a percentile to found. A query that
// fails does not stop the others, since the history may have taken long to fill.
func (b *bench) timeQueries(ctx context.Context, s setup, r *rig, percentile int, found func(report.Figure)) {
	events, err := b.randomEvents(ctx, r, b.count(querySamples))
	if !b.check("finding events", s, err) {
		return
	}
	browser, err := r.signIn(ctx)
	signedIn := b.check("signing in", s, err)
	for _, query := range queries {
		ask := func(path string) error { return r.get(ctx, path, nil) }
		if strings.HasPrefix(query, "/console") {
			if !signedIn {
				continue
			}
			ask = func(path string) error { return visit(ctx, browser, r.URL()+path) }
		}
		if times, err := timeQuery(query, events, ask); b.check(query, s, err) {
			found(report.Figure{
				Name:  fmt.Sprintf("`%s`, p%d", query, percentile),
				Value: report.Millis(report.Percentile(times, percentile)), Unit: report.Milliseconds,
			})
		}
	}
}

func timeQuery(query string, events []webhook.Event, ask func(path string) error) (times []time.Duration, err error) {
	deadline := time.Now().Add(queryTime)
	for _, e := range events {
		number, _ := load.NumberIn(e.Payload)
		path := strings.NewReplacer(
			"{account}", string(e.Account), "{event}", e.ID.String(), "{time}", e.CreatedAt.UTC().Format(time.RFC3339Nano),
			"{order}", number.Order(), "{payment}", number.Payment(),
			"{delivery}", e.Deliveries[0].ID.String(), "{endpoint}", e.Deliveries[0].Endpoint.String(),
		).Replace(query)
		began := time.Now()
		if err := ask(path); err != nil {
			return nil, err
		}
		if times = append(times, time.Since(began)); time.Now().After(deadline) {
			break
		}
	}
	return times, nil
}
