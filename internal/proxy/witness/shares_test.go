package witness

import (
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const lockTime = time.Second

// sharers joins two members to a share group. Then ten records are written.
func (r *rig) sharers() (a, b *peer) {
	a, b = r.connect("a"), r.connect("b")
	for _, p := range []*peer{a, b} {
		answer := p.send(&kmsg.ShareGroupHeartbeatRequest{GroupID: groupID, MemberID: p.client.ID, SubscribedTopicNames: []string{topicName}})
		r.members = append(r.members, p.client.ID)
		answer(&kmsg.ShareGroupHeartbeatResponse{MemberEpoch: 1, HeartbeatIntervalMillis: 5000, Assignment: &kmsg.ShareGroupHeartbeatResponseAssignment{
			TopicPartitions: []kmsg.ShareGroupHeartbeatResponseAssignmentTopicPartition{{TopicID: topicID, Partitions: []int32{0}}},
		}})
	}
	r.end = 10
	return a, b
}

func (p *peer) shareFetch() (answer func(kmsg.Response)) {
	return p.send(&kmsg.ShareFetchRequest{GroupID: new(groupID), MemberID: &p.client.ID})
}

func acquisition(first, last int64, count int16) kmsg.Response {
	row := kmsg.ShareFetchResponseTopicPartition{
		AcquiredRecords: []kmsg.ShareFetchResponseTopicPartitionAcquiredRecord{{FirstOffset: first, LastOffset: last, DeliveryCount: count}},
	}
	return &kmsg.ShareFetchResponse{
		AcquisitionLockTimeoutMillis: int32(lockTime.Milliseconds()),
		Topics:                       []kmsg.ShareFetchResponseTopic{{TopicID: topicID, Partitions: []kmsg.ShareFetchResponseTopicPartition{row}}},
	}
}

func (p *peer) acknowledge(first, last int64, kind int8) (answer func(kmsg.Response)) {
	row := kmsg.ShareAcknowledgeRequestTopicPartition{
		AcknowledgementBatches: []kmsg.ShareAcknowledgeRequestTopicPartitionAcknowledgementBatch{{FirstOffset: first, LastOffset: last, AcknowledgeTypes: []int8{kind}}},
	}
	return p.send(&kmsg.ShareAcknowledgeRequest{
		GroupID: new(groupID), MemberID: &p.client.ID, ShareSessionEpoch: 1,
		Topics: []kmsg.ShareAcknowledgeRequestTopic{{TopicID: topicID, Partitions: []kmsg.ShareAcknowledgeRequestTopicPartition{row}}},
	})
}

func acknowledgement(code int16) kmsg.Response {
	return &kmsg.ShareAcknowledgeResponse{
		AcquisitionLockTimeoutMillis: int32(lockTime.Milliseconds()),
		Topics:                       []kmsg.ShareAcknowledgeResponseTopic{{TopicID: topicID, Partitions: []kmsg.ShareAcknowledgeResponseTopicPartition{{ErrorCode: code}}}},
	}
}

func TestALockIsDatedFromItsRequest(t *testing.T) {
	for name, lock := range map[string]func(a *peer) (respond func()){
		"taken": func(a *peer) func() {
			answer := a.shareFetch()
			return func() { answer(acquisition(0, 4, 1)) }
		},
		"renewed": func(a *peer) func() {
			a.shareFetch()(acquisition(0, 4, 1))
			answer := a.acknowledge(0, 4, ackRenew)
			return func() { answer(acknowledgement(0)) }
		},
	} {
		t.Run(name, func(t *testing.T) {
			play(t, func(r *rig) {
				a, b := r.sharers()
				respond := lock(a)
				r.wait(lockTime / 2)
				respond()
				r.wait(lockTime / 2)
				b.shareFetch()(acquisition(0, 4, 2))
				r.want("redelivered lock-expired 0-4 certain")
			})
		})
	}
}

func TestATakeoverIsCertainOnlyIfTheSessionWasSeenToEnd(t *testing.T) {
	for name, c := range map[string]struct {
		end       func(a *peer)
		certainty string
	}{
		"closed":          {func(a *peer) { a.connection.Close(a.task.Now()) }, "certain"},
		"its client gone": {func(a *peer) { a.connection.ClientLeft() }, "certain"},
		"asked to close": {func(a *peer) {
			a.send(&kmsg.ShareAcknowledgeRequest{GroupID: new(groupID), MemberID: &a.client.ID, ShareSessionEpoch: closingEpoch})
		}, "certain"},
		"open": {func(*peer) {}, "inferred"},
	} {
		t.Run(name, func(t *testing.T) {
			play(t, func(r *rig) {
				a, b := r.sharers()
				a.shareFetch()(acquisition(0, 4, 1))
				c.end(a)
				b.shareFetch()(acquisition(0, 4, 2))
				r.want("redelivered takeover 0-4 " + c.certainty)
			})
		})
	}
}

func TestALateReleaseIsJudgedByItsAnswer(t *testing.T) {
	const guess = "redelivered lock-expired 0-4 inferred"
	for name, c := range map[string]struct {
		end  func(answer func(kmsg.Response))
		want []string
	}{
		"taken":   {func(answer func(kmsg.Response)) { answer(acknowledgement(0)) }, nil},
		"refused": {func(answer func(kmsg.Response)) { answer(acknowledgement(kerr.InvalidRecordState.Code)) }, []string{"redelivered lock-expired 0-4 certain"}},
		"lost":    {func(answer func(kmsg.Response)) { answer(nil) }, []string{guess}},
		"overdue": {func(func(kmsg.Response)) {}, []string{guess}},
	} {
		t.Run(name, func(t *testing.T) {
			play(t, func(r *rig) {
				a, b := r.sharers()
				a.shareFetch()(acquisition(0, 4, 1))
				r.wait(lockTime)
				answer := a.acknowledge(0, 4, ackRelease)
				b.shareFetch()(acquisition(0, 4, 2))
				c.end(answer)
				r.want(c.want...)
			})
		})
	}
}

func TestAnAcquisitionThatIsSeenAfterTheNext(t *testing.T) {
	for name, isAcceptedFirst := range map[string]bool{"the next is held": false, "the next is finished": true} {
		t.Run(name, func(t *testing.T) {
			play(t, func(r *rig) {
				a, b := r.sharers()
				late := a.shareFetch()
				r.wait(lockTime)
				b.shareFetch()(acquisition(0, 2, 2))
				if isAcceptedFirst {
					b.acknowledge(0, 2, ackAccept)(acknowledgement(0))
				}
				late(acquisition(0, 4, 1))
				if !isAcceptedFirst {
					b.acknowledge(0, 2, ackAccept)(acknowledgement(0))
				}
				r.position = 3
				r.want("redelivered lock-expired 0-2 certain")

				b.shareFetch()(acquisition(3, 4, 2))
				r.want("redelivered lock-expired 0-2 certain", "redelivered lock-expired 3-4 certain")
			})
		})
	}
}

func TestAShareGroupsStartAwaitsTheFetchesInFlight(t *testing.T) {
	for name, c := range map[string]struct {
		end  func(r *rig, answer func(kmsg.Response))
		want []string
	}{
		"a lower one comes": {func(_ *rig, answer func(kmsg.Response)) { answer(acquisition(0, 4, 1)) }, nil},
		"nothing comes":     {func(_ *rig, answer func(kmsg.Response)) { answer(new(kmsg.ShareFetchResponse)) }, []string{"skipped first-join 0-4 certain"}},
		"it is lost":        {func(_ *rig, answer func(kmsg.Response)) { answer(nil) }, []string{"blind interrupted"}},
		"it is overdue":     {func(*rig, func(kmsg.Response)) {}, []string{"blind interrupted"}},
		"it is lost, and the cluster has the start": {func(r *rig, answer func(kmsg.Response)) {
			answer(nil)
			r.position = 0
		}, nil},
	} {
		t.Run(name, func(t *testing.T) {
			play(t, func(r *rig) {
				a, b := r.sharers()
				answer := a.shareFetch()
				b.shareFetch()(acquisition(5, 9, 1))
				r.wait(lockTime / 2)
				b.acknowledge(5, 9, ackAccept)(acknowledgement(0))
				c.end(r, answer)
				r.want(c.want...)
			})
		})
	}
}
