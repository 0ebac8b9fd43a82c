package broker

import (
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/errcode"
	"github.com/weirmq/weir/internal/base/event"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/config"
	"github.com/weirmq/weir/internal/kafka/wire"
	"github.com/weirmq/weir/internal/storage/partition"
)

// v7 adds sessions. v9 checks the leader epoch. v12 detects a diverged log. v13 names
// topics by id. v16 points a client with an old epoch to the leader.
var _ = serve(4, 18, (*Broker).fetch)

const isolationReadCommitted = 1

// fetchedPartition is one partition's part of a Fetch.
type fetchedPartition struct {
	fetchPosition
	partition *partition.Partition
	refusal   error // which no second look can change

	partition.Fetched
	err       error
	diverging *kmsg.FetchResponseTopicPartitionDivergingEpoch
}

func (b *Broker) fetch(t *sched.Task, c *call, req *kmsg.FetchRequest) kmsg.Response {
	resp := &wire.FetchResponse{FetchResponse: kmsg.NewFetchResponse()}
	session, positions, err := b.fetchSessions.begin(c.arrived, c.client.Connection, req)
	if err != nil {
		resp.ErrorCode = errcode.Of(err)
		return resp
	}
	if session.incremental {
		defer c.holdElements(t, len(positions))()
	}
	parts := make([]fetchedPartition, len(positions))
	for i, position := range positions {
		parts[i].fetchPosition = position
		leaderEpoch := max(position.leaderEpoch, -1) // in a Fetch alone, any negative epoch means none
		if parts[i].refusal = c.topics.refusal(position.topic); parts[i].refusal == nil {
			parts[i].partition, parts[i].refusal = b.partitionAt(position.topic, position.index, leaderEpoch)
		}
		b.reportPosition(c, &parts[i])
	}
	if req.SessionID != 0 && req.SessionEpoch == epochNoSession {
		defer b.emit(event.FetchSessionClosed{Client: c.client})
	}
	b.awaitRecords(t, c, req, parts)
	for i := range parts {
		// A deposed leader lacks what its successor has, and must not make a consumer reset.
		if p := parts[i].partition; parts[i].diverging != nil || errors.Is(parts[i].err, kerr.OffsetOutOfRange) {
			if err := p.AwaitConfirmed(t, p.Question()); err != nil {
				parts[i].err, parts[i].diverging = kerr.NotLeaderForPartition, nil
			}
		}
	}
	resp.SessionID, parts = b.fetchSessions.end(session, parts)

	for i := range parts {
		part := &parts[i]
		if i == 0 || part.topic != parts[i-1].topic {
			resp.Topics = append(resp.Topics, kmsg.FetchResponseTopic{Topic: part.topic.name, TopicID: part.topic.id})
		}
		row := part.row(req)
		if req.Version >= 16 && (errors.Is(part.err, kerr.FencedLeaderEpoch) || errors.Is(part.err, kerr.NotLeaderForPartition)) {
			if leader, epoch, ok := b.redirect(c, part.topic, part.index); ok {
				row.CurrentLeader.LeaderID, row.CurrentLeader.LeaderEpoch = leader.id, epoch
				if !slices.ContainsFunc(resp.Brokers, func(known kmsg.FetchResponseBroker) bool { return known.NodeID == leader.id }) {
					resp.Brokers = append(resp.Brokers, kmsg.FetchResponseBroker{NodeID: leader.id, Host: leader.host, Port: leader.port, Rack: leader.rack})
				}
			}
		}
		topic := &resp.Topics[len(resp.Topics)-1]
		topic.Partitions = append(topic.Partitions, row)
		resp.Records = append(resp.Records, part.Region)
		if t.Err() == nil {
			b.reportFetched(c, req, part)
		}
	}
	return resp
}

// isCatchingUp tells whether the first partition that a Fetch names has records for it.
func (b *Broker) isCatchingUp(req *kmsg.FetchRequest) bool {
	if req.MinBytes > 1 || len(req.Topics) == 0 || len(req.Topics[0].Partitions) == 0 {
		return false
	}
	topic, first := &req.Topics[0], &req.Topics[0].Partitions[0]
	p, err := b.partition(topicRef{topic.Topic, topic.TopicID, req.Version >= 13}, first.Partition)
	if err != nil {
		return false
	}
	bounds := p.Bounds()
	return bounds.Start <= first.FetchOffset && first.FetchOffset < bounds.Visible(req.IsolationLevel == isolationReadCommitted)
}

// awaitRecords looks until there is enough to send or the wait is over.
func (b *Broker) awaitRecords(t *sched.Task, c *call, req *kmsg.FetchRequest, parts []fetchedPartition) {
	maxBytes := int64(min(int(req.MaxBytes), config.FetchMaxBytes.Get(b.options.Settings)))
	if look(req, parts, maxBytes) || req.MaxWaitMillis <= 0 || len(parts) == 0 {
		return
	}
	var moved sched.Signal
	for i := range parts {
		parts[i].partition.Watch(&moved)
	}
	deadline := c.arrived.Add(millis(req.MaxWaitMillis))
	for !look(req, parts, maxBytes) && t.Wait(&moved, deadline) == nil {
		// Each move of any partition is worth another look.
	}
	for i := range parts {
		parts[i].partition.Unwatch(&moved)
	}
}

// look reads every partition, and tells whether the result should be sent now.
func look(req *kmsg.FetchRequest, parts []fetchedPartition, maxBytes int64) (enough bool) {
	readCommitted := req.IsolationLevel == isolationReadCommitted
	var taken, available int64
	for i := range parts {
		part := &parts[i]
		part.Release()
		part.Fetched, part.err = partition.Fetched{}, part.refusal
		if part.err == nil {
			part.read(partition.ReadRequest{
				Offset: part.offset, MaxBytes: min(int64(part.maxBytes), maxBytes-taken),
				AtLeastOne: taken == 0, ReadCommitted: readCommitted,
			})
		}
		taken += part.Length
		available += part.Length
		if part.Length > 0 && part.NextOffset < part.Bounds.Visible(readCommitted) {
			available += max(int64(part.maxBytes)-part.Length, 0) // waiting would add nothing to this one
		}
		enough = enough || part.err != nil || part.diverging != nil
	}
	return enough || available >= min(int64(req.MinBytes), maxBytes)
}

func (f *fetchedPartition) read(request partition.ReadRequest) {
	if f.lastFetchedEpoch >= 0 {
		epoch, end := f.partition.EndOfEpoch(f.lastFetchedEpoch)
		switch f.Bounds = f.partition.Bounds(); {
		case epoch < 0 || f.offset < f.Bounds.Start:
			f.err = kerr.OffsetOutOfRange
			return
		case epoch < f.lastFetchedEpoch || end < f.offset:
			f.diverging = &kmsg.FetchResponseTopicPartitionDivergingEpoch{Epoch: epoch, EndOffset: end}
			return
		}
	}
	f.Fetched, f.err = f.partition.Read(request)
}

func (f *fetchedPartition) row(req *kmsg.FetchRequest) kmsg.FetchResponseTopicPartition {
	row := kmsg.NewFetchResponseTopicPartition()
	row.Partition, row.HighWatermark, row.ErrorCode = f.index, -1, errcode.Of(f.err)
	if req.Version <= 5 && errors.Is(f.err, kerr.KafkaStorageError) {
		row.ErrorCode = kerr.NotLeaderForPartition.Code // the nearest that such a client knows
	}
	if f.partition == nil || f.err == nil && f.diverging == nil && req.IsolationLevel == isolationReadCommitted {
		row.AbortedTransactions = make([]kmsg.FetchResponseTopicPartitionAbortedTransaction, len(f.Aborted))
	}
	if f.err != nil {
		return row
	}
	row.HighWatermark, row.LastStableOffset, row.LogStartOffset = f.Bounds.HighWatermark, f.Bounds.Stable, f.Bounds.Start
	for i, aborted := range f.Aborted {
		row.AbortedTransactions[i].ProducerID, row.AbortedTransactions[i].FirstOffset = aborted.ProducerID, aborted.FirstOffset
	}
	if f.diverging != nil {
		row.DivergingEpoch = *f.diverging
	}
	return row
}

func (b *Broker) reportPosition(c *call, part *fetchedPartition) {
	if b.options.Observer == nil || c.unobserved || !part.named || part.refusal != nil {
		return
	}
	if bounds := part.partition.Bounds(); part.offset >= 0 && part.offset <= bounds.End {
		b.emit(event.Fetching{Client: c.client, Partition: part.partition.Name(), Offset: part.offset, LogStart: bounds.Start, LogEnd: bounds.End})
	}
}

func (b *Broker) reportFetched(c *call, req *kmsg.FetchRequest, part *fetchedPartition) {
	switch {
	case b.options.Observer == nil || c.unobserved:
	case part.Length > 0:
		b.emit(event.Served{
			Client: c.client, Partition: part.partition.Name(), FetchOffset: part.offset, LastOffset: part.NextOffset - 1,
			ReadCommitted: req.IsolationLevel == isolationReadCommitted,
		})
	case errors.Is(part.err, kerr.OffsetOutOfRange):
		b.emit(event.OutOfRange{Client: c.client, Partition: part.partition.Name(), FetchOffset: part.offset, LogStart: part.Bounds.Start})
	}
}
