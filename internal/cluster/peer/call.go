package peer

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weirmq/weir/internal/base/errcode"
	"github.com/weirmq/weir/internal/base/sched"
)

// maxServedCalls bounds the calls of one node that another works on at a time.
const maxServedCalls = 16 << 10

// ErrUnreachable ends a call to a node that is down or goes down. The call may have taken effect.
var ErrUnreachable = errcode.New(kerr.BrokerNotAvailable, "the node cannot be reached")

// call awaits its reply. The link's lock guards it.
type call struct {
	id       uint64
	done     sched.Signal
	response []byte
	err      error
}

// Call has a node's Handler serve a request. An error of the handler keeps its code and its text.
func (n *Network) Call(t *sched.Task, node int32, method string, request []byte, deadline time.Time) ([]byte, error) {
	l := n.link(node)
	if l == nil {
		return nil, ErrUnreachable
	}
	c := l.registerCall()
	if c == nil {
		return nil, ErrUnreachable
	}
	head := kbin.AppendInt64(nil, int64(c.id))
	head = kbin.AppendString(head, method)
	l.send(callFrame, head, request)
	err := t.Wait(&c.done, deadline)
	l.mu.Lock()
	defer l.mu.Unlock()
	if err != nil {
		l.takeCall(c.id)
		return nil, err
	}
	return c.response, c.err
}

// registerCall returns nil if the node is down.
func (l *link) registerCall() *call {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.alive.Load() {
		return nil
	}
	l.lastCallID++
	c := &call{id: l.lastCallID, err: ErrUnreachable} // which stands unless a reply comes
	l.pendingCalls = append(l.pendingCalls, c)
	return c
}

// takeCall removes a pending call, and returns it or nil. It needs the lock.
func (l *link) takeCall(id uint64) *call {
	i := slices.IndexFunc(l.pendingCalls, func(c *call) bool { return c.id == id })
	if i < 0 {
		return nil
	}
	c := l.pendingCalls[i]
	l.pendingCalls = slices.Delete(l.pendingCalls, i, i+1)
	return c
}

// failCalls needs the lock.
func (l *link) failCalls() {
	for _, c := range l.pendingCalls {
		c.done.Notify()
	}
	l.pendingCalls = nil
}

func (l *link) handleReply(body []byte) {
	in := kbin.Reader{Src: body}
	id := uint64(in.Int64())
	code := in.Int16()
	l.mu.Lock()
	defer l.mu.Unlock()
	c := l.takeCall(id)
	if c == nil {
		return // its caller has given up
	}
	if code == 0 {
		c.response = in.Src
		c.err = nil
	} else {
		c.err = errcode.New(kerr.TypedErrorForCode(code), "%s", in.Src)
	}
	c.done.Notify()
}

// handleCall has the handler serve a call in a task of its own, which ends with the connection's scope.
func (l *link) handleCall(scope *sched.Scope, body []byte) {
	in := kbin.Reader{Src: body}
	id := in.Int64()
	method := in.String()
	request := in.Src
	served := l.servedCalls.Add(1)
	if served > maxServedCalls {
		l.reply(id, nil, ErrUnreachable)
		return
	}
	scope.Go("peer call", func(t *sched.Task) {
		env := &l.network.env
		var response []byte
		var err error
		bug := sched.Contain(scope.Host(), func() { response, err = env.Handler.Serve(t, l.node, method, request) })
		if bug != nil {
			env.Logger.Error("failing a call from another node; please report this", "method", method, "error", bug, "stack", bug.Stack)
			err = fmt.Errorf("node %d has a bug: %w", l.network.self.Load().Node, bug)
		}
		l.reply(id, response, err)
	})
}

// reply ends a call that handleCall has counted.
func (l *link) reply(id int64, response []byte, err error) {
	if err == nil && len(response) > maxFrameBytes/2 {
		err = errors.New("the answer is too large to pass between nodes; ask for less")
	}
	if err != nil {
		response = []byte(err.Error())
	}
	head := kbin.AppendInt64(nil, id)
	head = kbin.AppendInt16(head, errcode.Of(err))
	l.send(replyFrame, head, response)
	l.servedCalls.Add(-1)
}
