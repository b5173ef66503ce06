package store

import (
	"strings"

	"github.com/barid/barid/schedule"
	"github.com/barid/barid/webhook"
)

const attemptColumns = `delivery, number, started_at, duration_ms, status_code, url,
	request_headers, response_headers, response_body, cause, message, warning`

func addAttempt(insert *statement, delivery webhook.DeliveryID, a *webhook.Attempt) {
	insert.add(delivery, a.Number, schedule.At(a.StartedAt), a.DurationMS, orZero(a.StatusCode), a.URL,
		joinHeaders(a.RequestHeaders), joinHeaders(a.ResponseHeaders), a.ResponseBody, a.Cause, a.Message, a.Warning)
}

// scanAttempt reads attemptColumns. The request's headers lack
// webhook.DeliveryHeaders, which are not stored.
func scanAttempt(r row) (delivery webhook.DeliveryID, a webhook.Attempt, err error) {
	var (
		started           schedule.Instant
		status            int
		request, response string
	)
	err = r.Scan(&delivery, &a.Number, &started, &a.DurationMS, &status, &a.URL,
		&request, &response, &a.ResponseBody, &a.Cause, &a.Message, &a.Warning)
	a.StartedAt, a.StatusCode = started.Time(), optional(status)
	a.RequestHeaders, a.ResponseHeaders = splitHeaders(request), splitHeaders(response)
	return delivery, a, err
}

func joinHeaders(headers map[string]string) string {
	text := make([]byte, 0, 256)
	for name, value := range headers {
		text = append(append(append(append(text, name...), ':'), value...), '\n')
	}
	return string(text)
}

func splitHeaders(text string) map[string]string {
	headers := map[string]string{}
	for line := range strings.Lines(text) {
		name, value, _ := strings.Cut(strings.TrimSuffix(line, "\n"), ":")
		headers[name] = value
	}
	return headers
}
