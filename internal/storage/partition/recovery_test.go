package partition_test

import (
	"errors"
	"maps"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weirmq/weir/internal/base/batch"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/host/faultfs"
	"github.com/weirmq/weir/internal/storage/partition"
	"github.com/weirmq/weir/internal/storage/seglog"
)

// Thirteen batches of fill make these three.
const (
	firstSegment  = "00000000000000000000.log"
	middleSegment = "00000000000000000005.log"
	lastSegment   = "00000000000000000010.log"
)

func (r *rig) wantRecords(count int) {
	r.Helper()
	if got := len(r.records()); got != count {
		r.Fatalf("the log has %d records, want %d", got, count)
	}
}

func TestNothingIsReadableBeforeItIsSynced(t *testing.T) {
	withRig(t, 1, func(r *rig) {
		receipt, err := r.Produce(r.task.Now(), batch.Build(batch.Anonymous, batch.None, record("a=1")), partition.Guard{})
		r.must(err)
		syncs := 0
		r.fault = func(kind faultfs.Kind, _ string) error {
			if kind == faultfs.Sync {
				syncs++
				if bounds := r.Bounds(); bounds.HighWatermark != 0 || bounds.End != 1 {
					r.Errorf("during the sync the bounds are %+v", bounds)
				}
			}
			return nil
		}
		_, err = r.await(receipt, nil)
		if r.must(err); syncs != 1 {
			r.Errorf("the write took %d syncs", syncs)
		}
		r.stop(r.disk.PowerLoss(0))
		r.must(r.open())
		r.wantRecords(1)
	})
}

func TestATornTailIsCut(t *testing.T) {
	for name, c := range map[string]struct {
		tear func([]byte) []byte
		left int
	}{
		"half a header":            {func(d []byte) []byte { return append(d, d[:30]...) }, 13},
		"zeros":                    {func(d []byte) []byte { return append(d, make([]byte, 4096)...) }, 13},
		"a batch out of its place": {func(d []byte) []byte { return append(d, d...) }, 13},
	} {
		t.Run(name, func(t *testing.T) {
			withRig(t, 1, func(r *rig) {
				r.fill(13)
				r.kill()
				r.edit(lastSegment, c.tear)
				r.must(r.open())
				r.wantRecords(c.left)
				r.fill(1)
				r.restart()
				r.wantRecords(c.left + 1)
				if !strings.Contains(r.logged.String(), lastSegment) {
					r.Errorf("the log does not name the file: %s", &r.logged)
				}
			})
		})
	}
}

func TestDamageIsNamedAndNothingIsChanged(t *testing.T) {
	remove := func(name string) func(*rig) {
		return func(r *rig) { r.must(r.disk.RemoveAll(dir + "/" + name)) }
	}
	edit := func(name string, change func([]byte) []byte) func(*rig) {
		return func(r *rig) { r.edit(name, change) }
	}
	for name, c := range map[string]struct {
		checkpointed bool
		damage       func(*rig)
		named        string
	}{
		"a record in an old segment":    {false, edit(firstSegment, flip(100)), firstSegment},
		"a record in the last segment":  {false, edit(lastSegment, flip(100)), lastSegment},
		"the last record of all":        {false, edit(lastSegment, flip(500)), lastSegment},
		"a sync that lied":              {false, edit(lastSegment, func(d []byte) []byte { return d[:len(d)-7] }), lastSegment},
		"a length in the last segment":  {false, edit(lastSegment, flip(9)), lastSegment},
		"an offset":                     {false, edit(middleSegment, flip(7)), middleSegment},
		"a missing first segment":       {false, remove(firstSegment), firstSegment},
		"a missing middle segment":      {false, remove(middleSegment), middleSegment},
		"a missing last segment":        {false, remove(lastSegment), lastSegment},
		"a missing segment, once saved": {true, remove(middleSegment), middleSegment},
		"a short segment, once saved":   {true, edit(lastSegment, func(d []byte) []byte { return d[:200] }), lastSegment},
		"the checkpoint":                {true, edit("checkpoint", flip(40)), "checkpoint"},
	} {
		t.Run(name, func(t *testing.T) {
			withRig(t, 1, func(r *rig) {
				if r.fill(13); c.checkpointed {
					r.checkpoint()
				}
				r.kill()
				c.damage(r)
				before := r.files("")
				err := r.open()
				if damage, ok := errors.AsType[*seglog.DamageError](err); !ok || !strings.HasSuffix(damage.File, c.named) {
					r.Errorf("got %v, want damage in %s", err, c.named)
				}
				if !maps.Equal(before, r.files("")) {
					r.Error("the files were changed")
				}
			})
		})
	}
}

func TestRecoveryReadsOnlyPastTheCheckpointAndOlderDamageIsFoundOnReading(t *testing.T) {
	withRig(t, 1, func(r *rig) {
		r.fill(12)
		r.checkpoint()
		r.fill(1)
		r.kill()
		r.edit(middleSegment, flip(450))
		r.fault = func(kind faultfs.Kind, path string) error {
			if kind == faultfs.Read && strings.HasSuffix(path, ".log") && !strings.HasSuffix(path, lastSegment) {
				r.Errorf("recovery read %s", path)
			}
			return nil
		}
		r.must(r.open())
		r.fault = nil
		records, err := r.consume(false, 1<<20)
		if len(records) != 7 || !errors.Is(err, kerr.KafkaStorageError) || !strings.Contains(r.logged.String(), middleSegment) {
			r.Errorf("read %d records, then %v; logged %s", len(records), err, &r.logged)
		}
		past, err := r.Read(partition.ReadRequest{Offset: 8, MaxBytes: 1 << 20})
		if r.must(err); past.NextOffset != 10 {
			r.Errorf("a read past the damage ends at %d", past.NextOffset)
		}
	})
}

func TestDerivedFilesAreRebuilt(t *testing.T) {
	for _, suffix := range []string{seglog.IndexSuffix, seglog.AbortedSuffix, "checkpoint"} {
		withRig(t, 1, func(r *rig) {
			_, err := r.tryWrite(batch.Producer{ID: 1, Transactional: true}, record("aborted=1"))
			r.must(err)
			r.fill(13)
			r.endTransaction(1, 0, false)
			r.checkpoint()
			r.kill()
			doomed := r.files(suffix)
			for name := range doomed {
				r.must(r.disk.RemoveAll(name))
			}
			r.must(r.open())
			r.wantRecords(13)
			if r.checkpoint(); len(doomed) == 0 || len(r.files(suffix)) != len(doomed) {
				r.Errorf("%d of %d %s files are back", len(r.files(suffix)), len(doomed), suffix)
			}
		})
	}
}

func TestADamagedIndexOnlySlowsReads(t *testing.T) {
	withRig(t, 1, func(r *rig) {
		r.fill(13)
		r.checkpoint()
		r.kill()
		r.edit("00000000000000000000.index", flip(28+14))
		r.must(r.open())
		if records, err := r.consume(false, 1); err != nil || len(records) != 13 || !strings.Contains(r.logged.String(), ".index") {
			r.Errorf("read %d records, then %v; logged %s", len(records), err, &r.logged)
		}
	})
}

func TestAFullDiskRefusesWritesAndStillLetsRecordsBeDeleted(t *testing.T) {
	withRig(t, 1, func(r *rig) {
		r.fill(13)
		r.fillDisk()
		_, err := r.tryWrite(batch.Anonymous, record("refused=1"))
		if !errors.Is(err, kerr.KafkaStorageError) || !strings.Contains(err.Error(), lastSegment) {
			r.Errorf("the write gave %v", err)
		}
		r.wantRecords(13)
		_, err = r.DeleteRecords(r.task, 10)
		if r.must(err); len(r.files(".log")) != 1 {
			r.Errorf("%d segments are left", len(r.files(".log")))
		}
		r.fault = nil
		r.fill(1)
		r.restart()
		r.wantRecords(4)
	})
}

func (r *rig) fillDisk() {
	r.fault = func(kind faultfs.Kind, _ string) error {
		if kind == faultfs.Write {
			return faultfs.ErrNoSpace
		}
		return nil
	}
}

func TestAFailedWriteDoesNotComeBackBetweenSegments(t *testing.T) {
	for seed := range uint64(40) {
		withRig(t, seed, func(r *rig) {
			r.fill(5)
			if seed%2 == 0 {
				r.checkpoint()
			}
			r.fillDisk()
			if _, err := r.tryWrite(batch.Anonymous, record("refused=1")); err == nil {
				r.Fatal("a full disk took a write")
			}
			if seed%2 == 0 { // begins the next segment, and dies before any sync
				_, _ = r.tryWrite(batch.Anonymous, record("refused="+strings.Repeat("x", 200)))
				r.restart()
			}
			r.fault = nil
			r.fill(1)
			r.stop(r.disk.PowerLoss(seed))
			r.must(r.open())
			r.wantRecords(6)
		})
	}
}

func TestACheckpointThatFindsNoRoomStillSyncsTheRecords(t *testing.T) {
	for seed := range uint64(5) {
		withRig(t, seed, func(r *rig) {
			r.config.Sync = false
			r.fill(13)
			r.fillDisk()
			if err := r.Checkpoint(r.task, r.task.Now()); !errors.Is(err, kerr.KafkaStorageError) {
				r.Errorf("the checkpoint gave %v", err)
			}
			r.stop(r.disk.PowerLoss(seed))
			r.must(r.open())
			r.wantRecords(13)
		})
	}
}

func TestAFailedSyncCountsEvenIfItsCallerHasGone(t *testing.T) {
	withRig(t, 1, func(r *rig) {
		r.config.Sync = false
		r.fill(2)
		caller := r.scope.Child()
		r.fault = func(kind faultfs.Kind, _ string) error {
			if kind != faultfs.Sync {
				return nil
			}
			r.fault = nil
			caller.Cancel()
			return faultfs.ErrIO
		}
		caller.Go("caller", func(task *sched.Task) { _, _ = r.DeleteRecords(task, 1) })
		caller.Join(r.task)
		if _, err := r.tryWrite(batch.Anonymous, record("a=1")); !errors.Is(err, kerr.KafkaStorageError) {
			r.Errorf("the next write gave %v", err)
		}
	})
}

func TestARegionOutlivesTheDeletionOfItsPartition(t *testing.T) {
	withRig(t, 1, func(r *rig) {
		r.fill(13)
		fetched, err := r.Read(partition.ReadRequest{MaxBytes: 1 << 20})
		r.must(err)
		r.must(r.Delete(r.task))
		data, err := fetched.AppendTo(nil)
		if r.must(err); batch.Batch(data).CheckHeader() != nil {
			r.Error("the region no longer holds its batches")
		}
		if fetched.Release(); len(r.files("")) > 0 || r.disk.OpenFiles() > 0 {
			r.Errorf("%d files are left, and %d open", len(r.files("")), r.disk.OpenFiles())
		}
		if _, err := r.tryWrite(batch.Anonymous, record("late=1")); !errors.Is(err, kerr.UnknownTopicOrPartition) {
			r.Errorf("a late write gave %v", err)
		}
	})
}
