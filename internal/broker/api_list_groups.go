package broker

import (
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/coord"
	"github.com/weirmq/weir/internal/errcode"
	"github.com/weirmq/weir/internal/group"
	"github.com/weirmq/weir/internal/sched"
)

// v4 adds states, and v5 types.
var _ = serve(0, 5, (*Broker).listGroups)

func (b *Broker) listGroups(t *sched.Task, _ *call, req *kmsg.ListGroupsRequest) kmsg.Response {
	resp := kmsg.NewPtrListGroupsResponse()
	for _, shard := range b.groups.Shards() {
		var listed []kmsg.ListGroupsResponseGroup
		switch code := errcode.Of(shard.Do(t, func(m *group.Machine, _ *coord.Op) { listed = m.List(req) })); code {
		case 0:
			resp.Groups = append(resp.Groups, listed...)
		case kerr.NotCoordinator.Code:
			// Each node lists its own groups.
		default:
			return &kmsg.ListGroupsResponse{ErrorCode: code}
		}
	}
	slices.SortFunc(resp.Groups, func(a, b kmsg.ListGroupsResponseGroup) int { return strings.Compare(a.Group, b.Group) })
	return resp
}
