package fault

import (
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/event"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/kafka/conn"
)

// Handler puts a hook's verdicts in the way of another handler.
type Handler struct {
	Next conn.Handler
	Hook Hook
	// TopicName resolves a topic id. It gives "" for an unknown one.
	TopicName func([16]byte) string
	// Observer is told of the commits that a verdict refuses, which no coordinator sees.
	Observer event.Observer
}

// Begin implements conn.Handler.
func (h Handler) Begin(t *sched.Task, call *conn.Call, request kmsg.Request) conn.Reply {
	verdict := h.Hook(Request{Now: call.Arrived, Client: call.Client, Listener: call.ListenerName(), Body: request, TopicName: h.TopicName})
	if verdict == (Verdict{}) {
		return h.Next.Begin(t, call, request)
	}
	if pause(t, verdict.Delay) != nil || !verdict.HoldRequest.Wait(t, nil) || verdict.DropRequest {
		return conn.HangUp()
	}
	var reply conn.Reply
	if verdict.Response == nil {
		reply = h.Next.Begin(t, call, request)
	} else {
		h.reportRefusedCommit(t.Now(), call.Client, request, verdict.Response)
		reply = conn.Respond(verdict.Response)
	}
	reply.IsBrief = false
	reply.IsLast = reply.IsLast || verdict.DropResponse || verdict.Disconnect
	reply.BeforeSend = func(t *sched.Task, response kmsg.Response) bool {
		return pause(t, verdict.ResponseDelay) == nil && verdict.HoldResponse.Wait(t, response) && !verdict.DropResponse
	}
	return reply
}

func pause(t *sched.Task, d time.Duration) error {
	if d <= 0 {
		return nil
	}
	return t.Sleep(d)
}

func (h Handler) reportRefusedCommit(now time.Time, client event.Client, request kmsg.Request, response kmsg.Response) {
	commit, isCommit := request.(*kmsg.OffsetCommitRequest)
	refusal, _ := response.(*kmsg.OffsetCommitResponse)
	if !isCommit || refusal == nil || len(refusal.Topics) == 0 || len(refusal.Topics[0].Partitions) == 0 {
		return
	}
	member := event.GroupMember{Client: client, Group: commit.Group, MemberID: commit.MemberID}
	for _, topic := range commit.Topics {
		name := topic.Topic
		if name == "" {
			name = h.TopicName(topic.TopicID)
		}
		for _, row := range topic.Partitions {
			h.Observer.Emit(now, event.CommitRefused{
				GroupMember: member, Partition: event.Partition{Topic: name, Index: row.Partition},
				Offset: row.Offset, ErrorCode: refusal.Topics[0].Partitions[0].ErrorCode,
			})
		}
	}
}
