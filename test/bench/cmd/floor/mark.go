//go:build linux

package main

import "sync"

// mark is a number that only grows, such as how much of a file is synced.
type mark struct {
	mu     sync.Mutex
	moved  sync.Cond
	value  int64
	closed bool
}

func newMark() *mark {
	m := new(mark)
	m.moved.L = &m.mu
	return m
}

func (m *mark) change(apply func()) {
	m.mu.Lock()
	apply()
	m.mu.Unlock()
	m.moved.Broadcast()
}

func (m *mark) advance(to int64) { m.change(func() { m.value = max(m.value, to) }) }
func (m *mark) increment()       { m.change(func() { m.value++ }) }
func (m *mark) close()           { m.change(func() { m.closed = true }) }

func (m *mark) load() int64 {
	value, _ := m.await(0)
	return value
}

// await returns the value once it is at least so much, or the mark is closed.
func (m *mark) await(least int64) (value int64, open bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for m.value < least && !m.closed {
		m.moved.Wait()
	}
	return m.value, !m.closed
}

// watch calls moved with the latest value whenever that has grown, until the mark is closed.
// All the steps that the mark takes during one call share the next.
func (m *mark) watch(moved func(value int64)) {
	for value, open := m.await(1); open; value, open = m.await(value + 1) {
		moved(value)
	}
}
