//go:build unix

package process

import (
	"fmt"
	"io"
	"os/exec"
	"slices"
	"strings"
	"syscall"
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

// startSleeper returns once a shell, run through the launcher, has a child that sleeps.
func startSleeper(t *testing.T, launcher ...string) *Group {
	t.Helper()
	reader, writer := io.Pipe()
	group, err := Start(Command{Args: append(launcher, "sh", "-c", "sleep 300 & echo; wait"), Stdout: writer})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(group.Close)
	if _, err := reader.Read(make([]byte, 1)); err != nil {
		t.Fatal(err)
	}
	_ = reader.Close()
	return group
}

func wantEnded(t *testing.T, group *Group) {
	t.Helper()
	select {
	case <-group.Ended():
	case <-time.After(time.Minute):
		t.Error("a process is left")
	}
}

func TestAFrozenGroupEndsWithItsOwner(t *testing.T) {
	group := startSleeper(t)
	group.Freeze()
	_ = group.system.input.Close() // as the owner's death does
	wantEnded(t, group)
}

func TestSignalsReachAGroupThatTheCommandMadeForItself(t *testing.T) {
	if _, err := exec.LookPath("timeout"); err != nil {
		t.Skip(err)
	}
	group := startSleeper(t, "timeout", "300")
	group.system.send(syscall.SIGKILL)
	wantEnded(t, group)
}
