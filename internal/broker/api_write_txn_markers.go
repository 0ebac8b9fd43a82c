package broker

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/batch"
	"github.com/weirmq/weir/internal/base/errcode"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/coord/txn"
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

// writeRequestedMarker writes to the partitions that this node leads, and passes nothing on.
func (b *Broker) writeRequestedMarker(t *sched.Task, req *kmsg.WriteTxnMarkersRequestMarker) (failures []error) {
	marker := txn.Marker{
		Marker:   batch.Marker{ProducerID: req.ProducerID, ProducerEpoch: req.ProducerEpoch, Commit: req.Committed, CoordinatorEpoch: req.CoordinatorEpoch},
		Protocol: txn.ProtocolOf(int16(req.TransactionVersion), int16(txn.V2)),
	}
	var waits []awaited[none]
	for _, topic := range req.Topics {
		for _, index := range topic.Partitions {
			var wait awaited[none]
			p, err := b.partition(topicNamed(topic.Topic), index)
			if req.ProducerID < 0 || req.ProducerEpoch < 0 {
				err = kerr.InvalidRequest
			} else if err == nil {
				wait, err = b.startMarker(t, marker, p)
			}
			waits, failures = append(waits, wait), append(failures, err)
		}
	}
	for i, wait := range waits {
		if failures[i] == nil {
			_, failures[i] = wait(t)
		}
	}
	return failures
}
