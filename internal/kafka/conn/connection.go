package conn

import (
	"container/list"
	"math"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/bufpool"
	"github.com/weirmq/weir/internal/base/event"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/base/sys"
	"github.com/weirmq/weir/internal/kafka/wire"
)

// maxQueuedRequests is how far one connection is read ahead of its responses.
const maxQueuedRequests = 32

// connection is two tasks, and none for each request.
//
// The reader frames and decodes. It appends a Produce at once, so that the order of
// arrival is the order of the log and requests in flight share a sync, and queues the
// rest of the work. The responder runs the queue in order and writes; responses must
// be ordered anyway, so waiting there costs nothing. Every other request runs whole
// on the responder, and no later Produce begins until it is done. The reader goes on
// reading meanwhile, which is how a disconnect ends a long poll. Only a brief request, such as a
// Fetch that has records to take, is answered by the reader, if the responder is idle: waking
// that would cost a third as much as sending a megabyte.
type connection struct {
	server *Server
	socket sys.Conn
	scope  *sched.Scope
	id     uint64

	// The table's own.
	entry, newcomer *list.Element
	openedAtMillis  int64

	listener       *Listener
	login          login
	advertisedHost string
	advertisedPort int32
	caller         Caller
	clientHost     string

	// The reader's own.
	clientID    string // of the latest request
	claim       *frameClaim
	established bool
	attachment  any
	onClose     func()

	queue       *sched.Queue[job]
	queuedBytes *sched.Semaphore // slows a client down before its requests cost it the connection
	exclusive   atomic.Int32     // unfinished requests that are not pipelined
	unanswered  atomic.Int32     // requests that the responder has, or will
	unblocked   sched.Signal

	activeAtMillis atomic.Int64
	handling       atomic.Bool
	receiving      atomic.Bool
	evicted        atomic.Bool
	idledOut       atomic.Bool
	// Its part of the working memory, and since when it has held some without being answered.
	heldBytes, heldSinceMillis atomic.Int64
}

// job is a request that awaits its turn to be answered.
type job struct {
	Reply
	header    wire.Header
	exclusive bool
	heldBytes int64
	arrived   time.Time
}

// lastJob closes the connection in its turn.
func lastJob() job { return job{Reply: HangUp()} }

// survives keeps a handler's bug from costing more than this connection.
func (c *connection) survives(key kmsg.Key, handle func()) bool {
	bug := sched.Contain(c.server.host, handle)
	if bug != nil {
		c.server.counts.panics.Add(1)
		c.server.env.Logger.Error("closing a connection; please report this", "client", c.socket.RemoteAddr().String(), "api", key.Name(), "error", bug, "stack", bug.Stack)
	}
	return bug == nil
}

func (c *connection) touch() { c.activeAtMillis.Store(c.server.host.Now().UnixMilli()) }

func (c *connection) start() {
	const shareOfWorkingMemory = 8
	c.queue = sched.NewQueue[job](maxQueuedRequests)
	c.queuedBytes = sched.NewSemaphore(c.server.connections.limits.WorkingBytes / shareOfWorkingMemory)
	reading := c.scope.Child()
	reading.Go("reader", c.read)
	c.scope.Go("responder", func(t *sched.Task) {
		c.respond(t, reading)
		if c.onClose != nil {
			c.onClose()
		}
		c.server.env.OnClose(t.Now(), c.id)
		c.server.connections.remove(c)
		c.server.env.Observer.Emit(t.Now(), event.Disconnected{Client: event.Client{Connection: c.id, ID: c.clientID, Host: c.clientHost}})
	})
}

// respond goes on after a client has hung up: as in Kafka, a commit that was read
// just before still counts. It stops applying requests once the broker hangs up.
func (c *connection) respond(t *sched.Task, reading *sched.Scope) {
	for !c.evicted.Load() {
		j, isQueued := c.nextJob(t)
		if !isQueued || !c.answer(t, &j) {
			break
		}
		c.unanswered.Add(-1)
	}
	c.scope.Cancel()
	reading.Join(t)
	for j, ok := c.queue.TryPop(); ok; j, ok = c.queue.TryPop() {
		c.release(j.heldBytes)
	}
}

// nextJob looks again when its wait is canceled, as the reader may have queued a job and then seen the client go.
func (c *connection) nextJob(t *sched.Task) (j job, isQueued bool) {
	j, err := c.queue.Pop(t)
	if err != nil {
		return c.queue.TryPop()
	}
	return j, true
}

// answer finishes one request, and tells whether the next may follow.
func (c *connection) answer(t *sched.Task, j *job) bool {
	c.handling.Store(true)
	var response kmsg.Response
	c.survives(j.header.Key, func() { response = j.Finish(t) })
	j.Finish = nil // it has the request, which is no longer charged for
	now, counts := t.Now(), &c.server.counts.byAPI[j.header.Key]
	if !j.arrived.IsZero() { // or it stands for no request
		counts.duration.Observe(now.Sub(j.arrived))
	}
	c.activeAtMillis.Store(now.UnixMilli())
	c.heldSinceMillis.Store(now.UnixMilli())
	c.handling.Store(false)
	c.release(j.heldBytes)
	c.queuedBytes.Release(j.heldBytes)
	if j.exclusive && c.exclusive.Add(-1) == 0 {
		c.unblocked.Notify()
	}
	if response == nil || response == NoResponse {
		return response != nil && !j.IsLast
	}

	if relayed, isRelayed := response.(*Relayed); isRelayed {
		return c.sendRelayed(t, j, relayed)
	}
	counts.countErrors(response)
	return c.send(t, j, response)
}

// send charges for a response before it is encoded, as a few bytes of request can ask for gigabytes.
func (c *connection) send(t *sched.Task, j *job, response kmsg.Response) bool {
	const mostBytes = math.MaxInt32 / 2
	room := wire.Estimate(response, mostBytes)
	if room > mostBytes {
		c.evict(limitWorkingMemory, "its %s response would pass %d bytes; ask for less at once", j.header.Key.Name(), mostBytes)
		return false
	}
	held := int64(bufpool.Capacity(room))
	c.hold(t, held)
	defer func() { c.release(held) }()
	if room > 0 && t.Err() != nil {
		return !j.IsLast
	}

	response.SetVersion(j.header.Version)
	var frame *wire.Frame
	if !c.survives(j.header.Key, func() { frame = wire.NewFrame(j.header.CorrelationID, response, room) }) {
		return false
	}
	defer frame.Release()
	c.server.counts.byAPI[j.header.Key].responseBytes.Add(frame.Size())
	if more := frame.HeldBytes() - held; more > 0 {
		held += more
		c.hold(t, more)
	}
	if j.BeforeSend != nil && !j.BeforeSend(t, response) {
		return false
	}
	if t.Err() == nil && frame.Send(t, c.socket, c.touch) != nil {
		_ = c.socket.Close() // the reader then fails, once it has queued what it had read
	}
	return !j.IsLast
}
