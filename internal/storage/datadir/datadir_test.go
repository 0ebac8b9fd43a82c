package datadir

import (
	"strings"
	"testing"

	"github.com/weirmq/weir/internal/base/sys"
	"github.com/weirmq/weir/internal/host/faultfs"
	"github.com/weirmq/weir/internal/host/memfs"
)

func TestRefusedDirectoriesAreNotTouched(t *testing.T) {
	for _, c := range []struct{ file, content, want string }{
		{"notes.txt", "", `it holds "notes.txt"`},
		{"meta.properties", "", "Apache Kafka's data"},
		{FormatFile, "99\n", "has format 99"},
		{FormatFile, "", "is damaged"},
		{FormatFile, "0\n", "is damaged"},
	} {
		disk := memfs.New()
		if err := sys.ReplaceFile(nil, disk, c.file, []byte(c.content)); err != nil {
			t.Fatal(err)
		}
		watched := faultfs.Wrap(disk, func(kind faultfs.Kind, path string) error {
			if kind.Mutates() {
				t.Errorf("%s: %v on %s", c.want, kind, path)
			}
			return nil
		})
		if err := Prepare(nil, watched); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want %q", err, c.want)
		}
	}
}

func TestInitialisationSurvivesPowerLossAtEveryStep(t *testing.T) {
	for step, finished := 0, false; !finished; step++ {
		for seed := range uint64(20) {
			disk := memfs.NewCrashable()
			if err := disk.MkdirAll("lost+found"); err != nil {
				t.Fatal(err)
			}
			var after *memfs.FS
			remaining := step
			finished = Prepare(nil, faultfs.Wrap(disk, func(faultfs.Kind, string) error {
				if remaining--; remaining == -1 {
					after = disk.PowerLoss(seed)
				}
				return nil
			})) == nil
			if after == nil {
				after = disk.PowerLoss(seed)
			}
			if err := Prepare(nil, after); err != nil {
				t.Fatalf("step %d, seed %d: %v", step, seed, err)
			}
			if got, err := sys.ReadFile(after, FormatFile); err != nil || string(got) != "1\n" {
				t.Fatalf("step %d, seed %d: the format is %q, %v", step, seed, got, err)
			}
		}
	}
}

func TestWhatSystemsLeaveInADirectoryDoesNotFillIt(t *testing.T) {
	for _, name := range []string{".DS_Store", ".snapshot", "._.DS_Store", "Thumbs.db", "System Volume Information", ".Trash-1000", ".gitkeep"} {
		disk := memfs.New()
		if err := disk.MkdirAll(name); err != nil {
			t.Fatal(err)
		}
		if err := Prepare(nil, disk); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}
