package verify

import (
	"fmt"
	"io"
	"sync"

	"github.com/weirmq/weir/internal/cli/output"
	"github.com/weirmq/weir/internal/verify"
)

// display prints a line for each run that ends. On a terminal it also keeps one line that says what is going on.
type display struct {
	mu       sync.Mutex
	to       io.Writer
	terminal bool
}

func newDisplay(to io.Writer) *display { return &display{to: to, terminal: output.IsTerminal(to)} }

func (d *display) update(u verify.Update) {
	d.mu.Lock()
	defer d.mu.Unlock()
	place := fmt.Sprintf("[%d/%d]", u.Index+1, u.Total)
	if u.Total == 0 {
		place = fmt.Sprintf("[%d]", u.Index+1)
	}
	d.clear()
	switch {
	case u.Result != nil:
		_, _ = fmt.Fprintf(d.to, "%-7s %-24s %s, %.1f s\n", place, u.Disturbance, verdictWord(u.Result), u.Result.Seconds)
	case d.terminal:
		// A line that wrapped could not be erased.
		_, _ = fmt.Fprintf(d.to, "%-7s %-24s %.46s", place, u.Disturbance, u.Doing)
	}
}

func (d *display) clear() {
	if d.terminal {
		_, _ = io.WriteString(d.to, "\r\x1b[K")
	}
}
