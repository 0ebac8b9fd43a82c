package group

import (
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/event"
	"github.com/weirmq/weir/internal/coord"
)

// List returns the groups of every type that pass the request's filters.
func (m *Machine) List(req *kmsg.ListGroupsRequest) []kmsg.ListGroupsResponseGroup {
	wantsState, wantsType := filterOf(req.StatesFilter), filterOf(req.TypesFilter)
	var listed []kmsg.ListGroupsResponseGroup
	for _, g := range m.groups.Values() {
		if about := g.summary(); wantsState(about.state) && wantsType(about.groupType) {
			listed = append(listed, kmsg.ListGroupsResponseGroup{
				Group: g.groupID(), ProtocolType: about.protocolType, GroupState: about.state, GroupType: about.groupType,
			})
		}
	}
	return listed
}

// filterOf searches the names once for each value, however many groups have it. No names pass all.
func filterOf(names []string) func(value string) bool {
	verdicts := map[string]bool{}
	return func(value string) bool {
		if _, known := verdicts[value]; !known {
			verdicts[value] = len(names) == 0 || slices.ContainsFunc(names, func(name string) bool { return strings.EqualFold(strings.TrimSpace(name), value) })
		}
		return verdicts[value]
	}
}

// Delete removes an empty group of any type, with its offsets.
func (m *Machine) Delete(op *coord.Op, id string) error {
	g := m.group(id)
	if g == nil {
		return groupNotFound(id)
	}
	if !g.empty() {
		return kerr.NonEmptyGroup
	}
	s := m.begin(op)
	for _, slot := range m.offsets.ofGroup(id) {
		s.removeOffset(slot, event.RemovedWithGroup)
	}
	s.removeGroup(g, event.RemovedOnRequest)
	return nil
}

func (s *step) removeGroup(g group, reason event.RemovalReason) {
	g.erase(s)
	delete(s.notedEnds, g.groupID())
	s.Emit(event.GroupRemoved{Group: g.groupID(), Reason: reason})
}
