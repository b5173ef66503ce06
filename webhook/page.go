package webhook

// Cursor marks a place in a list. Only Barid reads it.
type Cursor string

// Page is one part of a list.
type Page[T any] struct {
	Data       []T     `json:"data"`
	NextCursor *Cursor `json:"next_cursor" doc:"Null on the last page, except in the feed."`
}
