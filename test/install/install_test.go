//go:build unix

package install

import (
	"bytes"
	"crypto/sha256"
	"debug/buildinfo"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/weirmq/weir/internal/testutil/firstscreen"
	"github.com/weirmq/weir/test/fixture"
	"github.com/weirmq/weir/test/workspace"
)

const (
	module  = "github.com/weirmq/weir"
	version = "v1.2.3"
)

// user runs commands as somebody for whom Weir's URL leads to a local repository.
type user struct {
	*testing.T
	environment []string
}

func (u user) run(directory string, arguments ...string) string {
	u.Helper()
	var output, log strings.Builder
	command := exec.CommandContext(u.Context(), arguments[0], arguments[1:]...)
	command.Dir, command.Stdout, command.Stderr = directory, &output, &log
	command.Env = append(command.Environ(), u.environment...)
	if err := command.Run(); err != nil { // no deadline: a build with a cold cache takes minutes
		u.Fatalf("%s: %v\n%s%s", command, err, &output, &log)
	}
	return strings.TrimSpace(output.String())
}

func (u user) read(path ...string) []byte {
	u.Helper()
	content, err := os.ReadFile(filepath.Join(path...))
	fixture.Must(u, err)
	return content
}

// publish tags the checkout's files, committed or not, in a new repository. The environment that
// it returns has a git configuration of its own, which allows no other source.
func publish(t *testing.T) (environment []string) {
	home := t.TempDir()
	repository, configuration := filepath.Join(home, "weir.git"), filepath.Join(home, "gitconfig")
	fixture.Must(t, os.WriteFile(configuration, fmt.Appendf(nil,
		"[url %q]\ninsteadOf = https://%s\n[user]\nname = Test\nemail = test@example.com\n", "file://"+repository, module), 0o600))
	u := user{t, []string{"GIT_CONFIG_GLOBAL=" + configuration, "GIT_CONFIG_NOSYSTEM=1", "GIT_ALLOW_PROTOCOL=file"}}
	u.run(home, "git", "init", "--bare", repository)
	for _, step := range [][]string{{"add", "--all"}, {"commit", "--message", "Release"}, {"tag", version}} {
		u.run(workspace.Path(), append([]string{"git", "--git-dir", repository, "--work-tree", "."}, step...)...)
	}
	return u.environment
}

// ownModuleCache keeps the test's version of Weir out of the real module cache, which serves as the proxy for all else.
func ownModuleCache(u user) (environment []string) {
	u.run(workspace.Path(), "go", "mod", "download")
	downloads := filepath.Join(u.run(workspace.Path(), "go", "env", "GOMODCACHE"), "cache", "download")
	return []string{
		"GOMODCACHE=" + u.TempDir(), "GOPROXY=file://" + downloads, "GONOPROXY=" + module, "GOSUMDB=off", "GOWORK=off",
		"GOFLAGS=-modcacherw -trimpath", // the cache can then be removed, and builds are cached wherever it is
	}
}

func TestInstall(t *testing.T) {
	withGit := publish(t)
	withModules := append(ownModuleCache(user{t, withGit}), withGit...)
	t.Run("from an archive", func(t *testing.T) { fromAnArchive(user{t, withGit}) })
	t.Run("with go install", func(t *testing.T) { withGoInstall(user{t, withModules}) })
	t.Run("as a dependency", func(t *testing.T) { asADependency(user{t, withModules}) })
}

func fromAnArchive(u user) {
	release := func() string {
		clone := u.TempDir()
		u.run(clone, "git", "clone", "https://"+module, ".")
		u.run(clone, "make", "release", "PLATFORMS="+runtime.GOOS+"/"+runtime.GOARCH)
		return filepath.Join(clone, "dist", version)
	}
	name := strings.Join([]string{"weir", version, runtime.GOOS, runtime.GOARCH}, "_")
	downloads, archive := release(), name+".tar.gz"
	sums := fmt.Sprintf("%x  %s\n", sha256.Sum256(u.read(downloads, archive)), archive)
	if got := string(u.read(downloads, "SHA256SUMS")); got != sums {
		u.Errorf("SHA256SUMS has %q, want %q", got, sums)
	}
	if again := string(u.read(release(), "SHA256SUMS")); again != sums {
		u.Errorf("a second clone gives %q, and the first gave %q", again, sums)
	}

	home := u.TempDir()
	u.run(home, "tar", "-xzf", filepath.Join(downloads, archive))
	unpacked := filepath.Join(home, name)
	for _, document := range []string{"LICENSE", "README.md", "docs/README.md", "docs/releases.md"} {
		if !bytes.Equal(u.read(unpacked, document), u.read(workspace.Path(document))) {
			u.Errorf("the archive's %s is not the repository's", document)
		}
	}
	info, err := buildinfo.ReadFile(filepath.Join(unpacked, "weir"))
	fixture.Must(u, err)
	notices := string(u.read(unpacked, "THIRD-PARTY-NOTICES"))
	for _, linked := range info.Deps {
		if !strings.Contains(notices, linked.Path+" "+linked.Version) {
			u.Errorf("the notices lack %s", linked.Path)
		}
	}
	if !strings.Contains(info.String(), "CGO_ENABLED=0") {
		u.Errorf("the binary may need a C library:\n%s", info)
	}
	u.try(unpacked, filepath.Join(unpacked, "README.md"))
}

func withGoInstall(u user) {
	bin := u.TempDir()
	u.run(bin, "env", "GOBIN="+bin, "go", "install", module+"/cmd/weir@latest")
	u.try(bin, workspace.Path("README.md"))
}

func (u user) try(directory, readme string) {
	u.Helper()
	for _, argument := range []string{"--version", "version"} {
		if got := u.run(directory, "./weir", argument); got != "weir "+version {
			u.Errorf("weir %s prints %q, want %s", argument, got, version)
		}
	}
	firstscreen.Read(u, readme).Type(u, directory)
}

func asADependency(u user) {
	shop := u.TempDir()
	fixture.Must(u, os.CopyFS(shop, os.DirFS("testdata/shop")))
	u.run(shop, "go", "mod", "init", "example.com/shop")
	u.run(shop, "go", "get", module+"/weirtest@"+version)
	output := u.run(shop, "go", "test", "-mod=mod", "-count=1", "-v")
	if !strings.Contains(output, "--- PASS: TestAnOrderIsBilled") {
		u.Errorf("the module's test did not pass:\n%s", output)
	}
}
