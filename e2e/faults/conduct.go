package faults

import "github.com/barid/barid/webhook"

// An answer is what a merchant does with a request.
type answer uint8

const (
	accept answer = iota
	acceptSlowly
	acceptThenDrip // 200, and a body that never ends
	refuse
	redirect
	hang
	dripHead
	reset
	badCertificate
)

// cause is what Barid must record for an attempt that got this answer.
func (a answer) cause() webhook.Cause {
	switch a {
	case refuse:
		return webhook.CauseStatus
	case redirect:
		return webhook.CauseRedirect
	case hang, dripHead:
		return webhook.CauseTimeout
	case reset:
		return webhook.CauseReset
	case badCertificate:
		return webhook.CauseTLS
	default:
		return ""
	}
}

func (a answer) accepts() bool { return a.cause() == "" }

// stalls reports whether the answer holds a slot until the timeout, so that
// the endpoint's own limit makes its other deliveries late.
func (a answer) stalls() bool { return a == hang || a == dripHead || a == acceptThenDrip }

// A conduct says how a merchant answers each attempt of each event. It has no
// state, so the checker can tell the merchant's failures from Barid's.
type conduct func(number, attempt int) answer

func always(a answer) conduct { return func(int, int) answer { return a } }

// flaky refuses an event up to twice.
func flaky(number, attempt int) answer {
	if attempt <= number%3 {
		return refuse
	}
	return accept
}

// picky refuses one event in three for good.
func picky(number, _ int) answer {
	if number%3 == 0 {
		return refuse
	}
	return accept
}
