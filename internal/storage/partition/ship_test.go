package partition_test

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/weirmq/weir/internal/base/batch"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/host/faultfs"
	"github.com/weirmq/weir/internal/host/memfs"
	"github.com/weirmq/weir/internal/storage/datadir"
	"github.com/weirmq/weir/internal/storage/partition"
	"github.com/weirmq/weir/internal/storage/seglog"
)

// shipment is an export, and what a reader of its source saw.
type shipment struct {
	manifest, stream []byte
	want             string
}

func (s shipment) read(_ *sched.Task, position int64) ([]byte, error) {
	return s.stream[position:min(position+333, int64(len(s.stream)))], nil
}

func (r *rig) describe() string {
	r.Helper()
	return fmt.Sprintf("%+v %+v %d %v", r.Bounds(), r.Producers(), r.CompactedBelow(), r.records())
}

// ship exports a log that was compacted and trimmed, with aborted transactions and an open one.
func ship(t *testing.T) (s shipment) {
	withRig(t, 1, func(r *rig) {
		r.config.Compact = true
		for round := range int64(4) {
			_, err := r.tryWrite(batch.Producer{ID: round, Transactional: true}, record("aborted=1"))
			r.must(err)
			r.fill(3)
			r.write(fmt.Sprint("key", round, "=value"))
			if round < 3 {
				r.endTransaction(round, 0, false)
			}
			if round == 1 {
				r.fill(5)
				_, err = r.Compact(r.task, 1<<20)
				r.must(err)
				_, err = r.DeleteRecords(r.task, 2)
				r.must(err)
			}
		}
		if below := r.CompactedBelow(); below <= 2 || below >= r.Bounds().End {
			t.Fatalf("compacted below %d in %+v", below, r.Bounds())
		}
		s.want = r.describe()
		export, err := r.Export(r.task)
		r.must(err)
		r.fill(1)
		r.must(r.Delete(r.task))
		s.manifest, s.stream = export.Manifest(), make([]byte, export.Size())
		for position := 0; position < len(s.stream); position += 7 {
			r.must(export.ReadAt(s.stream[position:min(position+7, len(s.stream))], int64(position)))
		}
		if export.Release(); len(r.files("")) > 0 {
			t.Fatalf("%d files outlive the export", len(r.files("")))
		}
	})
	return s
}

func TestAnImportReplacesTheLogUnderItsReaders(t *testing.T) {
	s := ship(t)
	withRig(t, 1, func(r *rig) {
		r.fill(7)
		for range 2 {
			fetched, err := r.Read(partition.ReadRequest{Offset: r.Bounds().Start, MaxBytes: 1 << 20})
			r.must(err)
			before, err := fetched.AppendTo(nil)
			r.must(err)
			r.must(r.Import(r.task, s.manifest, s.read))
			r.must(r.task.Sleep(time.Second))
			if got := r.describe(); got != s.want {
				t.Fatalf("imported\n%s\nwant\n%s", got, s.want)
			}
			if after, err := fetched.AppendTo(nil); err != nil || !bytes.Equal(before, after) {
				t.Errorf("a pinned region changed: %v", err)
			}
			fetched.Release()
		}
		for name := range r.files("") {
			if !strings.Contains(name, "copy-2/") {
				t.Errorf("%s is left over", name)
			}
		}
		r.endTransaction(3, 0, false)
		r.fill(7)
		want := r.describe()
		r.stop(r.disk.PowerLoss(0))
		if r.must(r.open()); r.describe() != want {
			t.Errorf("after a restart\n%s\nwant\n%s", r.describe(), want)
		}
		if r.must(r.Delete(r.task)); len(r.files("")) > 0 {
			t.Errorf("%d files outlive the partition", len(r.files("")))
		}
	})
}

func TestAnImportIsAllOrNothingAtEveryStep(t *testing.T) {
	s := ship(t)
	for step, reached := 0, true; reached; step++ {
		for variant := range uint64(5) {
			withRig(t, variant, func(r *rig) {
				r.fill(7)
				old, countdown := r.describe(), step
				var next *memfs.FS
				r.fault = func(kind faultfs.Kind, _ string) error {
					if !kind.Mutates() {
						return nil
					}
					switch countdown--; {
					case variant == 0 && countdown < 0:
						return faultfs.ErrIO
					case variant == 1 && countdown == -1:
						next = r.disk.Kill()
					case countdown == -1:
						next = r.disk.PowerLoss(uint64(step)*8 + variant)
					}
					return nil
				}
				err := r.Import(r.task, s.manifest, s.read)
				r.must(r.task.Sleep(time.Second))
				reached = countdown < 0
				mayBeEither := err != nil && next != nil
				if next == nil {
					r.fault = nil
					r.must(r.Sync(r.task))
					next = r.disk.PowerLoss(uint64(step))
				}
				r.stop(next)
				r.must(r.open())
				got := r.describe()
				if isNew := got == s.want; !isNew && got != old || !mayBeEither && isNew != (err == nil) {
					t.Fatalf("step %d, variant %d: the import gave %v, and left\n%s", step, variant, err, got)
				}
				r.stop(r.disk.PowerLoss(variant))
				if r.must(r.open()); r.describe() != got {
					t.Fatalf("step %d, variant %d: a second crash changed the outcome", step, variant)
				}
			})
		}
	}
}

func TestAnUnsoundCopyIsRefused(t *testing.T) {
	s := ship(t)
	withRig(t, 1, func(r *rig) {
		r.fill(2)
		old, files := r.describe(), len(r.files(""))
		for name, bad := range map[string]shipment{
			"a flipped start":    {manifest: flip(7)(bytes.Clone(s.manifest)), stream: s.stream},
			"a flipped manifest": {manifest: flip(60)(bytes.Clone(s.manifest)), stream: s.stream},
			"no manifest":        {stream: s.stream},
			"a flipped batch":    {manifest: s.manifest, stream: flip(30)(bytes.Clone(s.stream))},
			"a flipped end":      {manifest: s.manifest, stream: flip(len(s.stream) - 1)(bytes.Clone(s.stream))},
			"a short stream":     {manifest: s.manifest, stream: s.stream[:len(s.stream)-1]},
		} {
			if err := r.Import(r.task, bad.manifest, bad.read); !errors.Is(err, seglog.ErrBadCopy) || r.describe() != old || len(r.files("")) != files {
				t.Errorf("%s gave %v, and left %d files of %d", name, err, len(r.files("")), files)
			}
		}
	})
}

func TestALogThatWasNeverWrittenToCanBeShipped(t *testing.T) {
	withRig(t, 1, func(r *rig) {
		export, err := r.Export(r.task)
		r.must(err)
		r.fill(2)
		r.must(r.Import(r.task, export.Manifest(), nil))
		r.fill(1)
		r.stop(r.disk.PowerLoss(0))
		r.must(r.open())
		r.wantRecords(1)
	})
}

func TestAStartClaimsNoImportThatAPowerCutCouldTakeBack(t *testing.T) {
	s := ship(t)
	withRig(t, 1, func(r *rig) {
		r.fill(7)
		old := r.describe()
		var killed *memfs.FS
		isComplete := false
		r.fault = func(kind faultfs.Kind, path string) error {
			if isComplete && killed == nil && kind == faultfs.SyncDir {
				killed = r.disk.Kill()
			}
			isComplete = isComplete || kind == faultfs.Create && strings.HasSuffix(path, "/complete")
			return nil
		}
		_ = r.Import(r.task, s.manifest, s.read) // the kill fails it
		r.stop(killed)

		var cut *memfs.FS
		r.fault = func(kind faultfs.Kind, _ string) error {
			if cut == nil && kind == faultfs.SyncDir {
				// The kernel happened to write back the inventory, and nothing else.
				entry, err := r.disk.Open(datadir.InventoryFile(dir))
				r.must(err)
				r.must(errors.Join(entry.Sync(r.task), entry.Close(), r.disk.SyncDir(r.task, datadir.Inventory), r.disk.SyncDir(r.task, ".")))
				cut = r.disk.PowerLoss(0)
			}
			return nil
		}
		_ = r.open() // the power cut fails it
		r.stop(cut)
		r.must(r.open())
		if got := r.describe(); got != old {
			t.Errorf("left\n%s\nwant\n%s", got, old)
		}
	})
}
