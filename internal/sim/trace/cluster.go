package trace

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/weirmq/weir/internal/base/event"
	"github.com/weirmq/weir/internal/sim/client"
	"github.com/weirmq/weir/internal/sim/diary"
	"github.com/weirmq/weir/internal/sim/scenario"
)

const noLeader = int32(-1)

// replicated is what the builder knows of a partition in a cluster.
type replicated struct {
	client.Partition
	// roles words what its leader is, such as "the coordinator of g". Only the scenario's
	// own partitions are drawn.
	roles []string
	drawn bool

	leader, epoch int32
	inSync        []int32
	ends          map[int32]int64
	// doomed has, for each replica that is ahead of a new leader, where that one's log ended.
	doomed map[int32]int64
	// appendedAt is when the leader's log last grew.
	appendedAt time.Duration
	// sent is this instant's batches that the leader has not appended.
	sent []client.Sent
	// pending is the leader's records above the high watermark. Those below shownEnd are in the state.
	pending  map[int64]client.Message
	shownEnd int64
}

func (b *builder) replicated(p client.Partition) *replicated {
	at := slices.IndexFunc(b.partitions, func(r *replicated) bool { return r.Partition == p })
	if at >= 0 {
		return b.partitions[at]
	}
	r := &replicated{Partition: p, leader: noLeader, epoch: -1, ends: map[int32]int64{}, doomed: map[int32]int64{}, pending: map[int64]client.Message{}}
	r.drawn = b.scenario.Topic(p.Topic) != nil
	if r.drawn {
		r.roles = []string{"the leader of " + Name(p)}
	}
	b.partitions = append(b.partitions, r)
	return r
}

func (b *builder) setReplicated(r *replicated, value any, path ...string) {
	if r.drawn {
		b.set(r.Topic, "partitions", Name(r.Partition), "topic")
		b.set(r.Index, "partitions", Name(r.Partition), "partition")
		b.set(value, append([]string{"partitions", Name(r.Partition)}, path...)...)
	}
}

func (b *builder) tellOfNode(node int32, kind, text string, r *replicated) {
	told := Event{Kind: kind, Actor: scenario.NodeName(node), Text: text}
	if r != nil && r.drawn {
		b.emit(told, &r.Partition)
	} else {
		b.emit(told, nil)
	}
}

// readCluster takes only a look at events that others tell.
func (b *builder) readCluster(e event.Event) {
	switch e := e.(type) {
	case diary.Began:
		for node := range int32(b.scenario.Cluster.Nodes) {
			b.setNode(node+1, diary.Running)
			b.set(false, "nodes", number(int64(node+1)), "cut_off")
		}
	case diary.Coordinated:
		r := b.replicated(e.Partition)
		r.roles = append(r.roles, map[bool]string{true: "the coordinator of group ", false: "the transaction coordinator of "}[e.Group != ""]+e.Group+e.TransactionalID)
	case diary.NodeChanged:
		b.nodeChanged(e)
	case diary.LinksChanged:
		b.linksChanged(e)
	case diary.LinkChanged:
		b.linkChanged(e)
	case event.LeaderChanged:
		b.leaderChanged(e)
	case event.ReplicaMoved:
		b.replicaMoved(e)
	case client.Sent:
		r := b.replicated(e.Partition)
		r.sent = append(r.sent, e)
	}
}

func (b *builder) setNode(node int32, status diary.Status) {
	b.set(!status.Gone(), "nodes", number(int64(node)), "up")
	b.set(strings.Replace(string(status), string(diary.Resumed), string(diary.Running), 1), "nodes", number(int64(node)), "status")
}

func (b *builder) nodeChanged(e diary.NodeChanged) {
	b.setNode(e.Node, e.Status)
	for _, r := range b.partitions {
		if r.leader == e.Node && e.Status.Gone() {
			r.leader = noLeader
			b.setReplicated(r, noLeader, "leader")
		}
	}
	kind, text := changeInWords(e.Status)
	b.tellOfNode(e.Node, kind, text, nil)
}

func (b *builder) linksChanged(e diary.LinksChanged) {
	kind, text := scenario.Heal, "is neither cut off nor slow any more"
	b.set(e.CutOff, "nodes", number(int64(e.Node)), "cut_off")
	if e.Delay > 0 {
		kind, text = scenario.Slow, fmt.Sprintf("is %v away from the other nodes, each way", e.Delay)
		b.set(e.Delay.Milliseconds(), "nodes", number(int64(e.Node)), "delay_ms")
	} else {
		b.set(nil, "nodes", number(int64(e.Node)), "delay_ms")
	}
	if e.CutOff {
		kind, text = scenario.CutOff, "is cut off from the other nodes; clients still reach it"
	}
	b.tellOfNode(e.Node, kind, text, nil)
}

func (b *builder) linkChanged(e diary.LinkChanged) {
	one, other := number(int64(e.Nodes[0])), number(int64(e.Nodes[1]))
	b.set(e.Cut, "nodes", one, "cut_from", other)
	b.set(e.Cut, "nodes", other, "cut_from", one)
	if e.Cut {
		b.tellOfNode(e.Nodes[0], scenario.CutLink, "loses its link to node "+other+"; clients still reach both", nil)
	} else {
		b.tellOfNode(e.Nodes[0], scenario.Heal, "has its link to node "+other+" again", nil)
	}
}

func (b *builder) leaderChanged(e event.LeaderChanged) {
	r := b.replicated(e.Partition)
	roles := strings.Join(r.roles, " and ")
	switch {
	case !e.Leading:
		if r.leader == e.Node {
			r.leader = noLeader
			b.setReplicated(r, noLeader, "leader")
		}
		if roles != "" {
			b.tellOfNode(e.Node, "resign", "is no longer "+roles, r)
		}
	case e.Epoch > r.epoch:
		r.leader, r.epoch = e.Node, e.Epoch
		b.setReplicated(r, r.leader, "leader")
		b.setReplicated(r, r.epoch, "leader_epoch")
		b.setInSync(r, e.InSync)
		delete(r.doomed, e.Node)
		for node, end := range r.ends { // unordered: each on its own
			if _, known := r.doomed[node]; !known && end > r.ends[e.Node] {
				r.doomed[node] = r.ends[e.Node]
			}
		}
		b.dropPending(r, r.ends[e.Node])
		if r.drawn {
			roles += fmt.Sprintf(", in epoch %d", e.Epoch)
		}
		if roles != "" {
			b.tellOfNode(e.Node, "lead", "becomes "+roles, r)
		}
	case e.Epoch == r.epoch && r.drawn && !slices.Equal(e.InSync, r.inSync):
		b.setInSync(r, e.InSync)
		b.tellOfNode(e.Node, "in-sync", fmt.Sprintf("finds the in-sync replicas of %s to be %s", Name(r.Partition), strings.ReplaceAll(strings.Trim(fmt.Sprint(e.InSync), "[]"), " ", ", ")), r)
	}
}

func (b *builder) setInSync(r *replicated, inSync []int32) {
	r.inSync = inSync
	for node := range int32(b.scenario.Cluster.Nodes + 1) {
		if _, holds := r.ends[node]; holds {
			b.setReplicated(r, slices.Contains(inSync, node), "replicas", number(int64(node)), "in_sync")
		}
	}
}

func (b *builder) replicaMoved(e event.ReplicaMoved) {
	r := b.replicated(e.Partition)
	before := r.ends[e.Node]
	r.ends[e.Node] = e.End
	b.setReplicated(r, e.End, "replicas", number(int64(e.Node)), "end")
	b.setInSync(r, r.inSync)
	tell := func(kind, format string, from, end int64) {
		if offsets := span(from, end-1); r.drawn && len(offsets) > 0 {
			b.emit(Event{Kind: kind, Actor: scenario.NodeName(e.Node), Offsets: offsets, Text: fmt.Sprintf(format, b.offsets(r.Partition, offsets...))}, &r.Partition)
		}
	}
	kept := min(before, e.End)
	if from, known := r.doomed[e.Node]; known && (e.End != before || e.Committed > from) {
		kept = min(kept, from)
		delete(r.doomed, e.Node)
	}
	tell("truncate", "drops %s, which a majority never had", kept, before)
	if e.Node == r.leader && e.End > kept {
		r.appendedAt = b.now
		r.match(kept, e.End)
	} else if r.appendedAt != b.now && e.End <= r.ends[r.leader] { // a follower that keeps up needs no words
		tell("replicate", "copies %s", kept, e.End)
	}
}

// match finds what the leader has appended, which only the log would tell once it is
// committed. It gives up where more than one producer may have sent it.
func (r *replicated) match(from, end int64) {
	for len(r.sent) > 0 && from+int64(len(r.sent[0].Messages)) <= end &&
		!slices.ContainsFunc(r.sent, func(s client.Sent) bool { return s.Actor != r.sent[0].Actor }) {
		for _, m := range r.sent[0].Messages {
			r.pending[from] = m
			from++
		}
		r.sent = r.sent[1:]
	}
}

// dropPending forgets the records from an offset on that are not committed.
func (b *builder) dropPending(r *replicated, from int64) {
	for offset := range r.pending { // unordered: each is removed alike
		if offset >= from {
			b.unshow(r, offset)
		}
	}
	r.shownEnd = min(r.shownEnd, from)
}

func (b *builder) unshow(r *replicated, offset int64) {
	delete(r.pending, offset)
	if offset < r.shownEnd {
		b.setReplicated(r, nil, "log", number(offset))
	}
}

// commitPending makes way for what the log holds, and words a commit that has had to wait.
func (b *builder) commitPending(e diary.Logged) (text string) {
	r := b.replicated(e.Partition)
	if len(e.Added) == 0 {
		return ""
	}
	for _, s := range e.Added {
		if m, known := r.pending[s.Offset]; known && s.Offset < r.shownEnd && (s.Marker != "" || show(m.Key, m.Value) != show(s.Key, s.Value)) {
			b.unshow(r, s.Offset)
			b.flush() // one patch cannot both remove a member and make it anew
		}
		delete(r.pending, s.Offset)
	}
	if e.Added[0].Offset >= r.shownEnd {
		return ""
	}
	return fmt.Sprintf("raises the high watermark of %s to %d: a majority has it", Name(e.Partition), e.HighWatermark)
}

// showPending ends an instant with what leaders hold above their high watermarks.
func (b *builder) showPending() {
	for _, r := range b.partitions {
		from, end := max(r.shownEnd, b.ends[r.Partition]), r.ends[r.leader]
		r.sent = nil
		if !r.drawn || from >= end {
			continue
		}
		told := Event{Kind: "append-pending", Actor: scenario.NodeName(r.leader), Offsets: span(from, end-1)}
		for _, offset := range told.Offsets {
			if m, known := r.pending[offset]; known && m.Key != nil {
				b.setReplicated(r, string(m.Key), "log", number(offset), "key")
			}
			if m, known := r.pending[offset]; known && m.Value != nil {
				b.setReplicated(r, string(m.Value), "log", number(offset), "value")
			}
		}
		r.shownEnd, told.Text = end, fmt.Sprintf("holds %s, and waits for a majority", b.offsets(r.Partition, told.Offsets...))
		b.emit(told, &r.Partition)
	}
}

// keeper is who acts for the broker in a partition.
func (b *builder) keeper(p client.Partition) string {
	if b.scenario.Cluster == nil || b.replicated(p).leader == noLeader {
		return brokerName
	}
	return scenario.NodeName(b.replicated(p).leader)
}
