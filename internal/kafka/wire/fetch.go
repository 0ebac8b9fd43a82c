package wire

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/sys"
)

// FetchResponse is a Fetch response, v4 or later, with its records as regions.
type FetchResponse struct {
	kmsg.FetchResponse
	// Records has one region, perhaps empty, for each partition of each topic in turn.
	Records []sys.Region
}

// Encode implements Spliced.
func (r *FetchResponse) Encode(f *Frame) {
	f.Int32(r.ThrottleMillis)
	if r.Version >= 7 {
		f.Int16(r.ErrorCode)
		f.Int32(r.SessionID)
	}
	records := r.Records
	f.Length(len(r.Topics))
	for i := range r.Topics {
		topic := &r.Topics[i]
		if r.Version >= 13 {
			f.UUID(topic.TopicID)
		} else {
			f.Text(&topic.Topic)
		}
		f.Length(len(topic.Partitions))
		for j := range topic.Partitions {
			r.encodePartition(f, &topic.Partitions[j], records[0])
			records = records[1:]
		}
		f.NoTags()
	}
	if r.Version < 16 || len(r.Brokers) == 0 {
		f.NoTags()
		return
	}
	f.Uvarint(1)
	f.Tag(0, func(f *Frame) {
		f.Length(len(r.Brokers))
		for _, broker := range r.Brokers {
			f.Int32(broker.NodeID)
			f.Text(&broker.Host)
			f.Int32(broker.Port)
			f.Text(broker.Rack)
			f.NoTags()
		}
	})
}

func (r *FetchResponse) encodePartition(f *Frame, p *kmsg.FetchResponseTopicPartition, records sys.Region) {
	f.Int32(p.Partition)
	f.Int16(p.ErrorCode)
	f.Int64(p.HighWatermark)
	f.Int64(p.LastStableOffset)
	if r.Version >= 5 {
		f.Int64(p.LogStartOffset)
	}
	if p.AbortedTransactions == nil {
		f.Length(-1)
	} else {
		f.Length(len(p.AbortedTransactions))
	}
	for _, aborted := range p.AbortedTransactions {
		f.Int64(aborted.ProducerID)
		f.Int64(aborted.FirstOffset)
		f.NoTags()
	}
	if r.Version >= 11 {
		f.Int32(p.PreferredReadReplica)
	}
	f.Records(records)
	if f.flexible {
		encodePartitionTags(f, p)
	}
}

func encodePartitionTags(f *Frame, p *kmsg.FetchResponseTopicPartition) {
	diverges := p.DivergingEpoch.Epoch != -1 || p.DivergingEpoch.EndOffset != -1
	redirects := p.CurrentLeader.LeaderID != -1 || p.CurrentLeader.LeaderEpoch != -1
	var count uint32
	for _, present := range [...]bool{diverges, redirects} {
		if present {
			count++
		}
	}
	f.Uvarint(count)
	if diverges {
		f.Tag(0, func(f *Frame) {
			f.Int32(p.DivergingEpoch.Epoch)
			f.Int64(p.DivergingEpoch.EndOffset)
			f.NoTags()
		})
	}
	if redirects {
		f.Tag(1, func(f *Frame) {
			f.Int32(p.CurrentLeader.LeaderID)
			f.Int32(p.CurrentLeader.LeaderEpoch)
			f.NoTags()
		})
	}
}
