package groupsapi

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/errcode"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/coord"
	"github.com/weirmq/weir/internal/coord/coordinators"
	"github.com/weirmq/weir/internal/coord/group"
	"github.com/weirmq/weir/internal/kafka/api"
	"github.com/weirmq/weir/internal/security/acl"
)

// v3 adds the authorized operations, and v4 instance ids. Before v6, a group that is
// missing or not classic is no error, and only shows as Dead.
var describeGroupsAPI = api.Serve(0, 6, (*handlers).describeGroups,
	api.Guarded("Describe on each group", guardDescribeGroups))

func (h *handlers) describeGroups(t *sched.Task, _ api.Call, req *kmsg.DescribeGroupsRequest) kmsg.Response {
	groups, failures := coordinators.InEachGroup(h.Groups, t, req.Groups, func(i int, m *group.Machine, _ *coord.Op) (kmsg.DescribeGroupsResponseGroup, error) {
		return m.DescribeClassic(req.Groups[i])
	})
	for i, err := range failures {
		described := &groups[i]
		if err != nil {
			described.Default()
			described.Group = req.Groups[i]
			described.ErrorCode = errcode.Of(err)
			described.ErrorMessage = errcode.Message(err)
		}
		if described.ErrorCode == kerr.GroupIDNotFound.Code {
			described.State = "Dead"
			if req.Version < 6 {
				described.ErrorCode = 0
			}
		}
		if described.ErrorCode == 0 && req.IncludeAuthorizedOperations {
			described.AuthorizedOperations = api.GroupOperations
		}
	}
	return &kmsg.DescribeGroupsResponse{Groups: groups}
}

func guardDescribeGroups(a *api.Access, req *kmsg.DescribeGroupsRequest) api.Ruling {
	denied := api.Withhold(&req.Groups, a.JudgeGroups(acl.Describe), func(id string, err error) kmsg.DescribeGroupsResponseGroup {
		answer := kmsg.NewDescribeGroupsResponseGroup()
		answer.Group = id
		answer.ErrorCode = errcode.Of(err)
		answer.ErrorMessage = errcode.Message(err)
		return answer
	})
	return api.Amend(func(resp *kmsg.DescribeGroupsResponse) {
		for i := range resp.Groups {
			a.Narrow(&resp.Groups[i].AuthorizedOperations, acl.Group(resp.Groups[i].Group))
		}
		resp.Groups = append(resp.Groups, denied...)
	})
}
