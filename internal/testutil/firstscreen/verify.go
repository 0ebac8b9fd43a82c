package firstscreen

import (
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

var (
	// firstCommand matches only if no other code block comes before it.
	firstCommand = regexp.MustCompile("(?s)^(?:[^`]|`[^`])*```sh\n(go run \\S+ verify .*?)```\\s*```text\n(.*?)```")
	number       = regexp.MustCompile(`\d+`)
)

// CatchTheBug runs the README's first command in the root of a clone. It must fail, and print
// the README's excerpt, in which "..." stands for any text. Numbers and line breaks may differ.
func CatchTheBug(t testing.TB, root string) {
	t.Helper()
	blocks := firstCommand.FindStringSubmatch(readForShell(t, filepath.Join(root, "README.md")))
	if blocks == nil {
		t.Fatal("the README no longer starts with a `weir verify` and its output")
	}
	shell := exec.CommandContext(t.Context(), "sh", "-c", blocks[1])
	shell.Dir = root
	shell.Stderr = t.Output()
	output, err := shell.Output()
	if shell.ProcessState.ExitCode() != 1 {
		t.Errorf("got %v, want exit status 1", err)
	}

	rest := outline(string(output))
	for passage := range strings.SplitSeq(blocks[2], "...") {
		_, after, found := strings.Cut(rest, outline(passage))
		if !found {
			t.Fatalf("the output lacks\n%s\nIt is\n%s", passage, output)
		}
		rest = after
	}
}

// outline leaves out of a text what differs from run to run.
func outline(text string) string {
	return number.ReplaceAllString(strings.Join(strings.Fields(text), " "), "0")
}
