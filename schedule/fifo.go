package schedule

// fifo is a queue. Its zero value is empty.
type fifo[T any] []T

func (q *fifo[T]) push(item T) { *q = append(*q, item) }

func (q *fifo[T]) pop() T {
	item := (*q)[0]
	if len(*q) == 1 {
		*q = (*q)[:0] // A queue that is mostly empty then never allocates.
	} else {
		*q = (*q)[1:]
	}
	return item
}
