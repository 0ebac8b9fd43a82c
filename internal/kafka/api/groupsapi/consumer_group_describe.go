package groupsapi

import (
	"slices"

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

// v1 says which protocol each member speaks.
var consumerGroupDescribeAPI = api.Serve(0, 1, (*handlers).consumerGroupDescribe,
	api.Guarded("Describe on each group, and on every topic that it has assigned", guardConsumerGroupDescribe))

func (h *handlers) consumerGroupDescribe(t *sched.Task, _ api.Call, req *kmsg.ConsumerGroupDescribeRequest) kmsg.Response {
	groups, failures := coordinators.InEachGroup(h.Groups, t, req.Groups, func(i int, m *group.Machine, op *coord.Op) (kmsg.ConsumerGroupDescribeResponseGroup, error) {
		return m.DescribeConsumer(op, req.Groups[i])
	})
	for i, err := range failures {
		described := &groups[i]
		if err != nil {
			described.Default()
			described.Group, described.ErrorCode = req.Groups[i], errcode.Of(err)
			if described.ErrorCode == kerr.GroupIDNotFound.Code {
				described.ErrorMessage = errcode.Message(err)
			}
		} else if req.IncludeAuthorizedOperations {
			described.AuthorizedOperations = api.GroupOperations
		}
	}
	return &kmsg.ConsumerGroupDescribeResponse{Groups: groups}
}

func guardConsumerGroupDescribe(a *api.Access, req *kmsg.ConsumerGroupDescribeRequest) api.Ruling {
	refusal := func(id string, err error) kmsg.ConsumerGroupDescribeResponseGroup {
		answer := kmsg.NewConsumerGroupDescribeResponseGroup()
		answer.Group = id
		answer.ErrorCode = errcode.Of(err)
		answer.ErrorMessage = errcode.Message(err)
		return answer
	}
	denied := api.Withhold(&req.Groups, a.JudgeGroups(acl.Describe), refusal)
	return api.Amend(func(resp *kmsg.ConsumerGroupDescribeResponse) {
		for i, described := range resp.Groups {
			var assigned []string
			for _, member := range described.Members {
				for _, topic := range slices.Concat(member.Assignment.TopicPartitions, member.TargetAssignment.TopicPartitions) {
					assigned = append(assigned, topic.Topic)
				}
			}
			if err := a.NeedToSeeAssigned(assigned); err != nil {
				resp.Groups[i] = refusal(described.Group, err)
			}
			a.Narrow(&resp.Groups[i].AuthorizedOperations, acl.Group(described.Group))
		}
		resp.Groups = append(resp.Groups, denied...)
	})
}
