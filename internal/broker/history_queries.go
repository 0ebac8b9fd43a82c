package broker

import (
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weirmq/weir/internal/audit/history"
	"github.com/weirmq/weir/internal/base/batch"
	"github.com/weirmq/weir/internal/base/errcode"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/security/acl"
	"github.com/weirmq/weir/internal/storage/partition"
)

// nodeHistory is one node's part of a history.Report.
type nodeHistory struct {
	Answer history.Answer
	Off    bool
}

var queryHistory = declareCall("history.query", func(b *Broker, t *sched.Task, _ int32, query history.Query) (nodeHistory, error) {
	if b.history == nil {
		return nodeHistory{Off: true}, nil
	}
	answer, err := b.history.Query(t, query)
	return nodeHistory{Answer: answer}, err
})

var searchKey = declareLeadersCall("history.search", repeatable,
	func(_ *Broker, _ *sched.Task, search history.KeySearch, p *partition.Partition) (awaited[history.Matches], error) {
		return func(t *sched.Task) (history.Matches, error) {
			return search.Run(func(visit func(batch.Batch) error) error { return p.Scan(t, search.From, visit) })
		}, nil
	})

// mayTrace requires Read on the topic. Whether a search finds a key is as secret as the records are.
func (b *Broker) mayTrace(caller Caller, topicID [16]byte) error {
	if b.history == nil {
		return ErrAuditOff
	}
	topic := b.Image().TopicByID(topicID)
	if topic == nil {
		return errcode.New(kerr.UnknownTopicOrPartition, "the topic has been deleted")
	}
	return b.Require(caller, "trace", acl.Read, acl.Topic(topic.Name))
}

// History asks every node what it saw. The report has all groups, whichever the caller may describe.
// It has the deliveries that the audit has reported, which are all of them after a call of Audit.
func (b *Broker) History(t *sched.Task, caller Caller, query history.Query) (history.Report, error) {
	if err := b.mayTrace(caller, query.TopicID); err != nil {
		return history.Report{}, err
	}
	nodes := []int32{b.nodeID}
	for _, node := range b.Image().Nodes() {
		if b.cluster != nil && node.ID != b.nodeID {
			nodes = append(nodes, node.ID)
		}
	}
	parts := make([]nodeHistory, len(nodes))
	failures := make([]error, len(nodes))
	sched.FanOut(t, queryHistory.name, len(nodes), len(nodes), func(t *sched.Task, i int) {
		parts[i], failures[i] = queryHistory.call(b, t, nodes[i], query)
	})
	var report history.Report
	for i, node := range nodes {
		switch {
		case errcode.Of(failures[i]) == kerr.BrokerNotAvailable.Code:
			report.Silent = append(report.Silent, history.SilentNode{Node: node, Reason: "is down"})
		case failures[i] != nil:
			report.Silent = append(report.Silent, history.SilentNode{Node: node, Reason: "does not answer (" + failures[i].Error() + ")"})
		case parts[i].Off:
			report.Silent = append(report.Silent, history.SilentNode{Node: node, Reason: "has its audit off"})
		default:
			parts[i].Answer.Node = node
			report.Answers = append(report.Answers, parts[i].Answer)
		}
	}
	return report, t.Err()
}

// SearchKey runs a search where its partition is led, so that no records cross the network.
func (b *Broker) SearchKey(t *sched.Task, caller Caller, search history.KeySearch) (history.Matches, error) {
	if err := b.mayTrace(caller, search.TopicID); err != nil {
		return history.Matches{}, err
	}
	return searchKey.hastily().askOne(b, t, search, partitionID{search.TopicID, search.Partition})
}
