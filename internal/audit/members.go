package audit

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/weirmq/weir/internal/base/event"
)

type memberKey struct{ group, id string }

func compareMembers(a, b memberKey) int {
	return cmp.Or(cmp.Compare(a.group, b.group), cmp.Compare(a.id, b.id))
}

type member struct {
	event.GroupMember
	assignment event.Assigned
	// assignedAt is when it got that. wasReassigned is set if an earlier one gave it any partition.
	assignedAt    time.Time
	wasReassigned bool
	// firstCommitAt is when the first of its transactions since then committed, or zero.
	firstCommitAt time.Time
	// origin is the node that coordinates it. While that is out of touch, the member may have gone.
	origin       int32
	isOutOfTouch bool
	// tenures may hold ended ones, as removing each at once would be quadratic.
	tenures []*tenure
}

func (t *tenure) hasEnded() bool { return t.progress.tenure != t }

func (owner *member) add(t *tenure) {
	if len(owner.tenures) == cap(owner.tenures) {
		owner.tenures = slices.Grow(slices.DeleteFunc(owner.tenures, (*tenure).hasEnded), len(owner.tenures)/2)
	}
	owner.tenures = append(owner.tenures, t)
}

// owned returns the member's present tenures, in a slice of the caller's own.
func (owner *member) owned() []*tenure {
	return slices.DeleteFunc(slices.Clone(owner.tenures), (*tenure).hasEnded)
}

// setAssignment keeps the index by which a new leader finds a partition's owners.
func (m *model) setAssignment(owner *member, assignment event.Assigned) {
	if m.inCluster && !owner.assignment.Shared {
		for _, name := range owner.assignment.Partitions {
			m.assignees[name] = without(m.assignees[name], owner)
			if len(m.assignees[name]) == 0 {
				delete(m.assignees, name)
			}
		}
	}
	owner.assignment = assignment
	if m.inCluster && !assignment.Shared {
		for _, name := range assignment.Partitions {
			m.assignees[name] = append(m.assignees[name], owner)
		}
	}
}

func (m *model) sortedMembers() []*member {
	members := make([]*member, 0, len(m.members))
	for _, key := range slices.SortedFunc(maps.Keys(m.members), compareMembers) {
		members = append(members, m.members[key])
	}
	return members
}

func (m *model) assigned(seen sighting, e event.Assigned) {
	// A subscription by pattern shows its topics only now.
	m.subscribe(e.Group, slices.Sorted(maps.Keys(seen.ends)), seen.ends)
	key := memberKey{e.Group, e.MemberID}
	if m.members[key] == nil {
		m.members[key] = &member{}
	}
	owner := m.members[key]
	connection := cmp.Or(e.Connection, owner.Connection)
	owner.GroupMember = e.GroupMember
	owner.Connection = connection
	owner.assignedAt = seen.at
	owner.firstCommitAt = time.Time{}
	owner.wasReassigned = owner.wasReassigned || len(owner.assignment.Partitions) > 0
	m.setAssignment(owner, e)
	owner.origin = seen.origin
	owner.isOutOfTouch = false
	if e.Shared {
		return
	}

	kept := map[event.Partition]bool{}
	for _, name := range slices.Concat(e.Partitions, e.Revoking) {
		kept[name] = true
	}
	for _, t := range owner.owned() {
		if !kept[t.progress.Partition] {
			m.hearFrom(seen.origin, t.progress)
			m.end(seen.at, t, ending{vanished: e.Restored && t.interrupted})
		}
	}
	for _, name := range e.Partitions {
		// A classic leader may assign anything, and a partition that does not exist is owed nothing.
		exists := name.Index >= 0 && int(name.Index) < len(seen.ends[name.Topic])
		if !exists || !m.leads(name) {
			continue
		}
		if e.Restored && !m.mayMissOwners() {
			m.restoreUnseen(seen.at, e.Group, name, seen.ends[name.Topic][name.Index])
		}
		m.give(seen.at, name, owner, e.Restored)
	}
}

// give makes a member a partition's owner. A restored one may have been reading for any time.
func (m *model) give(at time.Time, name event.Partition, owner *member, restored bool) {
	p := m.ensureProgress(at, owner.Group, name)
	if p == nil {
		return
	}
	m.hearFrom(owner.origin, p)
	if previous := p.tenure; previous != nil && previous.owner != owner {
		vanished := previous.owner.isOutOfTouch || restored
		m.end(at, previous, ending{vanished: vanished})
		if previous.owner.isOutOfTouch {
			m.forgetMember(at, previous.owner)
		}
	}
	if p.tenure == nil {
		m.begin(at, p, owner, restored)
	}
	p.tenure.armed = true
}

func (m *model) memberLeft(seen sighting, e event.MemberLeft) {
	key := memberKey{e.Group, e.MemberID}
	leaver := m.members[key]
	if leaver == nil {
		return
	}
	delete(m.members, key)
	m.setAssignment(leaver, event.Assigned{})
	leaver.Connection = cmp.Or(e.Connection, leaver.Connection)
	for _, t := range leaver.owned() {
		m.hearFrom(seen.origin, t.progress)
		m.end(seen.at, t, endingOf(e))
	}
}

// forgetMember is for one that went while the audit could not see.
func (m *model) forgetMember(at time.Time, gone *member) {
	delete(m.members, memberKey{gone.Group, gone.MemberID})
	m.setAssignment(gone, event.Assigned{})
	for _, t := range gone.owned() {
		m.end(at, t, ending{vanished: true})
	}
}
