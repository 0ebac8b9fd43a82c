package crash

import (
	"bytes"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/weirmq/weir/test/fixture"
	"github.com/weirmq/weir/test/weirproc"
)

// expectWeir runs a command, and returns its standard output.
func expectWeir(t *testing.T, status int, phrase string, arguments ...string) []byte {
	t.Helper()
	var stdout, stderr bytes.Buffer
	cmd := exec.CommandContext(fixture.Context(t), weirproc.Binary(t), arguments...)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); !errors.As(err, new(*exec.ExitError)) {
		fixture.Must(t, err)
	}
	if output := stdout.String() + stderr.String(); cmd.ProcessState.ExitCode() != status || !strings.Contains(output, phrase) {
		t.Fatalf("weir %v ended with %d, want %d and %q:\n%s", arguments, cmd.ProcessState.ExitCode(), status, phrase, output)
	}
	return stdout.Bytes()
}

func TestCheckAndSalvage(t *testing.T) {
	t.Parallel()
	l := newSmallLog(t)
	dir := "--data-dir=" + l.DataDir()
	expectWeir(t, 1, "in use", "salvage", dir)
	l.Stop()
	expectWeir(t, 0, "Damages: 0", "check", dir)
	expectWeir(t, 1, "holds no data", "check", "--data-dir", t.TempDir())

	writeFile(t, l.file, bytes.Replace(l.content, []byte("record-1"), []byte("damaged!"), 1))
	var report struct{ Damages []struct{ File string } }
	fixture.Must(t, json.Unmarshal(expectWeir(t, 1, "weir salvage", "check", "--json", dir), &report))
	if len(report.Damages) != 1 || report.Damages[0].File != l.file {
		t.Errorf("the report is %+v", report)
	}
	expectWeir(t, 0, "Nothing was changed", "salvage", "--dry-run", dir)
	expectWeir(t, 0, "offsets gone: 1\n", "salvage", dir)
	expectWeir(t, 0, "Damages: 0", "check", dir)

	l.Restart()
	broker := fixture.Attach(t, l.Addr())
	broker.Write(l.topic, "record-3")
	if diff := cmp.Diff([]string{"record-0", "record-2", "record-3"}, fixture.Values(broker.ReadAll(l.topic))); diff != "" {
		t.Errorf("the log (-want +got):\n%s", diff)
	}
}

// A copy made after a kill holds what a snapshot of the volume would.
func TestBackupAndRestore(t *testing.T) {
	t.Parallel()
	for name, end := range map[string]func(*weirproc.Server){"stopped": (*weirproc.Server).Stop, "snapshot": (*weirproc.Server).Kill} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			l := newSmallLog(t)
			end(l.Server)
			backup := filepath.Join(t.TempDir(), "backup")
			fixture.Must(t, os.CopyFS(backup, os.DirFS(l.DataDir())))
			expectWeir(t, 0, "Damages: 0", "check", "--data-dir", backup)
			l.Server = weirproc.Start(t, "--data-dir", backup)
			l.expectSound()
		})
	}
}
