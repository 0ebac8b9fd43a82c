package client

import (
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/sched"
)

// consumerMember speaks KIP-848. Heartbeats bring a target assignment, Poll moves
// to it, and the next heartbeat reports that it has.
type consumerMember struct {
	epochMember
	consumer *Consumer

	sentTopics []string
	// unreported is set when the owned partitions have changed.
	unreported bool
	// unanswered is set when the target has changed. Even one that the member
	// already matches must be reported, as the coordinator may be waiting for it.
	unanswered bool
	// lost is set once a membership has ended.
	lost bool
}

func newConsumerMember(c *Consumer) *consumerMember {
	m := &consumerMember{consumer: c}
	m.epochMember = epochMember{
		client: &c.base, timer: &c.pollTimer, group: c.config.group, static: c.config.instanceID != "",
		exchange: m.heartbeat, changed: func() { m.lost = m.lost || !m.active },
	}
	m.start()
	return m
}

// metadata keeps the last epoch of a member that was fenced, as one with no
// identity could commit for any partition.
func (m *consumerMember) metadata() GroupMetadata {
	return GroupMetadata{Group: m.group, Generation: m.epoch, MemberID: m.id, InstanceID: m.consumer.config.instanceID}
}

func (m *consumerMember) committer() (GroupMetadata, error) {
	if !m.active || m.epoch == joinEpoch {
		return GroupMetadata{}, ErrCommitFailed
	}
	return m.metadata(), nil
}

func (m *consumerMember) commitRefused(GroupMetadata, error) {}

func (m *consumerMember) poll(t *sched.Task) (settled bool, err error) {
	c := m.consumer
	if !m.active {
		c.rebalance(t, Lost, c.owned())
		if m.failure != nil {
			return false, m.failure
		} else if m.beating { // its farewell is still on the way
			return false, nil
		} else if m.lost {
			m.join("it is no longer a member")
		} else {
			m.join("it has subscribed")
		}
	}
	if m.epoch != joinEpoch && !slices.Equal(m.sentTopics, c.subscription) {
		m.beatNow()
	}
	if target := m.resolvedTarget(); !slices.Equal(target, c.owned()) {
		m.reconcile(t, target)
	} else if m.unanswered {
		m.report()
	}
	return m.active, nil
}

func (m *consumerMember) reconcile(t *sched.Task, target []Partition) {
	c := m.consumer
	c.commitBeforeRebalance(t)
	if m.active {
		c.rebalance(t, Revoked, without(c.owned(), target))
	}
	if !m.active {
		c.rebalance(t, Lost, c.owned())
		return
	}
	c.restartAutoCommit()
	c.rebalance(t, Assigned, without(target, c.owned()))
	m.report()
}

func (m *consumerMember) report() {
	m.unreported, m.unanswered = true, false
	m.beatNow()
	m.client.progress++ // the target may have moved on meanwhile
}

func (m *consumerMember) leave(t *sched.Task) {
	change := Revoked
	if !m.active {
		change = Lost
	}
	m.consumer.rebalance(t, change, m.consumer.owned())
	m.end(t)
}

func (m *consumerMember) heartbeat(t *sched.Task, epoch int32, full bool) (beatReply, error) {
	c := m.consumer
	request := kmsg.NewPtrConsumerGroupHeartbeatRequest()
	request.Group = m.group
	request.MemberID = m.id
	request.MemberEpoch = epoch
	request.InstanceID = optional(c.config.instanceID)
	if full {
		request.RebalanceTimeoutMillis, request.ServerAssignor = toMillis(c.config.maxPollInterval), optional(c.config.remoteAssignor)
	}
	if full || epoch > 0 && !slices.Equal(m.sentTopics, c.subscription) {
		request.SubscribedTopicNames, m.sentTopics = c.subscription, c.subscription
	}
	if full || epoch > 0 && m.unreported {
		request.Topics, m.unreported = []kmsg.ConsumerGroupHeartbeatRequestTopic{}, false
		for name, indexes := range indexesByTopic(c.owned()) {
			request.Topics = append(request.Topics, kmsg.ConsumerGroupHeartbeatRequestTopic{TopicID: c.topics[name].id, Partitions: indexes})
		}
	}
	response, err := askCoordinator(&c.base, t, groupKey(m.group), request,
		func(r *kmsg.ConsumerGroupHeartbeatResponse) error { return refusal(r.ErrorCode, r.ErrorMessage) })
	if err != nil {
		return beatReply{}, err
	}
	reply := beatReply{epoch: response.MemberEpoch, interval: time.Duration(response.HeartbeatIntervalMillis) * time.Millisecond}
	if response.Assignment != nil {
		reply.assignment = []topicPartitions{}
		for _, topic := range response.Assignment.Topics {
			reply.assignment = append(reply.assignment, topicPartitions{topic.TopicID, topic.Partitions})
		}
		m.unanswered = m.unanswered || !slices.EqualFunc(reply.assignment, m.target, func(a, b topicPartitions) bool {
			return a.id == b.id && slices.Equal(a.indexes, b.indexes)
		})
	}
	return reply, nil
}
