package broker

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/errcode"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/coord"
	"github.com/weirmq/weir/internal/coord/group"
)

var _ = serve(0, 2, (*Broker).deleteGroups)

func (b *Broker) deleteGroups(t *sched.Task, _ *call, req *kmsg.DeleteGroupsRequest) kmsg.Response {
	// A group that is named twice is deleted, and answered, once.
	ids := slices.Compact(slices.Sorted(slices.Values(req.Groups)))
	isShare, failures := inEachGroup(b, t, ids, func(i int, m *group.Machine, op *coord.Op) (bool, error) {
		if m.RequireEmptyShare(op, ids[i], false) == nil {
			return true, nil
		}
		return false, m.Delete(op, ids[i])
	})
	resp := kmsg.NewPtrDeleteGroupsResponse()
	for i, id := range ids {
		if isShare[i] {
			failures[i] = b.deleteShareGroup(t, id)
		}
		resp.Groups = append(resp.Groups, kmsg.DeleteGroupsResponseGroup{Group: id, ErrorCode: errcode.Of(failures[i])})
	}
	return resp
}
