package group

import (
	"github.com/weirmq/weir/internal/coord/group/record"
	"github.com/weirmq/weir/internal/kafka/wire"
)

const (
	// memberBytes is a member without its names, subscription and partitions: its entries in the group, and its timers.
	memberBytes = 1024
	// topicBytes and partitionBytes are what each adds to a member that the coordinator assigns for.
	topicBytes, partitionBytes = 64, 200
	// smallBytes is a subscription or an assignment that a member may change to even when memory is short.
	smallBytes = 2048
)

// sessionLedger has the memory of each member, and of each id that was given out, by the key of its session's timer.
//
// Under every protocol, a member has that timer from its arrival until it is gone, and across a conversion of its
// group. So an entry is written whenever the timer is set, and removed when that fires or is canceled.
type sessionLedger struct {
	bytesByKey map[string]int64
	totalBytes int64
}

func (l *sessionLedger) set(key string, bytes int) {
	if l.bytesByKey == nil {
		l.bytesByKey = map[string]int64{}
	}
	const copiesOfIDs = 3 // in the member, and in the keys of its timers
	charged := int64(memberBytes + copiesOfIDs*len(key) + bytes)
	l.totalBytes += charged - l.bytesByKey[key]
	l.bytesByKey[key] = charged
}

func (l *sessionLedger) remove(key string) {
	l.totalBytes -= l.bytesByKey[key]
	delete(l.bytesByKey, key)
}

// LiveBytes implements coord.Busy.
func (m *Machine) LiveBytes() int64 { return m.sessions.totalBytes }

// weigh notes what a member holds beside its id. The member's session timer must be set.
func (s *step) weigh(g group, memberID string, bytes int) {
	s.sessions.set(timerKey(sessionTimer, g.groupID(), memberID), bytes)
}

// checkGrowth refuses, when the members' memory is spent, to let a subscription or an assignment become large.
func (s *step) checkGrowth(formerBytes, bytes int) error {
	if bytes <= max(formerBytes, smallBytes) {
		return nil
	}
	return s.CheckLiveRoom()
}

func bytesOfSubscription(topics []string, texts ...*string) int {
	var bytes int
	for _, topic := range topics {
		bytes += topicBytes + len(topic)
	}
	for _, text := range texts {
		bytes += len(wire.OrEmpty(text))
	}
	return bytes
}

func (member *classicMember) bytes() int {
	return len(member.client.ID) + len(wire.OrEmpty(member.instanceID)) + sizeOf(member.protocols) + len(member.assignment)
}

func detailsBytes(details record.ConsumerMember) int {
	bytes := len(details.ClientID) + bytesOfSubscription(details.Topics, details.Regex, details.RackID, details.InstanceID)
	if details.Classic != nil {
		bytes += sizeOf(details.Classic.Protocols)
	}
	return bytes
}

func (member *consumerMember) bytes() int {
	return detailsBytes(member.details) + partitionBytes*max(len(member.target), len(member.assigned)+len(member.revoking))
}

func (member *shareMember) bytes() int {
	const sharedPartitionBytes = 48 // in its target and its assignment
	details := member.details
	return len(details.ClientID) + bytesOfSubscription(details.Topics, details.RackID) + sharedPartitionBytes*len(member.target)
}
