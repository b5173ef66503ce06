package store

import (
	"math"
	"strconv"

	"github.com/barid/barid/webhook"
)

// The size of a page of any list.
const (
	DefaultPageItems = 50
	MaxPageItems     = 200
)

// maxPageBytes ends a page of events early, since a payload can be a mebibyte.
const maxPageBytes = 8 << 20

// Paging asks for one page of a list.
type Paging struct {
	Cursor webhook.Cursor
	Limit  int
}

func (p Paging) size() int {
	if p.Limit <= 0 {
		return DefaultPageItems
	}
	return min(p.Limit, MaxPageItems)
}

// position returns the id that the cursor stands for, or start without one.
func (p Paging) position(start int64) (int64, error) {
	if p.Cursor == "" {
		return start, nil
	}
	id, err := strconv.ParseInt(string(p.Cursor), 10, 64)
	if err != nil || id < 0 {
		return 0, webhook.Invalid("cursor", "pass the next_cursor of the page before, or leave it out")
	}
	return id, nil
}

// before is position for a list that runs from the newest back.
func (p Paging) before() (int64, error) { return p.position(math.MaxInt64) }

func cursorAt[ID ~int64](id ID) *webhook.Cursor {
	cursor := webhook.Cursor(strconv.FormatInt(int64(id), 10))
	return &cursor
}
