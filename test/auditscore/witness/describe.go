package witness

import (
	"fmt"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/kafka/wire"
)

// line gathers the words of one line of the log.
type line []string

func (l *line) add(format string, arguments ...any) {
	*l = append(*l, fmt.Sprintf(format, arguments...))
}

func (l *line) addReason(reason *string) {
	if reason != nil {
		l.add("reason=%q", *reason)
	}
}

// describeRequest returns a line for the log, or nothing for a request that is only routine.
func describeRequest(request kmsg.Request) string {
	var words line
	switch request := request.(type) {
	case *kmsg.FetchRequest:
		words.addFetch(request)
	case *kmsg.ListOffsetsRequest:
		for _, topic := range request.Topics {
			for _, partition := range topic.Partitions {
				words.add("%d@%d", partition.Partition, partition.Timestamp)
			}
		}
	case *kmsg.OffsetCommitRequest:
		words.add("member=%s generation=%d", request.MemberID, request.Generation)
		for _, topic := range request.Topics {
			for _, partition := range topic.Partitions {
				words.add("%d:%d", partition.Partition, partition.Offset)
			}
		}
	case *kmsg.JoinGroupRequest:
		words.add("member=%s", request.MemberID)
		words.addReason(request.Reason)
	case *kmsg.LeaveGroupRequest:
		words.add("member=%s", request.MemberID)
		for _, member := range request.Members {
			words.add("%s", member.MemberID)
			words.addReason(member.Reason)
		}
	case *kmsg.ConsumerGroupHeartbeatRequest:
		if request.MemberEpoch > 0 && request.Topics == nil {
			return ""
		}
		words.add("member=%s epoch=%d", request.MemberID, request.MemberEpoch)
		for _, topic := range request.Topics {
			words.add("owns=%v", topic.Partitions)
		}
	case *kmsg.MetadataRequest, *kmsg.HeartbeatRequest:
		return ""
	}
	return fmt.Sprintf("> %s v%d %s", kmsg.NameForKey(request.Key()), request.GetVersion(), strings.Join(words, " "))
}

func (l *line) addFetch(request *kmsg.FetchRequest) {
	for _, topic := range request.Topics {
		for _, partition := range topic.Partitions {
			l.add("%d:%d", partition.Partition, partition.FetchOffset)
		}
	}
	for _, topic := range request.ForgottenTopics {
		l.add("forget=%v", topic.Partitions)
	}
	if request.GetVersion() >= 7 {
		l.add("session=%d/%d", request.SessionID, request.SessionEpoch)
	}
}

// describeResponse returns a line for the log, or nothing for a plain success.
func describeResponse(response kmsg.Response) string {
	var words line
	switch response := response.(type) {
	case *kmsg.ListOffsetsResponse:
		for _, topic := range response.Topics {
			for _, partition := range topic.Partitions {
				words.add("%d:%d", partition.Partition, partition.Offset)
			}
		}
	case *kmsg.OffsetFetchResponse:
		words.addCommits(response)
	case *kmsg.JoinGroupResponse:
		words.add("member=%s generation=%d", response.MemberID, response.Generation)
	case *kmsg.SyncGroupResponse:
		var assignment kmsg.ConsumerMemberAssignment
		if assignment.ReadFrom(response.MemberAssignment) == nil {
			words.add("assigned")
			for _, topic := range assignment.Topics {
				words.add("%v", topic.Partitions)
			}
		}
	case *kmsg.ConsumerGroupHeartbeatResponse:
		if response.Assignment != nil {
			words.add("epoch=%d assigned", response.MemberEpoch)
			for _, topic := range response.Assignment.Topics {
				words.add("%v", topic.Partitions)
			}
		}
	}
	wire.EachError(response, func(code int16) {
		if code != 0 {
			words.add("%s", kerr.TypedErrorForCode(code).Message)
		}
	})
	if words == nil {
		return ""
	}
	return fmt.Sprintf("< %s %s", kmsg.NameForKey(response.Key()), strings.Join(words, " "))
}

func (l *line) addCommits(response *kmsg.OffsetFetchResponse) {
	for _, topic := range response.Topics {
		for _, partition := range topic.Partitions {
			l.add("%d:%d", partition.Partition, partition.Offset)
		}
	}
	for _, group := range response.Groups {
		for _, topic := range group.Topics {
			for _, partition := range topic.Partitions {
				l.add("%d:%d", partition.Partition, partition.Offset)
			}
		}
	}
}
