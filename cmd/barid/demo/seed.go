package demo

import (
	"context"
	"fmt"
	"math"
	"net/http"
	"strconv"
	"time"

	"github.com/barid/barid/api/client"
	"github.com/barid/barid/webhook"
)

const paid webhook.EventType = "payment.succeeded"

// A merchant is one sample account.
type merchant struct {
	id         webhook.AccountID
	name, item string
	profile    webhook.Profile
	types      []webhook.TypePattern // nil for all
}

var (
	bookshop = merchant{"nile-books", "Nile Books", "Two paperbacks", webhook.XPay, nil}
	bakery   = merchant{"sham-bakery", "مخبز الشام", "كعك بالسمسم", webhook.Qvard, []webhook.TypePattern{webhook.TypePattern(paid)}}
	travel   = merchant{"delta-travel", "Delta Travel", "Night train to Aswan", webhook.XPay, []webhook.TypePattern{"payment.*", "refund.*"}}
	gym      = merchant{"oasis-gym", "Oasis Gym", "One month's membership", webhook.Standard, nil}
	cabs     = merchant{"cairo-cabs", "Cairo Cabs", "A ride across the river", webhook.XPay, nil}
)

// sample returns an event about one of a merchant's orders.
func sample(m merchant, mode webhook.Mode, eventType webhook.EventType, order int) webhook.Publication {
	status := map[webhook.EventType]string{paid: "completed", "payment.failed": "declined", "refund.created": "refunded"}[eventType]
	return webhook.Publication{
		Account: m.id, Mode: mode, Type: eventType, References: map[string]string{"order": strconv.Itoa(order)},
		Payload: fmt.Appendf(nil, `{"id":"pay_%d","status":%q,"amount":%d,"currency":"EGP","description":%q}`,
			order, status, 5000+order%23*1250, m.item),
	}
}

// seed gives the console something to show: healthy endpoints in both modes,
// one that keeps failing, and one that the engine has disabled.
func (d *demo) seed(ctx context.Context) error {
	var events []webhook.Publication
	for i, m := range []merchant{bookshop, bakery, travel, gym, cabs} {
		members := []webhook.Member{{Email: "developers@" + string(m.id) + ".example", Role: "developer"}}
		if _, err := d.api.PutAccount(ctx, m.id, client.AccountChange{Name: &m.name, Members: members}); err != nil {
			return err
		}
		if _, err := d.openShop(ctx, m, webhook.Test, "Staging"); err != nil {
			return err
		}
		events = append(events, history(m, webhook.Test, 1000*i+1501, 4)...)
	}
	if _, err := d.openShop(ctx, bakery, webhook.Live, "تأكيد الطلبات"); err != nil {
		return err
	}
	failing, err := d.openShop(ctx, travel, webhook.Live, "Bookings. Down for as long as the demo runs")
	if err != nil {
		return err
	}
	failing.fail(math.MaxInt, http.StatusBadGateway)
	if err := d.seedDisabled(ctx); err != nil {
		return err
	}
	events = append(events, history(bakery, webhook.Live, 2001, 24)...)
	events = append(events, history(travel, webhook.Live, 3001, 6)...)
	events = append(events, history(gym, webhook.Live, 4002, 12)...)
	results, err := d.api.PublishBatch(ctx, events)
	for _, result := range results {
		if result.Error != nil {
			return result.Error
		}
	}
	return err
}

// seedDisabled has a shop answer 410 once, at which the standard profile
// disables its endpoint. It works from then on, so a recovery will succeed.
func (d *demo) seedDisabled(ctx context.Context) error {
	shop, err := d.openShop(ctx, gym, webhook.Live, "Memberships. Fixed since it was disabled: enable it, then recover")
	if err != nil {
		return err
	}
	shop.fail(1, http.StatusGone)
	if _, err := d.api.Publish(ctx, sample(gym, webhook.Live, paid, 4001)); err != nil {
		return err
	}
	for {
		endpoint, err := d.api.Endpoint(ctx, shop.endpoint.ID)
		if err != nil || endpoint.Status == webhook.Disabled {
			return err
		}
		time.Sleep(pollInterval)
	}
}

// history returns n events about consecutive orders, most of them payments.
func history(m merchant, mode webhook.Mode, firstOrder, n int) []webhook.Publication {
	types := []webhook.EventType{paid, paid, "payment.failed", paid, paid, "refund.created"}
	if m.profile.Body == webhook.BodyPayload {
		types = types[:1]
	}
	events := make([]webhook.Publication, n)
	for i := range events {
		events[i] = sample(m, mode, types[i%len(types)], firstOrder+i)
	}
	return events
}
