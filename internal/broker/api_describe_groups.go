package broker

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/errcode"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/coord"
	"github.com/weirmq/weir/internal/coord/group"
)

// v3 adds the authorized operations, and v4 instance ids. Before v6, a group that is
// missing or not classic is no error, and only shows as Dead.
var _ = serve(0, 6, (*Broker).describeGroups)

func (b *Broker) describeGroups(t *sched.Task, _ *call, req *kmsg.DescribeGroupsRequest) kmsg.Response {
	groups, failures := inEachGroup(b, t, req.Groups, func(i int, m *group.Machine, _ *coord.Op) (kmsg.DescribeGroupsResponseGroup, error) {
		return m.DescribeClassic(req.Groups[i])
	})
	for i, err := range failures {
		described := &groups[i]
		if err != nil {
			described.Default()
			described.Group, described.ErrorCode, described.ErrorMessage = req.Groups[i], errcode.Of(err), errcode.Message(err)
		}
		if described.ErrorCode == kerr.GroupIDNotFound.Code {
			described.State = "Dead"
			if req.Version < 6 {
				described.ErrorCode = 0
			}
		}
		if described.ErrorCode == 0 && req.IncludeAuthorizedOperations {
			described.AuthorizedOperations = groupOperations
		}
	}
	return &kmsg.DescribeGroupsResponse{Groups: groups}
}
