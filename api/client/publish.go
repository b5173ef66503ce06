package client

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"

	"github.com/barid/barid/webhook"
)

// Publish hands in one event, and returns once it is durable.
//
// An event with no idempotency key gets a random one, which covers the retries
// of this call. Set your own to make it safe to call Publish again.
func (c *Client) Publish(ctx context.Context, event webhook.Publication) (webhook.Receipt, error) {
	body, problem := encodeEvent(event, newIdempotencyKey())
	if problem != nil {
		return webhook.Receipt{}, problem
	}
	r := post("/v1/events", json.RawMessage(body))
	r.repeatable = true
	receipt, err := call[webhook.Receipt](ctx, c, r)
	if err == nil && receipt.ID == 0 {
		err = errors.New("the server's reply names no event; is it Barid?")
	}
	return receipt, err
}

// PublishBatch hands in any number of events, in as few requests as the
// server's limits allow. It returns one result for each, in order; a bad event
// fails alone. Keys are as for Publish.
//
// After an error the results still say what is known: an event whose Status is
// zero may or may not have been stored.
func (c *Client) PublishBatch(ctx context.Context, events []webhook.Publication) ([]webhook.BatchResult, error) {
	results := make([]webhook.BatchResult, len(events))
	waiting := make([]batchItem, 0, len(events))
	key := newIdempotencyKey() + "-"
	for i, event := range events {
		if body, problem := encodeEvent(event, key+strconv.Itoa(i)); problem != nil {
			results[i] = webhook.BatchResult{Status: problem.Status, Error: problem}
		} else {
			waiting = append(waiting, batchItem{body: body, result: &results[i]})
		}
	}
	for retry := 0; ; retry++ {
		var err error
		if waiting, err = c.publishItems(ctx, waiting); err != nil || len(waiting) == 0 || retry >= c.Retries {
			return results, err
		}
		if err := pause(ctx, retry, ""); err != nil {
			return results, err
		}
	}
}

type batchItem struct {
	body   []byte
	result *webhook.BatchResult
}

// publishItems fills in the results of items, and returns those that the
// server could not take just now.
func (c *Client) publishItems(ctx context.Context, items []batchItem) (again []batchItem, err error) {
	for len(items) > 0 {
		body, n := fillBatch(items)
		r := post("/v1/events/batch", json.RawMessage(body))
		r.repeatable = true
		reply, err := call[struct{ Results []webhook.BatchResult }](ctx, c, r)
		if err != nil {
			return nil, err
		}
		if len(reply.Results) != n {
			return nil, fmt.Errorf("the server gave %d results for %d events", len(reply.Results), n)
		}
		for i, result := range reply.Results {
			*items[i].result = result
			if result.Error != nil && Temporary(result.Error) {
				again = append(again, items[i])
			}
		}
		items = items[n:]
	}
	return again, nil
}

// fillBatch returns a request's body with as many of the first items as fit.
func fillBatch(items []batchItem) (body []byte, n int) {
	const start, end = `{"events":[`, `]}`
	size := len(start) + len(items[0].body) + len(end)
	for n = 1; n < min(len(items), webhook.MaxBatchEvents) && size+1+len(items[n].body) <= webhook.MaxRequestBytes; n++ {
		size += 1 + len(items[n].body)
	}
	body = append(append(make([]byte, 0, size), start...), items[0].body...)
	for _, item := range items[1:n] {
		body = append(append(body, ','), item.body...)
	}
	return append(body, end...), n
}

// encodeEvent refuses only what would spoil a whole request. The server judges the rest.
func encodeEvent(event webhook.Publication, defaultKey string) ([]byte, *webhook.Problem) {
	if problem := checkPayload(event.Payload); problem != nil {
		return nil, problem
	}
	if event.IdempotencyKey == "" {
		event.IdempotencyKey = defaultKey
	}
	body, err := event.AppendJSON(make([]byte, 0, len(event.Payload)+256))
	if err != nil {
		return nil, webhook.Malformed("%v", err)
	}
	if len(body) > webhook.MaxRequestBytes-len(`{"events":[]}`) {
		return nil, webhook.TooLarge("event", "a request holds at most 16 MiB")
	}
	return body, nil
}

// checkPayload makes sure that a payload, which is spliced in as it is, cannot
// add fields to the request around it.
func checkPayload(payload webhook.Payload) *webhook.Problem {
	if len(payload) == 0 || json.Valid(payload) {
		return nil
	}
	syntax, _ := errors.AsType[*json.SyntaxError](json.Unmarshal(payload, new(struct{})))
	line := 1 + bytes.Count(payload[:syntax.Offset], []byte("\n"))
	return webhook.Invalid("payload", "must be a JSON object: on its line %d, %v", line, syntax)
}
