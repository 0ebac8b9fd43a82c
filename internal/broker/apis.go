package broker

import (
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/event"
	"github.com/weirmq/weir/internal/base/sched"
)

// call is what a handler knows of a request besides its body.
type call struct {
	caller Caller
	client event.Client
	// arrived is when the request was read. Its deadlines count from then.
	arrived time.Time
	// connection is nil for a request that came through Ask.
	connection *connection
	// unobserved keeps what the request reads from the audit.
	unobserved bool
	// topics is set by the API's row of accessTable.
	topics topicFilter
}

// endpoint is the address at which this client is told to find the node.
func (c *call) endpoint() (host string, port int32) {
	if c.connection == nil {
		return "", 0
	}
	return c.connection.advertisedHost, c.connection.advertisedPort
}

// finisher completes a request. It returns the response, whose version the
// connection sets; nil to close the connection; or noResponse.
type finisher func(*sched.Task) kmsg.Response

// noResponse is the answer to a request that takes none.
var noResponse kmsg.Response = new(kmsg.ProduceResponse)

// API is one kind of request that the node serves.
type API struct {
	Key                    kmsg.Key
	MinVersion, MaxVersion int16

	// pipelined has begin run as soon as the request is read, beside earlier requests of its kind.
	pipelined bool
	begin     func(*Broker, *sched.Task, *call, kmsg.Request) finisher
}

// apis is indexed by key. The handlers' files fill it.
var apis [kmsg.MaxKey + 1]*API

// APIs lists what the node serves, by key.
func APIs() []API {
	var list []API
	for _, api := range apis {
		if api != nil {
			list = append(list, *api)
		}
	}
	return list
}

func apiFor(key kmsg.Key) *API {
	if key < 0 || int(key) >= len(apis) {
		return nil
	}
	return apis[key]
}

// serve declares a handler, which runs when every earlier request of its connection
// has been answered. It may keep parts of the request. Its task is canceled when the
// connection closes.
func serve[R kmsg.Request](minVersion, maxVersion int16, handle func(*Broker, *sched.Task, *call, R) kmsg.Response) *API {
	var request R
	api := &API{Key: kmsg.Key(request.Key()), MinVersion: minVersion, MaxVersion: maxVersion}
	api.begin = func(b *Broker, _ *sched.Task, c *call, request kmsg.Request) finisher {
		return func(t *sched.Task) kmsg.Response { return handle(b, t, c, request.(R)) }
	}
	apis[api.Key] = api
	return api
}

// servePipelined declares a handler in two halves. The request's bytes are recycled
// when the first returns.
func servePipelined[R kmsg.Request](minVersion, maxVersion int16, begin func(*Broker, *sched.Task, *call, R) finisher) *API {
	var request R
	api := &API{Key: kmsg.Key(request.Key()), MinVersion: minVersion, MaxVersion: maxVersion, pipelined: true}
	api.begin = func(b *Broker, t *sched.Task, c *call, request kmsg.Request) finisher {
		return begin(b, t, c, request.(R))
	}
	apis[api.Key] = api
	return api
}

func millis(count int32) time.Duration { return time.Duration(count) * time.Millisecond }
