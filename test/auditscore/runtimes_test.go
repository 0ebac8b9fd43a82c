package auditscore

import (
	"context"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"

	"github.com/weirmq/weir/test/child"
	"github.com/weirmq/weir/test/fixture"
)

// goServiceVariable makes the test binary run package goservice in place of its tests.
const goServiceVariable = "WEIR_TEST_GO_SERVICE"

// runtime is a language's program of services.
type runtime struct {
	command func(t *testing.T) *exec.Cmd // installs what the program needs

	mutex  sync.Mutex
	shared map[string]*host // by library, so that Python's do not all wait for one interpreter lock
}

var (
	golang = &runtime{command: goCommand}
	python = &runtime{command: pythonCommand}
	node   = &runtime{command: nodeCommand}
	jvm    = &runtime{command: javaCommand}
)

// host is a process that runs instances of services.
type host struct {
	*child.Process
	input io.Writer
}

func (r *runtime) startHost(t *testing.T) *host {
	t.Helper()
	command := r.command(t)
	input, err := command.StdinPipe()
	fixture.Must(t, err)
	process, err := child.Start(command)
	fixture.Must(t, err)
	return &host{process, input}
}

// sharedHost returns the process that all cells of a library share.
func (r *runtime) sharedHost(t *testing.T, library string) *host {
	t.Helper()
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if r.shared == nil {
		r.shared = map[string]*host{}
	}
	if r.shared[library] == nil {
		r.shared[library] = r.startHost(t)
	}
	return r.shared[library]
}

// endSharedHosts is called when no cell is running.
func endSharedHosts() {
	for _, r := range []*runtime{golang, python, node, jvm} {
		for _, host := range r.shared {
			host.Kill()
		}
		r.shared = nil
	}
}

// program is not tied to a test's context, since a shared host outlives the cell that started it.
func program(name string, arguments ...string) *exec.Cmd {
	return exec.CommandContext(context.Background(), name, arguments...)
}

func goCommand(t *testing.T) *exec.Cmd {
	t.Helper()
	self, err := os.Executable()
	fixture.Must(t, err)
	command := program(self)
	command.Env = append(os.Environ(), goServiceVariable+"=1")
	return command
}

func pythonCommand(t *testing.T) *exec.Cmd {
	t.Helper()
	const requirements = "python/requirements.txt"
	system := fixture.Tool(t, "python3")
	environment := fixture.Prepare(t, "audit-python", []string{requirements}, func(directory string) []*exec.Cmd {
		return []*exec.Cmd{
			program(system, "-m", "venv", directory),
			program(filepath.Join(directory, "bin", "pip"), "install", "--requirement", requirements),
		}
	})
	return program(filepath.Join(environment, "bin", "python"), "-B", "python/service.py")
}

func nodeCommand(t *testing.T) *exec.Cmd {
	t.Helper()
	manifests := []string{"../clients/kafkajs/package.json", "../clients/kafkajs/package-lock.json"}
	npm := fixture.Tool(t, "npm")
	installed := fixture.Prepare(t, "kafkajs", manifests, func(directory string) []*exec.Cmd {
		install := program(npm, "ci", "--ignore-scripts", "--no-audit", "--no-fund")
		install.Dir = directory // --prefix fails if the path has a symbolic link
		return []*exec.Cmd{program("cp", append(manifests, directory)...), install}
	})
	command := program(fixture.Tool(t, "node"), "kafkajs/service.cjs")
	command.Env = append(os.Environ(), "NODE_PATH="+filepath.Join(installed, "node_modules"))
	return command
}

func javaCommand(t *testing.T) *exec.Cmd {
	t.Helper()
	const pom = "java/pom.xml"
	maven := fixture.Tool(t, "mvn")
	javac := fixture.Tool(t, "javac")
	libraries := fixture.Prepare(t, "audit-jars", []string{pom}, func(directory string) []*exec.Cmd {
		return []*exec.Cmd{program(maven, "--batch-mode", "--quiet", "--file", pom,
			"dependency:copy-dependencies", "-DoutputDirectory="+directory, "-DmarkersDirectory="+directory)}
	})
	jars := filepath.Join(libraries, "*")
	sources, err := filepath.Glob("java/*.java")
	fixture.Must(t, err)
	classes := fixture.Prepare(t, "audit-java", append([]string{pom}, sources...), func(directory string) []*exec.Cmd {
		flags := []string{"-J-XX:TieredStopAtLevel=1", "-Xlint:all,-classfile", "-Werror", "-proc:none", "-cp", jars, "-d", directory}
		return []*exec.Cmd{program(javac, append(flags, sources...)...)}
	})
	// These processes mostly wait, so a quick start matters more than peak speed.
	return program(fixture.Tool(t, "java"), "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData", "-Xmx512m",
		"-Dorg.slf4j.simpleLogger.defaultLogLevel=error", "-cp", classes+string(os.PathListSeparator)+jars, "Instance")
}
