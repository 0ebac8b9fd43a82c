package coord

import (
	"cmp"
	"container/heap"
	"time"
)

type timer struct {
	key   string
	at    time.Time
	fire  func(*Op)
	index int
}

// timerSet is a heap ordered by time and then key, so that ties fire in one order.
type timerSet struct {
	heap  []*timer
	byKey map[string]*timer
}

func (s *timerSet) set(key string, at time.Time, fire func(*Op)) {
	if t := s.byKey[key]; t != nil {
		t.at, t.fire = at, fire
		heap.Fix(s, t.index)
		return
	}
	heap.Push(s, &timer{key: key, at: at, fire: fire})
}

func (s *timerSet) cancel(key string) {
	if t := s.byKey[key]; t != nil {
		heap.Remove(s, t.index)
	}
}

// next is the earliest deadline, or the zero time.
func (s *timerSet) next() time.Time {
	if len(s.heap) == 0 {
		return time.Time{}
	}
	return s.heap[0].at
}

func (s *timerSet) popDue(now time.Time) (fire func(*Op), ok bool) {
	if len(s.heap) == 0 || s.heap[0].at.After(now) {
		return nil, false
	}
	return heap.Pop(s).(*timer).fire, true
}

func (s *timerSet) Len() int { return len(s.heap) }

func (s *timerSet) Less(i, j int) bool {
	return cmp.Or(s.heap[i].at.Compare(s.heap[j].at), cmp.Compare(s.heap[i].key, s.heap[j].key)) < 0
}

func (s *timerSet) Swap(i, j int) {
	s.heap[i], s.heap[j] = s.heap[j], s.heap[i]
	s.heap[i].index, s.heap[j].index = i, j
}

func (s *timerSet) Push(element any) {
	t := element.(*timer)
	if s.byKey == nil {
		s.byKey = map[string]*timer{}
	}
	t.index, s.byKey[t.key] = len(s.heap), t
	s.heap = append(s.heap, t)
}

func (s *timerSet) Pop() any {
	last := len(s.heap) - 1
	t := s.heap[last]
	s.heap[last], s.heap = nil, s.heap[:last]
	delete(s.byKey, t.key)
	return t
}
