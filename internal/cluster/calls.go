package cluster

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weirmq/weir/internal/base/sched"
)

// None is the request or the result of a call that needs none.
type None = struct{}

// Calls has the work that nodes can ask of each other, by name. A call to the node itself is a function call.
//
// Requests and responses travel as JSON, so names that clients choose belong in a []byte: they need
// not be UTF-8. Nodes of different versions meet during an upgrade, so a message may gain fields,
// and must not otherwise change. Each field, at any depth, has its name in a json tag, which stays when
// the field is renamed. A test checks that, and internal/broker/testdata/calls.txt records every message.
type Calls struct {
	membership membership
	catalog    *Catalog
	metadata   *metadataLog
	declared   []Declaration
}

// Declaration is a call's name and its messages.
type Declaration struct {
	Name string
	// NewMessages returns pointers to an empty request and an empty response.
	NewMessages func() (request, response any)

	serve func(t *sched.Task, from int32, request []byte) ([]byte, error)
}

// Declared lists the calls in the order of their declarations.
func (c *Calls) Declared() []Declaration { return c.declared }

func (c *Calls) serve(t *sched.Task, from int32, name string, request []byte) ([]byte, error) {
	for i := range c.declared {
		if c.declared[i].Name == name {
			return c.declared[i].serve(t, from, request)
		}
	}
	return nil, fmt.Errorf("node %d does not know %s; it runs an older Weir", c.membership.Self(), name)
}

// Call is something that one node asks of another, or of itself.
//
// The kinds of call are interfaces, or every package that can reach one would compile its methods again.
type Call[Request, Response any] interface {
	// On runs the call on a node. An error keeps its Kafka code and its text. After peer.ErrUnreachable
	// or a deadline, the call may or may not have taken effect.
	On(t *sched.Task, node int32, request Request) (Response, error)
	// OnEach runs the call on every node at once. This node's answer is the first.
	OnEach(t *sched.Task, request Request) []Answer[Response]
	// OnAll is OnEach that returns the responses of the nodes that are up, and the first failure among them.
	OnAll(t *sched.Task, request Request) (responses []Response, down []int32, err error)
}

type call[Request, Response any] struct {
	calls *Calls
	name  string
	serve func(t *sched.Task, from int32, request Request) (Response, error)
}

// Declare gives a call its name, and the function that serves it on this node.
func Declare[Request, Response any](calls *Calls, name string, serve func(t *sched.Task, from int32, request Request) (Response, error)) Call[Request, Response] {
	calls.declared = append(calls.declared, Declaration{
		Name:        name,
		NewMessages: func() (any, any) { return new(Request), new(Response) },
		serve: func(t *sched.Task, from int32, data []byte) ([]byte, error) {
			var request Request
			if err := json.Unmarshal(data, &request); err != nil {
				return nil, err
			}
			response, err := serve(t, from, request)
			if err != nil {
				return nil, err
			}
			return json.Marshal(response)
		},
	})
	return call[Request, Response]{calls, name, serve}
}

func (c call[Request, Response]) On(t *sched.Task, node int32, request Request) (response Response, err error) {
	if node == c.calls.membership.Self() {
		return c.serve(t, node, request)
	}
	data, err := json.Marshal(request)
	if err == nil {
		data, err = c.calls.membership.send(t, node, c.name, data)
	}
	if err == nil {
		err = json.Unmarshal(data, &response)
	}
	return response, err
}

// Answer is how a call went on one node.
type Answer[Response any] struct {
	Node     int32
	Response Response
	Err      error
}

func (c call[Request, Response]) OnEach(t *sched.Task, request Request) []Answer[Response] {
	view := c.calls.membership
	answers := []Answer[Response]{{Node: view.Self()}}
	for _, node := range view.Members(c.calls.catalog.Image()) {
		if node != view.Self() {
			answers = append(answers, Answer[Response]{Node: node})
		}
	}
	sched.FanOut(t, c.name, len(answers), len(answers), func(t *sched.Task, i int) {
		answer := &answers[i]
		answer.Response, answer.Err = c.On(t, answer.Node, request)
	})
	return answers
}

func (c call[Request, Response]) OnAll(t *sched.Task, request Request) (responses []Response, down []int32, err error) {
	for _, answer := range c.OnEach(t, request) {
		if errors.Is(answer.Err, kerr.BrokerNotAvailable) {
			down = append(down, answer.Node)
			continue
		}
		responses = append(responses, answer.Response)
		err = cmp.Or(err, answer.Err)
	}
	return responses, down, err
}
