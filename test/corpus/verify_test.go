package corpus

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/weirmq/weir/test/weirproc"
)

// cleanupTime is how long an interrupted `weir verify` gets to end its processes.
const cleanupTime = time.Minute

// report is what the tests read of `weir verify --json`.
type report struct {
	Verdict string `json:"verdict"`
	Runs    []run  `json:"runs"`

	exitStatus int
}

type run struct {
	Disturbance string   `json:"disturbance"`
	Verdict     string   `json:"verdict"`
	Cause       string   `json:"cause"`
	Lost        []string `json:"lost"`
	Duplicated  []string `json:"duplicated"`
	Explanation string   `json:"explanation"`
	Fix         string   `json:"fix"`
	Replay      string   `json:"replay"`
	Seconds     float64  `json:"seconds"`
	Output      []string `json:"output"`
}

func (r run) String() string {
	return fmt.Sprintf("%s: %s %s, %d lost, %d duplicated\n  %s\n  %s\n  %s",
		r.Disturbance, r.Verdict, r.Cause, len(r.Lost), len(r.Duplicated), r.Explanation, r.Replay, strings.Join(r.Output, "\n  "))
}

// String lists the runs that did not pass.
func (r report) String() string {
	lines := []string{fmt.Sprintf("%s with exit status %d, after %d runs", r.Verdict, r.exitStatus, len(r.Runs))}
	for _, run := range r.Runs {
		if run.Verdict != "pass" {
			lines = append(lines, run.String())
		}
	}
	return strings.Join(lines, "\n")
}

// commandLine is what a user types to verify the service.
func (s service) commandLine(faulty bool, moreFlags ...string) string {
	words := append([]string{"weir verify", s.flags}, moreFlags...)
	words = append(words, "--", s.command)
	if faulty {
		words = append(words, "--faulty")
	}
	return strings.Join(words, " ")
}

// verify types a command line with --json into a shell, and returns its report.
func (i installation) verify(t testing.TB, commandLine string) report {
	t.Helper()
	path := []string{filepath.Dir(weirproc.Binary(t)), os.Getenv("PATH")}
	if i.programs != "" {
		path = append([]string{i.programs}, path...)
	}
	var output, progress bytes.Buffer
	shell := exec.CommandContext(t.Context(), "sh", "-c", "exec "+commandLine)
	shell.Dir = i.directory
	shell.Env = append(os.Environ(), "PATH="+strings.Join(path, string(os.PathListSeparator)))
	shell.Stdout = &output
	shell.Stderr = &progress
	shell.Cancel = func() error { return shell.Process.Signal(syscall.SIGTERM) }
	shell.WaitDelay = cleanupTime
	exit := shell.Run()

	var result report
	if err := json.Unmarshal(output.Bytes(), &result); err != nil {
		t.Fatalf("%s\nended with %v and no report: %v\n%s%s", commandLine, exit, err, &output, &progress)
	}
	result.exitStatus = shell.ProcessState.ExitCode()
	var summary []string
	for _, r := range result.Runs {
		summary = append(summary, fmt.Sprintf("%s %s %.1fs", r.Disturbance, r.Verdict, r.Seconds))
	}
	t.Log(strings.Join(summary, ", "))
	return result
}
