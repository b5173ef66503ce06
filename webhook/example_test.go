package webhook_test

import (
	"fmt"
	"net/http"
	"time"

	"github.com/barid/barid/webhook"
)

// In a handler, pass the request's header, its body exactly as it was read, and time.Now().
func ExampleProfile_Verify() {
	const secret = "whsec_AAECAwQFBgcICQoLDA0ODxAREhMUFRYX"
	body := []byte(`{"id":"1042","status":"completed"}`)
	header := http.Header{}
	header.Set("XPay-Signature", "t=1730000000,v1=42bd699ce073537d2b0484be3e3f883885702c1afa3fca070e551bae97fa2c13")
	now := time.Unix(1730000002, 0)

	fmt.Println(webhook.XPay.Verify(header, body, secret, now))
	fmt.Println(webhook.XPay.Verify(header, []byte(`{"id":"1043","status":"completed"}`), secret, now))
	fmt.Println(webhook.XPay.Verify(header, body, secret, now.Add(time.Hour)))
	// Output:
	// <nil>
	// no signature matches this body and secret
	// the signature is right, but its time is more than 5 minutes from now
}
