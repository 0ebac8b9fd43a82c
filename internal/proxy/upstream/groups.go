package upstream

import (
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/event"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/kafka/wire"
)

// ErrNotOfConsumers is the answer for a classic group of some other kind, such as Kafka Connect's.
var ErrNotOfConsumers = errors.New("the group's members are not consumers")

// Coordinator answers questions about one group.
type Coordinator struct {
	cluster *Cluster
	broker  int32
	group   string
}

// Member is a member of a group, as its coordinator describes it.
type Member struct {
	ID, InstanceID, ClientID string
	// IsSettled is unset during a classic group's rebalance, when Partitions is not known.
	IsSettled  bool
	Partitions []event.Partition
}

// CoordinatorOf asks where a group is. That could create the cluster's topic of offsets, so a client must have asked first.
func (c *Cluster) CoordinatorOf(t *sched.Task, group string) (Coordinator, error) {
	request := &kmsg.FindCoordinatorRequest{Version: 4, CoordinatorKey: group, CoordinatorKeys: []string{group}}
	response, err := Ask[*kmsg.FindCoordinatorResponse](t, c.client, c.timeout, AnyBroker, request)
	if err != nil {
		return Coordinator{}, err
	}
	broker, code := response.NodeID, response.ErrorCode
	if len(response.Coordinators) > 0 {
		broker, code = response.Coordinators[0].NodeID, response.Coordinators[0].ErrorCode
	}
	return Coordinator{c, broker, group}, refusal(code, "the group", group)
}

func (c Coordinator) refusal(code int16) error { return refusal(code, "the group", c.group) }

func (c Coordinator) errNoRow() error {
	return fmt.Errorf("broker %d said nothing of the group %.300q", c.broker, c.group)
}

// Members lists those of a group that was last seen to speak a protocol. A group that does not exist has none.
func (c Coordinator) Members(t *sched.Task, protocol event.GroupProtocol) (members []Member, err error) {
	// A group may change between the two protocols for consumers, and a classic member may be in either.
	attempts := []func(*sched.Task) ([]Member, error){c.classicMembers, c.consumerMembers}
	switch protocol {
	case event.ConsumerProtocol:
		attempts = []func(*sched.Task) ([]Member, error){c.consumerMembers, c.classicMembers}
	case event.ShareProtocol:
		attempts = []func(*sched.Task) ([]Member, error){c.shareMembers}
	}
	for _, describe := range attempts {
		members, err = describe(t)
		if !errors.Is(err, kerr.GroupIDNotFound) && !errors.Is(err, kerr.UnsupportedVersion) {
			return members, err
		}
	}
	return nil, nil
}

func (c Coordinator) classicMembers(t *sched.Task) (members []Member, err error) {
	response, err := Ask[*kmsg.DescribeGroupsResponse](t, c.cluster.client, c.cluster.timeout, c.broker, &kmsg.DescribeGroupsRequest{Version: 5, Groups: []string{c.group}})
	if err != nil {
		return nil, err
	}
	if len(response.Groups) != 1 {
		return nil, c.errNoRow()
	}
	group := response.Groups[0]
	if group.ErrorCode == 0 && group.State == "Dead" {
		return nil, kerr.GroupIDNotFound
	}
	if len(group.Members) > 0 && group.ProtocolType != wire.ConsumerProtocolType {
		return nil, ErrNotOfConsumers
	}
	for _, m := range group.Members {
		partitions, isReadable := wire.AssignedPartitions(m.MemberAssignment)
		members = append(members, Member{m.MemberID, wire.OrEmpty(m.InstanceID), m.ClientID, isReadable && group.State == "Stable", partitions})
	}
	return members, c.refusal(group.ErrorCode)
}

func (c Coordinator) consumerMembers(t *sched.Task) (members []Member, err error) {
	response, err := Ask[*kmsg.ConsumerGroupDescribeResponse](t, c.cluster.client, c.cluster.timeout, c.broker, &kmsg.ConsumerGroupDescribeRequest{Groups: []string{c.group}})
	if err != nil {
		return nil, err
	}
	if len(response.Groups) != 1 {
		return nil, c.errNoRow()
	}
	for _, m := range response.Groups[0].Members {
		member := Member{ID: m.MemberID, InstanceID: wire.OrEmpty(m.InstanceID), ClientID: m.ClientID, IsSettled: true}
		for _, topic := range m.Assignment.TopicPartitions {
			member.Partitions = event.AppendPartitions(member.Partitions, topic.Topic, topic.Partitions)
		}
		members = append(members, member)
	}
	return members, c.refusal(response.Groups[0].ErrorCode)
}

func (c Coordinator) shareMembers(t *sched.Task) (members []Member, err error) {
	response, err := Ask[*kmsg.ShareGroupDescribeResponse](t, c.cluster.client, c.cluster.timeout, c.broker, &kmsg.ShareGroupDescribeRequest{GroupIDs: []string{c.group}})
	if err != nil {
		return nil, err
	}
	if len(response.Groups) != 1 {
		return nil, c.errNoRow()
	}
	for _, m := range response.Groups[0].Members {
		member := Member{ID: m.MemberID, ClientID: m.ClientID, IsSettled: true}
		for _, topic := range m.Assignment.TopicPartitions {
			member.Partitions = event.AppendPartitions(member.Partitions, topic.Topic, topic.Partitions)
		}
		members = append(members, member)
	}
	return members, c.refusal(response.Groups[0].ErrorCode)
}

// Position is a group's offset in a partition, or -1.
type Position struct {
	event.Partition
	Offset int64
	// IsUnstable is set if a transaction holds a later offset. Offset is then not known.
	IsUnstable bool
	// Finished is, for a share group, at least how many offsets from Offset on need no more work.
	Finished int64
}

// indexesOf lists the partitions of a topic, which has none if it is not known.
func (c *Cluster) indexesOf(name string) (indexes []int32) {
	for index := range (Logs{Cluster: c}).Partitions(name) {
		indexes = append(indexes, index)
	}
	return indexes
}

// Commits gives the group's position in every known partition of some topics. With requireStable, it marks those that a transaction may be changing.
func (c Coordinator) Commits(t *sched.Task, topics []string, requireStable bool) (positions []Position, err error) {
	request := &kmsg.OffsetFetchRequest{Version: 7, Group: c.group, RequireStable: requireStable}
	for _, name := range topics {
		if indexes := c.cluster.indexesOf(name); len(indexes) > 0 {
			request.Topics = append(request.Topics, kmsg.OffsetFetchRequestTopic{Topic: name, Partitions: indexes})
		}
	}
	if len(request.Topics) == 0 {
		return nil, nil
	}
	response, err := Ask[*kmsg.OffsetFetchResponse](t, c.cluster.client, c.cluster.timeout, c.broker, request)
	if err != nil {
		return nil, err
	}
	for _, topic := range response.Topics {
		for _, row := range topic.Partitions {
			isUnstable := row.ErrorCode == kerr.UnstableOffsetCommit.Code
			if row.ErrorCode != 0 && !isUnstable && !isUnknown(row.ErrorCode) {
				return nil, refusal(row.ErrorCode, "the group's offsets in the topic", topic.Topic)
			}
			positions = append(positions, Position{Partition: event.Partition{Topic: topic.Topic, Index: row.Partition}, Offset: max(row.Offset, -1), IsUnstable: isUnstable})
		}
	}
	return positions, c.refusal(response.ErrorCode)
}

// ShareStarts gives a share group's start offset in every known partition of some topics.
//
// The answer has a lag, which is counted from a high watermark that it leaves out. One from before the question is no higher,
// so Finished is exact if the log has just been measured and has not grown, and is otherwise too low.
func (c Coordinator) ShareStarts(t *sched.Task, topics []string) (positions []Position, err error) {
	highWatermarks := map[event.Partition]int64{}
	for _, name := range topics {
		if topic := c.cluster.Topic(Ref{Name: name}); topic != nil {
			for _, log := range topic.Logs {
				highWatermarks[log.Name] = log.highWatermark.Load()
			}
		}
	}
	asked := kmsg.DescribeShareGroupOffsetsRequestGroup{GroupID: c.group}
	for _, name := range topics {
		if indexes := c.cluster.indexesOf(name); len(indexes) > 0 {
			asked.Topics = append(asked.Topics, kmsg.DescribeShareGroupOffsetsRequestGroupTopic{Topic: name, Partitions: indexes})
		}
	}
	if len(asked.Topics) == 0 {
		return nil, nil
	}
	request := &kmsg.DescribeShareGroupOffsetsRequest{Groups: []kmsg.DescribeShareGroupOffsetsRequestGroup{asked}}
	response, err := Ask[*kmsg.DescribeShareGroupOffsetsResponse](t, c.cluster.client, c.cluster.timeout, c.broker, request)
	if err != nil {
		return nil, err
	}
	if len(response.Groups) != 1 {
		return nil, c.errNoRow()
	}
	for _, topic := range response.Groups[0].Topics {
		for _, row := range topic.Partitions {
			if row.ErrorCode != 0 && !isUnknown(row.ErrorCode) {
				return nil, refusal(row.ErrorCode, "the share group's offsets in the topic", topic.Topic)
			}
			p := Position{Partition: event.Partition{Topic: topic.Topic, Index: row.Partition}, Offset: max(row.StartOffset, -1)}
			if row.ErrorCode == 0 && row.StartOffset >= 0 && row.Lag >= 0 {
				p.Finished = max(highWatermarks[p.Partition]-row.StartOffset-row.Lag, 0)
			}
			positions = append(positions, p)
		}
	}
	return positions, c.refusal(response.Groups[0].ErrorCode)
}
