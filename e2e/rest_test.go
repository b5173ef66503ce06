package e2e

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/barid/barid/e2e/testbed"
	"github.com/barid/barid/e2e/testbed/expect"
	"github.com/barid/barid/webhook"
)

// The suite speaks plain HTTP, so that a mistake shared by the server and the
// Go client cannot hide.
var httpClient = &http.Client{Timeout: testbed.Patience, Transport: &http.Transport{DisableKeepAlives: true}}

// fields is a JSON object.
type fields map[string]any

// A caller holds a key to one node's API.
type caller struct {
	t        *testing.T
	url, key string
}

type reply struct {
	t      *testing.T
	call   string
	status int
	header http.Header
	body   []byte
}

// do makes a request; header is names and values in turn. A string body goes
// as it is. It is safe in any goroutine: a failed request has status 0.
func (c caller) do(method, path string, body any, header ...string) reply {
	r := reply{t: c.t, call: method + " " + path}
	// An engine that other tests keep busy may turn a publish away, which a publisher repeats.
	_ = testbed.Poll(testbed.Patience, "the database to catch up", func() bool {
		var err error
		if r.status, r.header, r.body, err = c.exchange(method, path, body, header); err != nil {
			r.status, r.body = 0, []byte(err.Error())
		}
		return r.status != http.StatusServiceUnavailable || !bytes.Contains(r.body, []byte("nothing was stored"))
	})
	return r
}

func (c caller) exchange(method, path string, body any, header []string) (int, http.Header, []byte, error) {
	text, verbatim := body.(string)
	if !verbatim && body != nil {
		encoded, err := json.Marshal(body)
		if err != nil {
			return 0, nil, nil, err
		}
		text = string(encoded)
	}
	req, err := http.NewRequest(method, c.url+path, strings.NewReader(text))
	if err != nil {
		return 0, nil, nil, err
	}
	if c.key != "" {
		req.Header.Set("Authorization", "Bearer "+c.key)
	}
	if body != nil {
		req.Header.Set("Content-Type", "application/json")
	}
	for i := 0; i < len(header); i += 2 {
		req.Header.Set(header[i], header[i+1])
	}
	resp, err := httpClient.Do(req)
	if err != nil {
		return 0, nil, nil, err
	}
	defer resp.Body.Close()
	answer, err := io.ReadAll(resp.Body)
	return resp.StatusCode, resp.Header, answer, err
}

func (c caller) get(path string) reply { return c.do(http.MethodGet, path, nil) }

func (c caller) post(path string, body any, header ...string) reply {
	return c.do(http.MethodPost, path, body, header...)
}

// is ends the test unless the reply has this status.
func (r reply) is(status int) reply {
	r.t.Helper()
	if r.status != status {
		r.t.Fatalf("%s: got %d, want %d: %.600s", r.call, r.status, status, r.body)
	}
	return r
}

// refused checks for a problem with this status that mentions each text.
func (r reply) refused(status int, mentions ...string) {
	r.t.Helper()
	var problem webhook.Problem
	err := json.Unmarshal(r.body, &problem)
	badInput := status == 422 && r.status == 400 // the contract allows either
	if r.status != status && !badInput || err != nil || problem.Detail == "" || r.header.Get("Content-Type") != "application/problem+json" {
		r.t.Errorf("%s: got %d %.600s\nwant a problem with status %d about %q", r.call, r.status, r.body, status, mentions)
		return
	}
	expect.Contains(r.t, r.call, problem.Field+" "+problem.Detail, mentions...)
}

// as decodes a reply that must have this status.
func as[T any](r reply, status int) (decoded T) {
	r.t.Helper()
	if err := json.NewDecoder(bytes.NewReader(r.is(status).body)).Decode(&decoded); err != nil {
		r.t.Fatalf("%s: %v: %.600s", r.call, err, r.body)
	}
	return decoded
}

// all follows a list to its end. The path must have a query.
func all[T any](c caller, path string) (items []T) {
	c.t.Helper()
	for next := path; ; {
		page := as[webhook.Page[T]](c.get(next), 200)
		items = append(items, page.Data...)
		if page.NextCursor == nil {
			return items
		}
		next = path + "&cursor=" + url.QueryEscape(string(*page.NextCursor))
	}
}

// each maps items through f.
func each[T, U any](items []T, f func(T) U) (mapped []U) {
	for _, item := range items {
		mapped = append(mapped, f(item))
	}
	return mapped
}
