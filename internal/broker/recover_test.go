package broker_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/sys"
	"github.com/weirmq/weir/internal/host/faultfs"
	"github.com/weirmq/weir/internal/host/simhost"
	"github.com/weirmq/weir/internal/sim/node"
)

func (r *dataRig) partitionDirs() int {
	dirs, err := r.node.Disk.Files().List("topics")
	r.ok(err)
	return len(dirs)
}

func TestAStartFinishesADeletionAndKeepsWhatItDoesNotKnow(t *testing.T) {
	withData(t, node.Options{}, func(r *dataRig) {
		r.write(0, "old")
		r.node.Disk.Hook = func(kind faultfs.Kind, _ string) error {
			if kind == faultfs.Remove {
				return faultfs.ErrIO
			}
			return nil
		}
		r.do(&kmsg.DeleteTopicsRequest{Topics: []kmsg.DeleteTopicsRequestTopic{{Topic: new("t")}}})
		r.create("t", 1, nil)
		r.write(0, "new")
		r.node.Disk.Hook = nil
		r.ok(r.node.Disk.Files().MkdirAll("topics/restored-0.00112233445566778899aabbccddeeff"))
		before := r.partitionDirs()
		r.restart()
		if r.wantFetch(fetchFrom(0), "0[0,1)=new"); before != 3 || r.partitionDirs() != 2 {
			r.Errorf("%d directories became %d, want 3 and 2", before, r.partitionDirs())
		}
	})
}

func TestPartitionsWithoutMetadataAreRefused(t *testing.T) {
	withData(t, node.Options{}, func(r *dataRig) {
		r.write(0, "a")
		r.ok(r.node.Stop(r.task))
		r.ok(r.node.Disk.Files().RemoveAll("metadata"))
		r.ok(r.node.Disk.Files().RemoveAll("inventory")) // which would name the loss first
		if err := r.node.Start(r.task); err == nil || !strings.Contains(err.Error(), "holds no metadata") || r.partitionDirs() != 1 {
			r.Errorf("the start gave %v, and left %d directories", err, r.partitionDirs())
		}
	})
}

func TestNoProducerIDIsGivenTwice(t *testing.T) {
	withData(t, node.Options{NoFsync: true}, func(r *dataRig) {
		given := map[int64]bool{}
		for range 3 {
			for range 2 {
				given[r.do(kmsg.NewPtrInitProducerIDRequest()).(*kmsg.InitProducerIDResponse).ProducerID] = true
			}
			r.node.PowerOff()
			r.restart()
		}
		if len(given) != 6 {
			r.Errorf("six producers got the ids %v", given)
		}
	})
}

func TestAChangeThatWasStoredJustBeforeAFailedOneTakesEffect(t *testing.T) {
	for seed := range uint64(20) {
		withDataIn(t, simhost.Jittery(seed), node.Options{}, func(r *dataRig) {
			r.write(0, "old")
			writes := 0
			r.node.Disk.Hook = func(kind faultfs.Kind, path string) error {
				if kind == faultfs.Write && strings.HasPrefix(path, "metadata/0") {
					if writes++; writes == 2 {
						return faultfs.ErrNoSpace
					}
				}
				return nil
			}
			deletion := &kmsg.DeleteTopicsRequest{TopicNames: []string{"t"}}
			creation := &kmsg.CreateTopicsRequest{Topics: []kmsg.CreateTopicsRequestTopic{newTopic("other", 1, 1)}}
			first, second := r.dial(), r.dial()
			first.send(frameOf(1, 3, deletion))
			second.send(frameOf(1, 4, creation))
			first.expect(1)
			second.expect(1)
			r.ok(r.task.Sleep(time.Minute))
			first.send(frameOf(2, 3, deletion), frameOf(3, 4, creation))
			first.expect(2)
			first.expect(3)

			r.create("t", 1, nil)
			r.write(0, "new")
			r.wantFetch(fetchFrom(0), "0[0,1)=new")
			if r.node.Broker.Partitions("other") == nil {
				r.Errorf("seed %d: a topic has no partitions", seed)
			}
			r.restart()
			r.wantFetch(fetchFrom(0), "0[0,1)=new")
		})
	}
}

func TestANodeStartsOnAFullDiskSoThatRoomCanBeMade(t *testing.T) {
	var log strings.Builder
	withData(t, node.Options{Log: &log}, func(r *dataRig) {
		r.write(0, "a", "b")
		r.node.Disk.Hook = func(kind faultfs.Kind, _ string) error {
			if kind == faultfs.Write {
				return faultfs.ErrNoSpace
			}
			return nil
		}
		if err := r.node.Stop(r.task); err == nil || !strings.Contains(err.Error(), "no space") {
			r.Errorf("the stop gave %v", err)
		}
		r.restart()
		r.wantFetch(fetchFrom(0), "0[0,2)=ab")
		r.deleteBefore(0, 2)
		r.node.Disk.Hook = nil
		r.write(0, "c")
		r.create("later", 1, nil)
		r.restart()
		if r.wantFetch(fetchFrom(2), "0[2,3)=c"); !strings.Contains(log.String(), "make room on the disk") {
			r.Errorf("the log is %s", &log)
		}
	})
}

func TestTheLogsWithMostToScanGetACheckpointOnceAllTogetherPassTheBound(t *testing.T) {
	const segmentBytes = 1 << 10 // which makes the bound 64 KiB
	withData(t, node.Options{NoFsync: true, SegmentBytes: segmentBytes}, func(r *dataRig) {
		write := func(partition int32, kibibytes int) {
			r.write(partition, slices.Repeat([]string{strings.Repeat("k", 200)}, kibibytes*segmentBytes/270)...)
			r.ok(r.task.Sleep(time.Second))
		}
		checkpointed := func() (names string) {
			dirs, err := r.node.Disk.Files().List("topics")
			r.ok(err)
			for _, dir := range dirs {
				if _, err := sys.ReadFile(r.node.Disk.Files(), "topics/"+dir.Name+"/checkpoint"); err == nil {
					names += dir.Name[:4]
				}
			}
			return names
		}
		write(0, 2)
		if write(1, 45); checkpointed() != "" {
			r.Errorf("below the bound, %s have checkpoints", checkpointed())
		}
		if write(2, 30); checkpointed() != "t-1." {
			r.Errorf("past the bound, %q have checkpoints", checkpointed())
		}
	})
}
