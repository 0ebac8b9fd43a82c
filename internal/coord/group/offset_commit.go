package group

import (
	"unicode/utf16"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/batch"
	"github.com/weirmq/weir/internal/base/errcode"
	"github.com/weirmq/weir/internal/base/event"
	"github.com/weirmq/weir/internal/config"
	"github.com/weirmq/weir/internal/coord"
	"github.com/weirmq/weir/internal/coord/group/assignor"
	"github.com/weirmq/weir/internal/coord/group/record"
	"github.com/weirmq/weir/internal/kafka/wire"
	"github.com/weirmq/weir/internal/meta"
)

// offsetKeeper is a type of group that has committed offsets.
type offsetKeeper interface {
	group
	// admitCommit checks who is committing, and for which partitions.
	admitCommit(s *step, c *commit, partitions []assignor.Partition) error
	admitFetch(memberID *string, epoch int32) error
	admitOffsetDelete() error
	// subscribes reports whether a member reads the topic, or may do for all that is known.
	subscribes(topic string) bool
	// retainedSince returns the time in milliseconds from which an offset's retention
	// counts, or false if nothing expires in the group's present state.
	retainedSince(offset *record.Offset) (int64, bool)
}

// Versions from which OffsetCommit and OffsetFetch change.
const (
	memberEpochsVersion = 9
	topicIDsVersion     = 10
)

// maxCommitBytes bounds the records of one commit. Each repeats the group's id, so they can be far larger than the request.
const maxCommitBytes = 16 << 20

// commit is an OffsetCommit or a TxnOffsetCommit.
type commit struct {
	client     event.Client
	group      string
	memberID   string
	instanceID *string
	generation int32
	producerID int64
	// knowsEpochs is set if the client understands the errors of KIP-848.
	knowsEpochs     bool
	expiresAtMillis int64
	rows            []commitRow
}

type commitRow struct {
	topic       *meta.Topic // nil if it does not exist
	byID        bool
	partition   int32
	offset      int64
	leaderEpoch int32
	metadata    string
	code        *int16 // in the response
}

func (c *commit) transactional() bool { return c.producerID != batch.NoProducerID }

// anonymous reports whether the client claims no membership at all.
func (c *commit) anonymous() bool { return c.generation < 0 && c.memberID == "" && c.instanceID == nil }

// Commit stores a group's offsets.
func (m *Machine) Commit(op *coord.Op, client event.Client, req *kmsg.OffsetCommitRequest) *kmsg.OffsetCommitResponse {
	s := m.begin(op)
	c := &commit{
		client: client, group: req.Group, memberID: req.MemberID, instanceID: req.InstanceID, generation: req.Generation,
		producerID: batch.NoProducerID, knowsEpochs: req.Version >= memberEpochsVersion,
	}
	if req.RetentionTimeMillis != -1 {
		// The bounds keep a huge retention from wrapping round, and a negative one from meaning none.
		const maxRetentionMillis = 1 << 60
		c.expiresAtMillis = max(1, op.Now.UnixMilli()+min(req.RetentionTimeMillis, maxRetentionMillis))
	}
	resp := RefuseCommit(req, nil)
	for i, t := range req.Topics {
		byID := req.Version >= topicIDsVersion
		topic := s.findTopic(byID, t.Topic, t.TopicID)
		for j, p := range t.Partitions {
			c.rows = append(c.rows, commitRow{topic, byID, p.Partition, p.Offset, p.LeaderEpoch, wire.OrEmpty(p.Metadata), &resp.Topics[i].Partitions[j].ErrorCode})
		}
	}
	s.commit(c)
	return resp
}

// RefuseCommit answers every partition of req with err.
func RefuseCommit(req *kmsg.OffsetCommitRequest, err error) *kmsg.OffsetCommitResponse {
	resp := &kmsg.OffsetCommitResponse{Version: req.Version}
	for _, t := range req.Topics {
		topic := kmsg.OffsetCommitResponseTopic{Topic: t.Topic, TopicID: t.TopicID}
		for _, p := range t.Partitions {
			topic.Partitions = append(topic.Partitions, kmsg.OffsetCommitResponseTopicPartition{Partition: p.Partition, ErrorCode: errcode.Of(err)})
		}
		resp.Topics = append(resp.Topics, topic)
	}
	return resp
}

// CommitInTransaction stores offsets that take effect when the producer's transaction
// commits. The caller has made op part of that transaction, with Op.InTransaction.
func (m *Machine) CommitInTransaction(op *coord.Op, client event.Client, req *kmsg.TxnOffsetCommitRequest) *kmsg.TxnOffsetCommitResponse {
	if req.Group == "" {
		return RefuseCommitInTransaction(req, kerr.InvalidGroupID)
	}
	s := m.begin(op)
	c := &commit{
		client: client, group: req.Group, memberID: req.MemberID, instanceID: req.InstanceID, generation: req.Generation,
		producerID: req.ProducerID,
	}
	resp := RefuseCommitInTransaction(req, nil)
	for i, t := range req.Topics {
		topic := s.image.Topic(t.Topic)
		for j, p := range t.Partitions {
			c.rows = append(c.rows, commitRow{topic, false, p.Partition, p.Offset, p.LeaderEpoch, wire.OrEmpty(p.Metadata), &resp.Topics[i].Partitions[j].ErrorCode})
		}
	}
	s.commit(c)
	return resp
}

// RefuseCommitInTransaction answers every partition of req with err.
func RefuseCommitInTransaction(req *kmsg.TxnOffsetCommitRequest, err error) *kmsg.TxnOffsetCommitResponse {
	resp := &kmsg.TxnOffsetCommitResponse{Version: req.Version}
	for _, t := range req.Topics {
		topic := kmsg.TxnOffsetCommitResponseTopic{Topic: t.Topic}
		for _, p := range t.Partitions {
			topic.Partitions = append(topic.Partitions, kmsg.TxnOffsetCommitResponseTopicPartition{Partition: p.Partition, ErrorCode: errcode.Of(err)})
		}
		resp.Topics = append(resp.Topics, topic)
	}
	return resp
}

func (s *step) findTopic(byID bool, name string, id [16]byte) *meta.Topic {
	if byID {
		return s.image.TopicByID(id)
	}
	return s.image.Topic(name)
}

func hasPartition(topic *meta.Topic, index int32) bool {
	return topic != nil && index >= 0 && index < topic.Partitions
}

func (s *step) commit(c *commit) {
	var rows []commitRow
	var partitions []assignor.Partition
	const fixedRowBytes = 64
	size := 0
	for _, row := range c.rows {
		switch {
		case row.topic == nil && row.byID:
			*row.code = kerr.UnknownTopicID.Code
		case !hasPartition(row.topic, row.partition):
			*row.code = kerr.UnknownTopicOrPartition.Code
		default:
			rows = append(rows, row)
			partitions = append(partitions, assignor.Partition{Topic: row.topic.ID, Index: row.partition})
			size += fixedRowBytes + len(c.group) + len(row.topic.Name) + min(len(row.metadata), record.MaxStringBytes)
		}
	}
	if len(rows) == 0 {
		return
	}
	refusal := errcode.Of(s.admitCommit(c, partitions))
	if refusal == 0 && size > maxCommitBytes {
		refusal = kerr.InvalidCommitOffsetSize.Code
	}
	member := event.GroupMember{Client: c.client, Group: c.group, MemberID: c.memberID, InstanceID: wire.OrEmpty(c.instanceID)}
	for _, row := range rows {
		key := offsetKey{c.group, event.Partition{Topic: row.topic.Name, Index: row.partition}}
		*row.code = refusal
		if refusal == 0 && s.metadataTooLong(row.metadata) {
			*row.code = kerr.OffsetMetadataTooLarge.Code
		}
		slot := s.offsets.get(key)
		if *row.code == 0 && slot == nil {
			*row.code = errcode.Of(s.CheckRoom())
		}
		if *row.code != 0 {
			s.Emit(event.CommitRefused{GroupMember: member, Partition: key.partition, Offset: row.offset, ErrorCode: *row.code})
			continue
		}
		s.Emit(event.Committed{
			GroupMember: member, Partition: key.partition, Generation: c.generation,
			Offset: row.offset, Previous: slot.position(row.topic), ProducerID: c.producerID,
		})
		offset := record.Offset{
			Offset: row.offset, LeaderEpoch: max(row.leaderEpoch, -1), Metadata: row.metadata, TopicID: row.topic.ID,
			CommittedAtMillis: s.Now.UnixMilli(), ExpiresAtMillis: c.expiresAtMillis,
		}
		s.Write(key.record().Encode(), offset.Encode())
	}
}

func (s *step) admitCommit(c *commit, partitions []assignor.Partition) error {
	switch g := s.group(c.group).(type) {
	case offsetKeeper:
		return g.admitCommit(s, c, partitions)
	case nil:
		if c.generation < 0 {
			return s.admitNewGroup(c.group)
		}
		if !c.knowsEpochs {
			return kerr.IllegalGeneration
		}
	}
	return kerr.GroupIDNotFound
}

// metadataTooLong counts as Kafka does, in UTF-16 units.
func (s *step) metadataTooLong(metadata string) bool {
	limit := config.OffsetMetadataMaxBytes.Get(s.settings())
	return len(metadata) > record.MaxStringBytes || len(metadata) > limit && len(utf16.Encode([]rune(metadata))) > limit
}
