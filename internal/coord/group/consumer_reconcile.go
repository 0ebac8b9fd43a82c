package group

import (
	"slices"

	"github.com/weirmq/weir/internal/coord/group/assignor"
)

// ownership is what a member says that it holds.
type ownership struct {
	assignor.Set
	// known is false if the member did not say, which means that nothing has changed.
	known bool
}

func (owned ownership) mayHoldAny(partitions assignor.Set) bool {
	return !owned.known || partitions.Overlaps(owned.Set)
}

// reconcile moves a member as far towards its target as is safe.
func (g *consumerGroup) reconcile(s *step, member *consumerMember, owned ownership, resubscribed bool) {
	stays := g.reconciled(member) || member.state == memberRevoking && owned.mayHoldAny(member.revoking)
	if stays && !resubscribed {
		return
	}
	subscribed := map[[16]byte]bool{}
	for _, name := range g.subscription(member) {
		if topic := s.image.Topic(name); topic != nil {
			subscribed[topic.ID] = true
		}
	}
	wanted := func(partition assignor.Partition) bool { return subscribed[partition.Topic] }

	var next progress
	if stays {
		next = member.dropUnwanted(wanted, owned)
	} else {
		target, _ := member.target.Split(wanted)
		next = g.advance(member, target, owned)
	}
	if next.epoch == member.epoch && next.previousEpoch == member.previousEpoch && next.state == member.state &&
		slices.Equal(next.assigned, member.assigned) && slices.Equal(next.revoking, member.revoking) {
		return
	}
	next.givenAt = map[assignor.Partition]int32{}
	for _, partition := range slices.Concat(next.assigned, next.revoking) {
		next.givenAt[partition] = next.epoch
	}
	// A partition that it gave up and now gets back starts afresh.
	for _, partition := range slices.Concat(member.assigned, next.revoking) {
		next.givenAt[partition] = member.givenAt[partition]
	}
	g.putProgress(s, member.id, next)
	g.watchRevocation(s, member)
}

// dropUnwanted takes away topics that the member has unsubscribed from, without
// waiting for a new target.
func (p progress) dropUnwanted(wanted func(assignor.Partition) bool, owned ownership) progress {
	var dropped assignor.Set
	p.assigned, dropped = p.assigned.Split(wanted)
	if revoking := p.revoking.Union(dropped); len(dropped) > 0 && owned.mayHoldAny(revoking) {
		p.state, p.revoking = memberRevoking, revoking
	}
	return p
}

// advance is for a member that has given up whatever it was asked to. If the target
// takes more from it, it keeps its epoch until it has let go. Otherwise it moves to
// the target's epoch, with those of its partitions that nobody else holds.
func (g *consumerGroup) advance(member *consumerMember, target assignor.Set, owned ownership) progress {
	kept, lost := member.assigned.Split(target.Has)
	if len(lost) > 0 && owned.mayHoldAny(lost) {
		return progress{epoch: member.epoch, previousEpoch: member.epoch, state: memberRevoking, assigned: kept, revoking: lost}
	}
	next := progress{epoch: g.targetEpoch.Epoch, previousEpoch: member.epoch, state: memberStable}
	var awaited assignor.Set
	next.assigned, awaited = target.Split(func(partition assignor.Partition) bool { return !g.heldByOther(member, partition) })
	if len(awaited) > 0 {
		next.state = memberWaiting
	}
	return next
}

func (g *consumerGroup) heldByOther(member *consumerMember, partition assignor.Partition) bool {
	_, own := member.givenAt[partition]
	return !own && g.holders[partition] > 0
}
