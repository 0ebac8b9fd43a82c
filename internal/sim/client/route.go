package client

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/sim/rpc"
)

const noEpoch = -1

// leadership is a partition's leader, which has no address if there is none.
type leadership struct {
	address string
	epoch   int32
}

// standing is how a broker has treated the client.
type standing struct {
	unanswered int
	failedAt   time.Time
}

// Addresses lists the bootstrap addresses.
func (e Env) Addresses() []string { return strings.Split(e.Bootstrap, ",") }

// anyBroker picks, of those that have not failed lately, one with the fewest requests
// under way. Chance decides the rest, so a node that has lost touch with its cluster
// is not the only one to be asked.
func (b *base) anyBroker() string {
	known := slices.Compact(slices.Sorted(slices.Values(slices.AppendSeq(b.env.Addresses(), maps.Values(b.brokers))))) // unordered: sorted here
	if len(known) == 1 {
		return known[0]
	}
	first := b.scope.Host().Random() % uint64(len(known))
	// A failure counts until every other broker can have been tried, or two silent ones could be asked in turn for ever.
	forgiven := b.now().Add(-time.Duration(len(known)-1) * b.network.requestTimeout)
	lateFailure := func(address string) int64 { return int64(max(b.standings[address].failedAt.Sub(forgiven), 0)) }
	return slices.MinFunc(slices.Concat(known[first:], known[:first]), func(one, other string) int {
		return cmp.Or(cmp.Compare(lateFailure(one), lateFailure(other)), cmp.Compare(b.standings[one].unanswered, b.standings[other].unanswered))
	})
}

// awaitBroker counts a wait for a broker in its standing, from now until done is called.
func (b *base) awaitBroker(conn *rpc.Conn) (done func(error)) {
	count := func(by int, err error) {
		s := b.standings[conn.Address()]
		s.unanswered += by
		if errors.Is(err, rpc.ErrDisconnected) {
			s.failedAt = b.now()
		}
		b.standings[conn.Address()] = s
	}
	count(1, nil)
	return func(err error) { count(-1, err) }
}

// leadership has no address, and asks for fresh metadata, if the partition has no leader.
func (b *base) leadership(p Partition) leadership {
	b.watch(p.Topic)
	known := leadership{epoch: noEpoch}
	if leaders := b.topics[p.Topic].leaders; p.Index >= 0 && int(p.Index) < len(leaders) {
		known = leaders[p.Index]
	}
	b.stale = b.stale || known.address == ""
	return known
}

func (b *base) leader(p Partition) string { return b.leadership(p).address }

// learnTopic takes a topic's metadata, but for leaders older than those that the client knows.
func (b *base) learnTopic(name string, topic kmsg.MetadataResponseTopic, err error) {
	before, info := b.topics[name], topicInfo{id: topic.TopicID, leaders: make([]leadership, len(topic.Partitions)), err: err}
	for _, p := range topic.Partitions {
		if p.Partition < 0 || int(p.Partition) >= len(info.leaders) {
			continue
		}
		info.leaders[p.Partition] = leadership{b.brokers[p.Leader], p.LeaderEpoch}
		if before.id == info.id && int(p.Partition) < len(before.leaders) && before.leaders[p.Partition].epoch > p.LeaderEpoch {
			info.leaders[p.Partition] = before.leaders[p.Partition]
		}
		b.stale = b.stale || info.leaders[p.Partition].address == ""
	}
	b.topics[name] = info
}

// learnLeader takes the newer leader that a refusal may name (KIP-951).
func (b *base) learnLeader(p Partition, id, epoch int32) {
	leaders := b.topics[p.Topic].leaders
	if b.brokers[id] != "" && int(p.Index) < len(leaders) && epoch > leaders[p.Index].epoch {
		leaders[p.Index] = leadership{b.brokers[id], epoch}
	}
}
