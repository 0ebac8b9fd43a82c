package witness

import (
	"maps"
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

// applyCommits takes the coordinator's word for the topics that were not known, and for the others if isQuiet. It needs the lock.
func (w *Witness) applyCommits(g *group, topics []string, positions []upstream.Position, isQuiet bool) {
	isNew := map[string]bool{}
	for _, name := range topics {
		if topic := g.topic(name); topic.commits == nil {
			topic.commits = map[int32]int64{}
			isNew[name] = true
		}
	}
	for _, p := range positions {
		if !p.IsUnstable && (isQuiet || isNew[p.Topic]) && g.moveCommit(p.Partition, p.Offset) != p.Offset {
			w.emit(event.CommitFound{Group: g.id, Partition: p.Partition, Offset: p.Offset})
		}
	}
}

// beginChange comes before a request that may move a group's offsets in some topics. It makes sure that those in force
// are known. Unless it returns nil, endChange must follow.
func (w *Witness) beginChange(t *sched.Task, id string, topics []string, isMembers bool) *group {
	w.mu.Lock()
	g := w.group(id)
	if g == nil {
		w.mu.Unlock()
		return nil
	}
	mayBeStale := !isMembers && g.protocol != "" && t.Now().Sub(g.inspectedAt) > recentInspection && g.failure == nil
	w.mu.Unlock()
	if mayBeStale {
		w.inspectOrLoseSight(t, g)
	}
	w.loadCommits(t, g, topics)

	w.mu.Lock()
	defer w.mu.Unlock()
	g.beginChange()
	return g
}

func (g *group) beginChange() {
	g.changing++
	g.changes++
}

func (g *group) endChange() { g.changing-- }

func (w *Witness) loadCommits(t *sched.Task, g *group, topics []string) {
	w.mu.Lock()
	unknown := slices.DeleteFunc(slices.Clone(topics), func(name string) bool { return g.topics[name] != nil && g.topics[name].commits != nil })
	isFutile := g.obstacle == event.CannotAsk || t.Now().Before(g.loadAgainAt)
	w.mu.Unlock()
	if len(unknown) == 0 || isFutile {
		return
	}

	var positions []upstream.Position
	coordinator, err := w.env.Cluster.CoordinatorOf(t, g.id)
	if err == nil {
		positions, err = coordinator.Commits(t, unknown, false)
	}

	w.mu.Lock()
	defer w.mu.Unlock()
	switch {
	case err == nil:
		w.applyCommits(g, unknown, positions, false)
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
}

func (w *Witness) addCommit(t *sched.Task, c *commits, topic upstream.Ref, index int32, offset int64) {
	log := w.env.Cluster.Find(t, topic, index)
	if log == nil {
		return
	}
	c.rows.logOf = func(row commit) *upstream.Log { return row.log }
	c.rows.rows = append(c.rows.rows, commit{log, offset})
	if len(c.topics) == 0 || c.topics[len(c.topics)-1] != log.Name.Topic {
		c.topics = append(c.topics, log.Name.Topic)
	}
}

// commitOutcome is a commit, and the code that it was answered with.
type commitOutcome struct {
	commit
	code int16
}

func (w *Witness) addOutcome(to []commitOutcome, c *commits, topic upstream.Ref, index int32, code int16) []commitOutcome {
	if row, found := c.rows.find(w.env.Cluster.Topic(topic).Log(index)); found {
		return append(to, commitOutcome{row, code})
	}
	return to
}

func (w *Witness) commitOffsets(t *sched.Task, client event.Client, request *kmsg.OffsetCommitRequest) Sequel {
	c := &commits{who: memberOf(client, request.Group, request.MemberID, request.InstanceID), generation: request.Generation}
	for _, topic := range request.Topics {
		for _, row := range topic.Partitions {
			w.addCommit(t, c, upstream.Ref{Name: topic.Topic, ID: topic.TopicID}, row.Partition, row.Offset)
		}
	}
	g := w.beginChange(t, request.Group, c.topics, request.MemberID != "")
	if g == nil {
		return nil
	}

	return then(func(_ *sched.Task, response *kmsg.OffsetCommitResponse) {
		var outcomes []commitOutcome
		if response != nil {
			for _, topic := range response.Topics {
				for _, row := range topic.Partitions {
					outcomes = w.addOutcome(outcomes, c, upstream.Ref{Name: topic.Topic, ID: topic.TopicID}, row.Partition, row.ErrorCode)
				}
			}
		}
		w.mu.Lock()
		defer w.mu.Unlock()
		defer g.endChange()
		for _, outcome := range outcomes {
			if outcome.code != 0 {
				w.commitRefused(c, outcome)
				continue
			}
			w.emit(event.Committed{
				GroupMember: c.who, Partition: outcome.log.Name, Generation: c.generation,
				Offset: outcome.offset, Previous: g.moveCommit(outcome.log.Name, outcome.offset), ProducerID: batch.NoProducerID,
			})
		}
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
func (w *Witness) fetchOffsets(client event.Client, request *kmsg.OffsetFetchRequest) Sequel {
	askers := map[string]event.GroupMember{}
	if request.Topics != nil {
		askers[request.Group] = event.GroupMember{Client: client, Group: request.Group}
	}
	for _, asked := range request.Groups {
		if asked.Topics != nil {
			askers[asked.Group] = memberOf(client, asked.Group, wire.OrEmpty(asked.MemberID), nil)
		}
	}

	return ifAnswered(func(t *sched.Task, response *kmsg.OffsetFetchResponse) {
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
func (w *Witness) offsetsFetched(t *sched.Task, who event.GroupMember, told []upstream.Position) {
	w.mu.Lock()
	g := w.groups[who.Group]
	if g == nil || g.protocol == "" || who.Connection == 0 {
		w.mu.Unlock()
		return
	}
	isUnexplained := g.changing == 0 && g.obstacle == "" && slices.ContainsFunc(told, func(p upstream.Position) bool {
		return g.topics[p.Topic] != nil && g.topics[p.Topic].isSubscribed && p.Offset != g.commitIn(p.Partition)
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

func (w *Witness) deleteOffsets(t *sched.Task, request *kmsg.OffsetDeleteRequest) Sequel {
	g := w.beginChange(t, request.Group, nil, false)
	if g == nil {
		return nil
	}
	return then(func(_ *sched.Task, response *kmsg.OffsetDeleteResponse) {
		w.mu.Lock()
		defer w.mu.Unlock()
		defer g.endChange()
		if response == nil || response.ErrorCode != 0 {
			return
		}
		for _, topic := range response.Topics {
			for _, row := range topic.Partitions {
				if row.ErrorCode == 0 {
					w.removeCommit(g, event.Partition{Topic: topic.Topic, Index: row.Partition}, event.RemovedOnRequest)
				}
			}
		}
	})
}

// removeCommit needs the lock.
func (w *Witness) removeCommit(g *group, p event.Partition, reason event.RemovalReason) {
	if previous := g.moveCommit(p, -1); previous >= 0 {
		w.emit(event.OffsetRemoved{Group: g.id, Partition: p, Offset: previous, Reason: reason})
	}
}

func (w *Witness) deleteGroups(t *sched.Task, request *kmsg.DeleteGroupsRequest) Sequel {
	var groups []*group
	for _, id := range request.Groups {
		if w.follows(id) {
			groups = append(groups, w.beginChange(t, id, nil, false))
		}
	}
	groups = slices.DeleteFunc(groups, func(g *group) bool { return g == nil })

	return then(func(_ *sched.Task, response *kmsg.DeleteGroupsResponse) {
		isDeleted := map[string]bool{}
		if response != nil {
			for _, row := range response.Groups {
				isDeleted[row.Group] = row.ErrorCode == 0
			}
		}
		w.mu.Lock()
		defer w.mu.Unlock()
		for _, g := range groups {
			g.endChange()
			if isDeleted[g.id] {
				w.removeOffsets(g)
			}
		}
	})
}

func (w *Witness) follows(group string) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.groups[group] != nil
}

// removeOffsets needs the lock.
func (w *Witness) removeOffsets(g *group) {
	for _, name := range slices.Sorted(maps.Keys(g.topics)) {
		for _, index := range slices.Sorted(maps.Keys(g.topics[name].commits)) {
			w.removeCommit(g, event.Partition{Topic: name, Index: index}, event.RemovedWithGroup)
		}
		w.removeShares(g, name, event.RemovedWithGroup)
	}
}
