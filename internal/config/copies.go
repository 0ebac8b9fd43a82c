package config

import (
	"fmt"
	"slices"
	"strconv"
)

// The replicas of the internal topics.
var (
	OffsetsTopicReplicas      = internalReplicas("offsets.topic.replication.factor", "__consumer_offsets")
	TransactionsTopicReplicas = internalReplicas("transaction.state.log.replication.factor", "__transaction_state")
	ShareTopicReplicas        = internalReplicas("share.coordinator.state.topic.replication.factor", "__share_group_state")

	transactionsTopicMinISR = internalMinISR(intFrom(1), "transaction.state.log.min.isr", "__transaction_state")
	shareTopicMinISR        = internalMinISR(shortFrom(1), "share.coordinator.state.topic.min.isr", "__share_group_state")
)

func internalReplicas(name, topic string) Setting[int] {
	return brokerSetting(shortFrom(1), Definition{
		Name: name, Unset: true,
		Doc: "The replicas that `" + topic + "` is created with. Where it is not set, 3, or as many as there are nodes.",
	})
}

func internalMinISR(count kind[int], name, topic string) Setting[int] {
	return brokerSetting(count, Definition{
		Name: name, Unset: true,
		Doc: "A write to `" + topic + "` waits for a majority of its replicas. A value above that stops the start.",
	})
}

// CheckCopies refuses settings that ask for more copies than a cluster of that many nodes would make.
// default.replication.factor is not among them: as in Kafka, a topic that cannot have its replicas is not created.
func (v Values) CheckCopies(nodes int) error {
	counts := []Setting[int]{
		OffsetsTopicReplicas, TransactionsTopicReplicas, ShareTopicReplicas, transactionsTopicMinISR, shareTopicMinISR, MinInsyncReplicas,
	}
	for _, setting := range counts {
		if copies := setting.Get(v); copies > nodes {
			return fmt.Errorf("%s asks for %d copies, and the number of nodes is %d; lower it, or list the nodes as --peers ID@HOST:PORT,... on each",
				setting.Name(), copies, nodes)
		}
	}
	for _, topic := range []struct{ replicas, minISR Setting[int] }{
		{TransactionsTopicReplicas, transactionsTopicMinISR},
		{ShareTopicReplicas, shareTopicMinISR},
	} {
		const usualReplicas = 3
		replicas := min(nodes, usualReplicas)
		if topic.replicas.IsSet(v) {
			replicas = topic.replicas.Get(v)
		}
		if majority := replicas/2 + 1; topic.minISR.Get(v) > majority {
			return fmt.Errorf("%s is %d, and a write waits for a majority of the topic's replicas, which is %d of %d; lower it, or raise %s",
				topic.minISR.Name(), topic.minISR.Get(v), majority, replicas, topic.replicas.Name())
		}
	}
	return nil
}

// FillReplicationDefaults gives the replication factors that nothing sets the value that applies, which goes by the number of nodes.
func FillReplicationDefaults(settings []Description, factor int) {
	names := []string{DefaultReplicationFactor.Name(), OffsetsTopicReplicas.Name(), TransactionsTopicReplicas.Name(), ShareTopicReplicas.Name()}
	value := strconv.Itoa(factor)
	for i, setting := range settings {
		if setting.Source == SourceDefault && slices.Contains(names, setting.Name) {
			settings[i].Value = &value
			settings[i].Synonyms = []Synonym{{setting.Name, &value, SourceDefault}}
		}
	}
}
