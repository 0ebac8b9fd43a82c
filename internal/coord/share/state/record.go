package state

import (
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kbin"

	"github.com/weirmq/weir/internal/coord/share/window"
)

// Records are Kafka's ShareSnapshotKey and ShareSnapshotValue, so that its formatter
// can read the topic.
const (
	snapshotType    = 0
	snapshotVersion = 0
)

// Unresolved is the start offset of a partition that the group has not fetched from.
const Unresolved = -1

// Key names one partition in one group.
type Key struct {
	Group     string
	TopicID   [16]byte
	Partition int32
}

func groupPrefix(group string) []byte {
	return kbin.AppendString(kbin.AppendInt16(nil, snapshotType), group)
}

func (k Key) encode() []byte {
	return kbin.AppendInt32(kbin.AppendUuid(groupPrefix(k.Group), k.TopicID), k.Partition)
}

func decodeKey(data []byte) (Key, error) {
	in := kbin.Reader{Src: data}
	if recordType := in.Int16(); recordType != snapshotType {
		return Key{}, fmt.Errorf("record type %d is unknown to this version of Weir", recordType)
	}
	key := Key{Group: in.String(), TopicID: in.Uuid(), Partition: in.Int32()}
	if !in.Ok() {
		return Key{}, errors.New("the key is cut short")
	}
	return key, nil
}

// Snapshot is all that is stored for a key. Its ranges are never changed in place.
type Snapshot struct {
	// StateEpoch names the one claimant that may write, and Version orders its writes.
	// Version is 0 while the start is only an administrator's wish, which may lie past the log.
	StateEpoch, Version int32
	LeaderEpoch         int32
	Start               int64
	Ranges              []window.Stored

	createdAtMillis, writtenAtMillis int64
}

// Finished counts the offsets above the start that need no more work.
func (s *Snapshot) Finished() int64 {
	var count int64
	for _, r := range s.Ranges {
		if r.State.Final() {
			count += r.Last - r.First + 1
		}
	}
	return count
}

// cutAt forgets the offsets from end onwards.
func (s *Snapshot) cutAt(end int64) {
	var kept []window.Stored
	for _, r := range s.Ranges {
		r.Last = min(r.Last, end-1)
		if r.First <= r.Last {
			kept = append(kept, r)
		}
	}
	s.Start, s.Ranges = min(s.Start, end), kept
}

// Lag is how many offsets below the high watermark are unfinished, or -1 if unknown.
func (s *Snapshot) Lag(highWatermark int64) int64 {
	if s.Start == Unresolved {
		return -1
	}
	return max(0, highWatermark-s.Start-s.Finished())
}

func (s *Snapshot) encode() []byte {
	const fixedBytes, rangeBytes = 50, 20
	out := kbin.AppendInt16(make([]byte, 0, fixedBytes+rangeBytes*len(s.Ranges)), snapshotVersion)
	out = kbin.AppendInt32(out, s.Version)
	out = kbin.AppendInt32(out, s.StateEpoch)
	out = kbin.AppendInt32(out, s.LeaderEpoch)
	out = kbin.AppendInt64(out, s.Start)
	out = kbin.AppendInt64(out, s.createdAtMillis)
	out = kbin.AppendInt64(out, s.writtenAtMillis)
	out = kbin.AppendCompactArrayLen(out, len(s.Ranges))
	for _, r := range s.Ranges {
		out = kbin.AppendInt64(kbin.AppendInt64(out, r.First), r.Last)
		out = kbin.AppendInt16(kbin.AppendInt8(out, int8(r.State)), r.Deliveries)
		out = append(out, 0)
	}
	// The count is derived, and written only for other readers.
	const tags, finishedTag, finishedBytes = 1, 0, 4
	return kbin.AppendInt32(append(out, tags, finishedTag, finishedBytes), int32(s.Finished()))
}

func decodeSnapshot(data []byte) (Snapshot, error) {
	in := kbin.Reader{Src: data}
	if version := in.Int16(); version != snapshotVersion {
		return Snapshot{}, fmt.Errorf("the value has version %d, which this version of Weir cannot read", version)
	}
	s := Snapshot{
		Version: in.Int32(), StateEpoch: in.Int32(), LeaderEpoch: in.Int32(), Start: in.Int64(),
		createdAtMillis: in.Int64(), writtenAtMillis: in.Int64(),
	}
	next := s.Start
	for count := in.CompactArrayLen(); count > 0; count-- {
		r := window.Stored{First: in.Int64(), Last: in.Int64(), State: window.State(in.Int8()), Deliveries: in.Int16()}
		for tags := in.Uvarint(); tags > 0 && in.Ok(); tags-- {
			in.Uvarint()
			in.Span(int(in.Uvarint()))
		}
		if !in.Ok() {
			break
		}
		if r.First < next || r.Last < r.First || r.State < window.Available || r.State > window.Archived || r.State == window.Acquired {
			return Snapshot{}, fmt.Errorf("offsets %d to %d in state %d cannot follow offset %d", r.First, r.Last, int8(r.State), next-1)
		}
		s.Ranges, next = append(s.Ranges, r), r.Last+1
	}
	if !in.Ok() {
		return Snapshot{}, errors.New("the value is cut short")
	}
	return s, nil
}
