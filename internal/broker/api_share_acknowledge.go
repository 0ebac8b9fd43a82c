package broker

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/errcode"
	"github.com/weirmq/weir/internal/base/sched"
)

// v2 adds renewal.
var _ = serve(1, 2, (*Broker).shareAcknowledge)

func (b *Broker) shareAcknowledge(t *sched.Task, c *call, req *kmsg.ShareAcknowledgeRequest) kmsg.Response {
	resp, err := b.shares.Acknowledge(t, req, c.topics.refusalByID)
	if err != nil {
		return &kmsg.ShareAcknowledgeResponse{ErrorCode: errcode.Of(err), ErrorMessage: errcode.Message(err)}
	}
	var leaders shareRedirects
	for _, topic := range resp.Topics {
		for i := range topic.Partitions {
			row := &topic.Partitions[i]
			row.CurrentLeader.LeaderID, row.CurrentLeader.LeaderEpoch = leaders.hint(b, c, topic.TopicID, row.Partition, row.ErrorCode)
		}
	}
	for _, node := range leaders {
		resp.NodeEndpoints = append(resp.NodeEndpoints, kmsg.ShareAcknowledgeResponseNodeEndpoint{NodeID: node.id, Host: node.host, Port: node.port, Rack: node.rack})
	}
	return resp
}
