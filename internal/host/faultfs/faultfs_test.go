package faultfs_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/weirmq/weir/internal/base/sys"
	"github.com/weirmq/weir/internal/host/faultfs"
	"github.com/weirmq/weir/internal/host/memfs"
)

func failing(disk sys.FS, failed faultfs.Kind, err error) sys.FS {
	return faultfs.Wrap(disk, func(kind faultfs.Kind, _ string) error {
		if kind == failed {
			return err
		}
		return nil
	})
}

func TestAFullDiskKeepsAPrefix(t *testing.T) {
	disk := memfs.New()
	file, err := failing(disk, faultfs.Write, faultfs.ErrNoSpace).Create("log")
	if err != nil {
		t.Fatal(err)
	}
	n, err := file.WriteAt([]byte("abcd"), 0)
	content, _ := sys.ReadFile(disk, "log")
	if n != 2 || string(content) != "ab" || !errors.Is(err, faultfs.ErrNoSpace) || !strings.Contains(err.Error(), "log") {
		t.Errorf("wrote %d bytes, %q, with error %v", n, content, err)
	}
}

func TestEachStepOfAReplacementCanFail(t *testing.T) {
	for _, kind := range []faultfs.Kind{faultfs.Create, faultfs.Write, faultfs.Sync, faultfs.Rename, faultfs.SyncDir} {
		disk := memfs.NewCrashable()
		if err := sys.ReplaceFile(nil, disk, "f", []byte("old")); err != nil {
			t.Fatal(err)
		}
		err := sys.ReplaceFile(nil, failing(disk, kind, faultfs.ErrIO), "f", []byte("new"))
		content, _ := sys.ReadFile(disk.PowerLoss(0), "f")
		if !errors.Is(err, faultfs.ErrIO) || string(content) != "old" {
			t.Errorf("a failed %s gave %v and left %q", kind, err, content)
		}
	}
}
