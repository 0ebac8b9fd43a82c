package broker

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/event"
	"github.com/weirmq/weir/internal/base/sched"
)

var _ = serve(1, 4, (*Broker).describeLogDirs)

// describeLogDirs serves DescribeLogDirs. A null topic list means every
// partition, and one that does not exist is left out.
//
//	v4  the answer has the volume's size and free space
func (b *Broker) describeLogDirs(_ *sched.Task, _ *call, req *kmsg.DescribeLogDirsRequest) kmsg.Response {
	asked := map[event.Partition]bool{}
	for _, topic := range req.Topics {
		for _, index := range topic.Partitions {
			asked[event.Partition{Topic: topic.Topic, Index: index}] = true
		}
	}
	dir := kmsg.DescribeLogDirsResponseDir{Dir: b.options.Disk.Display(".")}
	dir.TotalBytes, dir.UsableBytes = b.options.Disk.Space()
	for topic := range b.Image().Topics() {
		rows := kmsg.DescribeLogDirsResponseDirTopic{Topic: topic.Name}
		for _, p := range present(b.Replicas(topic.Name)) {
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
