package share

import (
	"errors"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/errcode"
	"github.com/weirmq/weir/internal/base/event"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/config"
	"github.com/weirmq/weir/internal/coord/share/state"
	"github.com/weirmq/weir/internal/coord/share/window"
	"github.com/weirmq/weir/internal/kafka/wire"
)

// fetch is one ShareFetch that asks for records.
type fetch struct {
	demand
	minBytes int64
	deadline time.Time
	parts    []fetchPart
}

// fetchPart is one of the session's partitions.
type fetchPart struct {
	*sessionPartition
	queue *queue
	grant
	err error
}

// Denial returns why a request may not read a topic, or nil if it may.
type Denial func(topicID [16]byte) error

// Fetch handles ShareFetch: it applies the acknowledgements, acquires records or waits
// for some, and answers once the acknowledgements are committed.
func (s *Service) Fetch(t *sched.Task, client event.Client, arrived time.Time, req *kmsg.ShareFetchRequest, denial Denial) (*wire.ShareFetchResponse, error) {
	key, err := sessionKeyOf(req.GroupID, req.MemberID)
	if err != nil {
		return nil, err
	}
	added, settlements := listedIn(req)
	if err := checkFetch(req, len(settlements) > 0); err != nil {
		return nil, err
	}
	deadline := arrived.Add(time.Duration(req.MaxWaitMillis) * time.Millisecond)
	var sess *session
	if req.ShareSessionEpoch == openEpoch {
		sess, err = s.openSession(key, client.Connection)
	} else {
		sess, err = s.continueSession(key, req.ShareSessionEpoch)
	}
	if errors.Is(err, kerr.ShareSessionLimitReached) {
		_ = t.Sleep(deadline.Sub(t.Now())) // clients ask again at once
	}
	if err != nil {
		return nil, err
	}
	partitions, err := s.subscribe(sess, added, forgottenIn(req))
	if err != nil {
		return nil, err
	}

	group := s.settings(key.group)
	s.settle(t.Now(), key.member, settlements, group, req.IsRenewAck, denial)
	f := fetch{deadline: deadline}
	if req.ShareSessionEpoch == closeEpoch {
		s.closeSession(t.Now(), sess)
	} else if req.MaxRecords > 0 && req.MaxBytes > 0 {
		f.demand = demand{Request: requestOf(req, sess, group), settings: group, client: client, session: sess, atLeastOne: true}
		f.maxBytes = int64(min(int(req.MaxBytes), config.FetchMaxBytes.Get(s.env.Image().Values())))
		f.minBytes = min(int64(req.MinBytes), f.maxBytes)
		// Each request begins at another partition, so that none is starved.
		for i := range partitions {
			part := fetchPart{sessionPartition: partitions[(i+int(req.ShareSessionEpoch)%len(partitions))%len(partitions)]}
			part.err = denial(part.key.TopicID)
			if part.err == nil {
				part.queue, part.err = s.open(part.key)
			}
			f.parts = append(f.parts, part)
		}
		for i := range f.parts {
			if part := &f.parts[i]; part.err == nil {
				part.err = part.queue.awaitLoad(t)
			}
		}
		s.poll(t, &f)
		f.confirm(t)
	}
	awaitSettled(t, settlements)
	resp := fetchResponse(f.parts, settlements)
	resp.AcquisitionLockTimeoutMillis = int32(group.LockDuration.Milliseconds())
	return resp, nil
}

// listedIn returns the partitions that a request names, and if any of them carries
// acknowledgements, a settlement for each.
func listedIn(req *kmsg.ShareFetchRequest) (keys []state.Key, settlements []settlement) {
	acknowledges := false
	for _, topic := range req.Topics {
		for _, p := range topic.Partitions {
			next := settlement{key: state.Key{Group: *req.GroupID, TopicID: topic.TopicID, Partition: p.Partition}}
			for _, a := range p.AcknowledgementBatches {
				next.acks = append(next.acks, window.Acknowledgement{First: a.FirstOffset, Last: a.LastOffset, Types: a.AcknowledgeTypes})
				acknowledges = true
			}
			keys, settlements = append(keys, next.key), append(settlements, next)
		}
	}
	if !acknowledges {
		return keys, nil
	}
	return keys, settlements
}

func forgottenIn(req *kmsg.ShareFetchRequest) (keys []state.Key) {
	for _, topic := range req.ForgottenTopicsData {
		for _, index := range topic.Partitions {
			keys = append(keys, state.Key{Group: *req.GroupID, TopicID: topic.TopicID, Partition: index})
		}
	}
	return keys
}

func checkFetch(req *kmsg.ShareFetchRequest, acknowledges bool) error {
	switch {
	case req.IsRenewAck && (req.MaxWaitMillis != 0 || req.MinBytes != 0 || req.MaxBytes != 0 || req.MaxRecords != 0):
		return errcode.New(kerr.InvalidRequest, "with IsRenewAck, MaxWaitMs, MinBytes, MaxBytes and MaxRecords must all be 0")
	case req.ShareSessionEpoch == openEpoch && acknowledges:
		return errcode.New(kerr.InvalidRequest, "the request that opens a share session cannot carry acknowledgements")
	case window.Mode(req.ShareAcquireMode) != window.BatchOptimized && window.Mode(req.ShareAcquireMode) != window.RecordLimit:
		return errcode.New(kerr.InvalidRequest, "acquire mode %d is unknown; 0 is batch_optimized and 1 is record_limit", req.ShareAcquireMode)
	}
	return nil
}

func requestOf(req *kmsg.ShareFetchRequest, sess *session, group settings) window.Request {
	request := window.Request{Owner: sess.owner, Mode: window.Mode(req.ShareAcquireMode), MaxRecords: int64(req.MaxRecords), BatchSize: int64(req.BatchSize)}
	if request.Mode == window.BatchOptimized && group.stopAtBatch {
		request.Mode = window.SingleBatch
	}
	return request
}

// poll acquires records, waiting until there are enough or the time is up.
func (s *Service) poll(t *sched.Task, f *fetch) {
	sound := func(part fetchPart) bool { return part.err == nil }
	if !slices.ContainsFunc(f.parts, sound) || f.look(t) {
		return
	}
	var changed sched.Signal
	defer s.watchSession(f.session, &changed)()
	for _, part := range f.parts {
		if sound(part) {
			defer part.queue.await(&changed, f.minBytes <= 1)()
		}
	}
	for !f.look(t) {
		_ = t.Wait(&changed, f.deadline) // look sees why
	}
}

// confirm holds records back until a majority still follows their leader. One that has
// been deposed unawares would deliver what its successor has finished.
func (f *fetch) confirm(t *sched.Task) {
	readIDs := make([]int64, len(f.parts))
	for i, part := range f.parts {
		if len(part.ranges) > 0 {
			readIDs[i] = part.queue.log.ReadIndex()
		}
	}
	for i := range f.parts {
		if part := &f.parts[i]; len(part.ranges) > 0 {
			if err := part.queue.log.AwaitReadIndex(t, readIDs[i]); err != nil {
				part.records.Release()
				part.grant, part.err = grant{}, err
			}
		}
	}
}

// look acquires what it should, and tells whether the fetch is over.
func (f *fetch) look(t *sched.Task) (over bool) {
	if t.Err() != nil || f.session.ended.Load() {
		return true
	}
	over = !t.Now().Before(f.deadline)
	if !over && !f.worthTaking() {
		return false
	}
	for i := range f.parts {
		part := &f.parts[i]
		if part.err != nil || f.MaxRecords <= 0 {
			continue
		}
		for again := true; again && t.Err() == nil; {
			part.grant, again, part.err = part.queue.acquire(t.Now(), &f.demand)
		}
		for _, r := range part.ranges {
			f.MaxRecords -= r.LastOffset - r.FirstOffset + 1
			f.atLeastOne = false
		}
		f.maxBytes -= part.records.Length
		over = over || part.err != nil || len(part.ranges) > 0
	}
	return over || f.minBytes <= 0
}

// worthTaking applies MinBytes, before anything is locked.
func (f *fetch) worthTaking() bool {
	if f.minBytes <= 1 {
		return true
	}
	var ready int64
	for _, part := range f.parts {
		if part.err == nil && ready < f.minBytes {
			ready += part.queue.readyBytes(&f.demand, f.minBytes)
		}
	}
	return ready >= f.minBytes
}
