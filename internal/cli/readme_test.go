package cli_test

import (
	"bufio"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"
)

// TestReadmeFirstScreen types the README's first commands into a shell. Only the ports differ, through the environment.
func TestReadmeFirstScreen(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("the README's commands are for a POSIX shell")
	}
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	readme, err := os.ReadFile("../../README.md")
	check(err)
	blocks := regexp.MustCompile("(?s)```sh\ngo build (\\S+)\n(.*?)\n```.*?```sh\n(.*?)```\\s*```text\n(.*?)```").FindStringSubmatch(string(readme))
	if blocks == nil {
		t.Fatal("the README no longer starts with a build and a serve, more commands, and their output")
	}
	mainPackage, firstTerminal, secondTerminal, want := blocks[1], blocks[2], blocks[3], blocks[4]

	directory := t.TempDir()
	build := exec.CommandContext(t.Context(), "go", "build", "-buildvcs=false", "-o", directory, mainPackage)
	build.Dir, build.Stderr = filepath.Join("..", ".."), t.Output()
	check(build.Run())
	shell := func(script string, environment ...string) *exec.Cmd {
		command := exec.CommandContext(t.Context(), "sh", "-ec", script)
		command.Dir, command.Env, command.Stderr = directory, append(os.Environ(), environment...), t.Output()
		return command
	}

	server := shell("exec "+firstTerminal, "WEIR_LISTEN=127.0.0.1:0", "WEIR_HTTP=127.0.0.1:0")
	stdout, err := server.StdoutPipe()
	check(err)
	check(server.Start())
	t.Cleanup(func() { _ = server.Wait() }) // the end of the test's context has killed it
	ready, err := bufio.NewReader(stdout).ReadString('\n')
	check(err)
	address, _, _ := strings.Cut(strings.TrimPrefix(ready, "weir ready kafka="), " ")

	got, err := shell(secondTerminal, "WEIR_BOOTSTRAP_SERVER="+address).Output()
	if err != nil || string(got) != want {
		t.Errorf("got %v and\n%s\nwant\n%s", err, got, want)
	}
}
