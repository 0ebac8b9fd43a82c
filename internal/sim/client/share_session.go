package client

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/sim/rpc"
)

const (
	openingEpoch = 0
	closingEpoch = -1
)

// shareSession is the consumer's session with one broker. It has one request under
// way at most, so an acknowledgement can wait behind a long poll.
type shareSession struct {
	address       string
	conn          *rpc.Conn // the session ends with it
	epoch         int32
	serial        int
	partitions    []Partition // those that the broker has for it
	busy, closing bool
	unsent, sent  []*lease
}

func (c *ShareConsumer) keepSessionsBusy(t *sched.Task) {
	hasWork := func() bool { return !slices.Equal(c.assigned, c.member.resolvedTarget()) || c.nextSession() != nil }
	for c.await(t, sched.Forever, hasWork) == nil {
		c.adoptTarget()
		if s := c.nextSession(); s != nil {
			s.busy = true
			// The last to be served goes to the back, so that brokers take turns.
			c.sessions = append(slices.DeleteFunc(c.sessions, func(other *shareSession) bool { return other == s }), s)
			c.background("share request", func(t *sched.Task) {
				c.serve(t, s)
				s.busy = false
			})
		}
	}
}

func (c *ShareConsumer) nextSession() *shareSession {
	for _, p := range c.assigned {
		if leader := c.leader(p); leader != "" && !slices.ContainsFunc(c.sessions, func(s *shareSession) bool { return s.address == leader }) {
			c.sessions = append(c.sessions, &shareSession{address: leader})
		}
	}
	for _, s := range c.sessions {
		if !s.busy && (s.closing || len(s.unsent) > 0 || c.shouldFetch(s)) {
			return s
		}
	}
	return nil
}

func (c *ShareConsumer) ledBy(s *shareSession) []Partition {
	return slices.DeleteFunc(slices.Clone(c.assigned), func(p Partition) bool { return c.leader(p) != s.address })
}

// shouldFetch lets a hard limit on records be spent at one broker at a time.
func (c *ShareConsumer) shouldFetch(s *shareSession) bool {
	otherBusy := slices.ContainsFunc(c.sessions, func(other *shareSession) bool { return other != s && other.busy })
	return c.hungry && (!c.config.recordLimit || !otherBusy) && len(c.ledBy(s)) > 0
}

func (c *ShareConsumer) serve(t *sched.Task, s *shareSession) {
	if conn := c.conn(s.address, dataLane); conn != s.conn {
		s.conn = conn
		s.epoch = openingEpoch
		s.partitions = nil
	}
	s.sent, s.unsent = s.unsent, nil
	slices.SortStableFunc(s.sent, func(a, b *lease) int {
		return cmp.Or(comparePartitions(a.Partition, b.Partition), cmp.Compare(a.Offset, b.Offset))
	})
	askedAt := c.now()
	if s.epoch == openingEpoch { // their locks went with the session that held them
		c.settleAcks(s, askedAt, kerr.InvalidShareSessionEpoch, nil)
	}
	for _, p := range partitionsOf(s.sent) {
		c.emit(Acknowledging{Actor: c.env.Actor, Group: c.config.group, Partition: p, Acks: acksFor(s.sent, p), Session: s.serial})
	}
	var err error
	switch {
	case s.closing && s.epoch == openingEpoch:
		s.closing = false
	case s.closing:
		s.epoch = closingEpoch
		err = c.acknowledge(t, s, askedAt)
		s.closing = false
	case c.shouldFetch(s) && !hasRenewal(s.sent):
		err = c.fetch(t, s, askedAt)
	case len(s.sent) > 0:
		err = c.acknowledge(t, s, askedAt)
	}
	if err == nil {
		return
	}
	c.stale = true
	if !retriable(err) && !isAny(err, kerr.ShareSessionNotFound, kerr.InvalidShareSessionEpoch, kerr.ShareSessionLimitReached) {
		c.failure = cmp.Or(c.failure, err)
	}
	c.progress++
	c.backOff(t)
}

func hasRenewal(leases []*lease) bool {
	return slices.ContainsFunc(leases, func(l *lease) bool { return l.ack == Renew })
}

// conclude moves the session on after a request, or starts it afresh if that failed.
func (s *shareSession) conclude(err error) {
	if err != nil || s.epoch == closingEpoch {
		s.epoch, s.partitions = openingEpoch, nil
	} else {
		s.epoch = s.epoch%math.MaxInt32 + 1
	}
}

// acksFor has one for each offset, even one that was delivered twice meanwhile.
func acksFor(leases []*lease, p Partition) (acks []Ack) {
	for _, l := range leases {
		if l.Partition == p {
			acks = append(acks, Ack{l.Offset, l.ack})
		}
	}
	return slices.CompactFunc(acks, func(a, b Ack) bool { return a.Offset == b.Offset })
}

// ackRuns joins a partition's neighbouring acknowledgements of one type.
func ackRuns(leases []*lease, p Partition) (runs []kmsg.ShareFetchRequestTopicPartitionAcknowledgementBatch) {
	for _, ack := range acksFor(leases, p) {
		if last := len(runs) - 1; last >= 0 && ack.Offset == runs[last].LastOffset+1 && int8(ack.Type) == runs[last].AcknowledgeTypes[0] {
			runs[last].LastOffset++
			continue
		}
		runs = append(runs, kmsg.ShareFetchRequestTopicPartitionAcknowledgementBatch{
			FirstOffset: ack.Offset, LastOffset: ack.Offset, AcknowledgeTypes: []int8{int8(ack.Type)},
		})
	}
	return runs
}

func partitionsOf(leases []*lease) (partitions []Partition) {
	for _, l := range leases {
		partitions = append(partitions, l.Partition)
	}
	return slices.Compact(partitions)
}

// settleAcks reports the outcome of the acknowledgements that were sent: requestErr,
// or else each partition's result.
func (c *ShareConsumer) settleAcks(s *shareSession, askedAt time.Time, requestErr error, results map[Partition]error) {
	for _, p := range partitionsOf(s.sent) {
		err, answered := results[p]
		if !answered {
			err = cmp.Or(requestErr, errEmptyResponse)
		}
		acks := acksFor(s.sent, p)
		for _, l := range s.sent {
			if l.Partition == p && l.ack == Renew {
				c.renewing, l.ack = c.renewing-1, undecided
				if err == nil {
					c.renewed = append(c.renewed, l)
				}
			}
		}
		c.ackFailure = cmp.Or(c.ackFailure, err)
		c.emit(Acknowledged{Actor: c.env.Actor, Group: c.config.group, Partition: p, Acks: acks, Session: s.serial, AskedAt: askedAt, Err: err})
	}
	s.sent = nil
}

func (c *ShareConsumer) acknowledge(t *sched.Task, s *shareSession, askedAt time.Time) error {
	request := &kmsg.ShareAcknowledgeRequest{GroupID: &c.config.group, MemberID: &c.member.id, ShareSessionEpoch: s.epoch, IsRenewAck: hasRenewal(s.sent)}
	for name, indexes := range indexesByTopic(partitionsOf(s.sent)) {
		topic := kmsg.ShareAcknowledgeRequestTopic{TopicID: c.topics[name].id}
		for _, index := range indexes {
			p := kmsg.ShareAcknowledgeRequestTopicPartition{Partition: index}
			for _, run := range ackRuns(s.sent, Partition{Topic: name, Index: index}) {
				p.AcknowledgementBatches = append(p.AcknowledgementBatches, kmsg.ShareAcknowledgeRequestTopicPartitionAcknowledgementBatch(run))
			}
			topic.Partitions = append(topic.Partitions, p)
		}
		request.Topics = append(request.Topics, topic)
	}
	results := map[Partition]error{}
	response, err := send[*kmsg.ShareAcknowledgeResponse](&c.base, s.conn, request)(t)
	if err == nil {
		err = refusal(response.ErrorCode, response.ErrorMessage)
		for _, topic := range response.Topics {
			for _, p := range topic.Partitions {
				results[Partition{Topic: c.topicName("", topic.TopicID), Index: p.Partition}] = cmp.Or(err, refusal(p.ErrorCode, p.ErrorMessage))
			}
		}
	}
	s.conclude(err)
	c.settleAcks(s, askedAt, err, results)
	return err
}
