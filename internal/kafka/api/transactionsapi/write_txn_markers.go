package transactionsapi

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/batch"
	"github.com/weirmq/weir/internal/base/errcode"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/cluster"
	"github.com/weirmq/weir/internal/coord/txn"
	"github.com/weirmq/weir/internal/kafka/api"
	"github.com/weirmq/weir/internal/security/acl"
)

// An operator sends this to abort a transaction that hangs. v2 says which generation
// of the protocol the marker belongs to.
var writeTxnMarkersAPI = api.Serve(1, 2, (*handlers).writeTxnMarkers,
	api.Guarded("Alter or ClusterAction on the cluster", guardWriteTxnMarkers))

func (h *handlers) writeTxnMarkers(t *sched.Task, _ api.Call, req *kmsg.WriteTxnMarkersRequest) kmsg.Response {
	var awaits []func() []error // every marker starts before any is awaited
	for i := range req.Markers {
		awaits = append(awaits, h.startRequestedMarker(t, &req.Markers[i]))
	}
	resp := kmsg.NewPtrWriteTxnMarkersResponse()
	for i, marker := range req.Markers {
		results := awaits[i]()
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

// startRequestedMarker writes to the partitions that this node leads, and passes nothing on. await returns a result for each partition.
func (h *handlers) startRequestedMarker(t *sched.Task, req *kmsg.WriteTxnMarkersRequestMarker) (await func() []error) {
	marker := txn.Marker{
		Marker:   batch.Marker{ProducerID: req.ProducerID, ProducerEpoch: req.ProducerEpoch, Commit: req.Committed, CoordinatorEpoch: req.CoordinatorEpoch},
		Protocol: txn.ProtocolOf(int16(req.TransactionVersion), int16(txn.V2)),
	}
	var failures []error
	var waits []cluster.Awaited[cluster.None]
	for _, topic := range req.Topics {
		for _, index := range topic.Partitions {
			var wait cluster.Awaited[cluster.None]
			p, err := h.Catalog.Partition(cluster.Named(topic.Topic), index)
			if req.ProducerID < 0 || req.ProducerEpoch < 0 {
				err = kerr.InvalidRequest
			} else if err == nil {
				wait, err = h.Transactions.StartMarker(t, marker, p)
			}
			waits, failures = append(waits, wait), append(failures, err)
		}
	}
	return func() []error {
		for i, wait := range waits {
			if failures[i] == nil {
				_, failures[i] = wait(t)
			}
		}
		return failures
	}
}

func guardWriteTxnMarkers(a *api.Access, req *kmsg.WriteTxnMarkersRequest) api.Ruling {
	if a.May(acl.Alter, acl.Cluster) || a.Need(acl.ClusterAction, acl.Cluster) == nil {
		return api.Ruling{}
	}
	resp := kmsg.NewPtrWriteTxnMarkersResponse()
	for _, marker := range req.Markers {
		answer := kmsg.WriteTxnMarkersResponseMarker{ProducerID: marker.ProducerID}
		for _, topic := range marker.Topics {
			answer.Topics = append(answer.Topics, kmsg.WriteTxnMarkersResponseMarkerTopic{Topic: topic.Topic, Partitions: api.Mapped(topic.Partitions,
				func(index int32) kmsg.WriteTxnMarkersResponseMarkerTopicPartition {
					return kmsg.WriteTxnMarkersResponseMarkerTopicPartition{Partition: index, ErrorCode: kerr.ClusterAuthorizationFailed.Code}
				})})
		}
		resp.Markers = append(resp.Markers, answer)
	}
	return api.Refuse(resp)
}
