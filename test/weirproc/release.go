package weirproc

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/weirmq/weir/test/workspace"
)

// BinaryAt returns the path of a weir binary built from a revision in this repository's history.
// It is built once, and kept in .cache.
func BinaryAt(t testing.TB, revision string) string {
	t.Helper()
	run := func(directory, program string, arguments ...string) (string, error) {
		command := exec.CommandContext(t.Context(), program, arguments...)
		command.Dir = directory
		output, err := command.CombinedOutput()
		if err != nil {
			return "", fmt.Errorf("%s: %w\n%s", command, err, output)
		}
		return strings.TrimSpace(string(output)), nil
	}
	commit, err := run(workspace.Path(), "git", "rev-parse", "--verify", "--end-of-options", revision+"^{commit}")
	if err != nil {
		t.Fatalf("this clone's history lacks %s; if it is shallow, run `git fetch --unshallow`: %v", revision, err)
	}
	directory, err := workspace.Cached(t.Context(), "weir-at-"+commit, func(directory string) error {
		source := t.TempDir()
		archive := filepath.Join(source, "source.tar")
		if _, err := run(workspace.Path(), "git", "archive", "--output", archive, commit); err != nil {
			return err
		}
		if _, err := run(source, "tar", "-xf", archive); err != nil {
			return err
		}
		_, err := run(source, "go", "build", "-o", directory+string(os.PathSeparator), "./cmd/weir")
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return filepath.Join(directory, executableName())
}
