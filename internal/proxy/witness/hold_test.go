package witness

import (
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/proxy/upstream"
)

// join has a KIP-848 member join, and be assigned the partition of a topic.
func (p *peer) join(interval time.Duration, assigned [16]byte) {
	answer := p.send(&kmsg.ConsumerGroupHeartbeatRequest{Group: groupID, MemberID: p.client.ID, SubscribedTopicNames: []string{topicName}})
	p.members = append(p.members, p.client.ID)
	answer(&kmsg.ConsumerGroupHeartbeatResponse{MemberEpoch: 1, HeartbeatIntervalMillis: int32(interval.Milliseconds()), Assignment: &kmsg.ConsumerGroupHeartbeatResponseAssignment{
		Topics: []kmsg.ConsumerGroupHeartbeatResponseAssignmentTopic{{TopicID: assigned, Partitions: []int32{0}}},
	}})
}

// A first join asks four questions before its request is passed on, and seven before its response is.
func TestAnAssignmentDoesNotWaitForASlowCluster(t *testing.T) {
	const interval, slack = 2 * time.Second, 10 * time.Millisecond
	for name, c := range map[string]struct {
		software    string
		assigned    [16]byte
		delay, most time.Duration
		want        []string
	}{
		"librdkafka":             {"librdkafka", topicID, 200 * time.Millisecond, interval * 3 / 4, []string{"blind cannot-ask"}},
		"a topic to be named":    {"librdkafka", [16]byte{2}, 350 * time.Millisecond, interval * 3 / 4, []string{"blind cannot-ask"}},
		"Java, in time":          {"apache-kafka-java", topicID, 200 * time.Millisecond, upstream.DefaultTimeout, nil},
		"Java, in time for each": {"apache-kafka-java", topicID, 400 * time.Millisecond, upstream.DefaultTimeout, []string{"blind cannot-ask"}},
	} {
		t.Run(name, func(t *testing.T) {
			play(t, func(r *rig) {
				a := r.connect("a")
				a.send(&kmsg.ApiVersionsRequest{ClientSoftwareName: c.software})
				r.delay = c.delay
				began := r.task.Now()
				a.join(interval, c.assigned)
				if held := r.task.Now().Sub(began); held > c.most+slack {
					t.Errorf("the heartbeat was held for %v, want at most %v", held, c.most)
				}
				r.delay = 0
				r.want(c.want...)
			})
		})
	}
}
