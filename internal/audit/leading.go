package audit

import (
	"encoding/json"
	"maps"
	"slices"
	"time"

	"github.com/weirmq/weir/internal/event"
)

const (
	// ownNode is the origin of what this node has seen itself.
	ownNode = -1
	// unknownEnd is a subscription's end for a partition that another node led at the time.
	unknownEnd = -1
)

// leads tells whether this node audits a partition. One node audits all.
func (m *model) leads(name event.Partition) bool {
	return !m.inCluster || m.logs[name] != nil && m.logs[name].isLed
}

// Lead says that this node has begun to lead a partition that ends at end. Its audit goes on from
// the progress that was last relayed, as after a restart.
func (a *Audit) Lead(now time.Time, name event.Partition, end int64) {
	a.mu.Lock()
	defer a.mu.Unlock()
	m := &a.model
	log := m.log(name)
	log.isLed, log.endWhenLed = true, end
	for _, p := range log.groups { // unordered: each is changed alike
		p.stale, p.inherited = true, true
	}
	var owners []memberKey
	for key, owner := range m.members { // unordered: sorted below
		if !owner.assignment.Shared && slices.Contains(owner.assignment.Partitions, name) {
			owners = append(owners, key)
		}
	}
	for _, key := range slices.SortedFunc(slices.Values(owners), compareMembers) {
		if m.subscriptions[subscriptionKey{key.group, name.Topic}] != nil {
			m.give(now, name, m.members[key], true)
		}
	}
}

// Resign says that this node no longer leads a partition, and relays where its audit stands.
func (a *Audit) Resign(name event.Partition) {
	a.mu.Lock()
	defer a.mu.Unlock()
	m := &a.model
	log := m.logs[name]
	if log == nil {
		return
	}
	for _, t := range slices.Clone(log.tenures) {
		m.decide(t)
		m.reviewServed(t)
		m.discard(t)
	}
	for _, s := range slices.Clone(log.streams) {
		m.closeStream(s)
	}
	for _, group := range slices.Sorted(maps.Keys(log.groups)) {
		a.relay(item{Progress: encode(log.groups[group])}, false)
	}
	log.isLed = false
	a.wakeUp()
}

// inherit keeps another leader's progress in a partition that this node may come to lead.
func (a *Audit) inherit(encoded []byte) {
	p := &progress{stale: true, producerID: -1}
	if json.Unmarshal(encoded, p) != nil || a.partition(p.Partition) == nil || p.TopicID != a.env.TopicID(p.Topic) {
		return
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	m := &a.model
	if m.leads(p.Partition) {
		return
	}
	log := m.log(p.Partition)
	if old := log.groups[p.Group]; old != nil {
		m.untrack(old)
	}
	log.groups[p.Group] = p
	m.touch(p)
	a.wakeUp()
}

// loseTrackOf is for a node some of whose events may never arrive. Its groups may have
// moved on unseen, so the next commit of each is taken on trust.
func (m *model) loseTrackOf(node int32) {
	for _, key := range slices.SortedFunc(maps.Keys(m.members), compareMembers) {
		if lost := m.members[key]; lost.origin == node {
			delete(m.members, key)
			for _, t := range slices.Clone(lost.tenures) {
				m.decide(t)
				m.reviewServed(t)
				m.discard(t)
			}
		}
	}
	maps.DeleteFunc(m.connections, func(id uint64, _ *connection) bool {
		return id>>connectionBits == foreignConnection(node, 0)>>connectionBits
	})
	for element := m.tracked.Front(); element != nil; element = element.Next() {
		if p, ok := element.Value.(*progress); ok && (p.tenure == nil || p.tenure.owner.origin == ownNode && !m.coordinates(p.Group)) {
			p.stale, p.inherited = true, true
		}
	}
}
