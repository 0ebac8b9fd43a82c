package broker

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/cluster/replica"
	"github.com/weirmq/weir/internal/coord"
)

// callTimeout lets a call outlast the commit that it waits for. One to a node that goes down ends sooner.
const callTimeout = coord.CommitTimeout + 5*time.Second

// callHandlers is filled by declareCall.
var callHandlers = map[string]func(*Broker, *sched.Task, int32, []byte) ([]byte, error){}

// nodeCall is something that one node asks of another, or of itself. Both types travel as
// JSON, so names that clients choose belong in a []byte: they need not be UTF-8. Nodes of
// different versions meet during an upgrade, so fields may be added, and nothing else.
type nodeCall[Request, Response any] struct {
	name  string
	serve func(b *Broker, t *sched.Task, from int32, request Request) (Response, error)
}

func declareCall[Request, Response any](name string, serve func(*Broker, *sched.Task, int32, Request) (Response, error)) nodeCall[Request, Response] {
	callHandlers[name] = func(b *Broker, t *sched.Task, from int32, data []byte) ([]byte, error) {
		var request Request
		if err := json.Unmarshal(data, &request); err != nil {
			return nil, err
		}
		response, err := serve(b, t, from, request)
		if err != nil {
			return nil, err
		}
		return json.Marshal(response)
	}
	return nodeCall[Request, Response]{name, serve}
}

// call runs on node. An error keeps its Kafka code and its text; after peer.ErrUnreachable
// or a deadline the call may or may not have taken effect.
func (c nodeCall[Request, Response]) call(b *Broker, t *sched.Task, node int32, request Request) (response Response, err error) {
	if node == b.nodeID {
		return c.serve(b, t, node, request)
	} else if b.cluster == nil {
		return response, kerr.BrokerNotAvailable
	}
	data, err := json.Marshal(request)
	if err == nil {
		data, err = b.cluster.network.Call(t, node, c.name, data, t.Now().Add(callTimeout))
	}
	if err == nil {
		err = json.Unmarshal(data, &response)
	}
	return response, err
}

// callAll runs on every node, this one included, and returns the responses of those that are up.
func (c nodeCall[Request, Response]) callAll(b *Broker, t *sched.Task, request Request) (responses []Response, down []int32, err error) {
	nodes := []int32{b.nodeID}
	for _, node := range b.Image().Nodes() {
		if b.cluster != nil && node.ID != b.nodeID {
			nodes = append(nodes, node.ID)
		}
	}
	answers, failures := make([]Response, len(nodes)), make([]error, len(nodes))
	sched.FanOut(t, c.name, len(nodes), len(nodes), func(t *sched.Task, i int) { answers[i], failures[i] = c.call(b, t, nodes[i], request) })
	for i, failure := range failures {
		if errors.Is(failure, kerr.BrokerNotAvailable) {
			down = append(down, nodes[i])
		} else {
			responses, err = append(responses, answers[i]), cmp.Or(err, failure)
		}
	}
	return responses, down, err
}

func (c peerHandler) Serve(t *sched.Task, from int32, method string, request []byte) ([]byte, error) {
	if replica.Serves(method) {
		return c.replicas.Serve(t, from, method, request)
	}
	if handler := callHandlers[method]; handler != nil {
		return handler(c.broker, t, from, request)
	}
	return nil, fmt.Errorf("node %d does not know %s; it runs an older Weir", c.broker.nodeID, method)
}
