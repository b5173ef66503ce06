package demo

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/barid/barid/cmd/barid/terminal"
	"github.com/barid/barid/webhook"
)

// tour shows a payment that is verified at once, one that is retried, and one
// that is resent, whose delivery it returns. What it prints is read back from
// the engine.
func (d *demo) tour(ctx context.Context) (webhook.DeliveryID, error) {
	shop, err := d.openShop(ctx, bookshop, webhook.Live, "Order fulfilment")
	if err != nil {
		return 0, err
	}

	d.step("1. Order 1040 is paid. The shop checks the signature and accepts it.")
	if _, err := d.pay(ctx, 1040, 1, webhook.Succeeded); err != nil {
		return 0, err
	}

	d.step("2. Order 1041 is paid while the shop restarts. Barid retries (here after 0.5 s, by default after a minute).")
	shop.fail(1, http.StatusServiceUnavailable)
	if _, err := d.pay(ctx, 1041, 2, webhook.Succeeded); err != nil {
		return 0, err
	}

	d.step("3. Order 1042 meets a bug. Once that is fixed, support resends it without waiting for the next retry.")
	shop.fail(2, http.StatusInternalServerError)
	original, err := d.pay(ctx, 1042, 2, webhook.Pending)
	if err != nil {
		return 0, err
	}
	resend, err := d.api.Resend(ctx, original, "ticket 7781: the shop has fixed its handler")
	if err != nil {
		return 0, err
	}
	return original, d.watch(ctx, resend.ID, 1, webhook.Succeeded)
}

func (d *demo) step(title string) {
	d.out.Blank()
	d.out.Headingf("%s", title)
}

// pay publishes an order's payment, and watches its delivery.
func (d *demo) pay(ctx context.Context, order, attempts int, want webhook.DeliveryStatus) (webhook.DeliveryID, error) {
	receipt, err := d.api.Publish(ctx, sample(bookshop, webhook.Live, paid, order))
	if err != nil {
		return 0, err
	}
	if len(receipt.Deliveries) != 1 {
		return 0, fmt.Errorf("order %d made %d deliveries, not one", order, len(receipt.Deliveries))
	}
	d.out.Markf(terminal.Neutral, "published %s as %s", paid, receipt.ID)
	return receipt.Deliveries[0].ID, d.watch(ctx, receipt.Deliveries[0].ID, attempts, want)
}

// watch prints a delivery's attempts as they are made. After that many, the
// delivery must have the status that the story tells of.
func (d *demo) watch(ctx context.Context, id webhook.DeliveryID, attempts int, want webhook.DeliveryStatus) error {
	for shown := 0; ; time.Sleep(pollInterval) {
		delivery, err := d.api.Delivery(ctx, id)
		if err != nil {
			return err
		}
		for _, attempt := range delivery.Attempts[shown:] {
			label := terminal.AttemptName(delivery.Kind, attempt)
			if attempt.Succeeded() { // A shop accepts nothing that it has not verified.
				label += ", signature verified"
			}
			d.out.Attempt(label, attempt)
		}
		if shown = len(delivery.Attempts); shown < attempts && delivery.Status == webhook.Pending {
			continue
		}
		if shown != attempts || delivery.Status != want {
			return fmt.Errorf("%s is %s after %d attempts; expected %s after %d", id, delivery.Status, shown, want, attempts)
		}
		return nil
	}
}
