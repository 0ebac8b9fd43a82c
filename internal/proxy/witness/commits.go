package witness

import (
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/batch"
	"github.com/weirmq/weir/internal/base/event"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/kafka/wire"
	"github.com/weirmq/weir/internal/proxy/upstream"
)

// recentInspection is how old one may be, for a tool's change to go without another.
const recentInspection = time.Second

// commitIn is -1 for none. It needs the lock.
func (g *group) commitIn(p event.Partition) int64 {
	if topic := g.topics[p.Topic]; topic != nil {
		if offset, hasCommit := topic.commits[p.Index]; hasCommit {
			return offset
		}
	}
	return -1
}

// moveCommit returns the former one. It needs the lock. While a topic's commits are not known, it notes nothing.
func (g *group) moveCommit(p event.Partition, offset int64) (previous int64) {
	previous = g.commitIn(p)
	switch topic := g.topics[p.Topic]; {
	case topic == nil || topic.commits == nil:
	case offset < 0:
		delete(topic.commits, p.Index)
	default:
		topic.commits[p.Index] = offset
	}
	return previous
}

// learnCommits takes the coordinator's word for the topics whose commits were not known. It needs the lock.
func (w *Witness) learnCommits(g *group, topics []string, positions []upstream.Position) {
	isNew := map[string]bool{}
	for _, name := range topics {
		if topic := g.topic(name); topic.commits == nil {
			topic.commits = map[int32]int64{}
			isNew[name] = true
		}
	}
	for _, p := range positions {
		if isNew[p.Topic] && !p.IsUnstable && g.moveCommit(p.Partition, p.Offset) != p.Offset {
			w.emit(event.CommitFound{Group: g.id, Partition: p.Partition, Offset: p.Offset})
		}
		if isNew[p.Topic] && p.IsUnstable { // it will be found a little later
			g.doubt(p.Partition)
		}
	}
}

// applyCommits tells whether somebody has committed past the proxy. It needs the lock.
func (w *Witness) applyCommits(g *group, found *findings) (isBypassed bool) {
	w.learnCommits(g, found.topics, found.positions)
	for _, p := range found.positions {
		if p.IsUnstable && g.mayHaveMoved(p.Partition) { // the doubt lasts
			g.doubt(p.Partition)
		}
		if p.IsUnstable || !g.wasStill(p.Partition, found) || g.moveCommit(p.Partition, p.Offset) == p.Offset {
			continue
		}
		if p.Offset >= 0 && !g.mayHaveMoved(p.Partition) {
			isBypassed = true
			g.hasMissed = true
			w.loseSight(g, event.Bypassed, fmt.Errorf("its offset in partition %d of %q has moved without passing the proxy", p.Index, p.Topic))
		}
		w.emit(event.CommitFound{Group: g.id, Partition: p.Partition, Offset: p.Offset})
	}
	return isBypassed
}

// lookBeforeTool makes sure that a group is as it was last seen, before a request from outside it moves its offsets.
func (w *Witness) lookBeforeTool(t hold, g *group) {
	w.mu.Lock()
	mayBeStale := g.protocol != "" && t.Now().Sub(g.inspectedAt) > recentInspection
	w.mu.Unlock()
	if mayBeStale {
		w.inspectOrLoseSight(t, g)
	}
}

// byTool is the sequel of an administrator's request that may move any offset of a group. apply runs under the lock,
// if there is an answer. A group that the proxy does not know needs none.
func byTool[R kmsg.Response](t hold, w *Witness, id string, apply func(*group, R)) Sequel {
	w.mu.Lock()
	g := w.groups[id]
	w.mu.Unlock()
	if g == nil {
		return nil
	}
	w.lookBeforeTool(t, g)
	w.mu.Lock()
	defer w.mu.Unlock()
	g.beginMove(wholeGroup)

	return func(_ *sched.Task, response kmsg.Response) {
		w.mu.Lock()
		defer w.mu.Unlock()
		typed, isAnswered := response.(R)
		g.endMove(wholeGroup, !isAnswered)
		if isAnswered {
			apply(g, typed)
		}
	}
}

func (w *Witness) loadCommits(t hold, g *group, topics []string) {
	w.mu.Lock()
	unknown := slices.DeleteFunc(slices.Clone(topics), func(name string) bool { return g.topics[name] != nil && g.topics[name].commits != nil })
	isFutile := g.obstacle == event.CannotAsk || t.Now().Before(g.loadAgainAt)
	if !isFutile && !w.makeRoomForTopics(g, unknown) {
		isFutile = true
		w.overflow()
	}
	w.mu.Unlock()
	if len(unknown) == 0 || isFutile {
		return
	}

	var positions []upstream.Position
	err := t.ask(func(t *sched.Task) error {
		coordinator, err := w.env.Cluster.CoordinatorOf(t, g.id)
		if err == nil {
			positions, err = coordinator.Commits(t, unknown, false)
		}
		return err
	})

	w.mu.Lock()
	defer w.mu.Unlock()
	switch {
	case err == nil:
		w.learnCommits(g, unknown, positions)
	case g.protocol != "":
		w.loseSight(g, event.CannotAsk, err)
	default:
		g.loadAgainAt = t.Now().Add(PollInterval)
	}
}

// commit is one offset of a request.
type commit struct {
	log    *upstream.Log
	offset int64
}

// commits is a request's offsets, plain or in a transaction.
type commits struct {
	who        event.GroupMember
	generation int32
	rows       rowFinder[commit]
	topics     []string
	partitions []event.Partition

	group    *group
	sentAt   time.Time
	outcomes []commitOutcome
}

func (w *Witness) addCommit(t hold, c *commits, topic upstream.Ref, index int32, offset int64) {
	log := w.findLog(t, topic, index)
	if log == nil {
		return
	}
	c.rows.logOf = func(row commit) *upstream.Log { return row.log }
	c.rows.rows = append(c.rows.rows, commit{log, offset})
	c.partitions = append(c.partitions, log.Name)
	if len(c.topics) == 0 || c.topics[len(c.topics)-1] != log.Name.Topic {
		c.topics = append(c.topics, log.Name.Topic)
	}
}

// commitOutcome is a commit, and the code that it was answered with.
type commitOutcome struct {
	commit
	code int16
}

func (w *Witness) addOutcome(c *commits, topic upstream.Ref, index int32, code int16) {
	if row, found := c.rows.find(w.env.Cluster.Topic(topic).Log(index)); found {
		c.outcomes = append(c.outcomes, commitOutcome{row, code})
	}
}

// beginCommits makes sure that the offsets in force are known. Unless it returns false, endCommits must follow.
func (w *Witness) beginCommits(t hold, c *commits, isMembers bool) bool {
	w.mu.Lock()
	c.group = w.group(c.who.Group)
	if c.group != nil {
		c.group.beginMove(nil) // which keeps it
	}
	w.mu.Unlock()
	if c.group == nil {
		return false
	}
	if !isMembers {
		w.lookBeforeTool(t, c.group)
	}
	w.loadCommits(t, c.group, c.topics)

	w.mu.Lock()
	defer w.mu.Unlock()
	c.sentAt = t.Now()
	c.group.beginMove(c.partitions)
	c.group.endMove(nil, false)
	return true
}

// endCommits has keep note each offset that was accepted, under the lock.
func (w *Witness) endCommits(c *commits, producerID int64, keep func(p event.Partition, offset int64) (previous int64)) {
	w.mu.Lock()
	defer w.mu.Unlock()
	isInDoubt := len(c.outcomes) < len(c.partitions)
	for _, outcome := range c.outcomes {
		if outcome.code != 0 {
			isInDoubt = isInDoubt || kerr.IsRetriable(kerr.ErrorForCode(outcome.code))
			w.commitRefused(c, outcome)
			continue
		}
		c.group.isConfirmed = true
		if producerID == batch.NoProducerID && !c.group.takeInOrder(c, outcome.commit, w.env.Host.Now()) {
			continue
		}
		w.emit(event.Committed{
			GroupMember: c.who, Partition: outcome.log.Name, Generation: c.generation,
			Offset: outcome.offset, Previous: keep(outcome.log.Name, outcome.offset), ProducerID: producerID,
		})
	}
	c.group.endMove(c.partitions, isInDoubt)
	w.dropIfUnconfirmed(c.group)
}

func (w *Witness) commitOffsets(t hold, client event.Client, request *kmsg.OffsetCommitRequest) Sequel {
	c := &commits{who: memberOf(client, request.Group, request.MemberID, request.InstanceID), generation: request.Generation}
	for _, topic := range request.Topics {
		for _, row := range topic.Partitions {
			w.addCommit(t, c, upstream.Ref{Name: topic.Topic, ID: topic.TopicID}, row.Partition, row.Offset)
		}
	}
	if !w.beginCommits(t, c, request.MemberID != "") {
		return nil
	}

	return then(t, func(_ hold, response *kmsg.OffsetCommitResponse) {
		if response != nil {
			for _, topic := range response.Topics {
				for _, row := range topic.Partitions {
					w.addOutcome(c, upstream.Ref{Name: topic.Topic, ID: topic.TopicID}, row.Partition, row.ErrorCode)
				}
			}
		}
		w.endCommits(c, batch.NoProducerID, c.group.moveCommit)
	})
}

// commitRefused passes over the errors that are no word of the group's, as the client sends the same commit again. It needs the lock.
func (w *Witness) commitRefused(c *commits, outcome commitOutcome) {
	w.noteRefusal(c.who, outcome.code)
	if !kerr.IsRetriable(kerr.ErrorForCode(outcome.code)) && outcome.code != kerr.GroupAuthorizationFailed.Code {
		w.emit(event.CommitRefused{GroupMember: c.who, Partition: outcome.log.Name, Offset: outcome.offset, ErrorCode: outcome.code})
	}
}

// fetchOffsets leaves out a request for all of a group's offsets, which tools send and consumers do not.
func (w *Witness) fetchOffsets(t hold, client event.Client, request *kmsg.OffsetFetchRequest) Sequel {
	askers := map[string]event.GroupMember{}
	if request.Topics != nil {
		askers[request.Group] = event.GroupMember{Client: client, Group: request.Group}
	}
	for _, asked := range request.Groups {
		if asked.Topics != nil {
			askers[asked.Group] = memberOf(client, asked.Group, wire.OrEmpty(asked.MemberID), nil)
		}
	}

	return ifAnswered(t, func(t hold, response *kmsg.OffsetFetchResponse) {
		var told []upstream.Position
		add := func(topic upstream.Ref, index int32, offset int64, code int16) {
			if log := w.env.Cluster.Topic(topic).Log(index); log != nil && code == 0 {
				told = append(told, upstream.Position{Partition: log.Name, Offset: max(offset, -1)})
			}
		}
		for _, topic := range response.Topics {
			for _, row := range topic.Partitions {
				add(upstream.Ref{Name: topic.Topic}, row.Partition, row.Offset, row.ErrorCode)
			}
		}
		if response.ErrorCode == 0 {
			w.offsetsFetched(t, askers[request.Group], told)
		}
		for _, group := range response.Groups {
			told = nil
			for _, topic := range group.Topics {
				for _, row := range topic.Partitions {
					add(upstream.Ref{Name: topic.Topic, ID: topic.TopicID}, row.Partition, row.Offset, row.ErrorCode)
				}
			}
			if group.ErrorCode == 0 {
				w.offsetsFetched(t, askers[group.Group], told)
			}
		}
	})
}

// offsetsFetched takes the zero member for a request that is left out.
func (w *Witness) offsetsFetched(t hold, who event.GroupMember, told []upstream.Position) {
	w.mu.Lock()
	g := w.groups[who.Group]
	if g == nil || g.protocol == "" || who.Connection == 0 {
		w.mu.Unlock()
		return
	}
	isUnexplained := g.obstacle == "" && slices.ContainsFunc(told, func(p upstream.Position) bool {
		return g.topics[p.Topic] != nil && g.topics[p.Topic].isSubscribed && !g.isMoving(p.Partition) && p.Offset != g.commitIn(p.Partition)
	})
	w.mu.Unlock()
	if isUnexplained {
		w.inspectOrLoseSight(t, g)
	}

	w.mu.Lock()
	defer w.mu.Unlock()
	for _, p := range told {
		w.emit(event.OffsetFetched{GroupMember: who, Partition: p.Partition, Offset: p.Offset})
	}
}
