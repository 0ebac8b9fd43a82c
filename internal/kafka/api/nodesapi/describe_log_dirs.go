package nodesapi

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/event"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/cluster"
	"github.com/weirmq/weir/internal/kafka/api"
	"github.com/weirmq/weir/internal/security/acl"
)

var describeLogDirsAPI = api.Serve(1, 4, (*handlers).describeLogDirs,
	api.OnCluster("Describe on the cluster", acl.Describe, refuseDescribeLogDirs))

// describeLogDirs serves DescribeLogDirs. A null topic list means every
// partition, and one that does not exist is left out.
//
//	v4  the answer has the volume's size and free space
func (h *handlers) describeLogDirs(_ *sched.Task, _ api.Call, req *kmsg.DescribeLogDirsRequest) kmsg.Response {
	asked := map[event.Partition]bool{}
	for _, topic := range req.Topics {
		for _, index := range topic.Partitions {
			asked[event.Partition{Topic: topic.Topic, Index: index}] = true
		}
	}
	dir := kmsg.DescribeLogDirsResponseDir{Dir: h.Disk.Display(".")}
	dir.TotalBytes, dir.UsableBytes = h.Disk.Space()
	for topic := range h.Catalog.Image().Topics() {
		rows := kmsg.DescribeLogDirsResponseDirTopic{Topic: topic.Name}
		for _, p := range cluster.Present(h.Catalog.Replicas(topic.Name)) {
			if req.Topics == nil || asked[p.Name()] {
				rows.Partitions = append(rows.Partitions, kmsg.DescribeLogDirsResponseDirTopicPartition{Partition: p.Name().Index, Size: p.Bytes()})
			}
		}
		if len(rows.Partitions) > 0 {
			dir.Topics = append(dir.Topics, rows)
		}
	}
	resp := kmsg.NewPtrDescribeLogDirsResponse()
	resp.Dirs = append(resp.Dirs, dir)
	return resp
}

func refuseDescribeLogDirs(_ *kmsg.DescribeLogDirsRequest, code int16, _ *string) kmsg.Response {
	return &kmsg.DescribeLogDirsResponse{ErrorCode: code}
}
