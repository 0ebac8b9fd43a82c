package broker

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/errcode"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/config"
	"github.com/weirmq/weir/internal/meta"
)

// maxPartitionsPerRequest is Kafka's bound on what one request may create.
const maxPartitionsPerRequest = 10_000

// What a client may do where no authorizer stands in its way, as sets of ACL operations.
const (
	sharedOperations = 1<<kmsg.ACLOperationCreate | 1<<kmsg.ACLOperationAlter | 1<<kmsg.ACLOperationDescribe |
		1<<kmsg.ACLOperationDescribeConfigs | 1<<kmsg.ACLOperationAlterConfigs
	topicOperations   = sharedOperations | 1<<kmsg.ACLOperationRead | 1<<kmsg.ACLOperationWrite | 1<<kmsg.ACLOperationDelete
	clusterOperations = sharedOperations | 1<<kmsg.ACLOperationClusterAction | 1<<kmsg.ACLOperationIdempotentWrite
)

// NewTopic is a topic for [Broker.EnsureTopics].
type NewTopic struct {
	Name string
	// Partitions is num.partitions if it is 0.
	Partitions int32
	Configs    config.Overrides
}

// EnsureTopics creates those of the topics that are missing, and returns the first refusal.
func (b *Broker) EnsureTopics(t *sched.Task, topics []NewTopic) error {
	given := make([]config.Overrides, len(topics)) // to those that were missing
	refusals := b.changeEach(t, len(topics), false, func(draft *meta.Draft, i int) error {
		topic := topics[i]
		if draft.Topic(topic.Name) != nil {
			return nil
		}
		if err := checkReplicationFactor(draft.Image, defaultReplicationFactor(draft.Image, topic.Name)); err != nil {
			return err
		}
		given[i] = topic.Configs
		partitions, configs := b.defaultLayout(draft.Values(), topic.Name)
		for name, text := range topic.Configs.All() {
			configs = configs.With(config.Topic, name, text)
		}
		_, err := draft.CreateTopic(topic.Name, meta.NewID(b.host), cmp.Or(topic.Partitions, partitions), configs)
		return err
	})
	deadline := b.electionDeadline(t)
	for i, err := range refusals {
		if err != nil {
			return fmt.Errorf("creating topic %.300q: %w", topics[i].Name, err)
		}
		b.awaitTopicLeaders(t, topics[i].Name, deadline)
		b.warnOfNoEffect(meta.Resource{Scope: config.Topic, Name: topics[i].Name}, config.Overrides{}, given[i])
	}
	return nil
}

// defaultLayout is what a new topic has unless it is given something else. A coordinator's needs compaction, whoever creates it.
func (b *Broker) defaultLayout(values config.Values, name string) (partitions int32, configs config.Overrides) {
	if c := b.coordinatorNamed(name); c != nil {
		return c.layout(values)
	}
	return int32(config.NumPartitions.Get(values)), config.Overrides{}
}

// changeEach makes count changes in one commit, and returns each one's refusal or nil.
func (b *Broker) changeEach(t *sched.Task, count int, validateOnly bool, change func(draft *meta.Draft, i int) error) []error {
	if count == 0 {
		return nil
	}
	refusals := make([]error, count)
	err := b.ChangeMetadata(t, func(draft *meta.Draft) error {
		for i := range refusals {
			refusals[i] = change(draft, i)
		}
		if validateOnly {
			draft.Discard()
		}
		return nil
	})
	for i := range refusals {
		refusals[i] = cmp.Or(err, refusals[i])
	}
	return refusals
}

// warnOfNoEffect logs those of a resource's changed settings that Weir ignores.
func (b *Broker) warnOfNoEffect(resource meta.Resource, before, after config.Overrides) {
	var names []string
	for name, text := range after.All() {
		if old, was := before.Lookup(name); (!was || old != text) && config.HasNoEffect(resource.Scope, name, text) {
			names = append(names, name)
		}
	}
	if len(names) > 0 {
		b.logger.Warn("these settings have no effect in Weir", resource.Scope.String(), resource.Name, "settings", names)
	}
}

// missingTopic is the answer for a name that no topic has.
func missingTopic(name string) error {
	if err := meta.CheckTopicName(name); err != nil {
		return err
	}
	return errcode.New(kerr.UnknownTopicOrPartition, "topic %s does not exist", name)
}

func checkReplicationFactor(image *meta.Image, factor int) error {
	if nodes := image.ActiveNodeCount(); factor > nodes {
		return errcode.New(kerr.InvalidReplicationFactor, "a replication factor of %d needs %d brokers, and this cluster has %d; use a factor of %[3]d", factor, factor, nodes)
	}
	return nil
}

// checkReplicas refuses a placement on no node, on one that cannot take replicas, or on one twice.
func (b *Broker) checkReplicas(image *meta.Image, replicas []int32) error {
	allowed := b.onlyNode
	if b.cluster != nil {
		allowed = nil
		for node := range image.ActiveNodes() {
			allowed = append(allowed, node.ID)
		}
	}
	once, _ := distinct(replicas, itself)
	if len(replicas) == 0 || len(once) < len(replicas) || slices.ContainsFunc(replicas, func(id int32) bool { return !slices.Contains(allowed, id) }) {
		return errcode.New(kerr.InvalidReplicaAssignment, "a partition cannot be placed on brokers %v; list one or more of %v, each once",
			replicas[:min(len(replicas), 10)], allowed)
	}
	return nil
}

// refuseInternal protects a coordinator's topic: its partition count decides where each group or transaction is kept.
func refuseInternal(image *meta.Image, name, change string) error {
	if meta.IsInternal(name) && image.Topic(name) != nil {
		return errcode.New(kerr.InvalidRequest, "%s holds a coordinator's state, and cannot be %s", name, change)
	}
	return nil
}

func rack(image *meta.Image) *string {
	if name := config.BrokerRack.Get(image.Values()); name != "" {
		return &name
	}
	return nil
}

// distinct returns the first item of each key, in order, and the keys that several items have.
func distinct[T any, K comparable](items []T, key func(T) K) (first []T, repeated map[K]bool) {
	repeated = make(map[K]bool, len(items))
	for _, item := range items {
		_, seen := repeated[key(item)]
		if !seen {
			first = append(first, item)
		}
		repeated[key(item)] = seen
	}
	return first, repeated
}

func itself[T any](item T) T { return item }
