package witness

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/event"
	"github.com/weirmq/weir/internal/kafka/wire"
	"github.com/weirmq/weir/internal/proxy/upstream"
)

// This file follows the protocols in which a heartbeat does everything: KIP-848's, and that of share groups.

// The epochs by which a heartbeat joins, leaves, and leaves as a static member that means to return.
const joinEpoch, leaveEpoch, leaveForNowEpoch = 0, -1, -2

// topicPartitions is some partitions of a topic that is named by its id.
type topicPartitions struct {
	id      [16]byte
	indexes []int32
}

// heartbeat is a request of either protocol.
type heartbeat struct {
	join
	epoch int32
	// owned is what the member says that it has, if hasOwned.
	owned     []topicPartitions
	hasOwned  bool
	sentAt    time.Time
	isPatient bool
}

// heartbeatAnswer is a response of either protocol.
type heartbeatAnswer struct {
	code          int16
	memberID      *string
	epoch         int32
	assignment    []topicPartitions
	hasAssignment bool
	interval      time.Duration
}

// patientSoftware names the clients that wait for a heartbeat's answer as long as for any other.
var patientSoftware = []string{"apache-kafka-java", "kgo"}

// limit shortens the hold on an answer. librdkafka, which goes by many names, gives an answer up after an interval.
// Kafka tells of an assignment only once, so that member would hold up its group until the rebalance timed out.
func (h *heartbeat) limit(t hold, answer *heartbeatAnswer) hold {
	if h.isPatient || answer.interval <= 0 {
		return t
	}
	return t.until(h.sentAt.Add(answer.interval * 3 / 4))
}

func (c *Connection) consumerHeartbeat(t hold, client event.Client, request *kmsg.ConsumerGroupHeartbeatRequest) Sequel {
	h := &heartbeat{epoch: request.MemberEpoch, hasOwned: request.Topics != nil, join: join{
		who: memberOf(client, request.Group, request.MemberID, request.InstanceID), protocol: event.ConsumerProtocol,
		topics: request.SubscribedTopicNames, pollInterval: wire.Duration(request.RebalanceTimeoutMillis),
	}}
	for _, topic := range request.Topics {
		h.owned = append(h.owned, topicPartitions{topic.TopicID, topic.Partitions})
	}
	end := c.beginHeartbeat(t, h)

	return then(t, func(t hold, response *kmsg.ConsumerGroupHeartbeatResponse) {
		if response == nil {
			end(t, nil)
			return
		}
		answer := &heartbeatAnswer{
			code: response.ErrorCode, memberID: response.MemberID, epoch: response.MemberEpoch,
			hasAssignment: response.Assignment != nil, interval: wire.Duration(response.HeartbeatIntervalMillis),
		}
		if answer.hasAssignment {
			for _, topic := range response.Assignment.Topics {
				answer.assignment = append(answer.assignment, topicPartitions{topic.TopicID, topic.Partitions})
			}
		}
		end(t, answer)
	})
}

func (c *Connection) shareHeartbeat(t hold, client event.Client, request *kmsg.ShareGroupHeartbeatRequest) Sequel {
	end := c.beginHeartbeat(t, &heartbeat{epoch: request.MemberEpoch, join: join{
		who: memberOf(client, request.GroupID, request.MemberID, nil), protocol: event.ShareProtocol, topics: request.SubscribedTopicNames,
	}})

	return then(t, func(t hold, response *kmsg.ShareGroupHeartbeatResponse) {
		if response == nil {
			end(t, nil)
			return
		}
		answer := &heartbeatAnswer{
			code: response.ErrorCode, memberID: response.MemberID, epoch: response.MemberEpoch,
			hasAssignment: response.Assignment != nil, interval: wire.Duration(response.HeartbeatIntervalMillis),
		}
		if answer.hasAssignment {
			for _, topic := range response.Assignment.TopicPartitions {
				answer.assignment = append(answer.assignment, topicPartitions{topic.TopicID, topic.Partitions})
			}
		}
		end(t, answer)
	})
}

// beginHeartbeat returns what takes the answer, or nil if none comes.
func (c *Connection) beginHeartbeat(t hold, h *heartbeat) (end func(hold, *heartbeatAnswer)) {
	if h.epoch == leaveEpoch || h.epoch == leaveForNowEpoch {
		endLeave := c.beginLeave(h.who.Group, func(g *group) *member { return g.members[h.who.MemberID] }, h.departure)
		return func(_ hold, answer *heartbeatAnswer) { endLeave(cmp.Or(answer, &heartbeatAnswer{code: noAnswer}).code) }
	}

	h.sentAt = t.Now()
	h.isPatient = c.isPatient
	h.isFresh = h.epoch == joinEpoch
	h.isNameless = h.who.MemberID == ""
	isJoin := h.isFresh || h.topics != nil
	if isJoin {
		c.beginJoin(t, &h.join)
	}
	return func(t hold, answer *heartbeatAnswer) {
		acceptedID := ""
		if answer != nil && answer.code == 0 {
			acceptedID = cmp.Or(wire.OrEmpty(answer.memberID), h.who.MemberID)
		}
		if isJoin {
			c.endJoin(&h.join, acceptedID, answer != nil)
		}
		switch {
		case acceptedID != "":
			c.heartbeatAccepted(h.limit(t, answer), h, answer)
		case answer != nil:
			c.refused(h.who, answer.code)
		}
	}
}

func (h *heartbeat) departure(m *member) event.MemberLeft {
	m.Client = h.who.Client
	left := event.Leaving(m.GroupMember, "", m.pollInterval)
	if h.epoch == leaveForNowEpoch {
		left.Reason = event.LeftForNow
	}
	return left
}

func (w *Witness) heartbeatAccepted(t hold, h *heartbeat, answer *heartbeatAnswer) {
	g, m := w.hear(t, h.who, h.protocol)
	if m == nil || !answer.hasAssignment && !h.hasOwned {
		return
	}
	assigned, isNamed := w.namePartitions(t, answer.assignment)
	owned, _ := w.namePartitions(t, h.owned)

	w.mu.Lock()
	if !isNamed {
		m.isResumed = true
		w.loseSight(g, event.CannotAsk, errNotMeasured)
	}
	if !answer.hasAssignment {
		assigned = m.assigned
	}
	// A member reads what it must give up until it says that it no longer has it.
	var revoking []event.Partition
	if h.protocol == event.ConsumerProtocol {
		revoking = m.revoking
		if h.hasOwned {
			revoking = among(revoking, owned, true)
		}
		revoking = among(slices.Concat(revoking, m.assigned), assigned, false)
	}
	isNews := h.isFresh || answer.epoch != m.generation || !slices.Equal(assigned, m.assigned) || !slices.Equal(revoking, m.revoking)
	w.mu.Unlock()

	if isNamed && isNews {
		w.assign(t, g, m, answer.epoch, assigned, revoking)
	}
}

// among returns those of some partitions that are among the others, or those that are not.
func among(some, others []event.Partition, areWanted bool) []event.Partition {
	isAmong := make(map[event.Partition]bool, len(others))
	for _, p := range others {
		isAmong[p] = true
	}
	return slices.DeleteFunc(slices.Clone(some), func(p event.Partition) bool { return isAmong[p] != areWanted })
}

// namePartitions sorts them, and tells whether it could name them all.
func (w *Witness) namePartitions(t hold, topics []topicPartitions) (partitions []event.Partition, areAllNamed bool) {
	areAllNamed = true
	for _, topic := range topics {
		if first := w.findLog(t, upstream.Ref{ID: topic.id}, 0); first != nil {
			partitions = event.AppendPartitions(partitions, first.Name.Topic, topic.indexes)
		} else {
			areAllNamed = false
		}
	}
	slices.SortFunc(partitions, func(a, b event.Partition) int {
		return cmp.Or(cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.Index, b.Index))
	})
	return partitions, areAllNamed
}

var errStreamsProtocol = errors.New("it uses the streams protocol")

func (w *Witness) streamsHeartbeat(t hold, request *kmsg.StreamsGroupHeartbeatRequest) Sequel {
	return ifAnswered(t, func(_ hold, response *kmsg.StreamsGroupHeartbeatResponse) {
		if response.ErrorCode != 0 {
			return
		}
		w.mu.Lock()
		defer w.mu.Unlock()
		if g := w.group(request.Group); g != nil {
			g.protocol = ""
			g.isConfirmed = true
			w.loseSight(g, event.UnknownProtocol, errStreamsProtocol)
		}
	})
}
