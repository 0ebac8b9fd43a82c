package consume

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/cli/client"
	"github.com/weirmq/weir/internal/cli/command"
	"github.com/weirmq/weir/internal/cli/output"
)

var errNoCommit = errors.New("the group has no commit there, and auto.offset.reset is none; set one with 'weir consumer-groups --reset-offsets'")

// member is the source of a consumer in a group. It commits its own positions, because the client's cover records that
// were polled and never printed, and leave out a partition from which nothing was read. Kafka's consumer commits such a
// partition's start, and without that the next run under "latest" would skip what was written in between.
type member struct {
	out        output.Printer
	settings   client.Consumer
	cluster    *client.Client
	connected  chan struct{} // closed once cluster is set; the client may join the group before that
	lastCommit time.Time

	mutex       sync.Mutex
	uncommitted map[client.Partition]kgo.EpochOffset
}

func newMember(out output.Printer, settings client.Consumer) *member {
	return &member{out: out, settings: settings, lastCommit: time.Now(), connected: make(chan struct{}), uncommitted: map[client.Partition]kgo.EpochOffset{}}
}

func (m *member) options() []kgo.Opt {
	return []kgo.Opt{
		kgo.DisableAutoCommit(),
		kgo.BlockRebalanceOnPoll(),
		kgo.KeepControlRecords(), // so that a commit passes the marker after the last record, and leaves no lag
		kgo.ConsumeStartOffset(kgo.NewOffset().AtEnd()),
		kgo.AdjustFetchOffsetsFn(m.placeNewPartitions),
		kgo.OnPartitionsRevoked(func(ctx context.Context, inner *kgo.Client, revoked map[string][]int32) {
			if err := m.commit(ctx, inner); err != nil {
				m.out.Warnf("%s", err)
			}
			m.forget(ctx, inner, revoked)
		}),
		kgo.OnPartitionsLost(m.forget),
	}
}

// placeNewPartitions resolves where each partition that has no commit starts, and notes that as its position.
func (m *member) placeNewPartitions(ctx context.Context, offsets map[string]map[int32]kgo.Offset) (map[string]map[int32]kgo.Offset, error) {
	select {
	case <-m.connected:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	var fresh []client.Partition
	for topic, partitions := range offsets {
		for number, offset := range partitions {
			if offset.EpochOffset().Offset < 0 {
				fresh = append(fresh, client.Partition{Topic: topic, Number: number})
			}
		}
	}
	if len(fresh) > 0 && m.settings.Start == client.NoStart {
		return nil, fmt.Errorf("cannot read %s: %w", fresh[0], errNoCommit)
	}
	starts, err := m.cluster.Offsets(ctx, fresh, client.OffsetQuery{Time: m.settings.Start, ReadCommitted: m.settings.ReadCommitted})
	m.mutex.Lock()
	defer m.mutex.Unlock()
	for partition, start := range starts {
		offsets[partition.Topic][partition.Number] = kgo.NewOffset().At(start)
		m.uncommitted[partition] = kgo.EpochOffset{Epoch: -1, Offset: start}
	}
	return offsets, err
}

func (m *member) forget(_ context.Context, _ *kgo.Client, gone map[string][]int32) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	for topic, numbers := range gone {
		for _, partition := range client.Partitions(topic, numbers) {
			delete(m.uncommitted, partition)
		}
	}
}

func (m *member) settle(record *kgo.Record, _ bool) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	m.uncommitted[client.Partition{Topic: record.Topic, Number: record.Partition}] = kgo.EpochOffset{Epoch: record.LeaderEpoch, Offset: record.Offset + 1}
}

func (m *member) afterPoll() (time.Duration, error) {
	defer m.cluster.AllowRebalance()
	interval := m.settings.CommitInterval
	if interval == 0 {
		return time.Hour, nil
	}
	if left := interval - time.Since(m.lastCommit); left > 0 {
		return left, nil
	}
	m.lastCommit = time.Now()
	ctx, cancel := context.WithTimeout(context.Background(), closeTimeout)
	defer cancel()
	if err := m.commit(ctx, m.cluster.Client); err != nil {
		m.out.Warnf("%s", client.Explain(err))
	}
	return interval, nil
}

func (m *member) finish(ctx context.Context) error {
	err := m.commit(ctx, m.cluster.Client)
	// Leaving the group would otherwise try the same commit again.
	m.mutex.Lock()
	defer m.mutex.Unlock()
	clear(m.uncommitted)
	return err
}

// commit holds the mutex throughout, so that an older position cannot overtake a newer one.
func (m *member) commit(ctx context.Context, inner *kgo.Client) error {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	if m.settings.CommitInterval == 0 || len(m.uncommitted) == 0 {
		return nil
	}
	offsets := map[string]map[int32]kgo.EpochOffset{}
	for partition, position := range m.uncommitted {
		if offsets[partition.Topic] == nil {
			offsets[partition.Topic] = map[int32]kgo.EpochOffset{}
		}
		offsets[partition.Topic][partition.Number] = position
	}
	var failure error
	inner.CommitOffsetsSync(ctx, offsets, func(_ *kgo.Client, _ *kmsg.OffsetCommitRequest, response *kmsg.OffsetCommitResponse, err error) {
		failure = err
		if err != nil {
			return
		}
		for _, topic := range response.Topics {
			for _, partition := range topic.Partitions {
				failure = command.FirstError(failure, client.Error(partition.ErrorCode, nil))
			}
		}
	})
	if failure != nil {
		return fmt.Errorf("cannot commit, so the group may read some printed records again: %w", failure)
	}
	clear(m.uncommitted)
	return nil
}
