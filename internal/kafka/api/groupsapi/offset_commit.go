package groupsapi

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/cluster"
	"github.com/weirmq/weir/internal/coord"
	"github.com/weirmq/weir/internal/coord/coordinators"
	"github.com/weirmq/weir/internal/coord/group"
	"github.com/weirmq/weir/internal/kafka/api"
	"github.com/weirmq/weir/internal/security/acl"
)

// v2 to v4 have a retention time. v6 adds the leader epoch, v7 static members, v9
// member epochs, and v10 topic ids.
var offsetCommitAPI = api.Serve(2, 10, (*handlers).offsetCommit,
	api.Guarded("Read on the group, and on each topic", guardOffsetCommit))

func (h *handlers) offsetCommit(t *sched.Task, c api.Call, req *kmsg.OffsetCommitRequest) kmsg.Response {
	resp, err := coordinators.InGroup(h.Groups, t, req.Group, func(m *group.Machine, op *coord.Op) (*kmsg.OffsetCommitResponse, error) {
		return m.Commit(op, c.Client, req), nil
	})
	if err != nil {
		return group.RefuseCommit(req, err)
	}
	return resp
}

func guardOffsetCommit(a *api.Access, req *kmsg.OffsetCommitRequest) api.Ruling {
	if err := a.Need(acl.Read, acl.Group(req.Group)); err != nil {
		return api.Refuse(group.RefuseCommit(req, err))
	}
	denied := api.Withhold(&req.Topics, func(topic kmsg.OffsetCommitRequestTopic) error {
		return a.NeedTopic(acl.Read, cluster.TopicRef{Name: topic.Topic, ID: topic.TopicID, ByID: req.Version >= firstOffsetsVersionByID})
	}, func(topic kmsg.OffsetCommitRequestTopic, err error) kmsg.OffsetCommitResponseTopic {
		return group.RefuseCommit(&kmsg.OffsetCommitRequest{Topics: []kmsg.OffsetCommitRequestTopic{topic}}, err).Topics[0]
	})
	if len(req.Topics) == 0 {
		return api.Refuse(&kmsg.OffsetCommitResponse{Topics: denied})
	}
	return api.Amend(func(resp *kmsg.OffsetCommitResponse) { resp.Topics = append(resp.Topics, denied...) })
}

// firstOffsetsVersionByID is that of OffsetCommit and of OffsetFetch.
const firstOffsetsVersionByID = 10
