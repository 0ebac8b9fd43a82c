package recordsapi

import (
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/errcode"
	"github.com/weirmq/weir/internal/base/event"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/cluster"
	"github.com/weirmq/weir/internal/config"
	"github.com/weirmq/weir/internal/kafka/api"
	"github.com/weirmq/weir/internal/kafka/wire"
	"github.com/weirmq/weir/internal/security/acl"
	"github.com/weirmq/weir/internal/storage/partition"
)

// v7 adds sessions. v9 checks the leader epoch. v11 names the consumer's rack. v12 detects a diverged log. v13 names
// topics by id. v16 points a client with an old epoch to the leader.
var fetchAPI = api.Serve(4, 18, (*handlers).fetch,
	api.Guarded("Read on each topic; as a replica, ClusterAction on the cluster instead", guardFetch)).BriefIf((*handlers).isBrief)

const isolationReadCommitted = 1

// fetchedPartition is one partition's part of a Fetch.
type fetchedPartition struct {
	fetchPosition
	partition *partition.Partition
	refusal   error // which no second look can change
	// followed is set if this node serves the partition as a follower.
	followed *cluster.Followed
	// isReferred is set if the consumer is to read from the node referredTo instead.
	isReferred bool
	referredTo int32

	partition.Fetched
	err       error
	diverging *kmsg.FetchResponseTopicPartitionDivergingEpoch
}

func (h *handlers) fetch(t *sched.Task, c api.Call, req *kmsg.FetchRequest) kmsg.Response {
	resp := &wire.FetchResponse{FetchResponse: kmsg.NewFetchResponse()}
	session, positions, err := h.FetchSessions.begin(c.Arrived, c.Client.Connection, req)
	if err != nil {
		resp.ErrorCode = errcode.Of(err)
		return resp
	}
	if session.incremental {
		defer c.HoldElements(t, len(positions))()
	}
	parts := make([]fetchedPartition, len(positions))
	for i, position := range positions {
		parts[i].fetchPosition = position
		h.locate(c, req, &parts[i])
		h.reportPosition(t, c, &parts[i])
	}
	if req.SessionID != 0 && req.SessionEpoch == epochNoSession {
		defer func() {
			h.Observer.Emit(t.Now(), event.FetchSessionClosed{Client: c.Client})
			h.ReadReports.SessionClosed(t, c.Client)
		}()
	}
	h.awaitRecords(t, c, req, parts)
	confirmMisses(t, parts)
	h.reportToLeaders(t, c, req, parts, true)
	resp.SessionID, parts = h.FetchSessions.end(session, parts)

	for i := range parts {
		part := &parts[i]
		if i == 0 || part.topic != parts[i-1].topic {
			resp.Topics = append(resp.Topics, kmsg.FetchResponseTopic{Topic: part.topic.Name, TopicID: part.topic.ID})
		}
		row := part.row(req)
		if req.Version >= 16 && (errors.Is(part.err, kerr.FencedLeaderEpoch) || errors.Is(part.err, kerr.NotLeaderForPartition)) {
			if leader, epoch, ok := h.Addresses.Leader(c, part.topic, part.index); ok {
				row.CurrentLeader.LeaderID, row.CurrentLeader.LeaderEpoch = leader.ID, epoch
				if !slices.ContainsFunc(resp.Brokers, func(known kmsg.FetchResponseBroker) bool { return known.NodeID == leader.ID }) {
					resp.Brokers = append(resp.Brokers, kmsg.FetchResponseBroker{NodeID: leader.ID, Host: leader.Host, Port: leader.Port, Rack: leader.Rack})
				}
			}
		}
		topic := &resp.Topics[len(resp.Topics)-1]
		topic.Partitions = append(topic.Partitions, row)
		resp.Records = append(resp.Records, part.Region)
		if t.Err() == nil {
			h.reportFetched(t, c, req, part)
		}
	}
	return resp
}

// locate finds the log to read, or the reason why there is none.
func (h *handlers) locate(c api.Call, req *kmsg.FetchRequest, part *fetchedPartition) {
	if part.refusal = c.Topics.Refusal(part.topic); part.refusal != nil {
		return
	}
	leaderEpoch := max(part.leaderEpoch, -1) // in a Fetch alone, any negative epoch means none
	part.partition, part.refusal = h.Catalog.PartitionAt(part.topic, part.index, leaderEpoch)
	if rack := rackOf(c, req); rack != "" {
		h.chooseReplica(c, part, leaderEpoch, rack)
	}
}

// confirmMisses has a majority confirm the leader of each partition that lacks the consumer's position, all in
// one round. A deposed leader lacks what its successor has, and must not make a consumer reset.
func confirmMisses(t *sched.Task, parts []fetchedPartition) {
	var missed []*fetchedPartition
	var readIDs []int64
	for i := range parts {
		part := &parts[i]
		if part.followed != nil {
			part.leaveDoubtsToLeader()
		} else if part.diverging != nil || errors.Is(part.err, kerr.OffsetOutOfRange) {
			missed = append(missed, part)
			readIDs = append(readIDs, part.partition.ReadIndex())
		}
	}
	for i, part := range missed {
		if part.partition.AwaitReadIndex(t, readIDs[i]) != nil {
			part.err = kerr.NotLeaderForPartition
			part.diverging = nil
		}
	}
}

// isBrief is true of a Fetch that has records to take.
func (h *handlers) isBrief(request kmsg.Request) bool {
	const usualWaitMillis = 500
	req := request.(*kmsg.FetchRequest)
	mayAskLeaders := req.Rack != "" && req.Rack == config.BrokerRack.Get(h.Settings)
	if mayAskLeaders || !h.isCatchingUp(req) {
		return false
	}
	// Should it find nothing after all, it must not wait long, as nobody would see its client go.
	req.MaxWaitMillis = min(req.MaxWaitMillis, usualWaitMillis)
	return true
}

// isCatchingUp tells whether the first partition that a Fetch names has records for it.
func (h *handlers) isCatchingUp(req *kmsg.FetchRequest) bool {
	if req.MinBytes > 1 || len(req.Topics) == 0 || len(req.Topics[0].Partitions) == 0 {
		return false
	}
	topic, first := &req.Topics[0], &req.Topics[0].Partitions[0]
	p, err := h.Catalog.Partition(cluster.TopicRef{Name: topic.Topic, ID: topic.TopicID, ByID: req.Version >= 13}, first.Partition)
	if err != nil {
		return false
	}
	bounds := p.Bounds()
	return bounds.Start <= first.FetchOffset && first.FetchOffset < bounds.Visible(req.IsolationLevel == isolationReadCommitted)
}

// awaitRecords looks until there is enough to send or the wait is over.
func (h *handlers) awaitRecords(t *sched.Task, c api.Call, req *kmsg.FetchRequest, parts []fetchedPartition) {
	maxBytes := int64(min(int(req.MaxBytes), config.FetchMaxBytes.Get(h.Settings)))
	if look(req, parts, maxBytes) || req.MaxWaitMillis <= 0 || len(parts) == 0 {
		return
	}
	h.reportToLeaders(t, c, req, parts, false)
	var moved sched.Signal
	for i := range parts {
		parts[i].partition.Watch(&moved)
	}
	deadline := c.Arrived.Add(wire.Duration(req.MaxWaitMillis))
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
		enough = enough || part.err != nil || part.diverging != nil || part.isReferred
	}
	return enough || available >= min(int64(req.MinBytes), maxBytes)
}

func (f *fetchedPartition) read(request partition.ReadRequest) {
	if f.partition == nil { // it is referred away from a replica that has gone
		f.Bounds = partition.Bounds{Start: -1, Stable: -1, HighWatermark: -1}
		return
	}
	if f.lastFetchedEpoch >= 0 {
		epoch, end := f.partition.EndOfEpoch(f.lastFetchedEpoch)
		f.Bounds = f.partition.Bounds()
		switch {
		case epoch < 0 || f.offset < f.Bounds.Start:
			f.err = kerr.OffsetOutOfRange
			return
		case epoch < f.lastFetchedEpoch || end < f.offset:
			f.diverging = &kmsg.FetchResponseTopicPartitionDivergingEpoch{Epoch: epoch, EndOffset: end}
			return
		}
	}
	if f.isReferred || f.followed != nil {
		f.Bounds = f.partition.Bounds()
	}
	if !f.isReferred && !f.isAheadOfFollower() {
		f.Fetched, f.err = f.partition.Read(request)
	}
}

func (f *fetchedPartition) row(req *kmsg.FetchRequest) kmsg.FetchResponseTopicPartition {
	row := kmsg.NewFetchResponseTopicPartition()
	row.Partition = f.index
	row.HighWatermark = -1
	row.ErrorCode = errcode.Of(f.err)
	if req.Version <= 5 && errors.Is(f.err, kerr.KafkaStorageError) {
		row.ErrorCode = kerr.NotLeaderForPartition.Code // the nearest that such a client knows
	}
	if f.partition == nil || f.err == nil && f.diverging == nil && req.IsolationLevel == isolationReadCommitted {
		row.AbortedTransactions = make([]kmsg.FetchResponseTopicPartitionAbortedTransaction, len(f.Aborted))
	}
	if f.err != nil {
		return row
	}
	row.HighWatermark = f.Bounds.HighWatermark
	row.LastStableOffset = f.Bounds.Stable
	row.LogStartOffset = f.Bounds.Start
	for i, aborted := range f.Aborted {
		row.AbortedTransactions[i].ProducerID, row.AbortedTransactions[i].FirstOffset = aborted.ProducerID, aborted.FirstOffset
	}
	if f.diverging != nil {
		row.DivergingEpoch = *f.diverging
	} else if f.isReferred {
		row.PreferredReadReplica = f.referredTo
	}
	return row
}

// reportPosition and reportFetched leave a follower's partitions to reportToLeaders.
func (h *handlers) reportPosition(t *sched.Task, c api.Call, part *fetchedPartition) {
	switch {
	case !c.IsConnected(), part.refusal != nil, part.followed != nil:
	case part.isReferred:
		h.Observer.Emit(t.Now(), event.Referred{Client: c.Client, Partition: part.partition.Name(), Offset: part.offset})
	case part.named:
		part.partition.EmitFetching(t.Now(), h.Observer, c.Client, part.offset)
	}
}

func (h *handlers) reportFetched(t *sched.Task, c api.Call, req *kmsg.FetchRequest, part *fetchedPartition) {
	switch {
	case !c.IsConnected(), part.followed != nil:
	case part.Length > 0:
		h.Observer.Emit(t.Now(), event.Served{
			Client: c.Client, Partition: part.partition.Name(), FetchOffset: part.offset, LastOffset: part.NextOffset - 1,
			ReadCommitted: req.IsolationLevel == isolationReadCommitted, MayHoldTransactions: part.MayHoldTransactions,
		})
	case errors.Is(part.err, kerr.OffsetOutOfRange):
		h.Observer.Emit(t.Now(), event.OutOfRange{Client: c.Client, Partition: part.partition.Name(), FetchOffset: part.offset, LogStart: part.Bounds.Start})
	}
}

// guardFetch judges a session's partitions at every request, though the request does not name them.
func guardFetch(a *api.Access, req *kmsg.FetchRequest) api.Ruling {
	if replicaOf(req) < 0 {
		a.Topics = a.ReadableTopics()
	} else if a.Need(acl.ClusterAction, acl.Cluster) != nil {
		a.Topics = func(cluster.TopicRef) error { return kerr.TopicAuthorizationFailed }
	}
	return api.Ruling{}
}

// replicaOf is negative for a consumer's request.
func replicaOf(req *kmsg.FetchRequest) int32 {
	if req.Version >= 15 {
		return req.ReplicaState.ID
	}
	return req.ReplicaID
}
