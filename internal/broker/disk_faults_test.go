package broker_test

import (
	"fmt"
	"path"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/batch"
	"github.com/weirmq/weir/internal/host/faultfs"
	"github.com/weirmq/weir/internal/host/simhost"
	"github.com/weirmq/weir/internal/sim/node"
)

// diskFault begins at one operation, and either fails only that or all for a while.
type diskFault struct {
	cause error
	lasts time.Duration
}

var diskFaults = []diskFault{
	{faultfs.ErrIO, 0},
	{faultfs.ErrPagesLost, 3 * time.Second},
	{faultfs.ErrNoSpace, 3 * time.Second},
}

// faultScript does a little of everything that writes, repeating each step until it is acknowledged.
type faultScript struct {
	*dataRig
	acknowledged map[string]map[int64]string // by topic: the key at each offset
	committed    int64
	start        int64 // of "t"
}

// TestADiskFaultAtEachWriteAndSync fails the nth operation that changes the disk, for every
// n. The same process must finish the script, and a power cut then must lose none of it.
func TestADiskFaultAtEachWriteAndSync(t *testing.T) {
	stride := 1
	if testing.Short() {
		stride = 13
	}
	sites := map[string]bool{}
	for n, reached := 1, true; reached && !t.Failed(); n += stride {
		for _, fault := range diskFaults {
			site := runWithDiskFault(t, n, fault)
			sites[site], reached = true, site != ""
		}
	}
	for _, site := range []string{
		"write .log", "sync .log", "write .index", "sync .index", "write .journal", "sync .journal", "rename .journal", "create .start",
		"sync .tmp", "rename checkpoint", "syncdir journal", "syncdir topics", "syncdir metadata", "sync synced", "remove .log",
	} {
		if !sites[site] && !testing.Short() && !t.Failed() {
			t.Errorf("the script never came to %q", site)
		}
	}
}

func runWithDiskFault(t *testing.T, n int, fault diskFault) (site string) {
	var log strings.Builder
	options := node.Options{SegmentBytes: 300, Log: &log, Settings: map[string]string{
		"offsets.topic.num.partitions": "1", "log.index.interval.bytes": "50",
		"log.cleaner.backoff.ms": "2000", "log.flush.offset.checkpoint.interval.ms": "3000",
	}}
	var where string
	defer func() {
		if t.Failed() {
			t.Logf("with %v for %v from operation %d, %s:\n%s", fault.cause, fault.lasts, n, where, &log)
		}
	}()
	withDataIn(t, simhost.Jittery(1), options, func(r *dataRig) {
		var until time.Time
		countdown := n
		r.node.Disk.Hook = func(kind faultfs.Kind, name string) error {
			if !kind.Mutates() {
				return nil
			}
			if countdown--; countdown == 0 {
				until, where = r.task.Now().Add(fault.lasts), fmt.Sprint(kind, " ", name)
				site = fmt.Sprint(kind, " ", name[max(strings.LastIndexByte(name, '.'), len(name)-len(path.Base(name))):])
			}
			if countdown == 0 || r.task.Now().Before(until) {
				return fault.cause
			}
			return nil
		}
		s := &faultScript{dataRig: r, acknowledged: map[string]map[int64]string{"t": {}, "compacted": {}}}
		s.run()
		r.node.Disk.Hook = nil
		r.ok(r.task.Sleep(time.Second + time.Second/2))
		s.check()
		r.node.PowerOff()
		r.restart()
		s.check()
		r.ok(r.node.Stop(r.task))
	})
	return site
}

func (s *faultScript) run() {
	s.createTopic("compacted", "compact")
	s.createTopic("doomed", "delete")
	for i := range 14 {
		s.produce("t", fmt.Sprint("key", i))
		s.produce("compacted", fmt.Sprint("key", i))
		if i%5 == 0 {
			s.commitOffset(int64(i + 1))
		}
		if i == 8 {
			s.produce("doomed", "key")
			s.deleteRecords(5)
			s.persist("deleting a topic", func() int16 {
				return s.do(&kmsg.DeleteTopicsRequest{Topics: []kmsg.DeleteTopicsRequestTopic{{Topic: new("doomed")}}}).(*kmsg.DeleteTopicsResponse).Topics[0].ErrorCode
			}, kerr.UnknownTopicOrPartition)
			s.ok(s.task.Sleep(3 * time.Second))
		}
	}
}

// persist repeats a request until it succeeds, or shows that an earlier attempt did.
func (s *faultScript) persist(what string, attempt func() int16, alreadyDone *kerr.Error) {
	for deadline := s.task.Now().Add(time.Minute); ; s.ok(s.task.Sleep(500 * time.Millisecond)) {
		code := attempt()
		if code == 0 || alreadyDone != nil && code == alreadyDone.Code {
			return
		}
		if !kerr.IsRetriable(kerr.ErrorForCode(code)) || s.task.Now().After(deadline) {
			s.Fatalf("%s: %v", what, kerr.ErrorForCode(code))
		}
	}
}

func (s *faultScript) createTopic(name, policy string) {
	topic := newTopic(name, 1, 1)
	topic.Configs = []kmsg.CreateTopicsRequestTopicConfig{{Name: "cleanup.policy", Value: &policy}}
	s.persist("creating a topic", func() int16 {
		return s.do(&kmsg.CreateTopicsRequest{Topics: []kmsg.CreateTopicsRequestTopic{topic}}).(*kmsg.CreateTopicsResponse).Topics[0].ErrorCode
	}, kerr.TopicAlreadyExists)
}

func (s *faultScript) produce(topic, key string) {
	s.persist("writing", func() int16 {
		part := s.do(s.produceRequest(topic, 0, -1, key)).(*kmsg.ProduceResponse).Topics[0].Partitions[0]
		if keys := s.acknowledged[topic]; part.ErrorCode == 0 && keys != nil {
			keys[part.BaseOffset] = key
		}
		return part.ErrorCode
	}, nil)
}

func (s *faultScript) commitOffset(offset int64) {
	s.persist("finding the coordinator", func() int16 {
		return s.do(&kmsg.FindCoordinatorRequest{CoordinatorKeys: []string{"g"}}).(*kmsg.FindCoordinatorResponse).Coordinators[0].ErrorCode
	}, nil)
	request := &kmsg.OffsetCommitRequest{Group: "g", Generation: -1, Topics: []kmsg.OffsetCommitRequestTopic{{
		Topic: "t", TopicID: s.node.Broker.Image().Topic("t").ID, Partitions: []kmsg.OffsetCommitRequestTopicPartition{{Offset: offset}},
	}}}
	s.persist("committing", func() int16 { return s.do(request).(*kmsg.OffsetCommitResponse).Topics[0].Partitions[0].ErrorCode }, nil)
	s.committed = offset
}

func (s *faultScript) deleteRecords(before int64) {
	request := &kmsg.DeleteRecordsRequest{Topics: []kmsg.DeleteRecordsRequestTopic{{Topic: "t", Partitions: []kmsg.DeleteRecordsRequestTopicPartition{{Offset: before}}}}}
	s.persist("deleting records", func() int16 { return s.do(request).(*kmsg.DeleteRecordsResponse).Topics[0].Partitions[0].ErrorCode }, nil)
	s.start = before
}

func (s *faultScript) check() {
	if s.node.Broker.Partitions("doomed") != nil || s.node.Broker.Partitions("t")[0].Bounds().Start != s.start {
		s.Fatal("a deletion was undone")
	}
	for topic, keys := range s.acknowledged {
		p, found := s.node.Broker.Partitions(topic)[0], map[int64]string{}
		s.ok(p.Scan(s.task, 0, func(b batch.Batch) error {
			return b.Each(func(record *batch.Record) bool { found[record.Offset] = string(record.Key); return true })
		}))
		for offset, key := range keys {
			if offset >= p.Bounds().Start && found[offset] != key {
				s.Fatalf("offset %d of %s holds %q, and %q was acknowledged there", offset, topic, found[offset], key)
			}
		}
	}
	s.persist("fetching the commit", func() int16 {
		group := s.do(&kmsg.OffsetFetchRequest{Groups: []kmsg.OffsetFetchRequestGroup{{Group: "g", MemberEpoch: -1}}}).(*kmsg.OffsetFetchResponse).Groups[0]
		if group.ErrorCode == 0 && (len(group.Topics) == 0 || group.Topics[0].Partitions[0].Offset != s.committed) {
			s.Fatalf("the group has %+v, and %d was acknowledged", group.Topics, s.committed)
		}
		return group.ErrorCode
	}, nil)
}
