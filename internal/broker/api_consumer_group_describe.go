package broker

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/errcode"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/coord"
	"github.com/weirmq/weir/internal/coord/group"
)

// v1 says which protocol each member speaks.
var _ = serve(0, 1, (*Broker).consumerGroupDescribe)

func (b *Broker) consumerGroupDescribe(t *sched.Task, _ *call, req *kmsg.ConsumerGroupDescribeRequest) kmsg.Response {
	groups, failures := inEachGroup(b, t, req.Groups, func(i int, m *group.Machine, op *coord.Op) (kmsg.ConsumerGroupDescribeResponseGroup, error) {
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
			described.AuthorizedOperations = groupOperations
		}
	}
	return &kmsg.ConsumerGroupDescribeResponse{Groups: groups}
}
