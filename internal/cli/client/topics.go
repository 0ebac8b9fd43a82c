package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/cli/command"
)

// Partition names one partition of a topic.
type Partition struct {
	Topic  string `json:"topic"`
	Number int32  `json:"partition"`
}

func (p Partition) String() string { return fmt.Sprintf("%s-%d", p.Topic, p.Number) }

// Compare orders partitions by topic and then by number.
func (p Partition) Compare(other Partition) int {
	return cmp.Or(cmp.Compare(p.Topic, other.Topic), cmp.Compare(p.Number, other.Number))
}

// Partitions returns the given partitions of topic.
func Partitions(topic string, numbers []int32) []Partition {
	partitions := make([]Partition, len(numbers))
	for i, number := range numbers {
		partitions[i] = Partition{topic, number}
	}
	return partitions
}

// ByTopic groups partition numbers under their topics, as requests carry them.
func ByTopic(partitions []Partition) map[string][]int32 {
	numbers := map[string][]int32{}
	for _, partition := range partitions {
		numbers[partition.Topic] = append(numbers[partition.Topic], partition.Number)
	}
	return numbers
}

// Topic is what the cluster says of a topic. Its partitions are in order.
type Topic struct {
	Name       string
	ID         [16]byte
	Internal   bool
	Partitions []kmsg.MetadataResponseTopicPartition
	Err        error
}

// All returns every partition of the topic.
func (t Topic) All() []Partition {
	partitions := make([]Partition, len(t.Partitions))
	for i, partition := range t.Partitions {
		partitions[i] = Partition{t.Name, partition.Partition}
	}
	return partitions
}

// Check returns an error unless the topic has the partition.
func (t Topic) Check(number int32) error {
	if t.Err == nil && (number < 0 || int(number) >= len(t.Partitions)) {
		return fmt.Errorf("topic '%s' has no partition %d; its partitions are 0 to %d", t.Name, number, len(t.Partitions)-1)
	}
	return t.Err
}

// AllTopics returns every topic, internal ones too, by name.
func (c *Client) AllTopics(ctx context.Context) ([]Topic, error) {
	return c.topics(ctx, kmsg.NewPtrMetadataRequest())
}

// Topic returns one topic. What the cluster says against it, such as that it does not exist, is in its Err.
func (c *Client) Topic(ctx context.Context, name string) (Topic, error) {
	return c.topic(ctx, name, false)
}

// Missing returns the reason for each of the partitions that does not exist. The client would retry a request for one
// until its time ran out.
func (c *Client) Missing(ctx context.Context, partitions []Partition) (map[Partition]error, error) {
	missing := map[Partition]error{}
	for name, numbers := range ByTopic(partitions) {
		topic, err := c.Topic(ctx, name)
		if err != nil {
			return nil, err
		}
		for _, number := range numbers {
			if err := topic.Check(number); err != nil {
				missing[Partition{name, number}] = err
			}
		}
	}
	return missing, nil
}

// CheckExist returns an error for the first of the partitions that does not exist.
func (c *Client) CheckExist(ctx context.Context, partitions ...Partition) error {
	missing, err := c.Missing(ctx, partitions)
	for _, partition := range partitions {
		err = command.FirstError(err, missing[partition])
	}
	return err
}

// AwaitTopic is Topic for a client that is about to use it: a cluster that creates topics on demand is asked to, and has
// up to wait to do so.
func (c *Client) AwaitTopic(ctx context.Context, name string, wait time.Duration) (Topic, error) {
	deadline := time.Now().Add(wait)
	for pause := 2 * time.Millisecond; ; pause = min(2*pause, 100*time.Millisecond) {
		topic, err := c.topic(ctx, name, true)
		if err != nil || !kerr.IsRetriable(topic.Err) || time.Now().After(deadline) {
			return topic, err
		}
		time.Sleep(pause)
	}
}

func (c *Client) topic(ctx context.Context, name string, create bool) (Topic, error) {
	request := kmsg.NewPtrMetadataRequest()
	request.Topics = []kmsg.MetadataRequestTopic{{Topic: &name}}
	request.AllowAutoTopicCreation = create
	topics, err := c.topics(ctx, request)
	if err != nil {
		return Topic{}, err
	}
	if len(topics) != 1 {
		return Topic{}, fmt.Errorf("the broker described %d topics when asked for '%s'", len(topics), name)
	}
	return topics[0], nil
}

func (c *Client) topics(ctx context.Context, request *kmsg.MetadataRequest) ([]Topic, error) {
	response, err := request.RequestWith(ctx, c)
	if err != nil {
		return nil, err
	}
	topics := make([]Topic, 0, len(response.Topics))
	for _, described := range response.Topics {
		topic := Topic{Name: Text(described.Topic), ID: described.TopicID, Internal: described.IsInternal}
		topic.Partitions = slices.SortedFunc(slices.Values(described.Partitions), func(a, b kmsg.MetadataResponseTopicPartition) int {
			return cmp.Compare(a.Partition, b.Partition)
		})
		switch err := kerr.ErrorForCode(described.ErrorCode); {
		case errors.Is(err, kerr.UnknownTopicOrPartition):
			topic.Err = &brokerError{err, fmt.Sprintf("topic '%s' does not exist", topic.Name)}
		case errors.Is(err, kerr.InvalidTopicException):
			topic.Err = &brokerError{err, fmt.Sprintf("'%s' cannot be a topic's name; use 1 to 249 letters, digits, '.', '_' and '-'", topic.Name)}
		case err != nil:
			topic.Err = fmt.Errorf("topic '%s': %w", topic.Name, err)
		}
		topics = append(topics, topic)
	}
	slices.SortFunc(topics, func(a, b Topic) int { return cmp.Compare(a.Name, b.Name) })
	return topics, nil
}

// Text returns the string of a nullable field, or "".
func Text(nullable *string) string {
	if nullable == nil {
		return ""
	}
	return *nullable
}

// TopicPattern compiles a pattern as Kafka's tools read one: it must match the whole name, a comma separates
// alternatives, and spaces and surrounding quotes do not count.
func TopicPattern(pattern string) (*regexp.Regexp, error) {
	return WholeName(strings.Trim(strings.NewReplacer(",", "|", " ", "").Replace(pattern), `"'`))
}

// WholeName compiles a regular expression from the command line, so that it matches only whole names.
func WholeName(pattern string) (*regexp.Regexp, error) {
	if _, err := regexp.Compile(pattern); err != nil {
		return nil, command.Usagef("%q is not a regular expression (%w); write .* to match any text", pattern, err)
	}
	return regexp.Compile("^(?:" + pattern + ")$")
}
