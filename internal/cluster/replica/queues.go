package replica

import "slices"

// fifo is a queue that never waits. The zero value is empty.
type fifo[T any] struct {
	// The oldest is at the end of front. Once that is empty, back takes its place.
	front, back []T
}

func (q *fifo[T]) len() int { return len(q.front) + len(q.back) }

func (q *fifo[T]) push(item T) { q.back = append(q.back, item) }

// pop needs a queue that is not empty.
func (q *fifo[T]) pop() T {
	if len(q.front) == 0 {
		slices.Reverse(q.back)
		q.front, q.back = q.back, q.front
	}
	return popLast(&q.front)
}

func popLast[T any](list *[]T) T {
	last := len(*list) - 1
	item := (*list)[last]
	*list = slices.Delete(*list, last, last+1)
	return item
}

// timerHeap is for container/heap. The earliest timer is the first.
type timerHeap []*runner

func (h *timerHeap) Len() int           { return len(*h) }
func (h *timerHeap) Less(i, j int) bool { return (*h)[i].timerAt.Before((*h)[j].timerAt) }
func (h *timerHeap) Pop() any           { return popLast((*[]*runner)(h)) }

func (h *timerHeap) Swap(i, j int) {
	timers := *h
	timers[i], timers[j] = timers[j], timers[i]
	timers[i].timerIndex = i
	timers[j].timerIndex = j
}

func (h *timerHeap) Push(item any) {
	r := item.(*runner)
	r.timerIndex = len(*h)
	*h = append(*h, r)
}
