package demo

import (
	"context"
	"net/http"
	"time"

	"github.com/barid/barid/webhook"
)

const (
	tradeInterval = 4 * time.Second
	// hiccupEvery is how many orders there are to each one that needs a retry.
	hiccupEvery = 7
)

// trade keeps one merchant taking payments until ctx ends, so that the
// console's chart and barid tail have something to show. Its shop prints nothing.
func (d *demo) trade(ctx context.Context) error {
	shop, err := d.openShop(ctx, cabs, webhook.Live, "Fares. A new one every few seconds")
	if err != nil {
		return err
	}
	for order := 50001; ; order++ {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(tradeInterval):
		}
		if order%hiccupEvery == 0 {
			shop.fail(1, http.StatusServiceUnavailable)
		}
		if _, err := d.api.Publish(ctx, sample(cabs, webhook.Live, paid, order)); err != nil {
			return err
		}
	}
}
