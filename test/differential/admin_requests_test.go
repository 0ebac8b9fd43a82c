package differential

import (
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/test/differential/probe"
)

const (
	topicResource  = kmsg.ConfigResourceTypeTopic
	brokerResource = kmsg.ConfigResourceTypeBroker
	groupResource  = kmsg.ConfigResourceTypeGroupConfig
)

// withoutConfigs spares every script the list of configs that one script compares.
var withoutConfigs = probe.Ignoring(`\.Configs\[`)

// splitConfig reads "key=value", or "key" for a null value.
func splitConfig(config string) (key string, value *string) {
	key, text, hasValue := strings.Cut(config, "=")
	if hasValue {
		return key, &text
	}
	return key, nil
}

func createTopics(name string, partitions int32, configs ...string) *kmsg.CreateTopicsRequest {
	row := kmsg.CreateTopicsRequestTopic{Topic: name, NumPartitions: partitions, ReplicationFactor: 1}
	for _, config := range configs {
		key, value := splitConfig(config)
		row.Configs = append(row.Configs, kmsg.CreateTopicsRequestTopicConfig{Name: key, Value: value})
	}
	return &kmsg.CreateTopicsRequest{TimeoutMillis: timeoutMillis, Topics: []kmsg.CreateTopicsRequestTopic{row}}
}

func newTopic(s *session, name string, partitions int32, configs ...string) topic {
	created := s.Must(createTopics(s.Name(name), partitions, configs...), withoutConfigs).(*kmsg.CreateTopicsResponse).Topics[0]
	return topic{created.Topic, created.TopicID}
}

func newPartition(s *session, name string, configs ...string) partition {
	return newTopic(s, name, 1, configs...).at(0)
}

func deleteTopics(names ...string) *kmsg.DeleteTopicsRequest {
	request := &kmsg.DeleteTopicsRequest{TimeoutMillis: timeoutMillis, TopicNames: names}
	for _, name := range names {
		request.Topics = append(request.Topics, kmsg.DeleteTopicsRequestTopic{Topic: &name})
	}
	return request
}

func createPartitions(name string, count int32, replicas ...[]int32) *kmsg.CreatePartitionsRequest {
	row := kmsg.CreatePartitionsRequestTopic{Topic: name, Count: count}
	for _, nodes := range replicas {
		row.Assignment = append(row.Assignment, kmsg.CreatePartitionsRequestTopicAssignment{Replicas: nodes})
	}
	return &kmsg.CreatePartitionsRequest{TimeoutMillis: timeoutMillis, Topics: []kmsg.CreatePartitionsRequestTopic{row}}
}

// metadata asks for the named topics. Below v4 that creates the missing ones.
func metadata(names ...string) *kmsg.MetadataRequest {
	request := &kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{}}
	for _, name := range names {
		request.Topics = append(request.Topics, kmsg.MetadataRequestTopic{Topic: &name})
	}
	return request
}

func describePartitions(limit int32, cursor *kmsg.DescribeTopicPartitionsRequestCursor, names ...string) *kmsg.DescribeTopicPartitionsRequest {
	request := &kmsg.DescribeTopicPartitionsRequest{ResponsePartitionLimit: limit, Cursor: cursor}
	for _, name := range names {
		request.Topics = append(request.Topics, kmsg.DescribeTopicPartitionsRequestTopic{Topic: name})
	}
	return request
}

func describeConfigs(kind kmsg.ConfigResourceType, name string, keys ...string) *kmsg.DescribeConfigsRequest {
	return &kmsg.DescribeConfigsRequest{Resources: []kmsg.DescribeConfigsRequestResource{{ResourceType: kind, ResourceName: name, ConfigNames: keys}}}
}

func replaceConfigs(kind kmsg.ConfigResourceType, name string, configs ...string) *kmsg.AlterConfigsRequest {
	resource := kmsg.AlterConfigsRequestResource{ResourceType: kind, ResourceName: name}
	for _, config := range configs {
		key, value := splitConfig(config)
		resource.Configs = append(resource.Configs, kmsg.AlterConfigsRequestResourceConfig{Name: key, Value: value})
	}
	return &kmsg.AlterConfigsRequest{Resources: []kmsg.AlterConfigsRequestResource{resource}}
}

func alterConfigs(kind kmsg.ConfigResourceType, name string, operation kmsg.IncrementalAlterConfigOp, configs ...string) *kmsg.IncrementalAlterConfigsRequest {
	resource := kmsg.IncrementalAlterConfigsRequestResource{ResourceType: kind, ResourceName: name}
	for _, config := range configs {
		key, value := splitConfig(config)
		resource.Configs = append(resource.Configs, kmsg.IncrementalAlterConfigsRequestResourceConfig{Name: key, Op: operation, Value: value})
	}
	return &kmsg.IncrementalAlterConfigsRequest{Resources: []kmsg.IncrementalAlterConfigsRequestResource{resource}}
}

func setConfigs(kind kmsg.ConfigResourceType, name string, configs ...string) *kmsg.IncrementalAlterConfigsRequest {
	return alterConfigs(kind, name, kmsg.IncrementalAlterConfigOpSet, configs...)
}
