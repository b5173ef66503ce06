package load

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"os"
	"slices"
	"strings"
	"time"
)

// Target says how to talk to a running engine over plain HTTP.
type Target struct {
	Name    string            `json:"name"`
	Address netip.AddrPort    `json:"address"`
	Headers map[string]string `json:"headers"`
	// Account is sent once for each {{account}}, if it has a method.
	Account Request `json:"account"`
	// Endpoint subscribes {{url}} to all events of {{account}}.
	Endpoint Request `json:"endpoint"`
	// Publish may use {{account}}, {{key}}, {{order}} and {{payload}}, as may Headers.
	Publish Request `json:"publish"`
	// Processes lists, under any names, the ids of the processes whose CPU time
	// counts. Their descendants count too.
	Processes map[string][]int `json:"processes"`
}

// Request is a template for one call.
type Request struct {
	Method string `json:"method"`
	Path   string `json:"path"`
	Body   string `json:"body"`
}

// Barid returns the target for Barid's own API, which the relay speaks too.
func Barid(address netip.AddrPort, key string) *Target {
	return &Target{
		Address:  address,
		Headers:  map[string]string{"Authorization": "Bearer " + key},
		Endpoint: Request{http.MethodPost, "/v1/accounts/{{account}}/endpoints", `{"url":"{{url}}","mode":"live"}`},
		Publish: Request{http.MethodPost, "/v1/events", `{"account":"{{account}}","mode":"live","type":"` + string(EventType) +
			`","idempotency_key":"{{key}}","references":{"order":"{{order}}"},"payload":{{payload}}}`},
	}
}

// ReadTarget reads a target from a JSON file.
func ReadTarget(file string) (*Target, error) {
	text, err := os.ReadFile(file)
	if err != nil {
		return nil, err
	}
	var t Target
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields()
	switch err := decoder.Decode(&t); {
	case err != nil:
		return nil, fmt.Errorf("%s: %w", file, err)
	case t.Name == "":
		return nil, fmt.Errorf("%s: name: say what the table should call this engine", file)
	case !t.Address.Addr().IsLoopback():
		return nil, fmt.Errorf("%s: address: give a loopback address such as 127.0.0.1:8080, since the receivers listen only there", file)
	case !strings.Contains(t.Endpoint.Path+t.Endpoint.Body, "{{url}}"):
		return nil, fmt.Errorf("%s: endpoint: put {{url}} where the receiver's URL goes", file)
	case !strings.Contains(t.Publish.Body, "{{payload}}"):
		return nil, fmt.Errorf("%s: publish.body: put {{payload}} where the event's JSON goes", file)
	}
	return &t, nil
}

// URL returns the root of the target, with no trailing slash.
func (t *Target) URL() string { return "http://" + t.Address.String() }

const (
	callTimeout   = 60 * time.Second
	maxReplyBytes = 64 << 20
)

var calls = &http.Client{Timeout: callTimeout, Transport: &http.Transport{MaxIdleConnsPerHost: setUpCalls}}

// Call sends one request, and decodes the reply into reply unless that is nil.
func (t *Target) Call(ctx context.Context, r Request, reply any) error {
	request, err := http.NewRequestWithContext(ctx, r.Method, t.URL()+r.Path, strings.NewReader(r.Body))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	for name, value := range t.Headers {
		if !strings.Contains(value, "{{") {
			request.Header.Set(name, value)
		}
	}
	body, err := Fetch(calls, request)
	if err != nil || reply == nil {
		return err
	}
	return json.Unmarshal(body, reply)
}

// Fetch returns the body of a reply, and any status but 2xx as an error.
func Fetch(client *http.Client, request *http.Request) ([]byte, error) {
	response, err := client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, maxReplyBytes))
	if err == nil && response.StatusCode/100 != 2 {
		err = fmt.Errorf("%s %s: %s: %.300q", request.Method, request.URL.RequestURI(), response.Status, body)
	}
	return body, err
}

func (r Request) with(fields *strings.Replacer) Request {
	return Request{r.Method, fields.Replace(r.Path), fields.Replace(r.Body)}
}

// A template is text split once at its placeholders, so that filling it for
// each event is only appends.
type template []string

func newTemplate(text string) template {
	for _, field := range []string{"{{account}}", "{{key}}", "{{order}}", "{{payload}}"} {
		if before, after, found := strings.Cut(text, field); found {
			return slices.Concat(newTemplate(before), template{field}, newTemplate(after))
		}
	}
	return template{text}
}

func (t template) append(dst []byte, e *event) []byte {
	for _, part := range t {
		switch part {
		case "{{account}}":
			dst = append(dst, e.account...)
		case "{{key}}":
			dst = append(dst, e.key...)
		case "{{order}}":
			dst = append(dst, e.number.Order()...)
		case "{{payload}}":
			dst = append(dst, e.payload...)
		default:
			dst = append(dst, part...)
		}
	}
	return dst
}
