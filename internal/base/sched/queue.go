package sched

import "sync"

// Queue carries values from any number of tasks to one, in order.
type Queue[T any] struct {
	room  *Semaphore
	ready Signal

	mu    sync.Mutex
	items []T
	head  int
}

// NewQueue returns a queue that holds at most capacity values.
func NewQueue[T any](capacity int) *Queue[T] {
	return &Queue[T]{room: NewSemaphore(int64(capacity))}
}

// Push waits for room and adds item, or returns ErrCanceled.
func (q *Queue[T]) Push(t *Task, item T) error {
	if err := q.room.Acquire(t, 1); err != nil {
		return err
	}
	q.mu.Lock()
	if len(q.items) == cap(q.items) && q.head > 0 {
		kept := copy(q.items, q.items[q.head:])
		clear(q.items[kept:])
		q.items, q.head = q.items[:kept], 0
	}
	q.items = append(q.items, item)
	q.mu.Unlock()
	q.ready.Notify()
	return nil
}

// Pop waits for the oldest value, or returns ErrCanceled.
func (q *Queue[T]) Pop(t *Task) (T, error) {
	for {
		if item, ok := q.TryPop(); ok {
			return item, nil
		}
		if err := t.Wait(&q.ready, Forever); err != nil {
			var none T
			return none, err
		}
	}
}

// TryPop takes the oldest value if there is one.
func (q *Queue[T]) TryPop() (T, bool) {
	var item, none T
	q.mu.Lock()
	if q.head == len(q.items) {
		q.mu.Unlock()
		return none, false
	}
	item, q.items[q.head] = q.items[q.head], none
	q.head++
	q.mu.Unlock()
	q.room.Release(1)
	return item, true
}
