package broker

import (
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/errcode"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/coord"
	"github.com/weirmq/weir/internal/coord/group"
)

// v4 adds states, and v5 types.
var _ = serve(0, 5, (*Broker).listGroups)

func (b *Broker) listGroups(t *sched.Task, _ *call, req *kmsg.ListGroupsRequest) kmsg.Response {
	groups, err := coord.Gather(t, b.groups, func(m *group.Machine, _ *coord.Op) []kmsg.ListGroupsResponseGroup { return m.List(req) })
	slices.SortFunc(groups, func(a, b kmsg.ListGroupsResponseGroup) int { return strings.Compare(a.Group, b.Group) })
	return &kmsg.ListGroupsResponse{ErrorCode: errcode.Of(err), Groups: groups}
}
