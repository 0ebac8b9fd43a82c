package broker

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/coord"
	"github.com/weirmq/weir/internal/coord/group"
)

// v2 to v4 have a retention time. v6 adds the leader epoch, v7 static members, v9
// member epochs, and v10 topic ids.
var _ = serve(2, 10, (*Broker).offsetCommit)

func (b *Broker) offsetCommit(t *sched.Task, c *call, req *kmsg.OffsetCommitRequest) kmsg.Response {
	resp, err := inGroup(b, t, req.Group, func(m *group.Machine, op *coord.Op) (*kmsg.OffsetCommitResponse, error) {
		return m.Commit(op, c.client, req), nil
	})
	if err != nil {
		return group.RefuseCommit(req, err)
	}
	return resp
}
