package broker

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/errcode"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/coord"
	"github.com/weirmq/weir/internal/coord/group"
)

var _ = serve(1, 1, (*Broker).shareGroupDescribe)

func (b *Broker) shareGroupDescribe(t *sched.Task, _ *call, req *kmsg.ShareGroupDescribeRequest) kmsg.Response {
	groups, failures := inEachGroup(b, t, req.GroupIDs, func(i int, m *group.Machine, op *coord.Op) (kmsg.ShareGroupDescribeResponseGroup, error) {
		return m.DescribeShare(op, req.GroupIDs[i])
	})
	for i, err := range failures {
		described := &groups[i]
		if err != nil {
			described.Default()
			described.GroupID, described.ErrorCode, described.ErrorMessage = req.GroupIDs[i], errcode.Of(err), errcode.Message(err)
		} else if req.IncludeAuthorizedOperations {
			described.AuthorizedOperations = groupOperations
		}
	}
	return &kmsg.ShareGroupDescribeResponse{Groups: groups}
}
