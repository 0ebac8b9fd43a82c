package cli_test

import (
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/weirmq/weir/internal/testutil/firstscreen"
)

func TestReadmeFirstScreen(t *testing.T) {
	root, directory := filepath.Join("..", ".."), t.TempDir()
	screen := firstscreen.Read(t, filepath.Join(root, "README.md"))
	build := exec.CommandContext(t.Context(), "go", "build", "-buildvcs=false", "-o", directory, screen.MainPackage)
	build.Dir, build.Stderr = root, t.Output()
	if err := build.Run(); err != nil {
		t.Fatal(err)
	}
	screen.Type(t, directory)
}

func TestReadmeCatchesABug(t *testing.T) {
	firstscreen.CatchTheBug(t, filepath.Join("..", ".."))
}
