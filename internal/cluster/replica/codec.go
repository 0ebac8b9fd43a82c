package replica

import (
	"errors"

	"github.com/twmb/franz-go/pkg/kbin"
	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/weirmq/weir/internal/base/batch"
)

// The first byte of a message between nodes.
const (
	raftMessage      = 'r'
	claimMessage     = 'c'
	departureMessage = 'd'
	soundnessMessage = 's'
)

// The first byte of an entry's data. Raft's own entries have none, or another type.
const (
	batchEntry     = 'b'
	trimEntry      = 't' // the log's new start
	pointerEntry   = 's' // only in the journal: a staged batch
	placementEntry = 'p' // the version of the placement that the group moves toward
)

var errMalformed = errors.New("it is malformed")

// batchOf returns the batch that an entry holds, or nil.
func batchOf(e *pb.Entry) batch.Batch {
	if e.GetType() != pb.EntryNormal || len(e.Data) <= batch.HeaderBytes || e.Data[0] != batchEntry {
		return nil
	}
	return e.Data[1:]
}

func appendKey(out []byte, key Key) []byte {
	return kbin.AppendInt32(kbin.AppendUuid(out, key.Topic), key.Index)
}

func readKey(in *kbin.Reader) Key { return Key{in.Uuid(), in.Int32()} }

func appendNumbers(out []byte, numbers ...uint64) []byte {
	for _, number := range numbers {
		out = kbin.AppendInt64(out, int64(number))
	}
	return out
}

func readNumber(in *kbin.Reader) uint64 { return uint64(in.Int64()) }

func readNumbers(in *kbin.Reader) []uint64 {
	var numbers []uint64
	for range in.ArrayLen() {
		numbers = append(numbers, readNumber(in))
	}
	return numbers
}

// appendEntries ends head with a description of each entry, and follows it with their
// data, which is not copied. Protocol buffers would copy it.
func appendEntries(head []byte, entries []*pb.Entry) [][]byte {
	runs := make([][]byte, 1, 1+len(entries))
	head = kbin.AppendArrayLen(head, len(entries))
	for _, e := range entries {
		head = appendNumbers(head, e.GetIndex(), e.GetTerm())
		head = append(head, byte(e.GetType()))
		head = kbin.AppendInt32(head, int32(len(e.Data)))
		if len(e.Data) > 0 {
			runs = append(runs, e.Data)
		}
	}
	runs[0] = head
	return runs
}

// readEntries returns entries whose data is part of in's bytes.
func readEntries(in *kbin.Reader) ([]*pb.Entry, error) {
	var entries []*pb.Entry
	var sizes []int
	for range in.ArrayLen() {
		e := &pb.Entry{Index: new(readNumber(in)), Term: new(readNumber(in)), Type: pb.EntryType(in.Int8()).Enum()}
		isConsecutive := len(entries) == 0 || e.GetIndex() == entries[len(entries)-1].GetIndex()+1
		if !in.Ok() || !isConsecutive {
			return nil, errMalformed
		}
		entries = append(entries, e)
		sizes = append(sizes, int(in.Int32()))
	}
	for i, e := range entries {
		if sizes[i] != 0 {
			e.Data = in.Span(sizes[i])
		}
	}
	if !in.Ok() || len(in.Src) > 0 {
		return nil, errMalformed
	}
	return entries, nil
}

func encodeMessage(key Key, m *pb.Message) [][]byte {
	const usualBytes = 128
	head := append(make([]byte, 0, usualBytes), raftMessage)
	head = appendKey(head, key)
	head = append(head, byte(m.GetType()))
	head = appendNumbers(head, m.GetTo(), m.GetFrom(), m.GetTerm(), m.GetLogTerm(), m.GetIndex(), m.GetCommit(), m.GetRejectHint())
	head = kbin.AppendBool(head, m.GetReject())
	head = kbin.AppendBytes(head, m.Context)
	head = kbin.AppendBytes(head, m.GetSnapshot().GetData())
	return appendEntries(head, m.Entries)
}

func decodeMessage(message []byte) (Key, *pb.Message, error) {
	in := &kbin.Reader{Src: message}
	in.Int8() // raftMessage
	key := readKey(in)
	kind := pb.MessageType(in.Int8())
	fields := new([7]uint64) // one allocation for all that the message points to
	for i := range fields {
		fields[i] = readNumber(in)
	}
	m := &pb.Message{
		Type: &kind, To: &fields[0], From: &fields[1], Term: &fields[2], LogTerm: &fields[3], Index: &fields[4], Commit: &fields[5], RejectHint: &fields[6],
		Reject: new(in.Bool()), Context: in.Bytes(),
	}
	encodedSnapshot := in.Bytes()
	if kind == pb.MsgSnap {
		s, err := decodeSnapshot(encodedSnapshot)
		if err != nil {
			return key, nil, err
		}
		m.Snapshot = s.toRaft()
	}
	var err error
	m.Entries, err = readEntries(in)
	return key, m, err
}
