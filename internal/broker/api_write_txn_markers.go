package broker

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/batch"
	"github.com/weirmq/weir/internal/errcode"
	"github.com/weirmq/weir/internal/event"
	"github.com/weirmq/weir/internal/sched"
	"github.com/weirmq/weir/internal/txn"
)

// An operator sends this to abort a transaction that hangs. v2 says which generation
// of the protocol the marker belongs to.
var _ = serve(1, 2, (*Broker).writeTxnMarkers)

func (b *Broker) writeTxnMarkers(t *sched.Task, _ *call, req *kmsg.WriteTxnMarkersRequest) kmsg.Response {
	resp := kmsg.NewPtrWriteTxnMarkersResponse()
	for i := range req.Markers {
		marker := &req.Markers[i]
		results := b.writeRequestedMarker(t, marker)
		row := kmsg.WriteTxnMarkersResponseMarker{ProducerID: marker.ProducerID}
		for _, topic := range marker.Topics {
			result := kmsg.WriteTxnMarkersResponseMarkerTopic{Topic: topic.Topic}
			for _, index := range topic.Partitions {
				result.Partitions = append(result.Partitions, kmsg.WriteTxnMarkersResponseMarkerTopicPartition{Partition: index, ErrorCode: errcode.Of(results[0])})
				results = results[1:]
			}
			row.Topics = append(row.Topics, result)
		}
		resp.Markers = append(resp.Markers, row)
	}
	return resp
}

func (b *Broker) writeRequestedMarker(t *sched.Task, req *kmsg.WriteTxnMarkersRequestMarker) []error {
	var targets []txn.Target
	for _, topic := range req.Topics {
		target := txn.Target{Partition: event.Partition{Topic: topic.Topic}}
		if found := b.Image().Topic(topic.Topic); found != nil {
			target.TopicID = found.ID
		}
		for _, target.Index = range topic.Partitions {
			targets = append(targets, target)
		}
	}
	if req.ProducerID < 0 || req.ProducerEpoch < 0 {
		return slices.Repeat([]error{kerr.InvalidRequest}, len(targets))
	}
	return markerWriter{b}.WriteMarkers(t, txn.Marker{
		Marker:   batch.Marker{ProducerID: req.ProducerID, ProducerEpoch: req.ProducerEpoch, Commit: req.Committed, CoordinatorEpoch: req.CoordinatorEpoch},
		Protocol: txn.ProtocolOf(int16(req.TransactionVersion), int16(txn.V2)),
	}, targets)
}
