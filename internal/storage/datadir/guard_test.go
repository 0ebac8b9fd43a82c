package datadir_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/base/sys"
	"github.com/weirmq/weir/internal/host/faultfs"
	"github.com/weirmq/weir/internal/host/memfs"
	"github.com/weirmq/weir/internal/host/simhost"
	"github.com/weirmq/weir/internal/storage/datadir"
)

// roomy is a disk that has a size, and so gets a reserve.
type roomy struct{ sys.FS }

func (roomy) Space() (totalBytes, freeBytes int64) { return 1 << 30, 1 << 30 }

func withGuard(t *testing.T, hook func(*memfs.FS, faultfs.Kind) error, test func(*sched.Task, *memfs.FS, *datadir.Guard)) {
	t.Helper()
	disk := memfs.NewCrashable()
	err := simhost.New(simhost.Options{}).Run(func(task *sched.Task) {
		faulty := faultfs.Wrap(disk, func(kind faultfs.Kind, _ string) error { return hook(disk, kind) })
		test(task, disk, datadir.NewGuard(task.Scope().Host(), roomy{faulty}))
	})
	if err != nil {
		t.Fatal(err)
	}
}

func TestADirectoryIsChangedBeforeItsSyncIsTriedAgain(t *testing.T) {
	fault := faultfs.ErrIO
	withGuard(t, func(_ *memfs.FS, kind faultfs.Kind) (err error) {
		if kind == faultfs.SyncDir {
			err, fault = fault, nil
		}
		return err
	}, func(task *sched.Task, disk *memfs.FS, guard *datadir.Guard) {
		if guard.MkdirAll("made") != nil || guard.SyncDir(task, ".") == nil || guard.SyncDir(task, ".") != nil {
			t.Fatal("want only the first sync to fail")
		}
		if entries, _ := disk.PowerLoss(0).List("."); len(entries) != 1 || entries[0].Name != "made" {
			t.Errorf("after a power cut: %v", entries)
		}
	})
}

func TestOnlyMetadataDrawsOnTheReserve(t *testing.T) {
	full := false
	withGuard(t, func(disk *memfs.FS, kind faultfs.Kind) error {
		if reserve, _ := sys.ReadFile(disk, datadir.ReserveFile); full && kind == faultfs.Write && len(reserve) == datadir.ReserveBytes {
			return faultfs.ErrNoSpace
		}
		return nil
	}, func(_ *sched.Task, _ *memfs.FS, guard *datadir.Guard) {
		_, _ = guard.MkdirAll(datadir.Metadata), guard.MkdirAll(datadir.Topics) // Create reports it
		for _, name := range []string{"topics/0.log", "metadata/0.1.log", "metadata/0.log", "topics/1.log"} {
			file, err := guard.Create(name)
			if err != nil || guard.Refill(0) != nil {
				t.Fatal(err)
			}
			full = true
			if _, err := file.WriteAt([]byte("record"), 0); sys.IsFull(err) == strings.HasSuffix(name, "metadata/0.log") {
				t.Errorf("a write to %s gave %v", name, err)
			}
		}
	})
}

func TestAClusterTakesBackIntoItsReserveWhatItFreesOnAFullDisk(t *testing.T) {
	const freedBytes = 1 << 20
	disk := memfs.NewCrashable()
	disk.SetCapacity(128 << 20)
	guard := datadir.NewGuard(simhost.New(simhost.Options{}).Start("node"), disk)
	guard.GuardReplicas()
	if err := guard.Refill(0); err != nil {
		t.Fatal(err)
	}
	// Without the refills, the fifth round would find the reserve empty.
	for round := range 8 {
		disk.Fill(0)
		file, err := guard.Create("journal")
		if err == nil {
			_, err = file.WriteAt(make([]byte, freedBytes), 0)
			err = errors.Join(err, file.Close(), guard.RemoveAll("journal"), guard.Refill(0))
		}
		if err != nil {
			t.Fatalf("round %d: %v", round, err)
		}
	}
}
