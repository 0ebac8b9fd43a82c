package memfs_test

import (
	"strings"
	"testing"

	"github.com/weirmq/weir/internal/base/sys"
	"github.com/weirmq/weir/internal/host/memfs"
)

func TestAFullDiskHasRoomAgainOnceAFileIsGone(t *testing.T) {
	const block = 4096
	disk := memfs.NewCrashable()
	disk.SetCapacity(10 * block)
	wantFree := func(when string, blocks int64) {
		t.Helper()
		if total, free := disk.Space(); total != 10*block || free != blocks*block {
			t.Fatalf("%s: %d of %d bytes are free, want %d blocks", when, free, total, blocks)
		}
	}
	must(t, disk.MkdirAll("dir"))
	large, small := create(t, disk, "dir/large", strings.Repeat("x", 3*block)), create(t, disk, "small", "x")
	wantFree("at first", 5)
	release := disk.Fill(block)
	if n, err := small.WriteAt(make([]byte, 3*block), 1); n != 2*block-1 || !sys.IsFull(err) {
		t.Fatalf("a write past the capacity stored %d bytes, with the error %v", n, err)
	}
	wantFree("when full", 0)
	write(t, large, "written over", 0)
	if err := disk.MkdirAll("other"); !sys.IsFull(err) {
		t.Fatalf("making a directory on a full disk: %v", err)
	}

	must(t, disk.RemoveAll("dir"))
	wantFree("while a removed file is open", 1)
	must(t, large.Close())
	wantFree("once it is closed", 4)
	must(t, small.Truncate(1))
	wantFree("after a truncation", 5)
	must(t, create(t, disk, "next", "x").Close(), disk.Rename("next", "small"))
	wantFree("while a replaced file is open", 4)
	disk = disk.Kill()
	must(t, small.Close())
	wantFree("after a crash", 5)
	release()
	wantFree("without the other program", 9)
	disk = disk.PowerLoss(0)
	wantFree("after losing all that was not synced", 10)
}

func TestWithBlocksOfOneByteAFullDiskTakesNoMore(t *testing.T) {
	disk := memfs.NewCrashable()
	disk.SetCapacity(10)
	disk.SetBlockSize(1)
	file := create(t, disk, "file", "abc")
	disk.Fill(1)
	if n, err := file.WriteAt([]byte("de"), 3); n != 1 || !sys.IsFull(err) {
		t.Errorf("it stored %d bytes, with the error %v", n, err)
	}
}

func TestAFlippedBitOutlastsAPowerLoss(t *testing.T) {
	disk := memfs.NewCrashable()
	must(t, create(t, disk, "file", "abc").Sync(nil), disk.SyncDir(nil, "."), disk.FlipBit("file", 8+5))
	if got := files(disk) + files(disk.PowerLoss(0)); got != "map[file:aBc]map[file:aBc]" {
		t.Errorf("got %s", got)
	}
}
