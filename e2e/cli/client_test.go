package cli

import (
	"errors"
	"net/http"
	"net/http/httputil"
	"net/url"
	"sync/atomic"
	"testing"

	"github.com/barid/barid/api/client"
	"github.com/barid/barid/e2e/testbed"
	"github.com/barid/barid/e2e/testbed/expect"
	"github.com/barid/barid/webhook"
)

func TestTheClientDoesThingsOnceWhenRepliesAreLost(t *testing.T) {
	u := newUser(t)
	u.shop(webhook.Test, nil)
	engine, err := url.Parse(u.env["url"])
	expect.OK(u, err)
	var replies atomic.Int64
	proxy := httputil.NewSingleHostReverseProxy(engine)
	proxy.ModifyResponse = func(*http.Response) error {
		if replies.Add(1)%2 == 1 {
			return errors.New("lost")
		}
		return nil
	}
	proxy.ErrorHandler = func(http.ResponseWriter, *http.Request, error) { panic(http.ErrAbortHandler) }
	lossy, err := client.New(testbed.NewReceiver(t, proxy.ServeHTTP).URL, testbed.AdminKey)
	expect.OK(u, err)

	event := webhook.Publication{Account: webhook.AccountID(u.account), Mode: webhook.Test, Type: "a.b", Payload: webhook.Payload(`{}`)}
	receipt, err := lossy.Publish(t.Context(), event)
	expect.OK(u, err)
	_, err = lossy.PublishBatch(t.Context(), []webhook.Publication{event, event})
	expect.OK(u, err)
	_, err = lossy.Resend(t.Context(), receipt.Deliveries[0].ID, "")
	expect.OK(u, err)

	first, err := u.api.Event(t.Context(), receipt.ID)
	expect.OK(u, err)
	if events := u.events(webhook.Test); replies.Load() != 6 || len(events) != 3 || len(first.Deliveries) != 2 {
		t.Errorf("%d requests made %d events and %d deliveries of the first, want 6, 3 and 2", replies.Load(), len(events), len(first.Deliveries))
	}
}
