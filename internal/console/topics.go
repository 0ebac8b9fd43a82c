package console

import (
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/meta"
)

// TopicList is a page of topics, by name.
type TopicList struct {
	Topics   []TopicSummary `json:"topics"`
	Total    int            `json:"total"`
	Problems []Problem      `json:"problems"`
}

// TopicSummary is a topic in brief. A sum is null if any partition's part is not known.
type TopicSummary struct {
	Name              string `json:"name"`
	ID                string `json:"id"`
	Internal          bool   `json:"internal"`
	PartitionCount    int    `json:"partition_count"`
	ReplicationFactor int    `json:"replication_factor"`
	Health
	// Offsets is the distance from each log's start to its high watermark. It counts markers and compacted records too.
	Offsets   *int64 `json:"offsets"`
	SizeBytes *int64 `json:"size_bytes"`
}

// Topic is a topic with a page of its partitions.
type Topic struct {
	Topic      TopicSummary `json:"topic"`
	Partitions []Partition  `json:"partitions"`
	Problems   []Problem    `json:"problems"`
}

// Partition is where a partition is, and how far it has got. What its leader did not tell is null.
type Partition struct {
	Partition        int32   `json:"partition"`
	Leader           *int32  `json:"leader"`
	LeaderEpoch      int32   `json:"leader_epoch"`
	Replicas         []int32 `json:"replicas"`
	InSyncReplicas   []int32 `json:"in_sync_replicas"`
	StartOffset      *int64  `json:"start_offset"`
	LastStableOffset *int64  `json:"last_stable_offset"`
	HighWatermark    *int64  `json:"high_watermark"`
	SizeBytes        *int64  `json:"size_bytes"`
}

// TopicQuery chooses topics. Search is a part of the name, in any letter case.
type TopicQuery struct {
	Page
	Search   string
	Internal bool
}

// Topics lists topics. It asks leaders only about those on the page.
func (c *Console) Topics(ctx context.Context, query TopicQuery) (TopicList, error) {
	q := newInquiry(ctx, c.source)
	md, err := q.allMetadata()
	if err != nil {
		return TopicList{}, err
	}
	var names []string
	for name, topic := range md.topics {
		if (query.Internal || !topic.IsInternal) && nameMatches(name, query.Search) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	list := TopicList{Topics: []TopicSummary{}, Total: len(names)}
	names = pageOf(names, query.Page)
	var partitions []partitionID
	for _, name := range names {
		partitions = append(partitions, partitionsOf(name, md.topics[name].Partitions)...)
	}
	extents := q.measure(q.byLeader(md, partitions))
	for _, name := range names {
		list.Topics = append(list.Topics, extents.summarize(md.topics[name]))
	}
	list.Problems = q.sortedProblems()
	return list, nil
}

// Topic describes a topic.
func (c *Console) Topic(ctx context.Context, name string, page Page) (Topic, error) {
	q := newInquiry(ctx, c.source)
	md, topic, err := q.topicMetadata(name)
	if err != nil {
		return Topic{}, err
	}
	shown := pageOf(topic.Partitions, page)
	// Before the high watermarks, so that it is never seen above them.
	stable := q.listOffsets(q.byLeader(md, partitionsOf(name, shown)), latest, readCommitted)
	extents := q.measure(q.byLeader(md, partitionsOf(name, topic.Partitions)))
	described := Topic{Topic: extents.summarize(topic), Partitions: []Partition{}, Problems: q.sortedProblems()}
	for _, row := range shown {
		p := partitionID{name, row.Partition}
		described.Partitions = append(described.Partitions, Partition{
			Partition: p.index, Leader: nullIfNegative(row.Leader), LeaderEpoch: row.LeaderEpoch, Replicas: nonNil(row.Replicas), InSyncReplicas: nonNil(row.ISR),
			StartOffset: extents.starts.of(p), LastStableOffset: stable.of(p), HighWatermark: extents.ends.of(p), SizeBytes: extents.sizes[p],
		})
	}
	return described, nil
}

// extents is the offsets and sizes of the partitions whose leaders answered.
type extents struct {
	starts, ends listedOffsets
	sizes        map[partitionID]*int64
}

func (q *inquiry) measure(led map[int32][]partitionID) extents {
	return extents{starts: q.listOffsets(led, earliest, readUncommitted), ends: q.listOffsets(led, latest, readUncommitted), sizes: q.sizes(led)}
}

func (e extents) summarize(topic *kmsg.MetadataResponseTopic) TopicSummary {
	summary := TopicSummary{Name: *topic.Topic, ID: meta.FormatID(topic.TopicID), Internal: topic.IsInternal, PartitionCount: len(topic.Partitions)}
	summary.count(topic.Partitions)
	var offsets, size int64
	hasOffsets, hasSize := true, true
	for _, row := range topic.Partitions {
		summary.ReplicationFactor = max(summary.ReplicationFactor, len(row.Replicas))
		p := partitionID{summary.Name, row.Partition}
		start, hasStart := e.starts[p]
		end, hasEnd := e.ends[p]
		offsets += end.Offset - start.Offset
		hasOffsets = hasOffsets && hasStart && hasEnd
		hasSize = hasSize && e.sizes[p] != nil
		if hasSize {
			size += *e.sizes[p]
		}
	}
	if hasOffsets {
		summary.Offsets = &offsets
	}
	if hasSize {
		summary.SizeBytes = &size
	}
	return summary
}
