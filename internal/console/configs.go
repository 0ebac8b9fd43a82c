package console

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/errcode"
)

// ConfigList is the settings of a topic or a node, by name.
type ConfigList struct {
	Configs []Config `json:"configs"`
}

// Config is one setting. A sensitive one never has a value.
type Config struct {
	Name  string  `json:"name"`
	Value *string `json:"value"`
	// Source is Kafka's name for where the value comes from, such as DEFAULT_CONFIG.
	Source        string `json:"source"`
	Sensitive     bool   `json:"sensitive"`
	Documentation string `json:"documentation"`
}

// TopicConfigs returns a topic's settings.
func (c *Console) TopicConfigs(ctx context.Context, name string) (ConfigList, error) {
	q := newInquiry(ctx, c.source)
	if _, _, err := q.topicMetadata(name); err != nil {
		return ConfigList{}, err
	}
	return q.configs(ThisNode, kmsg.ConfigResourceTypeTopic, name, topicSubject(name))
}

// NodeConfigs returns a node's settings.
func (c *Console) NodeConfigs(ctx context.Context, node int32) (ConfigList, error) {
	q := newInquiry(ctx, c.source)
	cluster, err := q.describeCluster()
	if err != nil {
		return ConfigList{}, err
	}
	if !slices.ContainsFunc(cluster.Brokers, func(b kmsg.DescribeClusterResponseBroker) bool { return b.NodeID == node }) {
		return ConfigList{}, errcode.New(kerr.BrokerIDNotRegistered, "there is no node %d", node)
	}
	return q.configs(node, kmsg.ConfigResourceTypeBroker, strconv.Itoa(int(node)), fmt.Sprintf("node %d", node))
}

func (q *inquiry) configs(node int32, kind kmsg.ConfigResourceType, name, subject string) (ConfigList, error) {
	list := ConfigList{Configs: []Config{}}
	response, err := ask[*kmsg.DescribeConfigsResponse](q, node, &kmsg.DescribeConfigsRequest{
		Version: 4, IncludeDocumentation: true, Resources: []kmsg.DescribeConfigsRequestResource{{ResourceType: kind, ResourceName: name}},
	})
	if err != nil {
		return list, err
	}
	for _, resource := range response.Resources {
		if err := refusal(resource.ErrorCode, resource.ErrorMessage, subject); err != nil {
			return list, err
		}
		for _, entry := range resource.Configs {
			config := Config{Name: entry.Name, Source: entry.Source.String(), Sensitive: entry.IsSensitive, Documentation: *cmp.Or(entry.Documentation, new(""))}
			if !config.Sensitive {
				config.Value = entry.Value
			}
			list.Configs = append(list.Configs, config)
		}
	}
	slices.SortFunc(list.Configs, func(a, b Config) int { return cmp.Compare(a.Name, b.Name) })
	return list, nil
}
