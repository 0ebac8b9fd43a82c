package corpus

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/weirmq/weir/test/fixture"
	"github.com/weirmq/weir/test/workspace"
)

// installation is where a service's command runs, once it is built.
type installation struct {
	directory string
	// programs comes first in PATH, if it is set.
	programs string
}

// installer builds a service and its libraries outside the source tree.
type installer func(testing.TB) installation

func goProgram(folder, name string) installer {
	return func(t testing.TB) installation {
		directory := t.TempDir()
		build := exec.CommandContext(t.Context(), "go", "build", "-o", filepath.Join(directory, name))
		build.Dir = workspace.Path(folder)
		fixture.Run(t, build)
		return installation{directory: directory}
	}
}

// pythonProgram runs in its source folder. All share one virtual environment.
func pythonProgram(folder string) installer {
	return func(t testing.TB) installation {
		requirements := []string{"python/requirements.txt", workspace.Path("examples/verify/python/requirements.txt")}
		python := fixture.Tool(t, "python3")
		environment := fixture.Prepare(t, "corpus-python", requirements, func(directory string) []*exec.Cmd {
			return []*exec.Cmd{
				exec.CommandContext(t.Context(), python, "-m", "venv", directory),
				exec.CommandContext(t.Context(), filepath.Join(directory, "bin", "pip"), "install", "--requirement", requirements[0]),
			}
		})
		return installation{directory: workspace.Path(folder), programs: filepath.Join(environment, "bin")}
	}
}

func nodeProgram(folder string) installer {
	return builtInACopy(folder, "npm", "ci", "--omit=dev", "--ignore-scripts", "--no-audit", "--no-fund")
}

func mavenProgram(folder string, goals ...string) installer {
	return builtInACopy(folder, "mvn", append([]string{"--batch-mode", "--quiet"}, goals...)...)
}

// builtInACopy runs a build tool on a copy of the folder in the cache, again whenever a source changes.
func builtInACopy(folder, tool string, arguments ...string) installer {
	return func(t testing.TB) installation {
		root := workspace.Path(folder)
		sources := sourcesIn(t, root)
		directory := fixture.Prepare(t, "corpus-"+filepath.Base(folder), sources, func(directory string) []*exec.Cmd {
			for _, source := range sources {
				copyFile(t, source, filepath.Join(directory, source[len(root):]))
			}
			build := exec.CommandContext(t.Context(), fixture.Tool(t, tool), arguments...)
			build.Dir = directory
			return []*exec.Cmd{build}
		})
		return installation{directory: directory}
	}
}

// sourcesIn lists a folder's files, without what a build by hand has left there.
func sourcesIn(t testing.TB, root string) []string {
	t.Helper()
	var sources []string
	fixture.Must(t, filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.Name() == "node_modules" || entry.Name() == "target":
			return fs.SkipDir
		case !entry.IsDir():
			sources = append(sources, path)
		}
		return nil
	}))
	return sources
}

func copyFile(t testing.TB, from, to string) {
	t.Helper()
	content, err := os.ReadFile(from)
	fixture.Must(t, err)
	fixture.Must(t, os.MkdirAll(filepath.Dir(to), 0o750))
	fixture.Must(t, os.WriteFile(to, content, 0o600))
}
