package store

import (
	"testing"
	"time"

	"github.com/barid/barid/webhook"
)

func TestArrearsCountEachUndeliveredEventOnce(t *testing.T) {
	onBoth(t, func(_ *testing.T, f *fixture) {
		id := f.addEndpoint(shop, webhook.Live)
		arrears := func(most int) Arrears {
			a, err := f.Arrears(f.ctx, id, most)
			f.ok(err)
			return a
		}
		f.attempt(500, f.sendTest(id))
		f.attempt(200, f.resend(f.pay(1)[0]))
		f.same("after a failed test and a delivering resend", arrears(10), Arrears{})

		f.advance(time.Minute)
		waiting := f.pay(3)
		f.attempt(500, f.resend(waiting[0]))
		f.attempt(500, f.resend(waiting[0]))
		f.disable(id)
		f.advance(time.Minute)
		f.pay(2)
		since := webhook.IDTime(f.delivery(waiting[0]).Event)
		f.same("pending and skipped", arrears(5), Arrears{Count: 5, Since: since})
		f.same("capped", arrears(4), Arrears{Count: 4, Capped: true, Since: since})
	})
}
