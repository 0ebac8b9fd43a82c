package upstream

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/audit"
	"github.com/weirmq/weir/internal/base/sched"
)

const (
	readUncommitted, readCommitted int8  = 0, 1
	latest, earliest               int64 = -1, -2
	// maxLeadersAtOnce are asked together.
	maxLeadersAtOnce = 16
)

// boundQueries are the questions that give a log's bounds.
var boundQueries = []struct {
	timestamp int64
	isolation int8
	bounds    func(offset int64) audit.Bounds
}{
	{earliest, readUncommitted, func(offset int64) audit.Bounds { return audit.Bounds{Start: offset} }},
	{latest, readCommitted, func(offset int64) audit.Bounds { return audit.Bounds{Stable: offset} }},
	{latest, readUncommitted, func(offset int64) audit.Bounds { return audit.Bounds{HighWatermark: offset} }},
}

// Measure brings the bounds of some topics' logs up to date. It returns the ends of each topic for which
// that has worked, which are none if the topic does not exist, and why it has not for some other.
func (c *Cluster) Measure(t *sched.Task, names []string) (ends map[string][]int64, err error) {
	if len(names) == 0 {
		return nil, nil
	}
	described, err := c.describe(t, refsTo(names))
	if err != nil {
		return nil, err
	}
	failures := map[string]error{}
	led := map[int32][]*Log{}
	for _, row := range described.Topics {
		name := *cmp.Or(row.Topic, new(""))
		topic := c.Topic(Ref{Name: name})
		if topic == nil && isUnknown(row.ErrorCode) {
			continue
		}
		if topic == nil || row.ErrorCode != 0 {
			failures[name] = refusal(cmp.Or(row.ErrorCode, kerr.UnknownTopicID.Code), "the topic", name)
			continue
		}
		for _, log := range topic.Logs {
			leader := log.leader.Load()
			led[leader] = append(led[leader], log)
		}
	}

	leaders := slices.Sorted(maps.Keys(led))
	ofLeaders := make([]map[string]error, len(leaders))
	sched.FanOut(t, "measure", len(leaders), maxLeadersAtOnce, func(t *sched.Task, i int) {
		ofLeaders[i] = c.measureAt(t, leaders[i], led[leaders[i]])
	})
	for _, some := range ofLeaders {
		maps.Insert(failures, maps.All(some))
	}

	ends = map[string][]int64{}
	for _, name := range names {
		if failures[name] == nil {
			ends[name] = c.Topic(Ref{Name: name}).ends()
		}
		err = cmp.Or(err, failures[name])
	}
	return ends, err
}

// ends takes a nil topic for one that does not exist.
func (topic *Topic) ends() (ends []int64) {
	if topic != nil {
		for _, log := range topic.Logs {
			ends = append(ends, log.end.Load())
		}
	}
	return ends
}

// measureAt takes logs in the order of their topics, and returns the failures by topic.
func (c *Cluster) measureAt(t *sched.Task, leader int32, logs []*Log) map[string]error {
	failures := map[string]error{}
	for _, query := range boundQueries {
		response, err := c.listOffsets(t, leader, logs, query.timestamp, query.isolation)
		if err != nil {
			for _, log := range logs {
				failures[log.Name.Topic] = err
			}
			break
		}
		for _, listed := range response.Topics {
			topic := c.Topic(Ref{Name: listed.Topic})
			for _, row := range listed.Partitions {
				if row.ErrorCode != 0 {
					failures[listed.Topic] = refusal(row.ErrorCode, "the offsets of the topic", listed.Topic)
				} else if log := topic.Log(row.Partition); log != nil {
					log.Learn(query.bounds(row.Offset))
				}
			}
		}
	}
	return failures
}

func (c *Cluster) listOffsets(t *sched.Task, leader int32, logs []*Log, timestamp int64, isolation int8) (*kmsg.ListOffsetsResponse, error) {
	if leader < 0 {
		return nil, fmt.Errorf("partition %d of the topic %q: %w", logs[0].Name.Index, logs[0].Name.Topic, kerr.LeaderNotAvailable)
	}
	request := &kmsg.ListOffsetsRequest{Version: 7, ReplicaID: -1, IsolationLevel: isolation}
	for i, log := range logs {
		if i == 0 || log.Name.Topic != logs[i-1].Name.Topic {
			request.Topics = append(request.Topics, kmsg.ListOffsetsRequestTopic{Topic: log.Name.Topic})
		}
		topic := &request.Topics[len(request.Topics)-1]
		topic.Partitions = append(topic.Partitions, kmsg.ListOffsetsRequestTopicPartition{Partition: log.Name.Index, CurrentLeaderEpoch: -1, Timestamp: timestamp})
	}
	return Ask[*kmsg.ListOffsetsResponse](t, c.client, c.timeout, leader, request)
}
