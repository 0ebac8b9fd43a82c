package host

import "time"

// NewAt returns a host whose clock runs on from a given time, so that a test can open old data as if none had passed.
func NewAt(now time.Time) *Host {
	h := New()
	h.ahead.Store(int64(time.Until(now)))
	return h
}
