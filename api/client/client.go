// Package client calls Barid's REST API.
//
//	c, err := client.New("https://barid.example.com", key)
//	receipt, err := c.Publish(ctx, webhook.Publication{
//		Account: "acct_1", Mode: webhook.Live, Type: "payment.succeeded", Payload: payload,
//	})
//
// A refusal by the server is a *webhook.Problem. A call that is safe to repeat
// is repeated when the network or the server fails; publishing and resending
// are made safe with idempotency keys.
package client

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/barid/barid/webhook"
)

const (
	// requestTimeout covers one try, from dialling to the end of the reply.
	requestTimeout = time.Minute
	// idleConnections is how many concurrent callers keep their connection.
	idleConnections = 256
	// maxReplyBytes fits a full page of the largest events.
	maxReplyBytes = 2 * maxPageSize * webhook.MaxPayloadBytes
)

// Client is safe for concurrent use. Set its fields before the first call.
type Client struct {
	// HTTP sends the requests.
	HTTP *http.Client
	// Retries is how often a failed call is repeated. The pauses double from
	// 200 ms, or are as long as the server's Retry-After, to at most 30 s.
	Retries int

	base, key string
}

// New returns a client for the engine at baseURL.
func New(baseURL, key string) (*Client, error) {
	u, err := url.Parse(baseURL)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" || u.RawQuery != "" || u.Fragment != "" {
		return nil, errors.New("the engine's URL must look like http://127.0.0.1:8080")
	}
	if strings.HasSuffix(strings.TrimRight(u.Path, "/"), "/v1") {
		return nil, errors.New("the engine's URL must not end in /v1, which each call adds")
	}
	if key == "" || strings.ContainsFunc(key, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return nil, errors.New("the API key must be one word of printable ASCII")
	}
	return &Client{
		HTTP: &http.Client{
			Timeout: requestTimeout,
			Transport: &http.Transport{
				Proxy:               http.ProxyFromEnvironment,
				ForceAttemptHTTP2:   true,
				MaxIdleConnsPerHost: idleConnections,
				IdleConnTimeout:     30 * time.Second,
			},
			// Following a redirect would turn a POST into a GET.
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		},
		Retries: 4,
		base:    strings.TrimRight(baseURL, "/"),
		key:     key,
	}, nil
}

// request is one call of the API.
type request struct {
	method, path string
	// body is marshalled, unless it is a json.RawMessage: that goes out as it is.
	body           any
	idempotencyKey string
	// repeatable says that a POST does no harm when it arrives twice.
	repeatable bool
}

func get(path string) request { return request{method: http.MethodGet, path: path} }
func post(path string, body any) request {
	return request{method: http.MethodPost, path: path, body: body}
}

// call makes a request, with retries, and decodes its reply.
func call[Reply any](ctx context.Context, c *Client, r request) (Reply, error) {
	var reply Reply
	body, err := r.encode()
	if err != nil {
		return reply, err
	}
	for retry := 0; ; retry++ {
		text, retryAfter, err := c.try(ctx, r, body)
		if err == nil {
			if len(text) == 0 && r.method == http.MethodDelete {
				return reply, nil
			}
			if err := json.Unmarshal(text, &reply); err != nil {
				return reply, fmt.Errorf("%s did not answer as Barid does: %v", webhook.MaskURL(c.base), err) //nolint:errorlint // A bad id in a reply is not the server's refusal.
			}
			return reply, nil
		}
		if retry >= c.Retries || !r.mayRepeat(err) || ctx.Err() != nil {
			return reply, err
		}
		if err := pause(ctx, retry, retryAfter); err != nil {
			return reply, err
		}
	}
}

func (r request) encode() ([]byte, error) {
	switch body := r.body.(type) {
	case nil:
		return nil, nil
	case json.RawMessage:
		return body, nil
	default:
		return json.Marshal(body)
	}
}

// try makes a request once.
func (c *Client) try(ctx context.Context, r request, body []byte) (reply []byte, retryAfter string, err error) {
	req, err := http.NewRequestWithContext(ctx, r.method, c.base+r.path, bytes.NewReader(body))
	if err != nil {
		return nil, "", err
	}
	req.Header.Set("Authorization", "Bearer "+c.key)
	if body != nil {
		req.Header.Set("Content-Type", "application/json")
	}
	if r.idempotencyKey != "" {
		req.Header.Set("Idempotency-Key", r.idempotencyKey)
	}
	resp, err := c.HTTP.Do(req)
	if err != nil {
		return nil, "", err
	}
	defer func() { _ = resp.Body.Close() }()
	reply, err = io.ReadAll(io.LimitReader(resp.Body, maxReplyBytes))
	if err != nil {
		return nil, "", &url.Error{Op: "read", URL: req.URL.Redacted(), Err: err}
	}
	if resp.StatusCode/100 != 2 {
		return nil, resp.Header.Get("Retry-After"), problemIn(resp, reply)
	}
	return reply, "", nil
}

// problemIn reads a refusal, which may come from a proxy and not be JSON.
func problemIn(resp *http.Response, body []byte) *webhook.Problem {
	var problem webhook.Problem
	if json.Unmarshal(body, &problem) != nil || problem.Detail == "" {
		problem.Title = http.StatusText(resp.StatusCode)
		problem.Detail = resp.Request.URL.Redacted() + " answered " + resp.Status
		if to := resp.Header.Get("Location"); to != "" {
			problem.Detail += "; it redirects to " + to
		}
	}
	problem.Status = resp.StatusCode
	return &problem
}
