package groupsapi

import (
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/errcode"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/coord"
	"github.com/weirmq/weir/internal/coord/group"
	"github.com/weirmq/weir/internal/kafka/api"
	"github.com/weirmq/weir/internal/security/acl"
)

// v4 adds states, and v5 types.
var listGroupsAPI = api.Serve(0, 5, (*handlers).listGroups,
	api.Guarded("Describe on each group or on the cluster", guardListGroups))

func (h *handlers) listGroups(t *sched.Task, _ api.Call, req *kmsg.ListGroupsRequest) kmsg.Response {
	groups, err := coord.Gather(t, h.Groups.Runtime, func(m *group.Machine, _ *coord.Op) []kmsg.ListGroupsResponseGroup { return m.List(req) })
	slices.SortFunc(groups, func(a, b kmsg.ListGroupsResponseGroup) int { return strings.Compare(a.Group, b.Group) })
	return &kmsg.ListGroupsResponse{ErrorCode: errcode.Of(err), Groups: groups}
}

func guardListGroups(a *api.Access, _ *kmsg.ListGroupsRequest) api.Ruling {
	if a.May(acl.Describe, acl.Cluster) {
		return api.Ruling{}
	}
	return api.Amend(func(resp *kmsg.ListGroupsResponse) {
		resp.Groups = slices.DeleteFunc(resp.Groups, func(listed kmsg.ListGroupsResponseGroup) bool { return !a.May(acl.Describe, acl.Group(listed.Group)) })
	})
}
