package queue

import (
	"encoding/binary"
	"errors"

	"github.com/barid/barid/schedule"
	"github.com/barid/barid/store"
	"github.com/barid/barid/webhook"
)

// A message is its format's number, then varints. One in another format is
// dropped like any lost message, so the format may change between releases.
const wireFormat = 1

var errUndecodable = errors.New("the message is damaged, or from another release")

func put(message []byte, numbers ...int64) []byte {
	for _, n := range numbers {
		message = binary.AppendVarint(message, n)
	}
	return message
}

func putTicket(message []byte, t schedule.Ticket) []byte {
	return put(message, int64(t.Delivery), int64(t.Event), int64(t.Endpoint), int64(t.Turn))
}

// reader reads a message. After the first fault it gives zeros.
type reader struct {
	rest []byte
	err  error
}

func newReader(message []byte) *reader {
	r := &reader{rest: message}
	if r.number() != wireFormat {
		r.fail()
	}
	return r
}

func (r *reader) fail() { r.rest, r.err = nil, errUndecodable }

func (r *reader) number() int64 {
	n, size := binary.Varint(r.rest)
	if size <= 0 {
		r.fail()
		return 0
	}
	r.rest = r.rest[size:]
	return n
}

func (r *reader) below(limit int64) int64 {
	n := r.number()
	if n < 0 || n >= limit {
		r.fail()
		return 0
	}
	return n
}

func (r *reader) ticket() schedule.Ticket {
	return schedule.Ticket{
		Delivery: webhook.DeliveryID(r.number()), Event: webhook.EventID(r.number()),
		Endpoint: webhook.EndpointID(r.number()), Turn: int32(r.below(1 << 31)),
	}
}

func encodeTask(task store.Task) []byte {
	message := put(make([]byte, 0, 32*(1+len(task.Tickets))), wireFormat, int64(task.ID), int64(task.Epoch))
	for _, t := range task.Tickets {
		message = putTicket(message, t)
	}
	return message
}

func decodeTask(message []byte) (store.Task, error) {
	r := newReader(message)
	task := store.Task{ID: store.TaskID(r.number()), Epoch: store.Epoch(r.number())}
	for len(r.rest) > 0 {
		task.Tickets = append(task.Tickets, r.ticket())
	}
	return task, r.err
}

func encodeHint(hint store.Hint) []byte {
	message := put(make([]byte, 0, 40*(1+len(hint.Ready)+len(hint.Done))), wireFormat, hint.Catalog, int64(len(hint.Ready)))
	for _, w := range hint.Ready {
		message = put(putTicket(message, w.Ticket), int64(w.Lane), int64(w.Due))
	}
	for _, d := range hint.Done {
		message = put(putTicket(message, d.Ticket), int64(d.Result))
	}
	return message
}

func decodeHint(message []byte) (store.Hint, error) {
	r := newReader(message)
	hint := store.Hint{Catalog: r.number()}
	for range r.below(int64(len(message))) {
		hint.Ready = append(hint.Ready,
			schedule.Waiting{Ticket: r.ticket(), Lane: schedule.Lane(r.below(int64(schedule.Lanes))), Due: schedule.Instant(r.number())})
	}
	for len(r.rest) > 0 {
		hint.Done = append(hint.Done, schedule.Done{Ticket: r.ticket(), Result: schedule.Result(r.below(int64(schedule.TimedOut) + 1))})
	}
	return hint, r.err
}
