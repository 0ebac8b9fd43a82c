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
	c := &call{err: ErrUnreachable}
	l.mu.Lock()
	alive := l.alive.Load()
	if alive {
		l.lastCall++
		c.id, l.calls = l.lastCall, append(l.calls, c)
	}
	l.mu.Unlock()
	if !alive {
		return nil, ErrUnreachable
	}
	l.send(callFrame, kbin.AppendString(kbin.AppendInt64(nil, int64(c.id)), method), request)
	err := t.Wait(&c.done, deadline)
	l.mu.Lock()
	defer l.mu.Unlock()
	if err != nil {
		l.takeCall(c.id)
		return nil, err
	}
	return c.response, c.err
}

func (l *link) takeCall(id uint64) *call {
	i := slices.IndexFunc(l.calls, func(c *call) bool { return c.id == id })
	if i < 0 {
		return nil
	}
	c := l.calls[i]
	l.calls = slices.Delete(l.calls, i, i+1)
	return c
}

func (l *link) failCalls() {
	for _, c := range l.calls {
		c.done.Notify()
	}
	l.calls = nil
}

func (l *link) settle(body []byte) {
	in := kbin.Reader{Src: body}
	id, code := uint64(in.Int64()), in.Int16()
	l.mu.Lock()
	defer l.mu.Unlock()
	c := l.takeCall(id)
	if c == nil {
		return
	}
	if c.response, c.err = in.Src, nil; code != 0 {
		c.response, c.err = nil, errcode.New(kerr.TypedErrorForCode(code), "%s", in.Src)
	}
	c.done.Notify()
}

func (l *link) serve(scope *sched.Scope, body []byte) {
	in := kbin.Reader{Src: body}
	id, method := in.Int64(), in.String()
	reply := func(response []byte, err error) {
		if err == nil && len(response) > maxFrameBytes/2 {
			err = errors.New("the answer is too large to pass between nodes; ask for less")
		}
		if err != nil {
			response = []byte(err.Error())
		}
		l.send(replyFrame, kbin.AppendInt16(kbin.AppendInt64(nil, id), errcode.Of(err)), response)
		l.serving.Add(-1)
	}
	if l.serving.Add(1) > maxServedCalls {
		reply(nil, ErrUnreachable)
		return
	}
	scope.Go("peer call", func(t *sched.Task) {
		var response []byte
		var err error
		if bug := sched.Contain(scope.Host(), func() { response, err = l.network.env.Handler.Serve(t, l.node, method, in.Src) }); bug != nil {
			l.network.env.Logger.Error("failing a call from another node; please report this", "method", method, "error", bug, "stack", bug.Stack)
			err = fmt.Errorf("node %d has a bug: %w", l.network.self.Load().Node, bug)
		}
		reply(response, err)
	})
}
