package hostile

import (
	"flag"
	"fmt"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/batch"
	"github.com/weirmq/weir/internal/config"
	"github.com/weirmq/weir/test/fixture"
)

var together = flag.Bool("together", false, "fill one broker with every kind of stored state")

// longName makes a thing take as much memory as it is charged, and fills its pool with few requests.
func longName(i, bytes int) string { return fmt.Sprintf("%0*d", bytes, i) }

// call sends a request of a version that is not flexible.
func call[Response kmsg.Response](s *scene, version int16, request kmsg.Request) Response {
	s.t.Helper()
	body, err := ask(s.conns[0], frameOf(version, request))
	if err != nil {
		s.t.Fatalf("%v\n%s", err, s.server.Log())
	}
	response := request.ResponseKind()
	fixture.Must(s.t, response.ReadFrom(body))
	return response.(Response)
}

// fill adds things of one kind until that is refused for want of memory.
func (s *scene) fill(what string, add func(i int) (code int16)) {
	s.during(what, func() {
		s.dial()
		defer s.closeAfter(0)
		for i := 0; ; i++ {
			code := add(i)
			if code == kerr.PolicyViolation.Code {
				s.t.Logf("%s: request %d was refused", what, i)
				return
			}
			fixture.Must(s.t, kerr.ErrorForCode(code))
		}
	})
}

func TestEveryKindOfStateWithoutEndFitsTogether(t *testing.T) {
	if !*together {
		t.Skip("`make memory-soak` runs this")
	}
	const width = 500
	s := startCapped(t, "--fsync", "never", "--set", "group.initial.rebalance.delay.ms=0",
		"--set", "authorizer.class.name="+config.StandardAuthorizer, "--set", "super.users=User:ANONYMOUS")
	_, err := kmsg.NewPtrFindCoordinatorRequest().RequestWith(t.Context(), s.good.Client)
	fixture.Must(t, err)
	topic := func(i int) string { return fmt.Sprint("topic-", i) }
	write := func(topic string, producer func(index int32) batch.Producer) int16 {
		request := &kmsg.ProduceRequest{Acks: 1, TimeoutMillis: 600_000, Topics: []kmsg.ProduceRequestTopic{{Topic: topic}}}
		for index := range int32(width) {
			records := batch.Build(producer(index), batch.None, batch.Record{Timestamp: time.Now().UnixMilli()})
			request.Topics[0].Partitions = append(request.Topics[0].Partitions, kmsg.ProduceRequestTopicPartition{Partition: index, Records: records})
		}
		return call[*kmsg.ProduceResponse](s, 8, request).Topics[0].Partitions[width-1].ErrorCode
	}

	s.fill("transactional ids", func(i int) int16 {
		for i == 0 && call[*kmsg.FindCoordinatorResponse](s, 2, &kmsg.FindCoordinatorRequest{CoordinatorType: 1, CoordinatorKey: "k"}).ErrorCode != 0 {
			time.Sleep(50 * time.Millisecond)
		}
		request := &kmsg.InitProducerIDRequest{TransactionalID: new(longName(i, 30_000)), TransactionTimeoutMillis: 60_000}
		return call[*kmsg.InitProducerIDResponse](s, 1, request).ErrorCode
	})
	s.fill("partitions", func(i int) int16 {
		request := &kmsg.CreateTopicsRequest{TimeoutMillis: 60_000, Topics: []kmsg.CreateTopicsRequestTopic{{Topic: topic(i), NumPartitions: width, ReplicationFactor: 1}}}
		if code := call[*kmsg.CreateTopicsResponse](s, 4, request).Topics[0].ErrorCode; code != 0 {
			return code
		}
		return write(topic(i), func(int32) batch.Producer { return batch.Anonymous })
	})
	s.fill("producer ids", func(i int) int16 {
		return write(topic(0), func(int32) batch.Producer { return batch.Producer{ID: int64(1e6 + i)} })
	})
	s.fill("members", func(i int) int16 {
		request := &kmsg.JoinGroupRequest{Group: fmt.Sprint("members-", i), SessionTimeoutMillis: 1_800_000, RebalanceTimeoutMillis: 1_800_000, ProtocolType: "other"}
		request.Protocols = []kmsg.JoinGroupRequestProtocol{{Name: "p", Metadata: make([]byte, 200_000)}}
		return call[*kmsg.JoinGroupResponse](s, 3, request).ErrorCode
	})
	s.fill("offsets", func(i int) int16 {
		request := kmsg.NewPtrOffsetCommitRequest()
		request.Group, request.Topics = fmt.Sprint("offsets-", i), []kmsg.OffsetCommitRequestTopic{{Topic: topic(0)}}
		for index := range int32(width) {
			request.Topics[0].Partitions = append(request.Topics[0].Partitions, kmsg.OffsetCommitRequestTopicPartition{Partition: index, Offset: 1})
		}
		return call[*kmsg.OffsetCommitResponse](s, 7, request).Topics[0].Partitions[0].ErrorCode
	})
	s.fill("ACLs", func(i int) int16 {
		request := new(kmsg.CreateACLsRequest)
		for j := range 100 {
			request.Creations = append(request.Creations, kmsg.CreateACLsRequestCreation{
				ResourceType: kmsg.ACLResourceTypeTopic, ResourceName: longName(100*i+j, 1000), ResourcePatternType: kmsg.ACLResourcePatternTypeLiteral,
				Principal: "User:ann", Host: "*", Operation: kmsg.ACLOperationRead, PermissionType: kmsg.ACLPermissionTypeAllow,
			})
		}
		return call[*kmsg.CreateACLsResponse](s, 1, request).Results[0].ErrorCode
	})
	s.server.Stop()
	s.server.Restart() // what fitted must also load
	s.server.Stop()
}
