package client

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/sched"
)

const adminTimeout = time.Minute

// Admin does what scenarios and tests need done around their actors. Each call
// retries for up to a minute.
type Admin struct{ base }

// NewAdmin returns an admin that lives in scope.
func NewAdmin(scope *sched.Scope, env Env) *Admin {
	a := &Admin{}
	a.start(scope, env, readNetworkConfig(&reader{}, "adminclient-1"))
	return a
}

// Close drops the connections.
func (a *Admin) Close() { a.scope.Cancel() }

func (a *Admin) do(t *sched.Task, attempt func() error) error {
	defer a.enter()()
	return a.retry(t, a.now().Add(adminTimeout), attempt)
}

// alter sends a change to any broker. alreadyDone is the refusal that a retry gets
// if the first attempt did succeed.
func alter[R kmsg.Response](a *Admin, t *sched.Task, alreadyDone error, request func() kmsg.Request, outcome func(R) error) error {
	var missing error
	retried := false
	err := a.do(t, func() error {
		response, err := ask[R](&a.base, t, request())
		if err == nil {
			err = outcome(response)
			if retried && errors.Is(err, alreadyDone) {
				return nil
			} else if errors.Is(err, kerr.UnknownTopicOrPartition) {
				missing = err // here it will not pass
				return nil
			}
		}
		retried = true
		return err
	})
	return cmp.Or(err, missing)
}

// firstError is the first failure among a response's results.
func firstError[T any](results []T, outcome func(T) error) (err error) {
	for _, result := range results {
		err = cmp.Or(err, outcome(result))
	}
	return err
}

// CreateTopic makes a topic with the broker's default replication.
func (a *Admin) CreateTopic(t *sched.Task, name string, partitions int, configs Properties) error {
	return a.createTopic(t, kmsg.CreateTopicsRequestTopic{Topic: name, NumPartitions: int32(partitions), ReplicationFactor: -1}, configs)
}

// CreateTopicOn makes a topic with the given nodes for each partition, of which the first is to lead.
func (a *Admin) CreateTopicOn(t *sched.Task, name string, nodes [][]int32, configs Properties) error {
	topic := kmsg.CreateTopicsRequestTopic{Topic: name, NumPartitions: -1, ReplicationFactor: -1}
	for index, replicas := range nodes {
		topic.ReplicaAssignment = append(topic.ReplicaAssignment, kmsg.CreateTopicsRequestTopicReplicaAssignment{Partition: int32(index), Replicas: replicas})
	}
	return a.createTopic(t, topic, configs)
}

func (a *Admin) createTopic(t *sched.Task, topic kmsg.CreateTopicsRequestTopic, configs Properties) error {
	for _, key := range slices.Sorted(maps.Keys(configs)) {
		topic.Configs = append(topic.Configs, kmsg.CreateTopicsRequestTopicConfig{Name: key, Value: new(configs[key])})
	}
	return alter(a, t, kerr.TopicAlreadyExists, func() kmsg.Request {
		return &kmsg.CreateTopicsRequest{Topics: []kmsg.CreateTopicsRequestTopic{topic}, TimeoutMillis: toMillis(adminTimeout)}
	}, func(response *kmsg.CreateTopicsResponse) error {
		return firstError(response.Topics, func(r kmsg.CreateTopicsResponseTopic) error { return refusal(r.ErrorCode, r.ErrorMessage) })
	})
}

// GrowTopic raises a topic's number of partitions to total.
func (a *Admin) GrowTopic(t *sched.Task, name string, total int) error {
	return alter(a, t, kerr.InvalidPartitions, func() kmsg.Request {
		topics := []kmsg.CreatePartitionsRequestTopic{{Topic: name, Count: int32(total)}}
		return &kmsg.CreatePartitionsRequest{Topics: topics, TimeoutMillis: toMillis(adminTimeout)}
	}, func(response *kmsg.CreatePartitionsResponse) error {
		return firstError(response.Topics, func(r kmsg.CreatePartitionsResponseTopic) error { return refusal(r.ErrorCode, r.ErrorMessage) })
	})
}

// DeleteTopic removes a topic.
func (a *Admin) DeleteTopic(t *sched.Task, name string) error {
	return alter(a, t, kerr.UnknownTopicOrPartition, func() kmsg.Request {
		return &kmsg.DeleteTopicsRequest{TopicNames: []string{name}, TimeoutMillis: toMillis(adminTimeout)}
	}, func(response *kmsg.DeleteTopicsResponse) error {
		return firstError(response.Topics, func(r kmsg.DeleteTopicsResponseTopic) error { return refusal(r.ErrorCode, r.ErrorMessage) })
	})
}

// SetTopicConfigs overrides some of a topic's settings.
func (a *Admin) SetTopicConfigs(t *sched.Task, topic string, configs Properties) error {
	return a.setConfigs(t, kmsg.ConfigResourceTypeTopic, topic, configs)
}

// SetGroupConfigs overrides some of a group's settings.
func (a *Admin) SetGroupConfigs(t *sched.Task, group string, configs Properties) error {
	return a.setConfigs(t, kmsg.ConfigResourceTypeGroupConfig, group, configs)
}

func (a *Admin) setConfigs(t *sched.Task, kind kmsg.ConfigResourceType, name string, configs Properties) error {
	return alter(a, t, nil, func() kmsg.Request {
		resource := kmsg.IncrementalAlterConfigsRequestResource{ResourceType: kind, ResourceName: name}
		for _, key := range slices.Sorted(maps.Keys(configs)) {
			resource.Configs = append(resource.Configs,
				kmsg.IncrementalAlterConfigsRequestResourceConfig{Name: key, Op: kmsg.IncrementalAlterConfigOpSet, Value: new(configs[key])})
		}
		return &kmsg.IncrementalAlterConfigsRequest{Resources: []kmsg.IncrementalAlterConfigsRequestResource{resource}}
	}, func(response *kmsg.IncrementalAlterConfigsResponse) error {
		return firstError(response.Resources, func(r kmsg.IncrementalAlterConfigsResponseResource) error {
			return refusal(r.ErrorCode, r.ErrorMessage)
		})
	})
}

// atLeader retries attempt at a partition's leader.
func (a *Admin) atLeader(t *sched.Task, p Partition, attempt func(leader string) error) error {
	return a.do(t, func() error {
		if err := a.await(t, a.now().Add(adminTimeout), func() bool { return a.leader(p) != "" }); err != nil {
			return errors.Join(err, a.topics[p.Topic].err)
		}
		err := attempt(a.leader(p))
		a.stale = a.stale || err != nil
		return err
	})
}

// ListOffset finds the first offset at a timestamp, or Earliest, or Latest: the
// high watermark, or with readCommitted the last stable offset.
func (a *Admin) ListOffset(t *sched.Task, p Partition, timestamp int64, readCommitted bool) (offset int64, err error) {
	err = a.atLeader(t, p, func(leader string) error {
		found, err := a.listOffsets(t, leader, readCommitted, []Offset{{p, timestamp}})
		if len(found) == 0 {
			return cmp.Or(err, errEmptyResponse)
		}
		offset = found[0].Offset
		return nil
	})
	return offset, err
}

// DeleteRecords removes the records below an offset.
func (a *Admin) DeleteRecords(t *sched.Task, below Offset) error {
	return a.atLeader(t, below.Partition, func(leader string) error {
		request := &kmsg.DeleteRecordsRequest{TimeoutMillis: toMillis(adminTimeout), Topics: []kmsg.DeleteRecordsRequestTopic{{
			Topic:      below.Topic,
			Partitions: []kmsg.DeleteRecordsRequestTopicPartition{{Partition: below.Index, Offset: below.Offset}},
		}}}
		response, err := send[*kmsg.DeleteRecordsResponse](&a.base, a.conn(leader, dataLane), request)(t)
		if err != nil {
			return err
		} else if len(response.Topics) == 0 || len(response.Topics[0].Partitions) == 0 {
			return errEmptyResponse
		}
		return kerr.ErrorForCode(response.Topics[0].Partitions[0].ErrorCode)
	})
}
