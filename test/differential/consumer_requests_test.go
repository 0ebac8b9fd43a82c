package differential

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/test/differential/probe"
)

const (
	leaving            = -1
	leavingTemporarily = -2
)

type ownedPartitions = []kmsg.ConsumerGroupHeartbeatRequestTopic

// consumer is a member of a KIP-848 group. It asks for the range assignor, whose
// result follows from the members' ids alone.
type consumer struct {
	*probe.Client
	group    string
	id       string
	instance *string
	epoch    int32
	topics   []string
	assigned ownedPartitions
}

func newConsumer(s *session, group, name string, topics ...topic) *consumer {
	c := &consumer{Client: s.Connect(name), group: s.Name(group), id: name, topics: []string{}}
	for _, t := range topics {
		c.topics = append(c.topics, t.name)
	}
	return c
}

// quiet is a heartbeat that changes nothing.
func (c *consumer) quiet(epoch int32) *kmsg.ConsumerGroupHeartbeatRequest {
	return &kmsg.ConsumerGroupHeartbeatRequest{Group: c.group, MemberID: c.id, InstanceID: c.instance, MemberEpoch: epoch, RebalanceTimeoutMillis: -1}
}

func (c *consumer) joinRequest() *kmsg.ConsumerGroupHeartbeatRequest {
	request := c.quiet(0)
	request.RebalanceTimeoutMillis, request.SubscribedTopicNames = unhurriedMillis, c.topics
	request.ServerAssignor, request.Topics = new("range"), ownedPartitions{}
	return request
}

// owning is a heartbeat that reports the latest assignment as owned.
func (c *consumer) owning() *kmsg.ConsumerGroupHeartbeatRequest {
	request := c.quiet(c.epoch)
	request.Topics = append(ownedPartitions{}, c.assigned...)
	return request
}

func (c *consumer) send(request *kmsg.ConsumerGroupHeartbeatRequest, filters ...probe.Filter) {
	c.obey(c.Send(request, filters...))
}

func (c *consumer) obey(reply kmsg.Response) {
	response := reply.(*kmsg.ConsumerGroupHeartbeatResponse)
	if response.ErrorCode != 0 || response.MemberID == nil {
		return
	}
	c.id, c.epoch = *response.MemberID, response.MemberEpoch
	if response.Assignment != nil {
		c.assigned = nil
		for _, t := range response.Assignment.Topics {
			c.assigned = append(c.assigned, kmsg.ConsumerGroupHeartbeatRequestTopic{TopicID: t.TopicID, Partitions: t.Partitions})
		}
	}
}

func (c *consumer) partitionCount() (count int) {
	for _, t := range c.assigned {
		count += len(t.Partitions)
	}
	return count
}

func (c *consumer) commit(epoch int32, positions ...position) *kmsg.OffsetCommitRequest {
	request := commit(c.group, positions...)
	request.Generation, request.MemberID, request.InstanceID = epoch, c.id, c.instance
	return request
}

func (c *consumer) committed(epoch int32, partitions ...partition) *kmsg.OffsetFetchRequest {
	request := committed(c.group, partitions...)
	request.Groups[0].MemberID, request.Groups[0].MemberEpoch = &c.id, epoch
	return request
}

// reconcile gives the members the rounds that they need to revoke, release and take over.
func reconcile(consumers []*consumer, filters ...probe.Filter) {
	const rounds = 3
	for range rounds {
		for _, c := range consumers {
			c.send(c.owning(), filters...)
		}
	}
}

func describeConsumerGroups(groups ...string) *kmsg.ConsumerGroupDescribeRequest {
	return &kmsg.ConsumerGroupDescribeRequest{Groups: groups}
}
