package share

import (
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/errcode"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/config"
	"github.com/weirmq/weir/internal/coord/share/state"
	"github.com/weirmq/weir/internal/coord/share/window"
)

// settlement is a request's acknowledgements for one partition, and their outcome.
type settlement struct {
	key   state.Key
	acks  []window.Acknowledgement
	write *write
	err   error
}

// Acknowledge handles ShareAcknowledge. It answers once the outcome is committed.
func (s *Service) Acknowledge(t *sched.Task, req *kmsg.ShareAcknowledgeRequest, denial Denial) (*kmsg.ShareAcknowledgeResponse, error) {
	key, err := sessionKeyOf(req.GroupID, req.MemberID)
	if err != nil {
		return nil, err
	}
	sess, err := s.continueSession(key, req.ShareSessionEpoch)
	if err != nil {
		return nil, err
	}
	var settlements []settlement
	for _, topic := range req.Topics {
		for _, p := range topic.Partitions {
			next := settlement{key: state.Key{Group: key.group, TopicID: topic.TopicID, Partition: p.Partition}}
			for _, a := range p.AcknowledgementBatches {
				next.acks = append(next.acks, window.Acknowledgement{First: a.FirstOffset, Last: a.LastOffset, Types: a.AcknowledgeTypes})
			}
			settlements = append(settlements, next)
		}
	}
	group := s.settings(key.group)
	s.settle(t.Now(), key.member, settlements, group, req.IsRenewAck, denial)
	if req.ShareSessionEpoch == closeEpoch {
		s.closeSession(t.Now(), sess)
	}
	awaitSettled(t, settlements)

	resp := &kmsg.ShareAcknowledgeResponse{AcquisitionLockTimeoutMillis: int32(group.LockDuration.Milliseconds())}
	for i, done := range settlements {
		if i == 0 || done.key.TopicID != settlements[i-1].key.TopicID {
			resp.Topics = append(resp.Topics, kmsg.ShareAcknowledgeResponseTopic{TopicID: done.key.TopicID})
		}
		row := kmsg.ShareAcknowledgeResponseTopicPartition{Partition: done.key.Partition, ErrorCode: errcode.Of(done.err), ErrorMessage: errcode.Message(done.err)}
		topic := &resp.Topics[len(resp.Topics)-1]
		topic.Partitions = append(topic.Partitions, row)
	}
	return resp, nil
}

// settle applies acknowledgements, and starts every write before any is awaited.
func (s *Service) settle(now time.Time, member string, settlements []settlement, group settings, announcedRenewal bool, denial Denial) {
	for i := range settlements {
		next := &settlements[i]
		next.err = denial(next.key.TopicID)
		if next.err != nil {
			continue
		}
		var q *queue
		q, next.err = s.admit(next, group, announcedRenewal)
		if q == nil {
			continue
		}
		next.write, next.err = q.acknowledge(now, member, next.acks, group.Rules)
		if next.err == nil {
			next.write.start(now)
		}
	}
}

// admit returns the queue that acknowledgements go to, or nil if there is nothing to apply.
func (s *Service) admit(next *settlement, group settings, announcedRenewal bool) (*queue, error) {
	if _, err := s.env.Partition(next.key.TopicID, next.key.Partition); err != nil || len(next.acks) == 0 {
		return nil, err
	}
	renews, err := window.CheckShape(next.acks)
	q := s.loaded(next.key)
	switch {
	case err != nil:
		return nil, err
	case renews && !announcedRenewal:
		return nil, errcode.New(kerr.InvalidRequest, "a renewal needs version 2 of the request, with IsRenewAck set")
	case q == nil || !q.ready.Load():
		return nil, errcode.New(kerr.UnknownTopicOrPartition, "the group holds no records of this partition")
	case renews && !group.mayRenew:
		return nil, errcode.New(kerr.InvalidRecordState, "the group's %s is false", config.ShareRenewEnabled.Name())
	}
	return q, nil
}

func awaitSettled(t *sched.Task, settlements []settlement) {
	for i := range settlements {
		if next := &settlements[i]; next.write != nil {
			next.err = next.write.wait(t)
		}
	}
}
