package verify_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/weirmq/weir/internal/cli"
	"github.com/weirmq/weir/internal/verify"
)

// TestMain lets the test binary stand for weir, and for the application under test.
func TestMain(m *testing.M) {
	switch {
	case len(os.Args) > 1 && os.Args[1] == "weir":
		os.Exit(cli.Main(os.Args[1:]))
	case len(os.Args) > 1 && os.Args[1] == "service":
		runService(os.Args[2:])
	default:
		os.Exit(m.Run())
	}
}

func self(t *testing.T) string {
	t.Helper()
	path, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	return path
}

// outcome is what a command did.
type outcome struct {
	status         int
	stdout, stderr string
}

// prepare returns `weir verify` with a temporary directory of its own, which must be empty after the test.
func prepare(t *testing.T, arguments ...string) *exec.Cmd {
	t.Helper()
	if runtime.GOOS == "windows" {
		t.Skip("these tests use a POSIX shell")
	}
	temporary, err := os.MkdirTemp("", "verify-test")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := os.Remove(temporary); err != nil {
			t.Errorf("a run left files behind: %v", err)
			_ = os.RemoveAll(temporary)
		}
	})
	cmd := exec.Command(self(t), append([]string{"weir", "verify"}, arguments...)...)
	cmd.Env = append(os.Environ(), "TMPDIR="+temporary, "GORACE=atexit_sleep_ms=0")
	return cmd
}

func finish(t *testing.T, cmd *exec.Cmd) outcome {
	t.Helper()
	var stdout, stderr bytes.Buffer
	cmd.Stdout = &stdout
	cmd.Stderr = &stderr
	err := cmd.Run()
	if _, exited := errors.AsType[*exec.ExitError](err); err != nil && !exited {
		t.Fatal(err)
	}
	return outcome{cmd.ProcessState.ExitCode(), stdout.String(), stderr.String()}
}

func weirVerify(t *testing.T, arguments ...string) outcome {
	t.Helper()
	return finish(t, prepare(t, arguments...))
}

// serviceLine is a whole command line for the service. Its --timeout is below every timeout of Kafka's that a run could wait for.
func serviceLine(t *testing.T, flags []string, service string) []string {
	line := []string{"--topic", "orders:2", "--records", "16", "--key", "order-{n}", "--timeout", "25s"}
	if !slices.ContainsFunc(flags, func(flag string) bool { return strings.HasPrefix(flag, "--effects-") }) {
		line = append(line, "--effects-file", "{dir}/done")
	}
	return slices.Concat(line, flags, []string{"--", self(t), "service"}, strings.Fields(service))
}

// check verifies the service, and holds the exit status to the verdict.
func check(t *testing.T, want verify.Verdict, service string, flags ...string) verify.Report {
	t.Helper()
	return reportOf(t, want, weirVerify(t, serviceLine(t, append(flags, "--json"), service)...))
}

func reportOf(t *testing.T, want verify.Verdict, got outcome) verify.Report {
	t.Helper()
	var report verify.Report
	if err := json.Unmarshal([]byte(got.stdout), &report); err != nil {
		t.Fatalf("%v in %+v", err, got)
	}
	status := map[verify.Verdict]int{verify.Pass: 0, verify.Fail: 1, verify.Inconclusive: 3}[want]
	if report.Verdict != want || got.status != status {
		for _, run := range report.Runs {
			t.Logf("%s: %s %s: %s\n%s", run.Disturbance, run.Verdict, run.Cause, run.Explanation, strings.Join(run.Output, "\n"))
		}
		t.Fatalf("the verdict is %s with status %d, want %s with %d\n%s", report.Verdict, got.status, want, status, got.stderr)
	}
	return report
}

func wantText(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from:\n%s", part, text)
		}
	}
}

func writeFile(t *testing.T, name, content string) string {
	t.Helper()
	path := t.TempDir() + "/" + name
	if err := os.WriteFile(path, []byte(content), 0o644); err != nil {
		t.Fatal(err)
	}
	return path
}
