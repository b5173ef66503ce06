package client

import (
	"context"
	"errors"
	"iter"
	"strconv"

	"github.com/barid/barid/webhook"
)

// Now is the cursor that skips a feed's past.
const Now webhook.Cursor = "now"

// Feed reads the events of one account and mode, oldest first, and misses none.
type Feed struct {
	// Cursor is the place after the last page that was read to its end. Keep it
	// to go on from there another day.
	Cursor webhook.Cursor

	client  *Client
	account webhook.AccountID
	mode    webhook.Mode
}

// Feed returns a reader that starts at a cursor: "" for the oldest event, or Now.
func (c *Client) Feed(account webhook.AccountID, mode webhook.Mode, from webhook.Cursor) *Feed {
	return &Feed{Cursor: from, client: c, account: account, mode: mode}
}

// Events yields events until it has caught up; range over it again for newer
// ones. A loop that breaks gets the events of its last page again.
func (f *Feed) Events(ctx context.Context) iter.Seq2[webhook.Event, error] {
	return func(yield func(webhook.Event, error) bool) {
		for {
			place := query{"mode": string(f.mode), "cursor": string(f.Cursor), "limit": strconv.Itoa(maxPageSize)}
			page, err := call[webhook.Page[webhook.Event]](ctx, f.client, get(place.on(accountPath(f.account)+"/feed")))
			if err == nil && page.NextCursor == nil {
				err = errors.New("the feed gave no cursor")
			}
			if err != nil {
				yield(webhook.Event{}, err)
				return
			}
			for _, event := range page.Data {
				if !yield(event, nil) {
					return
				}
			}
			f.Cursor = *page.NextCursor
			if len(page.Data) == 0 {
				return
			}
		}
	}
}
