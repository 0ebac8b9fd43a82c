package sharesapi

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/errcode"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/coord"
	"github.com/weirmq/weir/internal/coord/coordinators"
	"github.com/weirmq/weir/internal/coord/group"
	"github.com/weirmq/weir/internal/kafka/api"
	"github.com/weirmq/weir/internal/security/acl"
)

var shareGroupDescribeAPI = api.Serve(1, 1, (*handlers).shareGroupDescribe,
	api.Guarded("Describe on each group, and on every topic that it has assigned", guardShareGroupDescribe))

func (h *handlers) shareGroupDescribe(t *sched.Task, _ api.Call, req *kmsg.ShareGroupDescribeRequest) kmsg.Response {
	groups, failures := coordinators.InEachGroup(h.Groups, t, req.GroupIDs, func(i int, m *group.Machine, op *coord.Op) (kmsg.ShareGroupDescribeResponseGroup, error) {
		return m.DescribeShare(op, req.GroupIDs[i])
	})
	for i, err := range failures {
		described := &groups[i]
		if err != nil {
			described.Default()
			described.GroupID = req.GroupIDs[i]
			described.ErrorCode = errcode.Of(err)
			described.ErrorMessage = errcode.Message(err)
		} else if req.IncludeAuthorizedOperations {
			described.AuthorizedOperations = api.GroupOperations
		}
	}
	return &kmsg.ShareGroupDescribeResponse{Groups: groups}
}

func guardShareGroupDescribe(a *api.Access, req *kmsg.ShareGroupDescribeRequest) api.Ruling {
	refusal := func(id string, err error) kmsg.ShareGroupDescribeResponseGroup {
		answer := kmsg.NewShareGroupDescribeResponseGroup()
		answer.GroupID = id
		answer.ErrorCode = errcode.Of(err)
		answer.ErrorMessage = errcode.Message(err)
		return answer
	}
	denied := api.Withhold(&req.GroupIDs, a.JudgeGroups(acl.Describe), refusal)
	return api.Amend(func(resp *kmsg.ShareGroupDescribeResponse) {
		for i, described := range resp.Groups {
			var assigned []string
			for _, member := range described.Members {
				for _, topic := range member.Assignment.TopicPartitions {
					assigned = append(assigned, topic.Topic)
				}
			}
			if err := a.NeedToSeeAssigned(assigned); err != nil {
				resp.Groups[i] = refusal(described.GroupID, err)
			}
			a.Narrow(&resp.Groups[i].AuthorizedOperations, acl.Group(described.GroupID))
		}
		resp.Groups = append(resp.Groups, denied...)
	})
}
