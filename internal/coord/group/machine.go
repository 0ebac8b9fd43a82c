// Package group is the group coordinator's state machine: membership under the
// classic, consumer (KIP-848) and share protocols, and committed offsets. One Machine
// serves one partition of __consumer_offsets, under the runtime of package coord.
//
// Each exported method with a *coord.Op is an operation. Records take effect as
// they are written and cannot be taken back, so an operation makes every check
// before its first write. Slices in the state are replaced and never changed in
// place, which lets responses and events share them.
package group

import (
	"fmt"

	"github.com/weirmq/weir/internal/base/ordered"
	"github.com/weirmq/weir/internal/coord"
	"github.com/weirmq/weir/internal/coord/group/record"
	"github.com/weirmq/weir/internal/meta"
)

// group is what all types of group have in common. They share one space of ids.
type group interface {
	membership
	groupID() string
	summary() summary
	// empty reports whether the group has no members, and so may be deleted.
	empty() bool
	// resume starts the timers of a group that was just loaded.
	resume(*step)
	// erase writes a tombstone for each of the group's records, but not for its
	// offsets. Replaying them removes the group.
	erase(*step)
}

// summary is a group as ListGroups shows it.
type summary struct{ groupType, protocolType, state string }

// replayers says how each type of record changes the state. A nil value is a
// tombstone. Compaction may have removed any earlier record with the same key, so
// each must cope with a group or member that does not exist yet.
var replayers = map[record.Type]func(*Machine, record.Key, coord.Entry) error{
	record.TypeOffset:              (*Machine).replayOffset,
	record.TypeClassicGroup:        (*Machine).replayClassicGroup,
	record.TypeConsumerEpoch:       (*Machine).replayConsumerEpoch,
	record.TypeConsumerMember:      consumerReplayer((*consumerGroup).replayMember),
	record.TypeConsumerTargetEpoch: consumerReplayer((*consumerGroup).replayTargetEpoch),
	record.TypeConsumerTarget:      consumerReplayer((*consumerGroup).replayTarget),
	record.TypeConsumerCurrent:     consumerReplayer((*consumerGroup).replayCurrent),
	record.TypeConsumerRegex:       consumerReplayer((*consumerGroup).replayRegex),
	record.TypeShareEpoch:          shareReplayer((*shareGroup).replayEpoch),
	record.TypeShareMember:         shareReplayer((*shareGroup).replayMember),
	record.TypeShareTargetEpoch:    shareReplayer((*shareGroup).replayTargetEpoch),
	record.TypeShareTarget:         shareReplayer((*shareGroup).replayTarget),
	record.TypeShareCurrent:        shareReplayer((*shareGroup).replayCurrent),
}

// Machine is the groups and offsets of one partition of __consumer_offsets.
type Machine struct {
	currentImage func() *meta.Image
	localBounds  LocalBounds
	loaded       bool
	groups       ordered.Map[group]
	offsets      offsetTable
	sessions     sessionLedger
	// notedEnds is by group and topic. It is not stored.
	notedEnds map[string]map[string]notedEnds
	// unswept has, for each deleted topic, the key from which its offsets are still to be removed. It is not stored.
	unswept []offsetKey
}

// NewMachine returns an empty machine that reads topics and settings from image.
func NewMachine(image func() *meta.Image, localBounds LocalBounds) *Machine {
	return &Machine{
		currentImage: image, localBounds: localBounds,
		groups: ordered.NewMap[group](), offsets: newOffsetTable(), notedEnds: map[string]map[string]notedEnds{},
	}
}

// StateBytes implements coord.Sized.
func (m *Machine) StateBytes() int64 {
	const groupBytes = 512
	return int64(m.groups.Len())*groupBytes + m.offsets.bytes
}

// Replay implements coord.Machine.
func (m *Machine) Replay(entry coord.Entry) error {
	key, err := record.DecodeKey(entry.Key)
	if err != nil {
		return err
	}
	replay := replayers[key.Type]
	if replay == nil {
		return fmt.Errorf("record type %d is unknown to this version of Weir", key.Type)
	}
	if err := replay(m, key, entry); err != nil {
		return fmt.Errorf("record type %d of group %q: %w", key.Type, key.Group, err)
	}
	return nil
}

// Loaded implements coord.Machine. Every member gets a whole session to find the coordinator again.
func (m *Machine) Loaded(op *coord.Op) {
	m.loaded = true
	s := m.begin(op)
	for _, g := range m.groups.Values() {
		g.resume(s)
	}
	s.scheduleExpiry()
}

// group returns the group with that id, or nil.
func (m *Machine) group(id string) group {
	g, _ := m.groups.Get(id)
	return g
}
