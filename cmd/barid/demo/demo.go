// Package demo shows a new user what Barid does, with a real engine and sample
// merchants on loopback.
package demo

import (
	"context"
	"crypto/rand"
	"fmt"
	"net/http"
	"net/netip"
	"time"

	"github.com/barid/barid/api/client"
	"github.com/barid/barid/cmd/barid/terminal"
	"github.com/barid/barid/configs"
	"github.com/barid/barid/webhook"
)

const (
	// firstGap is short enough to watch. Later gaps stay as in production.
	firstGap = 500 * time.Millisecond
	// patience bounds the whole tour on a very busy machine.
	patience     = 2 * time.Minute
	pollInterval = 10 * time.Millisecond
)

// Settings returns the demo engine's settings, with its data in dir.
func Settings(dir, listen string) (configs.Config, error) {
	cfg := configs.Default()
	cfg.DataDir, cfg.Listen, cfg.AdminKey = dir, listen, "barid_demo_"+rand.Text()
	cfg.Delivery.AllowNetworks = []netip.Prefix{netip.MustParsePrefix("127.0.0.0/8"), netip.MustParsePrefix("::1/128")}
	for _, gaps := range cfg.Schedules {
		gaps[0] = firstGap
	}
	return cfg, cfg.EnsureKeys()
}

// A demo is one run against one engine.
type demo struct {
	url, key string
	api      *client.Client
	out      *terminal.Printer
	server   *shops
	shops    []*shop
}

// Run gives the tour against the engine at url. Unless once is set, the sample
// merchants then serve until ctx ends.
func Run(ctx context.Context, out *terminal.Printer, url, key string, once bool) (err error) {
	d := &demo{url: url, key: key, out: out}
	if d.api, err = client.New(url, key); err != nil {
		return err
	}
	if d.server, err = openShops(); err != nil {
		return err
	}
	defer func() { _ = d.server.server.Close() }()

	touring, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	out.Headingf("Barid is running at %s, in a temporary folder.", url)
	if err := d.seed(touring); err != nil {
		return fmt.Errorf("make the sample data: %w", err)
	}
	resent, err := d.tour(touring)
	if err != nil {
		return err
	}
	for _, shop := range d.shops {
		shop.reportTo(out)
	}
	if err := d.invite(touring, resent); err != nil {
		return err
	}
	out.Blank()
	if once {
		out.Linef("Done, and the temporary folder is removed. Leave out --once to try the lines above.")
		return out.Err()
	}
	out.Linef("Serving until Ctrl-C, which removes the temporary folder. What you send to the sample shops shows here:")
	if err := d.trade(ctx); ctx.Err() == nil {
		return err
	}
	return out.Err()
}

// openShop creates an endpoint and the handler behind it.
func (d *demo) openShop(ctx context.Context, m merchant, mode webhook.Mode, description string) (*shop, error) {
	path := fmt.Sprintf("/%s/%s", m.id, mode)
	endpoint, err := d.api.CreateEndpoint(ctx, m.id, client.NewEndpoint{
		URL: d.server.url + path, Mode: mode, Profile: m.profile.Name, EventTypes: m.types, Description: description,
	})
	if err != nil {
		return nil, err
	}
	s := &shop{name: string(m.id), endpoint: endpoint, profile: m.profile}
	d.server.routes.Handle(http.MethodPost+" "+path, s)
	d.shops = append(d.shops, s)
	return s, nil
}

// invite prints what to try next. Each line works by itself when pasted.
func (d *demo) invite(ctx context.Context, delivery webhook.DeliveryID) error {
	link, err := d.api.ConsoleLink(ctx)
	if err != nil {
		return err
	}
	curl := "curl -H 'Authorization: Bearer " + d.key + "'"
	for _, step := range []struct{ title, line string }{
		{"Open the console, and search for 1042. The link signs you in, once:", link.URL},
		{"Publish a payment:", fmt.Sprintf(`%s %s/v1/events -H 'Content-Type: application/json' -d '{"account":%q,"mode":"test",`+
			`"type":"payment.succeeded","references":{"order":"1043"},"payload":{"id":"pay_1043","amount":25000}}'`, curl, d.url, bookshop.id)},
		{"Find out what became of order 1042:", fmt.Sprintf("%s '%s/v1/events?reference=1042'", curl, d.url)},
		{"Send it once more:", fmt.Sprintf("%s -X POST %s/v1/deliveries/%s/resend", curl, d.url, delivery)},
		{"Or use the command line, as in: barid events find 1042", fmt.Sprintf("export BARID_URL=%s BARID_KEY=%s", d.url, d.key)},
	} {
		d.out.Blank()
		d.out.Headingf("%s", step.title)
		d.out.Linef("  %s", step.line)
	}
	return nil
}
