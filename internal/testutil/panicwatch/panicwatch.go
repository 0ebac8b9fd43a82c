// Package panicwatch fails a test whose broker logs a panic. On the real host the broker
// survives one and the client retries, so the test would otherwise pass.
package panicwatch

import (
	"bytes"
	"io"
	"testing"

	"github.com/weirmq/weir/internal/base/sched"
)

// Writer passes a broker's log on to next. It takes one write at a time, cut anywhere.
func Writer(t testing.TB, next io.Writer) io.Writer { return &watcher{t: t, next: next} }

type watcher struct {
	t       testing.TB
	next    io.Writer
	partial []byte
}

func (w *watcher) Write(data []byte) (int, error) {
	w.partial = append(w.partial, data...)
	for {
		line, rest, whole := bytes.Cut(w.partial, []byte("\n"))
		if !whole {
			return w.next.Write(data)
		}
		w.partial = rest
		if bytes.Contains(line, []byte(sched.PanicText)) {
			w.t.Errorf("the broker panicked: %s", bytes.ReplaceAll(line, []byte(`\n`), []byte("\n")))
		}
	}
}
