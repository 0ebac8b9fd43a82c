//go:build unix

package verify_test

import (
	"bufio"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/weirmq/weir/internal/verify"
)

// lifeline is a named pipe that the processes of a test hold open, so that its end shows that all are gone.
func lifeline(t *testing.T) (path string, reader *os.File) {
	t.Helper()
	path = filepath.Join(t.TempDir(), "lifeline")
	if err := syscall.Mkfifo(path, 0o600); err != nil {
		t.Fatal(err)
	}
	reader, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = reader.Close() })
	_ = reader.SetReadDeadline(time.Now().Add(time.Minute))
	return path, reader
}

func TestNoProcessOutlivesVerify(t *testing.T) {
	for _, sent := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGKILL} {
		t.Run(sent.String(), func(t *testing.T) {
			t.Parallel()
			if sent == syscall.SIGHUP && signal.Ignored(sent) {
				t.Skip("under nohup, weir verify ignores SIGHUP too")
			}
			path, reader := lifeline(t)
			own, err := os.OpenFile(path, os.O_WRONLY, 0) // or the pipe would end before they have opened it
			if err != nil {
				t.Fatal(err)
			}
			// Both --setup and the application leave a child that ignores SIGTERM.
			stubborn := `exec 4>` + path + `; trap '' TERM INT; sleep 300 & echo up >&4`
			cmd := prepare(t, "--topic", "t", "--effects-topic", "u", "--setup", stubborn, "--", "sh", "-c", stubborn+"; wait")
			if sent == syscall.SIGKILL { // which leaves no chance to remove the directory
				cmd.Env = append(cmd.Env, "TMPDIR="+filepath.Dir(path))
			}
			if err := cmd.Start(); err != nil {
				t.Fatal(err)
			}
			lines := bufio.NewReader(reader)
			for range 2 {
				if _, err := lines.ReadString('\n'); err != nil {
					t.Error(err)
				}
			}
			_ = own.Close()
			_ = cmd.Process.Signal(sent)
			_ = cmd.Wait()
			if status := cmd.ProcessState.ExitCode(); sent != syscall.SIGKILL && status != 3 {
				t.Errorf("the exit status is %d", status)
			}
			if _, err := io.ReadAll(lines); err != nil {
				t.Errorf("a process is left: %v", err)
			}
		})
	}
}

// A shell, `go run` or npm dies of SIGTERM at once, while its child is still shutting down.
func TestAWrappedApplicationIsGivenTimeToStop(t *testing.T) {
	t.Parallel()
	wrapper := `"$0" service --bug not-idempotent --work 50ms >/dev/null 2>&1; true`
	got := weirVerify(t, "--topic", "orders", "--records", "16", "--effects-file", "{dir}/done", "--expect", "exactly-once",
		"--disturb", "sigterm", "--json", "--", "sh", "-c", wrapper, self(t))
	reportOf(t, verify.Pass, got)
}

func TestAnApplicationThatIgnoresSIGTERMIsKilled(t *testing.T) {
	t.Parallel()
	got := weirVerify(t, "--topic", "orders", "--records", "4", "--effects-file", "{dir}/done", "--disturb", "none", "--grace", "200ms",
		"--json", "--", "sh", "-c", `trap '' TERM; "$0" service; sleep 300`, self(t))
	wantText(t, strings.Join(reportOf(t, verify.Pass, got).Runs[0].Notes, "\n"), "did not stop within 200ms")
}

// The test's own cleanup finds a directory that is left behind.
func TestAClosedPipeAndAReadOnlyDirectoryLeaveNothingBehind(t *testing.T) {
	t.Parallel()
	reader, writer, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	_ = reader.Close()
	defer writer.Close()
	readOnly := "mkdir {dir}/cache && touch {dir}/cache/file && chmod 500 {dir}/cache"
	cmd := prepare(t, serviceLine(t, []string{"--setup", readOnly, "--disturb", "sigterm", "--repeat", "2", "--jobs", "2"}, "")...)
	cmd.Stderr = writer
	if err := cmd.Run(); err != nil {
		t.Error(err)
	}
}

// The test binary can also stand for a launcher such as docker, whose child is in no reach of signals.
// That child ends when the lifeline of the test does.
func init() {
	if len(os.Args) < 3 {
		return
	}
	switch os.Args[1] {
	case "launcher":
		child := exec.Command(os.Args[0], "detached", os.Args[2])
		child.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
		_ = child.Run()
		os.Exit(0)
	case "detached":
		go runService(nil)
		pipe, err := os.OpenFile(os.Args[2], os.O_WRONLY|syscall.O_NONBLOCK, 0)
		for err == nil {
			time.Sleep(100 * time.Millisecond)
			_, err = pipe.WriteString(".")
		}
		os.Exit(0)
	}
}

func TestAnApplicationThatSignalsDoNotReachDoesNotPass(t *testing.T) {
	t.Parallel()
	path, _ := lifeline(t)
	got := weirVerify(t, "--topic", "orders", "--records", "4", "--effects-file", "{dir}/done", "--disturb", "none", "--grace", "200ms",
		"--json", "--", self(t), "launcher", path)
	run := reportOf(t, verify.Inconclusive, got).Runs[0]
	wantText(t, string(run.Cause)+run.Explanation, "did-not-strike", "outside the command's process group")
}
