package webhook

import "strconv"

// DeliveryHeaders returns the headers that every request has, whatever its
// profile, bar User-Agent. They follow from the delivery, so an attempt's
// record leaves them out and gets them back from here.
func DeliveryHeaders(event EventID, delivery DeliveryID, attempt int) [4]Header {
	return [...]Header{
		{"Content-Type", "application/json"},
		{"Barid-Event-Id", event.String()},
		{"Barid-Delivery-Id", delivery.String()},
		{"Barid-Attempt", strconv.Itoa(attempt)},
	}
}
