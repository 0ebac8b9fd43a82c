package wire

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/sys"
)

// ShareFetchResponse is a ShareFetch response, v1 or later, with its records as regions.
type ShareFetchResponse struct {
	kmsg.ShareFetchResponse
	// Records has one region, perhaps empty, for each partition of each topic in turn.
	Records []sys.Region
}

// Encode implements Spliced.
func (r *ShareFetchResponse) Encode(f *Frame) {
	f.Int32(r.ThrottleMillis)
	f.Int16(r.ErrorCode)
	f.Text(r.ErrorMessage)
	f.Int32(r.AcquisitionLockTimeoutMillis)
	records := r.Records
	f.Length(len(r.Topics))
	for i := range r.Topics {
		topic := &r.Topics[i]
		f.UUID(topic.TopicID)
		f.Length(len(topic.Partitions))
		for j := range topic.Partitions {
			encodeSharePartition(f, &topic.Partitions[j], records[0])
			records = records[1:]
		}
		f.NoTags()
	}
	f.Length(len(r.NodeEndpoints))
	for _, node := range r.NodeEndpoints {
		f.Int32(node.NodeID)
		f.Text(&node.Host)
		f.Int32(node.Port)
		f.Text(node.Rack)
		f.NoTags()
	}
	f.NoTags()
}

func encodeSharePartition(f *Frame, p *kmsg.ShareFetchResponseTopicPartition, records sys.Region) {
	f.Int32(p.Partition)
	f.Int16(p.ErrorCode)
	f.Text(p.ErrorMessage)
	f.Int16(p.AcknowledgeErrorCode)
	f.Text(p.AcknowledgeErrorMessage)
	f.Int32(p.CurrentLeader.LeaderID)
	f.Int32(p.CurrentLeader.LeaderEpoch)
	f.NoTags()
	f.Records(records)
	f.Length(len(p.AcquiredRecords))
	for _, acquired := range p.AcquiredRecords {
		f.Int64(acquired.FirstOffset)
		f.Int64(acquired.LastOffset)
		f.Int16(acquired.DeliveryCount)
		f.NoTags()
	}
	f.NoTags()
}
