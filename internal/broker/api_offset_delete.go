package broker

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/errcode"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/coord"
	"github.com/weirmq/weir/internal/coord/group"
)

var _ = serve(0, 0, (*Broker).offsetDelete)

func (b *Broker) offsetDelete(t *sched.Task, _ *call, req *kmsg.OffsetDeleteRequest) kmsg.Response {
	topics, err := inGroup(b, t, req.Group, func(m *group.Machine, op *coord.Op) ([]kmsg.OffsetDeleteResponseTopic, error) {
		return m.DeleteOffsets(op, req)
	})
	return &kmsg.OffsetDeleteResponse{ErrorCode: errcode.Of(err), Topics: topics}
}
