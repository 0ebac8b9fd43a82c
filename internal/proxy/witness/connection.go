package witness

import (
	"slices"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/event"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/proxy/upstream"
)

// Connection is one client's. One task shows it the requests, and another runs their sequels in the same order.
type Connection struct {
	*Witness
	hasLeft atomic.Bool

	// The requests' own.
	client    event.Client // as of the latest
	isPatient bool         // its software is among patientSoftware
	// The sequels' own.
	positions map[*upstream.Log]int64 // the last that a Fetch named
	// holder is that of the present share session. The witness's lock guards it.
	holder *holder
}

// Sequel is the rest of the witnessing of a request. It must be called once: with the response, before the
// client gets that, or with nil if none will come. It keeps nothing of the response.
type Sequel func(t *sched.Task, response kmsg.Response)

// then makes a sequel of a function that takes the response by its own type. That gets what is left of the request's hold.
func then[R kmsg.Response](ofRequest hold, sequel func(t hold, response R)) Sequel {
	left := ofRequest.timeLeft()
	return func(t *sched.Task, response kmsg.Response) {
		typed, _ := response.(R)
		sequel(holdFor(t, left), typed)
	}
}

// ifAnswered is then for a request of which nothing is learned unless it is answered.
func ifAnswered[R kmsg.Response](ofRequest hold, sequel func(t hold, response R)) Sequel {
	left := ofRequest.timeLeft()
	return func(t *sched.Task, response kmsg.Response) {
		if typed, isAnswered := response.(R); isAnswered {
			sequel(holdFor(t, left), typed)
		}
	}
}

// Connect begins to follow a connection.
func (w *Witness) Connect() *Connection { return &Connection{Witness: w} }

// Request sees a request before the cluster does, and may ask the cluster first. It keeps none of the
// request's bytes. It returns nil if the response is of no interest.
func (c *Connection) Request(task *sched.Task, client event.Client, request kmsg.Request) Sequel {
	c.client = client
	t := holdFor(task, c.env.Cluster.Timeout())
	switch request := request.(type) {
	case *kmsg.ApiVersionsRequest:
		c.isPatient = slices.Contains(patientSoftware, request.ClientSoftwareName)
		return nil
	case *kmsg.ProduceRequest:
		return c.produce(t, client, request)
	case *kmsg.FetchRequest:
		return c.fetch(t, client, request)
	case *kmsg.ListOffsetsRequest:
		return c.listOffsets(t, client, request)
	case *kmsg.DeleteRecordsRequest:
		return c.deleteRecords(t, request)
	case *kmsg.DeleteTopicsRequest:
		return ifAnswered(t, c.topicsDeleted)
	case *kmsg.JoinGroupRequest:
		return c.joinGroup(t, client, request)
	case *kmsg.SyncGroupRequest:
		return c.syncGroup(t, client, request)
	case *kmsg.HeartbeatRequest:
		return c.classicHeartbeat(t, client, request)
	case *kmsg.LeaveGroupRequest:
		return c.leaveGroup(t, client, request)
	case *kmsg.ConsumerGroupHeartbeatRequest:
		return c.consumerHeartbeat(t, client, request)
	case *kmsg.ShareGroupHeartbeatRequest:
		return c.shareHeartbeat(t, client, request)
	case *kmsg.StreamsGroupHeartbeatRequest:
		return c.streamsHeartbeat(t, request)
	case *kmsg.OffsetCommitRequest:
		return c.commitOffsets(t, client, request)
	case *kmsg.OffsetFetchRequest:
		return c.fetchOffsets(t, client, request)
	case *kmsg.OffsetDeleteRequest:
		return c.deleteOffsets(t, request)
	case *kmsg.DeleteGroupsRequest:
		return c.deleteGroups(t, request)
	case *kmsg.InitProducerIDRequest:
		return c.initProducer(t, request)
	case *kmsg.AddPartitionsToTxnRequest:
		return c.addPartitions(t, request)
	case *kmsg.AddOffsetsToTxnRequest:
		return c.addOffsets(t, request)
	case *kmsg.TxnOffsetCommitRequest:
		return c.commitInTransaction(t, client, request)
	case *kmsg.EndTxnRequest:
		return c.endTransaction(t, request)
	case *kmsg.ShareFetchRequest:
		return c.shareFetch(t, client, request)
	case *kmsg.ShareAcknowledgeRequest:
		return c.shareAcknowledge(t, request)
	case *kmsg.AlterShareGroupOffsetsRequest:
		return c.alterShareStarts(t, request)
	case *kmsg.DeleteShareGroupOffsetsRequest:
		return c.deleteShareStarts(t, request)
	default:
		return nil
	}
}

// ClientLeft says that no later response will reach the client. Any task may call it.
func (c *Connection) ClientLeft() { c.hasLeft.Store(true) }

// Close comes after the last request and the last sequel.
func (c *Connection) Close(now time.Time) {
	c.closeShareSession(now)
	c.emit(event.Disconnected{Client: c.client})
}
