package kafkacluster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/test/bench/subject"
	"github.com/weirmq/weir/test/kafka"
)

const startTimeout, readyPollInterval = 5 * time.Minute, 250 * time.Millisecond

// With runs use against a new cluster whose topics have a replica on every node, and then removes it.
// The settings are KEY=VALUE, and beat those of the reference.
func With(ctx context.Context, size int, settings []string, use func(*subject.Broker) error) error {
	settings = slices.Concat(kafka.Settings(), kafka.QuickSettings(), []string{fmt.Sprint("default.replication.factor=", size)}, settings)
	return subject.WithOne(ctx, subject.Kafka(size, settings...), func(cluster *subject.Broker) error {
		if err := awaitNodes(ctx, cluster.Addresses()); err != nil {
			return err
		}
		return use(cluster)
	})
}

// awaitNodes waits until each lists them all.
func awaitNodes(ctx context.Context, addresses []string) error {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	client, err := kgo.NewClient(kgo.SeedBrokers(addresses...))
	if err != nil {
		return err
	}
	defer client.Close()
	for _, node := range client.SeedBrokers() {
		for {
			reply, err := (&kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{}}).RequestWith(ctx, node)
			if err == nil && len(reply.Brokers) == len(addresses) {
				break
			}
			select {
			case <-ctx.Done():
				return errors.Join(errors.New("the nodes of Kafka did not all come up"), err)
			case <-time.After(readyPollInterval):
			}
		}
	}
	return nil
}
