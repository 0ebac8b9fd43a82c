// Package firstscreen lets a test type the README's first commands into a shell, whichever way Weir was installed.
package firstscreen

import (
	"bufio"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"strings"
	"testing"
)

// Screen is what the README has a newcomer type and see.
type Screen struct {
	// MainPackage is what its `go build` names.
	MainPackage string

	firstTerminal, secondTerminal, output string
}

var layout = regexp.MustCompile("(?s)```sh\ngo build (\\S+)\n(.*?)\n```.*?```sh\n(.*?)```\\s*```text\n(.*?)```")

// Read finds the first screen in a README. It skips the test where there is no POSIX shell.
func Read(t testing.TB, readmePath string) Screen {
	t.Helper()
	blocks := layout.FindStringSubmatch(readForShell(t, readmePath))
	if blocks == nil {
		t.Fatal("the README no longer has a build and a serve, more commands, and their output")
	}
	return Screen{blocks[1], blocks[2], blocks[3], blocks[4]}
}

func readForShell(t testing.TB, readmePath string) string {
	t.Helper()
	if runtime.GOOS == "windows" {
		t.Skip("the README's commands are for a POSIX shell")
	}
	readme, err := os.ReadFile(readmePath)
	if err != nil {
		t.Fatal(err)
	}
	return string(readme)
}

// Type runs the commands after the build, in a directory that holds the binary, and compares their
// output with the README's. Only the ports differ, through the environment.
func (s Screen) Type(t testing.TB, directory string) {
	t.Helper()
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	shell := func(script string, environment ...string) *exec.Cmd {
		command := exec.CommandContext(t.Context(), "sh", "-ec", script)
		command.Dir = directory
		command.Env = append(os.Environ(), environment...)
		command.Stderr = t.Output()
		return command
	}

	server := shell("exec "+s.firstTerminal, "WEIR_LISTEN=127.0.0.1:0", "WEIR_HTTP=127.0.0.1:0")
	stdout, err := server.StdoutPipe()
	check(err)
	check(server.Start())
	t.Cleanup(func() { _ = server.Wait() }) // the end of the test's context has killed it
	ready, err := bufio.NewReader(stdout).ReadString('\n')
	check(err)
	address, _, _ := strings.Cut(strings.TrimPrefix(ready, "weir ready kafka="), " ")

	got, err := shell(s.secondTerminal, "WEIR_BOOTSTRAP_SERVER="+address).Output()
	if err != nil || string(got) != s.output {
		t.Errorf("got %v and\n%s\nwant\n%s", err, got, s.output)
	}
}
