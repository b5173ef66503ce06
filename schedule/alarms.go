package schedule

import "container/heap"

// alarms holds the endpoints that wait for a time, the earliest first.
type alarms []*endpoint

// set replaces e's alarm. Zero clears it.
func (h *alarms) set(e *endpoint, at Instant) {
	if e.alarm == at {
		return
	}
	if e.alarm != 0 {
		heap.Remove(h, e.alarmIndex)
	}
	if e.alarm = at; at != 0 {
		heap.Push(h, e)
	}
}

// next returns the earliest alarm, or zero.
func (h *alarms) next() Instant {
	if len(*h) == 0 {
		return 0
	}
	return (*h)[0].alarm
}

func (h *alarms) Len() int           { return len(*h) }
func (h *alarms) Less(i, j int) bool { return (*h)[i].alarm < (*h)[j].alarm }

func (h *alarms) Swap(i, j int) {
	(*h)[i], (*h)[j] = (*h)[j], (*h)[i]
	(*h)[i].alarmIndex, (*h)[j].alarmIndex = i, j
}

func (h *alarms) Push(item any) {
	e := item.(*endpoint)
	e.alarmIndex = len(*h)
	*h = append(*h, e)
}

func (h *alarms) Pop() any {
	*h = (*h)[:len(*h)-1]
	return nil
}

// earliest returns the earlier of two instants, where zero is never.
func earliest(a, b Instant) Instant {
	if a == 0 || b == 0 {
		return max(a, b)
	}
	return min(a, b)
}
