package verdict

import (
	"maps"

	"github.com/weirmq/weir/internal/base/event"
	"github.com/weirmq/weir/internal/sim/client"
	"github.com/weirmq/weir/internal/sim/diary"
	"github.com/weirmq/weir/internal/sim/scenario"
)

// record is a record that a log holds, or once held.
type record struct {
	diary.Stored
	open, aborted, compacted bool
}

// judge follows a diary. It relies on the clients' events, which a run on Kafka also
// has; the broker's only add detail.
type judge struct {
	scenario *scenario.Scenario
	records  map[Place]*record
	ends     map[client.Partition]int64
	starts   map[client.Partition]int64
	groups   map[string]*group
	actors   map[string]*life
	members  map[string]*life // by member id
	// unconfirmed is what was reported as written under acks=0.
	unconfirmed []client.Message
}

func (j *judge) read(entry diary.Entry) {
	switch e := entry.Event.(type) {
	case diary.Logged:
		j.logged(e)
	case event.Written:
		j.ends[e.Partition] = max(j.ends[e.Partition], e.LastOffset+1)
	case client.Acked:
		if e.FirstOffset < 0 {
			j.unconfirmed = append(j.unconfirmed, e.Messages...)
		} else {
			j.ends[e.Partition] = max(j.ends[e.Partition], e.FirstOffset+int64(len(e.Messages)))
		}
	case diary.Changed:
		if e.Status == diary.Running {
			j.actors[e.Actor] = &life{name: e.Actor}
		} else if l := j.actors[e.Actor]; l != nil && e.Status.Gone() {
			l.gone, l.crashed = true, e.Status != diary.Stopped
		}
	case client.Joining:
		if g := j.groups[e.Group]; g.endsAtJoin == nil {
			g.endsAtJoin = maps.Clone(j.ends)
		}
	case client.Polled:
		j.polled(e)
	case diary.Processed:
		j.processed(e)
	case client.Transacted:
		j.transacted(e)
	case diary.Described:
		j.described(e)
	default:
		j.readConsumerGroup(e)
		j.readShareGroup(e)
	}
}

func (j *judge) logged(e diary.Logged) {
	j.ends[e.Partition], j.starts[e.Partition] = max(j.ends[e.Partition], e.HighWatermark), e.Start
	for _, s := range e.Added {
		if s.Marker == "" {
			j.records[At(e.Partition, s.Offset)] = &record{Stored: s, open: s.Transaction >= 0}
		}
	}
	mark := func(offsets []int64, change func(*record)) {
		for _, offset := range offsets {
			if r := j.records[At(e.Partition, offset)]; r != nil {
				change(r)
			}
		}
	}
	mark(e.Committed, func(r *record) { r.open = false })
	mark(e.Aborted, func(r *record) { r.open, r.aborted = false, true })
	mark(e.Compacted, func(r *record) { r.compacted = true })
}

func (j *judge) polled(e client.Polled) {
	g, l := j.groups[e.Group], j.actors[e.Actor]
	l.evictionsAtPoll = l.evictions
	if !j.scenario.Actor(e.Actor).Worker {
		l.release()
	}
	for _, r := range e.Records {
		f, c := g.fate(At(r.Partition, r.Offset)), g.cursor(r.Partition)
		f.holder = l
		f.reader = l
		f.failure = ""
		f.lost = why{}
		l.held = append(l.held, f)
		c.first = min(c.first, r.Offset)
		if c.owner == l {
			c.position = r.Offset + 1
		}
	}
}

func (j *judge) processed(e diary.Processed) {
	g, l := j.groups[e.Group], j.actors[e.Actor]
	f, pipeline := g.fate(At(e.Partition, e.Offset)), j.scenario.Actor(e.Actor).Type == scenario.Pipeline
	f.failure = e.Failure
	if f.holder == l && (!pipeline || e.Failure != "") { // a pipeline's output may still be on its way
		f.holder = nil
	}
	if e.Failure != "" {
		return
	}
	if f.worker != nil && f.repeated == (why{}) {
		f.repeated = g.whyRepeated(f, g.cursor(e.Partition), l)
	}
	f.worker, f.evictions = l, l.evictionsAtPoll
	if !pipeline {
		f.processed++
	}
}

func (j *judge) transacted(e client.Transacted) {
	l := j.actors[e.Actor]
	if e.Err != nil || e.Step != client.StepCommit && e.Step != client.StepAbort {
		return
	}
	if e.Step == client.StepAbort && j.scenario.Actor(e.Actor).AfterAbort == "continue" {
		for _, f := range l.held {
			f.lost = because("aborted-without-rewind", "%s aborted the transaction that held them, and polled on without seeking back", e.Actor)
		}
	}
	l.release()
}

func (j *judge) described(e diary.Described) {
	for _, row := range e.Rows {
		c := j.groups[e.Group].cursor(row.Partition)
		if row.Offset >= 0 || !e.Share {
			c.commit = row.Offset
		}
		if e.Share && row.Offset >= 0 && row.Lag == 0 { // Kafka's start offset can trail its lag
			c.commit = row.End
		}
	}
}

func (j *judge) readConsumerGroup(e event.Event) {
	switch e := e.(type) {
	case client.Rebalanced:
		g, l := j.groups[e.Group], j.actors[e.Actor]
		j.members[e.MemberID] = l
		if e.Change == client.Lost {
			l.evictions++
		}
		for _, p := range e.Partitions {
			if c := g.cursor(p); e.Change == client.Assigned && !g.share {
				c.owner, c.position = l, -1
			} else if c.owner == l {
				c.owner = nil
			}
		}
	case event.MemberLeft:
		if l := j.members[e.MemberID]; l != nil && (e.Reason == event.LeftSessionExpired || e.Reason == event.LeftRebalanceExpired) {
			l.evictions++
		}
	case client.Left:
		if e.TooSlow {
			j.actors[e.Actor].evictions++
		}
	case client.Positioned:
		j.positioned(e)
	case client.Committed:
		for _, o := range e.Offsets {
			if c := j.groups[e.Group].cursor(o.Partition); e.Err == nil && e.Cause != client.ByTransaction {
				c.commit, c.setByHand = o.Offset, false
			}
		}
	case diary.Administered:
		if e.Do == scenario.ResetOffsets && e.Err == nil {
			c := j.groups[e.Group].cursor(client.Partition{Topic: e.Topic, Index: e.Index()})
			c.begin(int64(e.Offset))
			c.commit = int64(e.Offset)
			c.reset = -1
			c.setByHand = true
			c.removedCommit = false
			c.jumps = append(c.jumps, jump{int64(e.Offset), because("offsets-reset", "the group's offsets were set past them")})
		} else if e.Do == scenario.DeleteOffsets && e.Err == nil {
			for index := range int32(scenario.MaxPartitions) {
				c := j.groups[e.Group].cursor(client.Partition{Topic: e.Topic, Index: index})
				c.removedCommit = c.commit >= 0
			}
		}
	case event.OffsetRemoved:
		if g := j.groups[e.Group]; g != nil {
			g.cursor(e.Partition).removedCommit = true
		}
	}
}

func (j *judge) positioned(e client.Positioned) {
	c, to := j.groups[e.Group].cursor(e.Partition), e.Offset.Offset
	if c.owner != j.actors[e.Actor] {
		return
	}
	c.begin(to)
	c.position, c.moved = to, e.Cause
	switch e.Cause {
	case client.FromCommit:
		if c.setByHand {
			c.moved = byAdministrator
		}
	case client.FromSeek:
		c.jumps = append(c.jumps, jump{to, because("seek", "%s sought past them", e.Actor)})
	case client.FromOutOfRange:
		c.reset, c.trimmedBelow = to, j.starts[e.Partition]
		c.jumps = append(c.jumps, jump{to, because(resetCause, "the group's offset was no longer in the log, so auto.offset.reset took %s past them", e.Actor)})
	case client.FromNoCommit:
		reason := "had no commit"
		c.reset, c.trimmedBelow = to, j.starts[e.Partition]
		if c.removedCommit {
			c.moved = byRemoval
			c.removedCommit = false
			reason = "had lost its commit"
		}
		c.jumps = append(c.jumps, jump{to, because(resetCause, "the group %s for the partition, so auto.offset.reset started %s past them", reason, e.Actor)})
	}
}

func (j *judge) readShareGroup(e event.Event) {
	each := func(p event.SharePartition, r event.ShareRange, change func(*fate)) {
		for offset := r.FirstOffset; offset <= r.LastOffset; offset++ {
			change(j.groups[p.Group].fate(At(p.Partition, offset)))
		}
	}
	switch e := e.(type) {
	case event.ShareStarted:
		c := j.groups[e.Group].cursor(e.Partition)
		c.begin(e.Offset)
		c.jumps = append(c.jumps, jump{e.Offset, because(resetCause, "share.auto.offset.reset=%s started the group past them", e.Policy)})
	case client.Acknowledged:
		for _, ack := range e.Acks {
			if e.Err == nil && (ack.Type == client.Accept || ack.Type == client.Reject) {
				j.groups[e.Group].fate(At(e.Partition, ack.Offset)).settled = true
			}
		}
	case event.ShareChanged:
		each(e.SharePartition, e.ShareRange, func(f *fate) {
			f.settled = e.State != "available" && e.State != "acquired"
			switch {
			case e.Cause == event.ShareTrimmed:
				f.lost = because("removed-before-read", "retention or a deletion removed them before the group had finished them")
			case f.settled && (e.Cause == event.ShareReleased || e.Cause == event.ShareLockExpired || e.Cause == event.ShareSessionClosed):
				f.lost = because("delivery-limit", "they were archived after %d deliveries without being accepted", e.DeliveryCount)
			case e.Cause == event.ShareLockExpired:
				f.returned = because("lock-expired", "their lock lapsed before they were acknowledged, so they were delivered again")
			}
		})
	}
}
