package client

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/sched"
)

const (
	consumerProtocolType    = "consumer"
	consumerProtocolVersion = 3
)

var errOvertaken = errors.New("the membership changed during the rebalance")

// join makes one attempt at JoinGroup and SyncGroup. After a failure, Poll starts
// the next.
func (m *classicMember) join(t *sched.Task) {
	err := m.joinAndSync(t)
	if err == nil || m.state == departed {
		return
	}
	switch {
	case errors.Is(err, kerr.UnknownMemberID):
		m.forget(false, "the group has dropped it")
	case errors.Is(err, kerr.IllegalGeneration):
		m.forget(true, "the group has moved to a later generation")
	case !isAny(err, kerr.RebalanceInProgress, errOvertaken):
		m.failed(t, err)
	}
	if m.state != departed {
		m.state = unjoined
	}
}

func (m *classicMember) joinAndSync(t *sched.Task) error {
	joined, err := m.requestJoin(t)
	if errors.Is(err, kerr.MemberIDRequired) {
		m.id = joined.MemberID
		joined, err = m.requestJoin(t)
	}
	// The Java client reads this response only inside poll.
	if err = cmp.Or(m.await(t, sched.Forever, func() bool { return m.polling || m.state != joining }), err); err != nil {
		return err
	} else if m.state != joining {
		return errOvertaken
	}
	m.state = syncing
	m.id = joined.MemberID
	m.generation = joined.Generation
	m.nextHeartbeat = m.now().Add(m.config.heartbeatInterval)

	as := m.current()
	request := &kmsg.SyncGroupRequest{
		Group: as.Group, Generation: as.Generation, MemberID: as.MemberID, InstanceID: optional(as.InstanceID),
		ProtocolType: new(consumerProtocolType), Protocol: joined.Protocol,
	}
	if joined.LeaderID == m.id {
		request.GroupAssignment, err = m.lead(t, joined)
		if err != nil {
			return err
		}
	}
	response, err := askCoordinator(&m.base, t, groupKey(as.Group), request, func(r *kmsg.SyncGroupResponse) error { return kerr.ErrorForCode(r.ErrorCode) })
	if err != nil {
		return err
	} else if m.state != syncing || as != m.current() {
		return errOvertaken
	}
	var assignment kmsg.ConsumerMemberAssignment
	if err := assignment.ReadFrom(response.MemberAssignment); err != nil && len(response.MemberAssignment) > 0 {
		return fmt.Errorf("decoding the assignment: %w", err)
	}
	m.state = synced
	m.rejoinReason = ""
	m.assignment = nil
	for _, topic := range assignment.Topics {
		m.assignment = appendPartitions(m.assignment, topic.Topic, topic.Partitions)
	}
	slices.SortFunc(m.assignment, comparePartitions)
	return nil
}

func (m *classicMember) requestJoin(t *sched.Task) (*kmsg.JoinGroupResponse, error) {
	subscription := kmsg.ConsumerMemberMetadata{Version: consumerProtocolVersion, Topics: m.joinedTopics, Generation: m.generation}
	for topic, indexes := range indexesByTopic(m.owned()) {
		subscription.OwnedPartitions = append(subscription.OwnedPartitions, kmsg.ConsumerMemberMetadataOwnedPartition{Topic: topic, Partitions: indexes})
	}
	request := &kmsg.JoinGroupRequest{
		Group: m.config.group, MemberID: m.id, InstanceID: optional(m.config.instanceID), ProtocolType: consumerProtocolType,
		SessionTimeoutMillis: toMillis(m.config.sessionTimeout), RebalanceTimeoutMillis: toMillis(m.config.maxPollInterval),
		Reason: optional(m.rejoinReason),
	}
	for _, s := range m.config.strategies {
		request.Protocols = append(request.Protocols, kmsg.JoinGroupRequestProtocol{Name: s.name, Metadata: subscription.AppendTo(nil)})
	}
	return askCoordinator(&m.base, t, groupKey(m.config.group), request, func(r *kmsg.JoinGroupResponse) error { return kerr.ErrorForCode(r.ErrorCode) })
}

// lead plans the assignment from the metadata that the leader has, which may be
// as old as metadata.max.age.ms.
func (m *classicMember) lead(t *sched.Task, joined *kmsg.JoinGroupResponse) ([]kmsg.SyncGroupRequestGroupAssignment, error) {
	sizes := map[string]int{}
	subscribers := make([]subscriber, len(joined.Members))
	for i, member := range joined.Members {
		subscribers[i] = subscriber{id: member.MemberID, instanceID: *cmp.Or(member.InstanceID, new(""))}
		if err := subscribers[i].ReadFrom(member.ProtocolMetadata); err != nil {
			return nil, fmt.Errorf("decoding the subscription of %s: %w", member.MemberID, err)
		}
		for _, topic := range subscribers[i].Topics {
			sizes[topic] = 0
		}
	}
	topics := slices.Sorted(maps.Keys(sizes))
	m.watch(topics...)
	unknown := func(topic string) bool { return m.topics[topic].leaders == nil }
	if err := m.await(t, sched.Forever, func() bool { return !slices.ContainsFunc(topics, unknown) }); err != nil {
		return nil, err
	}
	for _, topic := range topics {
		sizes[topic] = len(m.topics[topic].leaders)
	}
	m.plannedSizes = sizes
	chosen, known := findStrategy(*cmp.Or(joined.Protocol, new("")))
	if !known {
		return nil, kerr.InconsistentGroupProtocol
	} else if joined.SkipAssignment {
		return nil, nil
	}
	return chosen.plan(sizes, subscribers), nil
}

func (m *classicMember) planIsStale() bool {
	for topic, size := range m.plannedSizes { // unordered: any one decides
		if len(m.topics[topic].leaders) != size {
			return true
		}
	}
	return false
}
