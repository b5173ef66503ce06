// Package webhook holds Barid's domain types, the request that a merchant
// receives, and the verifier for it. It imports only the standard library.
//
// A merchant's handler needs one call:
//
//	err := webhook.XPay.Verify(r.Header, body, secret, time.Now())
package webhook
