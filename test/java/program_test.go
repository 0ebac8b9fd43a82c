package java

import (
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/weirmq/weir/test/fixture"
	"github.com/weirmq/weir/test/kafka"
)

func TestMain(m *testing.M) { fixture.Main(m) }

// program returns an unstarted command for a class of src, which it compiles once.
func program(t *testing.T, class string, arguments ...string) *exec.Cmd {
	t.Helper()
	javac := fixture.Tool(t, "javac")
	fixture.Tool(t, "mvn")
	jars, err := kafka.Classpath(t.Context())
	fixture.Must(t, err)
	sources, err := filepath.Glob("src/*.java")
	fixture.Must(t, err)
	classes := fixture.Prepare(t, "java", append([]string{"../pom.xml"}, sources...), func(directory string) []*exec.Cmd {
		flags := []string{"-J-XX:TieredStopAtLevel=1", "-Xlint:all", "-Werror", "-proc:none", "-cp", jars, "-d", directory}
		return []*exec.Cmd{exec.CommandContext(t.Context(), javac, append(flags, sources...)...)}
	})
	command, err := kafka.JavaWith(t.Context(), []string{classes}, class, arguments...)
	fixture.Must(t, err)
	return command
}
