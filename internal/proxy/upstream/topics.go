package upstream

import (
	"crypto/sha256"
	"errors"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/event"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/meta"
)

const (
	// metadataLag is how far one broker's metadata may be behind another's.
	metadataLag = 5 * time.Second
	// missPatience is how long a topic that could not be found is not asked for again.
	missPatience = 10 * time.Second
	maxMisses    = 10_000
	// firstWithTopicIDs is a version of Metadata.
	firstWithTopicIDs = 10
)

// Cluster is the topics that a proxy knows of. It is safe for concurrent use.
//
// It learns from the Metadata that clients are sent, and from its own. Brokers may disagree for a moment, so
// news only ever moves forward: a topic never loses partitions, and one that was deleted does not come back.
type Cluster struct {
	client    Client
	timeout   time.Duration
	onDeleted func(topic string)
	table     atomic.Pointer[table]

	mu        sched.Mutex // orders the changes of table, and guards the rest
	deletedAt map[[16]byte]time.Time
	missedAt  map[Ref]time.Time
}

// table never changes once it is in use, so that reading it takes no lock.
type table struct {
	byName map[string]*Topic
	byID   map[[16]byte]*Topic
}

// Topic never changes. One with more partitions takes its place, and keeps its logs.
type Topic struct {
	Name string
	ID   [16]byte
	Logs []*Log

	idText    string
	learnedAt time.Time
}

// Ref is a topic as a request names it: by its name or, if that is empty, by its id.
type Ref struct {
	Name string
	ID   [16]byte
}

// NewCluster knows nothing yet. onDeleted is told of each topic that has gone, under no lock.
func NewCluster(host sched.Host, client Client, timeout time.Duration, onDeleted func(topic string)) *Cluster {
	c := &Cluster{
		client: newSparing(host, ReadOnly{client}), timeout: timeout, onDeleted: onDeleted,
		deletedAt: map[[16]byte]time.Time{}, missedAt: map[Ref]time.Time{},
	}
	c.mu.Init(host, sched.RankLeaf)
	c.table.Store(&table{byName: map[string]*Topic{}, byID: map[[16]byte]*Topic{}})
	return c
}

// Timeout is how long a broker has to answer.
func (c *Cluster) Timeout() time.Duration { return c.timeout }

// IDOf makes up an id from the name if the cluster has none for its topics, as before Kafka 2.8.
func IDOf(topic *kmsg.MetadataResponseTopic) [16]byte {
	if topic.TopicID != [16]byte{} || topic.Topic == nil {
		return topic.TopicID
	}
	sum := sha256.Sum256([]byte(*topic.Topic))
	return [16]byte(sum[:16])
}

// Topic returns nil for one that is not known.
func (c *Cluster) Topic(ref Ref) *Topic {
	if ref.Name != "" {
		return c.table.Load().byName[ref.Name]
	}
	return c.table.Load().byID[ref.ID]
}

// TopicName is empty for an id that is not known.
func (c *Cluster) TopicName(id [16]byte) string {
	if topic := c.Topic(Ref{ID: id}); topic != nil {
		return topic.Name
	}
	return ""
}

// Log returns nil if the topic, which may be nil, has no such partition.
func (topic *Topic) Log(index int32) *Log {
	if topic == nil || index < 0 || int(index) >= len(topic.Logs) {
		return nil
	}
	return topic.Logs[index]
}

// Find returns a partition's log, and asks the cluster about one that is not known. It returns nil if that does not help.
func (c *Cluster) Find(t *sched.Task, ref Ref, index int32) *Log {
	if log := c.Topic(ref).Log(index); log != nil || ref.Name != "" && meta.CheckTopicName(ref.Name) != nil || !c.mayAskFor(t.Now(), ref) {
		return log
	}
	_, _ = c.describe(t, []Ref{ref}) // a group that needs the topic finds out why at its inspection
	log := c.Topic(ref).Log(index)
	if log == nil {
		c.noteMiss(t.Now(), ref)
	}
	return log
}

func (c *Cluster) mayAskFor(now time.Time, ref Ref) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return now.Sub(c.missedAt[ref]) >= missPatience
}

func (c *Cluster) noteMiss(now time.Time, ref Ref) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.missedAt) == maxMisses {
		clear(c.missedAt)
	}
	c.missedAt[ref] = now
}

// Brokers asks which there are.
func (c *Cluster) Brokers(t *sched.Task) ([]kmsg.MetadataResponseBroker, error) {
	response, err := c.describe(t, []Ref{})
	if err != nil {
		return nil, err
	}
	return response.Brokers, nil
}

// Refresh learns every topic that the login may describe, and which have gone.
func (c *Cluster) Refresh(t *sched.Task) error {
	missing := maps.Clone(c.table.Load().byName)
	response, err := c.describe(t, nil)
	if err != nil {
		return err
	}
	for _, topic := range response.Topics {
		if topic.Topic != nil {
			delete(missing, *topic.Topic)
		}
	}
	if len(missing) > 0 { // only a request by name tells those that are gone from those that are forbidden
		_, err = c.describe(t, refsTo(slices.Sorted(maps.Keys(missing))))
	}
	return err
}

func refsTo(names []string) []Ref {
	refs := make([]Ref, len(names))
	for i, name := range names {
		refs[i].Name = name
	}
	return refs
}

// describe takes nil for all topics.
func (c *Cluster) describe(t *sched.Task, refs []Ref) (*kmsg.MetadataResponse, error) {
	request := &kmsg.MetadataRequest{Version: 12}
	if refs != nil {
		request.Topics = make([]kmsg.MetadataRequestTopic, len(refs))
	}
	for i, ref := range refs {
		if ref.Name != "" {
			request.Topics[i].Topic = &ref.Name
		} else {
			request.Topics[i].TopicID = ref.ID
		}
	}
	askedAt := t.Now()
	response, err := Ask[*kmsg.MetadataResponse](t, c.client, c.timeout, AnyBroker, request)
	if err != nil {
		return nil, err
	}
	c.learn(t.Now(), response.Topics)
	for _, described := range response.Topics {
		if described.Topic == nil || !isUnknown(described.ErrorCode) {
			continue
		}
		if known := c.Topic(Ref{Name: *described.Topic}); known != nil && askedAt.Sub(known.learnedAt) >= metadataLag {
			c.Forget(t.Now(), Ref{ID: known.ID})
		}
	}
	return response, nil
}

func isUnknown(code int16) bool {
	err := kerr.ErrorForCode(code)
	return errors.Is(err, kerr.UnknownTopicOrPartition) || errors.Is(err, kerr.InvalidTopicException)
}

// Overhear learns from Metadata that a client is sent.
func (c *Cluster) Overhear(now time.Time, response *kmsg.MetadataResponse) {
	if response.Version >= firstWithTopicIDs {
		c.learn(now, response.Topics)
	}
}

func (c *Cluster) learn(now time.Time, topics []kmsg.MetadataResponseTopic) {
	for i := range topics {
		described := &topics[i]
		if described.ErrorCode != 0 || described.Topic == nil {
			continue
		}
		if known := c.Topic(Ref{Name: *described.Topic}); known != nil && known.ID != IDOf(described) && !c.wasJustDeleted(now, described) {
			c.Forget(now, Ref{ID: known.ID})
		}
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	var changed []*Topic
	for i := range topics {
		described := &topics[i]
		if described.ErrorCode != 0 || described.Topic == nil || now.Sub(c.deletedAt[described.TopicID]) < metadataLag {
			continue
		}
		topic := c.Topic(Ref{Name: *described.Topic})
		if topic == nil || len(described.Partitions) > len(topic.Logs) {
			topic = c.grown(now, topic, described)
			changed = append(changed, topic)
		}
		for _, partition := range described.Partitions {
			if log := topic.Log(partition.Partition); log != nil {
				log.leader.Store(partition.Leader)
			}
		}
	}
	if len(changed) > 0 {
		c.change(func(next *table) {
			for _, topic := range changed {
				next.byName[topic.Name] = topic
				next.byID[topic.ID] = topic
			}
		})
	}
}

func (c *Cluster) wasJustDeleted(now time.Time, described *kmsg.MetadataResponseTopic) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return now.Sub(c.deletedAt[described.TopicID]) < metadataLag
}

// grown returns a topic with all the described partitions. The former one may be nil.
func (c *Cluster) grown(now time.Time, former *Topic, described *kmsg.MetadataResponseTopic) *Topic {
	id := IDOf(described)
	topic := Topic{Name: *described.Topic, ID: id, idText: meta.FormatID(id), learnedAt: now}
	if former != nil {
		topic = *former
		topic.Logs = slices.Clone(former.Logs)
	}
	for index := len(topic.Logs); index < len(described.Partitions); index++ {
		topic.Logs = append(topic.Logs, &Log{Name: event.Partition{Topic: topic.Name, Index: int32(index)}, cluster: c})
	}
	return &topic
}

// change needs the lock.
func (c *Cluster) change(edit func(next *table)) {
	present := c.table.Load()
	next := &table{byName: maps.Clone(present.byName), byID: maps.Clone(present.byID)}
	edit(next)
	c.table.Store(next)
}

// Forget is for a topic that has been deleted.
func (c *Cluster) Forget(now time.Time, ref Ref) {
	c.mu.Lock()
	topic := c.Topic(ref)
	if topic != nil {
		maps.DeleteFunc(c.deletedAt, func(_ [16]byte, at time.Time) bool { return now.Sub(at) >= metadataLag })
		c.deletedAt[topic.ID] = now
		c.change(func(next *table) {
			delete(next.byName, topic.Name)
			delete(next.byID, topic.ID)
		})
	}
	c.mu.Unlock()
	if topic != nil {
		c.onDeleted(topic.Name)
	}
}
