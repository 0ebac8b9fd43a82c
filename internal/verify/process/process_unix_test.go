//go:build unix

package process

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestOutputIsBounded(t *testing.T) {
	for _, c := range []struct {
		shell string
		limit time.Duration
		says  string
	}{
		{"yes", time.Minute, "more than the limit of 1 MiB"},
		{"sleep 300", 50 * time.Millisecond, "did not end within 50ms"},
		{"echo fine; echo no table >&2; exit 2", time.Minute, "exit status 2: no table"},
	} {
		_, err := Output(t.Context(), Command{Shell: c.shell}, c.limit, 1<<20)
		if err == nil || !strings.Contains(err.Error(), c.says) {
			t.Errorf("%s gives %v, want %q", c.shell, err, c.says)
		}
	}
}

func TestOutputDoesNotWaitForWhatTheCommandLeftRunning(t *testing.T) {
	got, err := Output(t.Context(), Command{Shell: `sleep 300 & echo "$WORD"`, Env: []string{"WORD=done"}}, time.Minute, 1<<20)
	if err != nil || string(got) != "done\n" {
		t.Errorf("%q, %v", got, err)
	}
}

func TestATailKeepsOnlyTheEnd(t *testing.T) {
	var tail Tail
	for i := range 100_000 {
		_, _ = fmt.Fprintf(&tail, "line %d\r\n\n", i)
	}
	if got := tail.Lines(2); !slices.Equal(got, []string{"line 99998", "line 99999"}) || len(tail.kept) > 2*tailBytes {
		t.Errorf("%q, of %d bytes", got, len(tail.kept))
	}
}
