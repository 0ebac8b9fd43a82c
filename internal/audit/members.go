package audit

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/weirmq/weir/internal/event"
)

// deathWindow is how close to a member's last sign of life a commit counts as just
// before it: Kafka's default interval for auto commit.
const deathWindow = 5 * time.Second

type memberKey struct{ group, id string }

type member struct {
	event.GroupMember
	assignment   event.Assigned
	origin       int32 // the node that coordinates it
	hasCommitted bool
	tenures      []*tenure
}

func (m *model) member(who event.GroupMember) *member {
	key := memberKey{who.Group, who.MemberID}
	if m.members[key] == nil {
		m.members[key] = &member{GroupMember: who}
	}
	return m.members[key]
}

func (m *model) assigned(at time.Time, e event.Assigned, ends map[string][]int64, origin int32) {
	// A subscription by pattern shows its topics only now.
	m.subscribe(e.Group, slices.Sorted(maps.Keys(ends)), ends)
	owner := m.member(e.GroupMember)
	if owner.GroupMember, owner.assignment, owner.origin = e.GroupMember, e, origin; e.Shared {
		return
	}
	kept := map[event.Partition]bool{}
	for _, name := range slices.Concat(e.Partitions, e.Revoking) {
		kept[name] = true
	}
	for _, t := range slices.Clone(owner.tenures) {
		if !kept[t.progress.Partition] {
			m.end(at, t, true)
		}
	}
	for _, name := range e.Partitions {
		// A classic leader may assign anything, and a partition that does not exist is owed nothing.
		if name.Index < 0 || int(name.Index) >= len(ends[name.Topic]) || m.subscriptions[subscriptionKey{e.Group, name.Topic}] == nil {
			continue
		}
		if m.leads(name) {
			m.give(at, name, owner, e.Restored)
		}
	}
}

func (m *model) give(at time.Time, name event.Partition, owner *member, restored bool) {
	p := m.ensureProgress(owner.Group, name)
	if p.tenure != nil && p.tenure.owner != owner {
		m.end(at, p.tenure, true)
	}
	if p.tenure == nil {
		m.begin(at, p, owner, restored)
	}
	p.tenure.armed = true
}

func (m *model) memberLeft(at time.Time, e event.MemberLeft) {
	key := memberKey{e.Group, e.MemberID}
	leaver := m.members[key]
	if leaver == nil {
		return
	}
	delete(m.members, key)
	for _, t := range slices.Clone(leaver.tenures) {
		if e.Reason == event.LeftSessionExpired && t.lastSignAt.Sub(t.advancedAt) <= deathWindow {
			m.suspect(newSuspicion(AtRisk, CommitBeforeDeath, e.Group, t.progress.Partition, t.lastAdvance, t.advancedAt,
				memberOf(PreviousOwner, leaver.GroupMember, at)).inferredIf(true))
		}
		m.end(at, t, e.Reason == event.LeftOnRequest || e.Reason == event.LeftForNow)
	}
}

// uncommittedOwners lists the owners that are known to have no commit. The caller
// fills in the last offset.
func (m *model) uncommittedOwners(filter Filter) []Finding {
	var found []Finding
	for element := m.tracked.Front(); element != nil; element = element.Next() {
		p, ok := element.Value.(*progress)
		if ok && p.tenure != nil && p.Committed < 0 && p.tenure.hasAsked && filter.matches(p.Group, p.Topic) {
			f := newSuspicion(AtRisk, NoCommit, p.Group, p.Partition, span{}, p.tenure.since, p.tenure.asMember()).Finding
			f.FirstOffset = p.Floor
			found = append(found, f)
		}
	}
	slices.SortFunc(found, func(a, b Finding) int {
		return cmp.Or(cmp.Compare(a.Group, b.Group), cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.Partition, b.Partition))
	})
	return found
}
