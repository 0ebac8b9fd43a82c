package proxy

import (
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/base/sys"
	"github.com/weirmq/weir/internal/kafka/conn"
	"github.com/weirmq/weir/internal/kafka/wire"
	"github.com/weirmq/weir/internal/proxy/witness"
)

const (
	// lingerTime is how long the answers to a client that has gone are waited for. Its last commit counts, so the audit must see it.
	lingerTime = 5 * time.Second
	// maxExchanges is above the requests that package conn lets one client have in flight.
	maxExchanges = 64
	// overdueAfter is how much longer than it asked for a client may have waited, before that is logged.
	overdueAfter = time.Second
)

// link is one client's own connection to a broker, over which it logs in as itself.
//
// The client's reader forwards each request. The link's task reads each response, shows it to the witness,
// and hands it to the client's responder. That task never waits for the client, so it sees the broker hang up.
// If either side closes, so does the other, as if there were no proxy between them.
type link struct {
	proxy *Proxy
	route
	address string
	socket  sys.Conn
	client  conn.Downstream
	// host is where the client reaches the proxy, and clientAddress where it comes from.
	host, clientAddress string

	// isCutOff is set when a request could not be forwarded, which is why the client is then hung up on.
	isCutOff  atomic.Bool
	login     login
	exchanges *sched.Queue[*exchange]
	// witnessed is nil until the audit has opened. The client's reader sets it.
	witnessed atomic.Pointer[witness.Connection]
	// heldBytes is the memory of responses that the client has yet to be sent.
	heldBytes atomic.Int64
	// consequential counts the exchanges that are worth lingering for.
	consequential atomic.Int32
	settled       sched.Signal
	hasClientLeft atomic.Bool
	clientLeft    sched.Signal
	hasResponded  bool // the link's task's own
}

// exchange is a request that awaits its response.
type exchange struct {
	header wire.Header
	// isBareToken is set for one of SASL's oldest form, which has no header either way.
	isBareToken bool
	sequel      witness.Sequel
	// dueAt is zero if the answer may take any time.
	dueAt           time.Time
	isConsequential bool

	answered sched.Signal
	response *conn.Relayed // nil if none will come
}

func (p *Proxy) startLink(call *conn.Call, to route, address string, socket sys.Conn) *link {
	l := &link{
		proxy: p, route: to, address: address, socket: socket, client: call.Downstream(),
		clientAddress: call.Caller.Address.String(), exchanges: sched.NewQueue[*exchange](maxExchanges),
	}
	l.host, _ = call.Endpoint()
	call.Attach(l, l.onClientLeft)
	p.serving.Go("link", l.run)
	return l
}

// relay forwards a request.
func (l *link) relay(t *sched.Task, call *conn.Call, request kmsg.Request) conn.Reply {
	x := &exchange{header: call.Header(), dueAt: dueAt(call.Arrived, request), isConsequential: isConsequential(request)}
	if witnessed := l.witness(); witnessed != nil {
		x.sequel = witnessed.Request(t, call.Client, request)
	}
	if produce, isProduce := request.(*kmsg.ProduceRequest); isProduce && produce.Acks == 0 {
		if call.Forward(t, l.socket) != nil {
			return conn.HangUp()
		}
		return conn.Respond(conn.NoResponse)
	}
	if l.askForLess(request) {
		call.Reencode(request)
	}
	if !l.expect(t, x) || call.Forward(t, l.socket) != nil {
		l.isCutOff.Store(true)
		return conn.HangUp()
	}
	return conn.Reply{Finish: x.await}
}

// askForLess keeps the responses of a proxy with little memory from filling it, and tells whether it has changed the request.
// A consumer takes a smaller response as it does from a broker with a lower fetch.max.bytes.
func (l *link) askForLess(request kmsg.Request) bool {
	const responsesAtOnce, brokersDefaultBytes = 8, 55 << 20
	var maxBytes *int32
	switch request := request.(type) {
	case *kmsg.FetchRequest:
		maxBytes = &request.MaxBytes
	case *kmsg.ShareFetchRequest:
		maxBytes = &request.MaxBytes
	}
	most := l.proxy.limits.WorkingBytes / responsesAtOnce
	if maxBytes == nil || most >= brokersDefaultBytes || int64(*maxBytes) <= most {
		return false
	}
	*maxBytes = int32(most)
	return true
}

func (l *link) relayToken(t *sched.Task, token []byte) conn.Finisher {
	x := &exchange{header: wire.Header{Key: kmsg.SASLAuthenticate}, isBareToken: true}
	if !l.expect(t, x) || conn.WriteFrame(t, l.socket, token) != nil {
		return conn.HangUp().Finish
	}
	return x.await
}

func (l *link) witness() *witness.Connection {
	if l.witnessed.Load() == nil {
		l.witnessed.Store(l.proxy.Auditor.connect())
	}
	return l.witnessed.Load()
}

// dueAt is when a request has waited longer than it asked to.
func dueAt(arrived time.Time, request kmsg.Request) time.Time {
	switch request := request.(type) {
	case *kmsg.JoinGroupRequest, *kmsg.SyncGroupRequest:
		return time.Time{}
	case *kmsg.FetchRequest:
		return arrived.Add(wire.Duration(request.MaxWaitMillis) + overdueAfter)
	case *kmsg.ShareFetchRequest:
		return arrived.Add(wire.Duration(request.MaxWaitMillis) + overdueAfter)
	default:
		return arrived.Add(overdueAfter)
	}
}

// isConsequential is false of the requests for records. Their broker should see the client go at once, and give it none.
func isConsequential(request kmsg.Request) bool {
	key := kmsg.Key(request.Key())
	return key != kmsg.Fetch && key != kmsg.ShareFetch
}

func (l *link) expect(t *sched.Task, x *exchange) bool {
	x.isConsequential = x.isConsequential && x.sequel != nil
	if x.isConsequential {
		l.consequential.Add(1)
	}
	if l.exchanges.Push(t, x) != nil {
		l.finish(t, x, nil)
		return false
	}
	return true
}

func (x *exchange) await(t *sched.Task) kmsg.Response {
	if t.Wait(&x.answered, sched.Forever) != nil || x.response == nil {
		return nil
	}
	return x.response
}

// finish takes the response, or nil if none will come.
func (l *link) finish(t *sched.Task, x *exchange, response kmsg.Response) {
	if x.sequel != nil {
		x.sequel(t, response)
		x.sequel = nil
	}
	if x.isConsequential && l.consequential.Add(-1) == 0 {
		l.settled.Notify()
	}
}

// onClientLeft comes after the client's last request and response.
func (l *link) onClientLeft() {
	if witnessed := l.witnessed.Load(); witnessed != nil {
		witnessed.ClientLeft()
	}
	l.hasClientLeft.Store(true)
	l.clientLeft.Notify()
	if l.consequential.Load() == 0 {
		_ = l.socket.Close() // the link's task sees that
		return
	}
	l.proxy.serving.Go("linger", func(t *sched.Task) {
		deadline := t.Now().Add(lingerTime)
		for l.consequential.Load() > 0 && t.Wait(&l.settled, deadline) == nil {
		}
		_ = l.socket.Close()
	})
}

// run is the link's task.
func (l *link) run(t *sched.Task) {
	defer t.Scope().OnCancel(func() { _ = l.socket.Close() })()
	var err error
	if bug := sched.Contain(t.Scope().Host(), func() { err = l.readResponses(t) }); bug != nil {
		l.proxy.options.Logger.Error("closing a connection; please report this", "client", l.clientAddress, "error", bug, "stack", bug.Stack)
	}
	_ = l.socket.Close() // so that no later request is forwarded
	wasClientThere := l.client.IsOpen() || l.isCutOff.Load()
	if oldest := l.abandon(t); t.Err() == nil {
		l.explainEnd(t.Now(), oldest, wasClientThere, err)
	}

	l.client.HangUp(t)
	for !l.hasClientLeft.Load() {
		if t.Wait(&l.clientLeft, sched.Forever) != nil {
			return // the proxy is stopping
		}
	}
	l.abandon(t)
	l.client.Release(l.heldBytes.Swap(0))
	if witnessed := l.witnessed.Load(); witnessed != nil {
		witnessed.Close(t.Now())
	}
}

// abandon ends the exchanges that will get no response, and returns the oldest, or nil.
func (l *link) abandon(t *sched.Task) (oldest *exchange) {
	for x, more := l.exchanges.TryPop(); more; x, more = l.exchanges.TryPop() {
		l.finish(t, x, nil)
		x.answered.Notify()
		if oldest == nil {
			oldest = x
		}
	}
	return oldest
}
