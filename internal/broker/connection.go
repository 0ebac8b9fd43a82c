package broker

import (
	"container/list"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/bufpool"
	"github.com/weirmq/weir/internal/event"
	"github.com/weirmq/weir/internal/fault"
	"github.com/weirmq/weir/internal/sched"
	"github.com/weirmq/weir/internal/sys"
	"github.com/weirmq/weir/internal/wire"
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
// reading meanwhile, which is how a disconnect ends a long poll.
type connection struct {
	broker *Broker
	conn   sys.Conn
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

	queue       *sched.Queue[job]
	queuedBytes *sched.Semaphore // slows a client down before its requests cost it the connection
	exclusive   atomic.Int32     // unfinished requests that are not pipelined
	unblocked   sched.Signal

	activeAtMillis atomic.Int64
	handling       atomic.Bool
	receiving      atomic.Bool
	idledOut       atomic.Bool
	// Its part of the working memory, and since when it has held some without being answered.
	heldBytes, heldSinceMillis atomic.Int64
}

// job is a request that awaits its turn to be answered.
type job struct {
	header    wire.Header
	finish    finisher
	exclusive bool
	heldBytes int64
	arrived   time.Time
	verdict   fault.Verdict
}

func hangUp(*sched.Task) kmsg.Response { return nil }

// lastJob closes the connection in its turn.
func lastJob() job { return job{finish: hangUp, verdict: fault.Verdict{DropRequest: true}} }

// survives keeps a handler's bug from costing more than this connection.
func (c *connection) survives(key kmsg.Key, handle func()) bool {
	bug := sched.Contain(c.broker.host, handle)
	if bug != nil {
		c.broker.counts.panics.Add(1)
		c.broker.logger.Error("closing a connection; please report this", "client", c.conn.RemoteAddr().String(), "api", key.Name(), "error", bug, "stack", bug.Stack)
	}
	return bug == nil
}

func (j *job) isLast() bool {
	return j.verdict.DropRequest || j.verdict.DropResponse || j.verdict.Disconnect
}

func (c *connection) touch() { c.activeAtMillis.Store(c.broker.host.Now().UnixMilli()) }

func (c *connection) start() {
	const shareOfWorkingMemory = 8
	c.queue, c.queuedBytes = sched.NewQueue[job](maxQueuedRequests), sched.NewSemaphore(c.broker.connections.limits.workingBytes/shareOfWorkingMemory)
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
	frames.OnRead = func(count int) {
		now := t.Now()
		c.activeAtMillis.Store(now.UnixMilli())
		c.claim.received(now, count)
	}
	for {
		j, err := c.readRequest(t, frames)
		if breach, ok := errors.AsType[*wire.ProtocolError](err); ok {
			c.reportBreach(breach)
			// The requests before it are still answered.
			j, err = lastJob(), nil
		}
		if err == nil {
			err = c.queuedBytes.Acquire(t, j.heldBytes)
		}
		if err == nil {
			err = c.queue.Push(t, j)
		}
		if err != nil {
			c.release(j.heldBytes)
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
	size, key, err := frames.Next(t, c.broker.connections.limits.Limits)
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
	defer func() {
		c.claim.release()
		c.claim = nil
	}()
	frame, err := c.receive(t, frames, size, api.pipelined)
	if frame != nil && api.pipelined {
		defer frame.Release()
	}
	if err != nil {
		return j, err
	}
	c.broker.counts.byAPI[key].requestBytes.Add(int64(size) + wire.SizeBytes)
	if !c.survives(key, func() { err = c.dispatch(t, &j, api, frame.Bytes) }) {
		c.release(j.heldBytes)
		j = lastJob()
	}
	return j, err
}

// receive reads a frame once it has begun to arrive and there is room for it. It leaves c.claim set.
func (c *connection) receive(t *sched.Task, frames *wire.Reader, size int, pooled bool) (frame *bufpool.Buffer, err error) {
	c.receiving.Store(true)
	defer c.receiving.Store(false)
	if err := frames.AwaitStart(t, size); err != nil {
		return nil, err
	}
	if size > wire.ReadAheadBytes {
		c.receiving.Store(false) // the wait for room is not the client's pause
		if c.claim, err = c.broker.connections.receiving.claim(t, c, size); err != nil {
			return nil, err
		}
		c.touch()
		c.receiving.Store(true)
	}
	if pooled {
		frame = bufpool.Get(size)
	} else {
		frame = &bufpool.Buffer{Bytes: make([]byte, size)}
	}
	defer c.claim.excuse()
	return frame, frames.Fill(t, frame.Bytes)
}

// dispatch fills in j, whose heldBytes must be released whatever comes of it.
func (c *connection) dispatch(t *sched.Task, j *job, api *API, frame []byte) error {
	header, rest := wire.ParseHeader(frame)
	j.header, j.arrived = header, t.Now()
	if header.Version < api.MinVersion || header.Version > api.MaxVersion {
		if api.Key != kmsg.ApiVersions {
			return &wire.ProtocolError{Reason: fmt.Sprintf("%s v%d is not served; versions %d to %d are", api.Key.Name(), header.Version, api.MinVersion, api.MaxVersion)}
		}
		j.header.Version, j.finish = 0, refuseAPIVersions
		return nil
	}
	decoded, err := c.decode(t, header, rest)
	if err != nil {
		return err
	}
	request := decoded.Body
	j.heldBytes = decoded.Bytes
	c.note(api.Key, decoded.ClientID)
	call := &call{caller: c.caller, client: event.Client{Connection: c.id, ID: decoded.ClientID, Host: c.clientHost}, arrived: j.arrived, connection: c}

	if judge := c.broker.options.Faults; judge != nil {
		j.verdict = judge(fault.Request{Now: call.arrived, Client: call.client, Body: request, TopicName: c.broker.topicName})
		if err := pause(t, j.verdict.Delay); err != nil {
			return err
		}
	}
	switch {
	case j.verdict.DropRequest:
		j.finish = hangUp
	case j.verdict.Response != nil:
		j.finish = func(*sched.Task) kmsg.Response { return j.verdict.Response }
	case api.pipelined:
		if err := c.awaitExclusive(t); err != nil {
			return err
		}
		j.finish = c.broker.dispatch(t, call, api, request)
	default:
		c.exclusive.Add(1)
		j.exclusive, j.finish = true, c.broker.dispatch(t, call, api, request)
	}
	return nil
}

// note remembers who the client is, and whether it has begun its work.
func (c *connection) note(key kmsg.Key, clientID string) {
	const maxKeptBytes = 1 << 10
	if c.clientID = clientID; len(clientID) > maxKeptBytes {
		c.clientID = strings.Clone(clientID[:maxKeptBytes])
	}
	if !c.established && key != kmsg.ApiVersions && key != kmsg.SASLHandshake && key != kmsg.SASLAuthenticate {
		c.established = true
		c.broker.connections.establish(c)
	}
}

// awaitExclusive may wait out a long poll of the client's choosing, so the frame counts as slow meanwhile.
func (c *connection) awaitExclusive(t *sched.Task) (err error) {
	if c.exclusive.Load() > 0 {
		c.claim.expectProgress(t.Now())
		defer c.claim.excuse()
	}
	for c.exclusive.Load() > 0 && err == nil {
		err = t.Wait(&c.unblocked, sched.Forever)
	}
	return err
}

// decode charges the request to the connection. One that may grow large takes its turn,
// and keeps it until the charge fits.
func (c *connection) decode(t *sched.Task, header wire.Header, rest []byte) (wire.Request, error) {
	table := &c.broker.connections
	var turnBytes int64
	defer func() {
		if turnBytes > 0 {
			table.decoding.Release(turnBytes)
		}
	}()
	request, err := header.Decode(rest, table.limits.Limits, func(bytes int64) (err error) {
		if bytes >= patientBytes {
			if err = table.decoding.Acquire(t, bytes); err == nil {
				turnBytes = bytes
			}
		}
		return err
	})
	if err == nil {
		c.hold(t, request.Bytes)
	}
	return request, err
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
		c.release(j.heldBytes)
	}
}

// answer finishes one request, and tells whether the next may follow.
func (c *connection) answer(t *sched.Task, j *job) bool {
	c.handling.Store(true)
	var response kmsg.Response
	c.survives(j.header.Key, func() { response = j.finish(t) })
	j.finish = nil // it has the request, which is no longer charged for
	now, counts := t.Now(), &c.broker.counts.byAPI[j.header.Key]
	if !j.arrived.IsZero() {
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
	if response == nil || response == noResponse {
		return response != nil && !j.isLast()
	}

	response.SetVersion(j.header.Version)
	var frame *wire.Frame
	if !c.survives(j.header.Key, func() { frame = wire.NewFrame(j.header.CorrelationID, response) }) {
		return false
	}
	defer frame.Release()
	counts.countErrors(response)
	counts.responseBytes.Add(frame.Size())
	held := frame.HeldBytes()
	c.hold(t, held)
	defer c.release(held)
	if pause(t, j.verdict.ResponseDelay) != nil || j.verdict.DropResponse {
		return false
	}
	if t.Err() == nil && frame.Send(t, c.conn, c.touch) != nil {
		_ = c.conn.Close() // the reader then fails, once it has queued what it had read
	}
	return !j.isLast()
}
