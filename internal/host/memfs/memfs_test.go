package memfs_test

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/base/sys"
	"github.com/weirmq/weir/internal/host"
	"github.com/weirmq/weir/internal/host/memfs"
)

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func create(t *testing.T, disk sys.FS, name, text string) sys.File {
	t.Helper()
	file, err := disk.Create(name)
	must(t, err)
	write(t, file, text, 0)
	return file
}

func write(t *testing.T, file sys.File, text string, position int64) {
	t.Helper()
	_, err := file.WriteAt([]byte(text), position)
	must(t, err)
}

func files(disk *memfs.FS) string {
	found := map[string]string{}
	disk.Walk(func(name string, content []byte) { found[name] = string(content) })
	return fmt.Sprint(found)
}

// outcomes gathers the states that power losses leave of what prepare did.
func outcomes(prepare func(*memfs.FS), describe func(*memfs.FS) string) []string {
	seen := map[string]bool{}
	for seed := range uint64(400) {
		disk := memfs.NewCrashable()
		prepare(disk)
		seen[describe(disk.PowerLoss(seed))] = true
	}
	return slices.Sorted(maps.Keys(seen))
}

func TestBehavesAsARealDirectory(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	disks := []sys.FS{host.Dir(t.TempDir()), memfs.New(), memfs.NewCrashable()}
	names := []string{"a", "b", "d", "d/a", "d/e", "d/e/a"}
	for step := range 2000 {
		op, name, other := random.IntN(8), names[random.IntN(len(names))], names[random.IntN(len(names))]
		position, data := random.Int64N(150_000), bytes.Repeat([]byte{byte(step)}, random.IntN(80_000))
		var want string
		for i, disk := range disks {
			var err error
			switch op {
			case 0:
				err = disk.MkdirAll(name)
			case 1:
				err = disk.RemoveAll(name)
			case 2:
				if name != other {
					err = disk.Rename(name, other)
				}
			default:
				err = editFile(disk, op, name, data, position)
			}
			content, readErr := sys.ReadFile(disk, name)
			got := fmt.Sprint(err == nil, readErr == nil, errors.Is(readErr, fs.ErrNotExist)) + string(content)
			if i == 0 {
				want = got
			} else if got != want {
				t.Fatalf("step %d, operation %d on %s, %s: got %.30q (%v), want %.30q", step, op, name, other, got, err, want)
			}
		}
	}
}

func editFile(disk sys.FS, op int, name string, data []byte, position int64) error {
	open := disk.Open
	if op == 3 {
		open = disk.Create
	}
	file, err := open(name)
	if err != nil {
		return err
	}
	if op == 4 {
		err = file.Truncate(position)
	} else {
		_, err = file.WriteAt(data, position)
	}
	return errors.Join(err, file.Close())
}

func TestReplaceFileIsAtomicAndDurable(t *testing.T) {
	got := outcomes(func(disk *memfs.FS) {
		must(t, sys.ReplaceFile(nil, disk, "f", []byte("old")))
		must(t, create(t, disk, "tmp", "new").Sync(nil), disk.Rename("tmp", "f"))
	}, files)
	if want := []string{"map[f:new]", "map[f:old tmp:new]", "map[f:old]"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestNamesAndContentsAreSyncedSeparately(t *testing.T) {
	got := outcomes(func(disk *memfs.FS) { must(t, create(t, disk, "f", "x").Sync(nil)) }, files)
	if want := []string{"map[]", "map[f:x]"}; !slices.Equal(got, want) {
		t.Errorf("with the content synced: got %q, want %q", got, want)
	}
	got = outcomes(func(disk *memfs.FS) { create(t, disk, "f", "x"); must(t, disk.SyncDir(nil, ".")) }, files)
	if want := []string{"map[f:\x00]", "map[f:]", "map[f:x]"}; !slices.Equal(got, want) {
		t.Errorf("with the name synced: got %q, want %q", got, want)
	}
}

func TestPowerLossTearsWritesAndLeavesHoles(t *testing.T) {
	sector := func(letter string) string { return string(bytes.Repeat([]byte(letter), 512)) }
	got := outcomes(func(disk *memfs.FS) {
		file := create(t, disk, "f", sector("a"))
		must(t, file.Sync(nil), disk.SyncDir(nil, "."))
		write(t, file, sector("b")+sector("c"), 512)
	}, func(disk *memfs.FS) string {
		content, _ := sys.ReadFile(disk, "f")
		var firsts []byte
		for sector := range slices.Chunk(content, 512) {
			firsts = append(firsts, max(sector[0], '0'))
		}
		return string(firsts)
	})
	if want := []string{"a", "a00", "a0c", "ab", "ab0", "abc"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestSyncCoversOnlyWhatCameBeforeIt(t *testing.T) {
	disk := memfs.NewCrashable()
	file := create(t, disk, "f", "early")
	must(t, disk.SyncDir(nil, "."))
	disk.DuringSync = func(*sched.Task) { write(t, file, "late", 5) }
	must(t, file.Sync(nil))
	if got := files(disk.PowerLoss(0)); got != "map[f:early]" {
		t.Errorf("got %q", got)
	}
}

func TestKillKeepsEverythingButHandles(t *testing.T) {
	disk := memfs.NewCrashable()
	file := create(t, disk, "f", "x")
	next := disk.Kill()
	if _, err := file.WriteAt([]byte("y"), 0); !errors.Is(err, memfs.ErrCrashed) {
		t.Errorf("a write through an old handle gave %v", err)
	}
	if err := disk.RemoveAll("f"); !errors.Is(err, memfs.ErrCrashed) {
		t.Errorf("a removal through the old view gave %v", err)
	}
	if disk.OpenFiles() != 1 || next.OpenFiles() != 0 || files(next) != "map[f:x]" {
		t.Errorf("open files %d and %d, content %s", disk.OpenFiles(), next.OpenFiles(), files(next))
	}
	if got := files(next.PowerLoss(0)); got != "map[]" {
		t.Errorf("the kill made %s durable", got)
	}
}
