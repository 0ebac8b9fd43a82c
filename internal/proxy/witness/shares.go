package witness

import (
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/event"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/kafka/wire"
	"github.com/weirmq/weir/internal/proxy/upstream"
)

// shareRequest is a ShareFetch or a ShareAcknowledge.
type shareRequest struct {
	groupID, memberID string
	epoch             int32
	acks              []partitionAcks
	sentAt            time.Time
	// hasEnded is set once it has been answered, or is known never to be. The witness's lock guards it.
	hasEnded bool
	// fetch is a ShareFetch's number among those of its group. It is 0 if the group was not known.
	fetch uint64
	group *group
}

type partitionAcks struct {
	log  *upstream.Log
	acks []ack
}

// appendAcks takes one type for all the offsets, or one for each.
func appendAcks(to []ack, first, last int64, kinds []int8) []ack {
	if len(kinds) == 1 {
		return append(to, ack{first, last, kinds[0]})
	}
	for i, kind := range kinds {
		if offset := first + int64(i); i > 0 && kind == kinds[i-1] {
			to[len(to)-1].last = offset
		} else {
			to = append(to, ack{offset, offset, kind})
		}
	}
	return to
}

func (w *Witness) addAcks(t hold, r *shareRequest, topicID [16]byte, index int32, acks []ack) {
	acks = slices.DeleteFunc(acks, func(a ack) bool { return a.first < 0 || a.last < a.first || a.last+1 < a.last })
	if log := w.findLog(t, upstream.Ref{ID: topicID}, index); log != nil && len(acks) > 0 {
		r.acks = append(r.acks, partitionAcks{log, acks})
	}
}

// eachAcked visits the partitions in which a request acknowledges something. It needs the lock.
func (w *Witness) eachAcked(r *shareRequest, visit func(partitionAcks, *sharePartition)) {
	g := w.groups[r.groupID]
	if g == nil {
		return
	}
	for _, p := range r.acks {
		if topic := g.topics[p.log.Name.Topic]; topic != nil && topic.shares[p.log.Name.Index] != nil {
			visit(p, topic.shares[p.log.Name.Index])
		}
	}
}

// beginShareRequest marks what it may do, since another member may be seen to acquire released records before this one is answered.
func (c *Connection) beginShareRequest(r *shareRequest, isFetch bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if g := c.groups[r.groupID]; g != nil && isFetch {
		r.group = g
		r.fetch = g.fetches.begin()
	}
	if r.epoch == closingEpoch && c.holder != nil {
		c.holder.isClosing = true
	}
	c.eachAcked(r, func(p partitionAcks, s *sharePartition) {
		for _, a := range p.acks {
			s.heldBy(r.memberID, a, func(d *delivery) bool {
				d.asked = a.kind
				d.askedIn = r
				return true
			})
		}
	})
}

func (w *Witness) endAcks(now time.Time, r *shareRequest, isTaken map[*upstream.Log]bool, lockTime time.Duration) {
	w.mu.Lock()
	defer w.mu.Unlock()
	r.hasEnded = true
	w.eachAcked(r, func(p partitionAcks, s *sharePartition) {
		got := refused
		if isTaken[p.log] {
			got = taken
		}
		w.settleContested(s, r, got)
		for _, a := range p.acks {
			s.heldBy(r.memberID, a, func(d *delivery) bool {
				if got == taken {
					return w.acknowledged(now, s, d, lockTime)
				}
				d.asked = ackNone
				return true
			})
		}
	})
}

// loseShareRequest is for one that gets no answer.
func (w *Witness) loseShareRequest(r *shareRequest) {
	w.mu.Lock()
	defer w.mu.Unlock()
	r.hasEnded = true
	w.eachAcked(r, func(_ partitionAcks, s *sharePartition) { w.settleContested(s, r, unanswered) })
	if r.group != nil {
		r.group.fetches.end(r.fetch, false)
	}
}

func (c *Connection) shareFetch(t hold, client event.Client, request *kmsg.ShareFetchRequest) Sequel {
	r := &shareRequest{groupID: wire.OrEmpty(request.GroupID), memberID: wire.OrEmpty(request.MemberID), epoch: request.ShareSessionEpoch, sentAt: t.Now()}
	for _, topic := range request.Topics {
		for _, row := range topic.Partitions {
			var acks []ack
			for _, b := range row.AcknowledgementBatches {
				acks = appendAcks(acks, b.FirstOffset, b.LastOffset, b.AcknowledgeTypes)
			}
			c.addAcks(t, r, topic.TopicID, row.Partition, acks)
		}
	}
	c.beginShareRequest(r, true)

	return then(t, func(t hold, response *kmsg.ShareFetchResponse) {
		if response == nil {
			c.loseShareRequest(r)
			return
		}
		now, lockTime := t.Now(), wire.Duration(response.AcquisitionLockTimeoutMillis)
		isTaken := map[*upstream.Log]bool{}
		var acquisitions []event.ShareAcquired
		for _, topic := range response.Topics {
			for _, row := range topic.Partitions {
				log := c.findLog(t, upstream.Ref{ID: topic.TopicID}, row.Partition)
				isTaken[log] = response.ErrorCode == 0 && row.AcknowledgeErrorCode == 0
				if log == nil || len(row.AcquiredRecords) == 0 {
					continue
				}
				e := event.ShareAcquired{
					Client: client, SharePartition: event.SharePartition{Group: r.groupID, Partition: log.Name}, MemberID: r.memberID, LockedUntil: now.Add(lockTime),
				}
				for _, acquired := range row.AcquiredRecords {
					if 0 <= acquired.FirstOffset && acquired.FirstOffset <= acquired.LastOffset && acquired.LastOffset+1 > 0 {
						e.Ranges = append(e.Ranges, event.ShareRange{FirstOffset: acquired.FirstOffset, LastOffset: acquired.LastOffset, DeliveryCount: acquired.DeliveryCount})
					}
				}
				acquisitions = append(acquisitions, e)
			}
		}
		c.endAcks(now, r, isTaken, lockTime)
		who := event.GroupMember{Client: client, Group: r.groupID, MemberID: r.memberID}
		if len(acquisitions) > 0 && !c.knows(who) { // it has come back to a proxy that restarted, and fetches before its next heartbeat
			c.hear(t, who, event.ShareProtocol)
		}
		c.endShareFetch(r, lockBetween(r.sentAt, now, lockTime), acquisitions)
		if r.epoch == closingEpoch {
			c.closeShareSession(now)
		}
	})
}

func (c *Connection) endShareFetch(r *shareRequest, locked lock, acquisitions []event.ShareAcquired) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if r.group != nil {
		r.group.fetches.end(r.fetch, true)
	}
	if len(acquisitions) == 0 {
		return
	}
	g := c.group(r.groupID)
	if g == nil {
		return
	}
	if c.holder == nil || c.holder.memberID != r.memberID {
		c.holder = &holder{memberID: r.memberID, hasLeft: &c.hasLeft}
	}
	for _, e := range acquisitions {
		c.acquired(c.env.Host.Now(), g.sharePartition(e.Partition), r.fetch, delivery{lock: locked, holder: c.holder, asked: ackNone}, e)
	}
}

func (c *Connection) shareAcknowledge(t hold, request *kmsg.ShareAcknowledgeRequest) Sequel {
	r := &shareRequest{groupID: wire.OrEmpty(request.GroupID), memberID: wire.OrEmpty(request.MemberID), epoch: request.ShareSessionEpoch, sentAt: t.Now()}
	for _, topic := range request.Topics {
		for _, row := range topic.Partitions {
			var acks []ack
			for _, b := range row.AcknowledgementBatches {
				acks = appendAcks(acks, b.FirstOffset, b.LastOffset, b.AcknowledgeTypes)
			}
			c.addAcks(t, r, topic.TopicID, row.Partition, acks)
		}
	}
	c.beginShareRequest(r, false)

	return then(t, func(t hold, response *kmsg.ShareAcknowledgeResponse) {
		if response == nil {
			c.loseShareRequest(r)
			return
		}
		isTaken := map[*upstream.Log]bool{}
		for _, topic := range response.Topics {
			for _, row := range topic.Partitions {
				isTaken[c.env.Cluster.Topic(upstream.Ref{ID: topic.TopicID}).Log(row.Partition)] = response.ErrorCode == 0 && row.ErrorCode == 0
			}
		}
		c.endAcks(t.Now(), r, isTaken, wire.Duration(response.AcquisitionLockTimeoutMillis))
		if r.epoch == closingEpoch {
			c.closeShareSession(t.Now())
		}
	})
}

func (c *Connection) closeShareSession(now time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.holder != nil {
		c.holder.closedAt = now
		c.holder = nil
	}
}

// applyShareStarts needs the lock.
func (w *Witness) applyShareStarts(g *group, found *findings) {
	if !g.wasStill(wholeGroup[0], found) {
		return
	}
	for _, p := range found.positions {
		if log := w.env.Cluster.Topic(upstream.Ref{Name: p.Topic}).Log(p.Index); log != nil {
			s, now, bounds := g.sharePartition(p.Partition), w.env.Host.Now(), log.Bounds()
			if s.start < 0 && !s.isUnstarted && !s.wasSeenToStart && p.Offset >= 0 {
				s.inheritedTo = bounds.HighWatermark
			}
			w.passed(now, s, p.Offset, bounds.Start)
			w.exhausted(now, s, p, bounds.Start)
		}
	}
}

// sharePartitions lists a group's in order. It needs the lock.
func (g *group) sharePartitions() (all []*sharePartition) {
	for _, name := range slices.Sorted(maps.Keys(g.topics)) {
		shares := g.topics[name].shares
		for _, index := range slices.Sorted(maps.Keys(shares)) {
			all = append(all, shares[index])
		}
	}
	return all
}

// settleShares tells all that is held back now, before a report. It first gives the responses that are awaited some time to come.
func (w *Witness) settleShares(t *sched.Task, g *group) {
	const step = 50 * time.Millisecond
	isWaiting := func(s *sharePartition) bool { return s.awaitsFetch() || len(s.contested) > 0 }
	giveUpAt := t.Now().Add(w.env.Cluster.Timeout())
	w.mu.Lock()
	defer w.mu.Unlock()
	for slices.ContainsFunc(g.sharePartitions(), isWaiting) && t.Now().Before(giveUpAt) && t.Err() == nil {
		w.mu.Unlock()
		_ = t.Sleep(step) // the loop sees a cancellation
		w.mu.Lock()
	}
	for _, s := range g.sharePartitions() {
		w.stopWaiting(s)
	}
}

func (w *Witness) alterShareStarts(t hold, request *kmsg.AlterShareGroupOffsetsRequest) Sequel {
	wanted := map[event.Partition]int64{}
	for _, topic := range request.Topics {
		for _, row := range topic.Partitions {
			wanted[event.Partition{Topic: topic.Topic, Index: row.Partition}] = row.StartOffset
		}
	}
	return byTool(t, w, request.GroupID, func(g *group, response *kmsg.AlterShareGroupOffsetsResponse) {
		for _, topic := range response.Topics {
			for _, row := range topic.Partitions {
				name := event.Partition{Topic: topic.Topic, Index: row.Partition}
				if offset, wasAsked := wanted[name]; wasAsked && response.ErrorCode == 0 && row.ErrorCode == 0 {
					w.resetShare(g.sharePartition(name), offset)
				}
			}
		}
	})
}

// resetShare needs the lock.
func (w *Witness) resetShare(s *sharePartition, offset int64) {
	w.stopWaiting(s)
	w.emit(event.ShareReset{SharePartition: s.SharePartition, Offset: offset, Previous: s.start})
	*s = sharePartition{SharePartition: s.SharePartition, fetches: s.fetches, seenTo: offset, start: offset}
}

func (w *Witness) deleteShareStarts(t hold, request *kmsg.DeleteShareGroupOffsetsRequest) Sequel {
	return byTool(t, w, request.GroupID, func(g *group, response *kmsg.DeleteShareGroupOffsetsResponse) {
		for _, topic := range response.Topics {
			if response.ErrorCode == 0 && topic.ErrorCode == 0 && g.topics[topic.Topic] != nil {
				w.removeShares(g, topic.Topic, event.RemovedOnRequest)
			}
		}
	})
}

// removeShares takes a topic that the group has. It needs the lock.
func (w *Witness) removeShares(g *group, name string, reason event.RemovalReason) {
	shares := g.topics[name].shares
	for _, index := range slices.Sorted(maps.Keys(shares)) {
		s := shares[index]
		w.stopWaiting(s)
		w.emit(event.ShareRemoved{SharePartition: s.SharePartition, Reason: reason})
	}
	g.topics[name].shares = nil
}
