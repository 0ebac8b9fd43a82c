package broker

import (
	"container/list"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/bufpool"
	"github.com/weirmq/weir/internal/config"
	"github.com/weirmq/weir/internal/event"
	"github.com/weirmq/weir/internal/fault"
	"github.com/weirmq/weir/internal/sched"
	"github.com/weirmq/weir/internal/sys"
	"github.com/weirmq/weir/internal/wire"
)

const (
	// maxQueuedRequests is how far one connection is read ahead of its responses.
	maxQueuedRequests = 32
	// maxQueuedElements bounds what those requests take once they are decoded.
	maxQueuedElements = 1 << 17
)

// connection is two tasks, and none for each request.
//
// The reader frames and decodes. It appends a Produce at once, so that the order of
// arrival is the order of the log and requests in flight share a sync, and queues the
// rest of the work. The responder runs the queue in order and writes; responses must
// be ordered anyway, so waiting there costs nothing. Every other request runs whole
// on the responder, and no later Produce begins until it is done. The reader goes on
// reading meanwhile, which is how a disconnect ends a long poll.
type connection struct {
	broker *Broker
	conn   sys.Conn
	scope  *sched.Scope
	id     uint64
	entry  *list.Element

	listener       *Listener
	login          login
	advertisedHost string
	advertisedPort int32
	caller         Caller
	clientHost     string
	clientID       string // of the latest request; the reader's own

	queue     *sched.Queue[job]
	elements  *sched.Semaphore // of the queued requests
	exclusive atomic.Int32     // unfinished requests that are not pipelined
	unblocked sched.Signal

	activeAtMillis atomic.Int64
	handling       atomic.Bool
	receivingLarge atomic.Bool
}

// job is a request that awaits its turn to be answered.
type job struct {
	header    wire.Header
	finish    finisher
	exclusive bool
	heldBytes int64
	elements  int64
	verdict   fault.Verdict
}

func hangUp(*sched.Task) kmsg.Response { return nil }

// lastJob closes the connection in its turn.
func lastJob() job { return job{finish: hangUp, verdict: fault.Verdict{DropRequest: true}} }

// survives keeps a handler's bug from costing more than this connection.
func (c *connection) survives(key kmsg.Key, handle func()) bool {
	bug := sched.Contain(c.broker.host, handle)
	if bug != nil {
		c.broker.logger.Error("closing a connection; please report this", "client", c.conn.RemoteAddr().String(), "api", key.Name(), "error", bug, "stack", bug.Stack)
	}
	return bug == nil
}

func (j *job) isLast() bool {
	return j.verdict.DropRequest || j.verdict.DropResponse || j.verdict.Disconnect
}

func (c *connection) touch() { c.activeAtMillis.Store(c.broker.host.Now().UnixMilli()) }

func (c *connection) start() {
	c.scope, c.queue = c.broker.serving.Child(), sched.NewQueue[job](maxQueuedRequests)
	c.elements = sched.NewSemaphore(maxQueuedElements)
	c.scope.OnCancel(func() { _ = c.conn.Close() })
	reading := c.scope.Child()
	reading.Go("reader", c.read)
	c.scope.Go("responder", func(t *sched.Task) {
		c.respond(t, reading)
		c.broker.shares.Disconnected(t.Now(), c.id)
		c.broker.connections.remove(c)
		c.broker.emit(event.Disconnected{Client: event.Client{Connection: c.id, ID: c.clientID, Host: c.clientHost}})
	})
}

func (c *connection) read(t *sched.Task) {
	frames := wire.NewReader(c.conn)
	frames.OnRead = c.touch
	for {
		j, err := c.readRequest(t, frames)
		if breach, ok := errors.AsType[*wire.ProtocolError](err); ok {
			c.broker.logger.Warn("closing a connection", "client", c.conn.RemoteAddr().String(), "reason", breach.Reason)
			// The requests before it are still answered.
			j, err = lastJob(), nil
		}
		if err == nil {
			err = c.elements.Acquire(t, j.elements)
		}
		if err == nil {
			err = c.queue.Push(t, j)
		}
		if err != nil {
			c.releaseBytes(j.heldBytes)
			c.scope.Cancel()
		}
		if err != nil || j.isLast() {
			return
		}
	}
}

func (c *connection) readRequest(t *sched.Task, frames *wire.Reader) (j job, err error) {
	if own, err := c.logIn(t, frames); err != nil {
		return j, err
	} else if own != nil {
		return *own, nil
	}
	size, key, err := frames.Next(t, config.SocketRequestMaxBytes.Get(c.broker.options.Settings))
	if err == nil {
		err = c.permit(t, key, size)
	}
	if err != nil {
		return j, err
	}
	api := apiFor(key)
	if api == nil {
		return j, &wire.ProtocolError{Reason: fmt.Sprintf("API %d (%s) is not served", key, key.Name())}
	}
	var held int64
	// Small requests are not counted, so that heartbeats never wait behind other clients' large writes.
	if size > wire.SmallRequestBytes {
		if err := c.broker.connections.requestBytes.Acquire(t, int64(size)); err != nil {
			return j, err
		}
		held = int64(size)
		c.touch()
		c.receivingLarge.Store(true)
	}
	var frame []byte
	if api.pipelined {
		buffer := bufpool.Get(size)
		defer buffer.Release()
		frame = buffer.Bytes
	} else {
		frame = make([]byte, size)
	}
	err = frames.Fill(t, frame)
	c.receivingLarge.Store(false)
	if err == nil && !c.survives(key, func() { j, err = c.dispatch(t, api, frame) }) {
		j = lastJob()
	}
	if j.exclusive {
		j.heldBytes = held
	} else {
		c.releaseBytes(held)
	}
	return j, err
}

func (c *connection) releaseBytes(held int64) {
	if held > 0 {
		c.broker.connections.requestBytes.Release(held)
	}
}

func (c *connection) dispatch(t *sched.Task, api *API, frame []byte) (job, error) {
	header, rest := wire.ParseHeader(frame)
	j := job{header: header}
	if header.Version < api.MinVersion || header.Version > api.MaxVersion {
		if api.Key != kmsg.ApiVersions {
			return j, &wire.ProtocolError{Reason: fmt.Sprintf("%s v%d is not served; versions %d to %d are", api.Key.Name(), header.Version, api.MinVersion, api.MaxVersion)}
		}
		j.header.Version, j.finish = 0, refuseAPIVersions
		return j, nil
	}
	decoded, err := c.decode(t, header, rest)
	if err != nil {
		return j, err
	}
	request := decoded.Body
	c.clientID, j.elements = decoded.ClientID, int64(decoded.Elements)
	call := &call{caller: c.caller, client: event.Client{Connection: c.id, ID: c.clientID, Host: c.clientHost}, arrived: t.Now(), connection: c}

	if judge := c.broker.options.Faults; judge != nil {
		j.verdict = judge(fault.Request{Now: call.arrived, Client: call.client, Body: request, TopicName: c.broker.topicName})
		if err := pause(t, j.verdict.Delay); err != nil {
			return j, err
		}
	}
	switch {
	case j.verdict.DropRequest:
		j.finish = hangUp
	case j.verdict.Response != nil:
		j.finish = func(*sched.Task) kmsg.Response { return j.verdict.Response }
	case api.pipelined:
		for c.exclusive.Load() > 0 {
			if err := t.Wait(&c.unblocked, sched.Forever); err != nil {
				return j, err
			}
		}
		j.finish = c.broker.dispatch(t, call, api, request)
	default:
		c.exclusive.Add(1)
		j.exclusive, j.finish = true, c.broker.dispatch(t, call, api, request)
	}
	return j, nil
}

// decode has requests take turns whose elements cannot be counted beforehand.
func (c *connection) decode(t *sched.Task, header wire.Header, rest []byte) (wire.Request, error) {
	if len(rest) > wire.SmallRequestBytes && header.Key != kmsg.Produce {
		if err := c.broker.connections.decoding.Acquire(t, 1); err != nil {
			return wire.Request{}, err
		}
		defer c.broker.connections.decoding.Release(1)
	}
	return header.Decode(rest)
}

func pause(t *sched.Task, d time.Duration) error {
	if d <= 0 {
		return nil
	}
	return t.Sleep(d)
}

// respond goes on after a client has hung up: as in Kafka, a commit that was sent
// just before still counts. It stops applying requests once the broker hangs up.
func (c *connection) respond(t *sched.Task, reading *sched.Scope) {
	for {
		j, err := c.queue.Pop(t)
		if err != nil || !c.answer(t, &j) {
			break
		}
	}
	c.scope.Cancel()
	reading.Join(t)
	for j, ok := c.queue.TryPop(); ok; j, ok = c.queue.TryPop() {
		c.releaseBytes(j.heldBytes)
	}
}

// answer finishes one request, and tells whether the next may follow.
func (c *connection) answer(t *sched.Task, j *job) bool {
	c.handling.Store(true)
	var response kmsg.Response
	c.survives(j.header.Key, func() { response = j.finish(t) })
	c.touch()
	c.handling.Store(false)
	c.releaseBytes(j.heldBytes)
	c.elements.Release(j.elements)
	if j.exclusive && c.exclusive.Add(-1) == 0 {
		c.unblocked.Notify()
	}
	if response == nil || response == noResponse {
		return response != nil && !j.isLast()
	}

	response.SetVersion(j.header.Version)
	var frame *wire.Frame
	if !c.survives(j.header.Key, func() { frame = wire.NewFrame(j.header.CorrelationID, response) }) {
		return false
	}
	defer frame.Release()
	if pause(t, j.verdict.ResponseDelay) != nil || j.verdict.DropResponse {
		return false
	}
	if t.Err() == nil && frame.Send(t, c.conn, c.touch) != nil {
		_ = c.conn.Close() // the reader then fails, once it has queued what it had read
	}
	return !j.isLast()
}
