//go:build unix

package process

import (
	"fmt"
	"io"
	"math"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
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

// loseOwner does to the guards what the owner's death does.
func loseOwner(group *Group) {
	group.withSystem(func(system *systemGroup) {
		for _, g := range []*guard{system.guard, system.heir} {
			if g != nil {
				_ = g.input.Close()
			}
		}
	})
}

func TestNoProcessIsLeft(t *testing.T) {
	endings := map[string]func(*Group){
		"signalled": func(group *Group) { group.withSystem(func(system *systemGroup) { system.send(syscall.SIGKILL) }) },
		"orphaned":  loseOwner,
		"frozen":    func(group *Group) { group.Freeze(); loseOwner(group) },
	}
	for _, c := range []struct {
		launcher   string
		firstExits bool
	}{{"env", false}, {"env", true}, {"timeout 300", false}, {"timeout 300", true}, {"setsid", false}} {
		for name, end := range endings {
			t.Run(fmt.Sprint(c, name), func(t *testing.T) {
				launcher := strings.Fields(c.launcher)
				if _, err := exec.LookPath(launcher[0]); err != nil {
					t.Skip(err)
				}
				group := startSleeper(t, launcher...)
				if c.firstExits {
					_ = group.first.Process.Kill()
					<-group.Exited()
				}
				end(group)
				wantEnded(t, group)
			})
		}
	}
}

// The id of a process that has exited may go to a stranger. Here a group of the test's stands for that.
func TestAGroupIsForgottenWhenItsIDIsFree(t *testing.T) {
	stranger := startSleeper(t)
	group := startSleeper(t)
	group.system.guard.tell(fmt.Sprint(stranger.system.id))
	_ = group.first.Process.Kill()
	<-group.Exited()
	if group.system.ownID != 0 {
		t.Error("the id would still be signalled")
	}
	loseOwner(group)
	wantEnded(t, group)

	stranger.Terminate()
	<-stranger.Exited()
	if status := stranger.Status(); status != "signal: terminated" {
		t.Errorf("the stranger ended with %s", status)
	}
}

// A process may outlive SIGKILL, as one of another user does. Here channels that never close stand for that.
func TestCloseDoesNotWaitForEverForAProcessThatCannotBeKilled(t *testing.T) {
	ended := startSleeper(t)
	ended.Close()
	synctest.Test(t, func(t *testing.T) {
		// The id is beyond any that a system gives out.
		group := &Group{first: ended.first, exited: make(chan struct{}), ended: make(chan struct{}), system: &systemGroup{id: math.MaxInt32}}
		began := time.Now()
		group.Close()
		if waited := time.Since(began); waited != exitLimit {
			t.Errorf("it waited for %v", waited)
		}
	})
}
