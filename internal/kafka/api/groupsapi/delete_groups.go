package groupsapi

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/errcode"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/coord"
	"github.com/weirmq/weir/internal/coord/coordinators"
	"github.com/weirmq/weir/internal/coord/group"
	"github.com/weirmq/weir/internal/kafka/api"
	"github.com/weirmq/weir/internal/security/acl"
)

var deleteGroupsAPI = api.Serve(0, 2, (*handlers).deleteGroups,
	api.Guarded("Delete on each group", guardDeleteGroups))

func (h *handlers) deleteGroups(t *sched.Task, _ api.Call, req *kmsg.DeleteGroupsRequest) kmsg.Response {
	// A group that is named twice is deleted, and answered, once.
	ids := slices.Compact(slices.Sorted(slices.Values(req.Groups)))
	isShare, failures := coordinators.InEachGroup(h.Groups, t, ids, func(i int, m *group.Machine, op *coord.Op) (bool, error) {
		if m.RequireEmptyShare(op, ids[i], false) == nil {
			return true, nil
		}
		return false, m.Delete(op, ids[i])
	})
	api.Concurrently(t, len(ids), func(t *sched.Task, i int) {
		if isShare[i] {
			failures[i] = h.Shares.DeleteGroup(t, ids[i])
		}
	})
	resp := kmsg.NewPtrDeleteGroupsResponse()
	for i, id := range ids {
		resp.Groups = append(resp.Groups, kmsg.DeleteGroupsResponseGroup{Group: id, ErrorCode: errcode.Of(failures[i])})
	}
	return resp
}

func guardDeleteGroups(a *api.Access, req *kmsg.DeleteGroupsRequest) api.Ruling {
	req.Groups, _ = api.Distinct(req.Groups, api.Itself)
	denied := api.Withhold(&req.Groups, a.JudgeGroups(acl.Delete), func(id string, err error) kmsg.DeleteGroupsResponseGroup {
		return kmsg.DeleteGroupsResponseGroup{Group: id, ErrorCode: errcode.Of(err)}
	})
	return api.Amend(func(resp *kmsg.DeleteGroupsResponse) { resp.Groups = append(resp.Groups, denied...) })
}
