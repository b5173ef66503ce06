package client

import (
	"context"
	"iter"
	"maps"
	"net/url"
	"strconv"
	"time"

	"github.com/barid/barid/webhook"
)

const maxPageSize = 200

// query holds a call's parameters. Empty ones are left out.
type query map[string]string

func (q query) on(path string) string {
	values := url.Values{}
	for name, value := range q {
		if value != "" {
			values.Set(name, value)
		}
	}
	return path + "?" + values.Encode()
}

// idText returns the text of an id, or "" for the zero id.
func idText[ID interface {
	~int64
	String() string
}](id ID) string {
	if id == 0 {
		return ""
	}
	return id.String()
}

func timeText(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Format(time.RFC3339Nano)
}

// list yields every item of a list, and fetches pages as they are needed. An
// error is the last thing yielded. Pages start small, since most callers stop
// after the newest few.
func list[T any](ctx context.Context, c *Client, path string, filter query) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		var cursor webhook.Cursor
		for size := 25; ; size = maxPageSize {
			place := query{"limit": strconv.Itoa(size), "cursor": string(cursor)}
			maps.Copy(place, filter)
			page, err := call[webhook.Page[T]](ctx, c, get(place.on(path)))
			if err != nil {
				var none T
				yield(none, err)
				return
			}
			for _, item := range page.Data {
				if !yield(item, nil) {
					return
				}
			}
			if page.NextCursor == nil {
				return
			}
			cursor = *page.NextCursor
		}
	}
}
