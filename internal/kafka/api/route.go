package api

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/kafka/conn"
)

// Call is what a handler knows of a request besides its body.
type Call struct {
	*conn.Call
	// Topics is set by the API's rule.
	Topics TopicFilter
}

// Declaration is an API whose handler is a method of H.
type Declaration[H any] struct {
	api     conn.API
	rule    Rule
	begin   func(H, *sched.Task, Call, kmsg.Request) conn.Finisher
	isBrief func(H, kmsg.Request) bool
}

// Serve declares a handler, which runs when every earlier request of its connection
// has been answered. It may keep parts of the request. Its task is canceled when the
// connection closes.
func Serve[H any, R kmsg.Request](minVersion, maxVersion int16, handle func(H, *sched.Task, Call, R) kmsg.Response, rule Rule) Declaration[H] {
	var request R
	return Declaration[H]{
		api:  conn.API{Key: kmsg.Key(request.Key()), MinVersion: minVersion, MaxVersion: maxVersion},
		rule: rule,
		begin: func(h H, _ *sched.Task, c Call, request kmsg.Request) conn.Finisher {
			return func(t *sched.Task) kmsg.Response { return handle(h, t, c, request.(R)) }
		},
	}
}

// ServePipelined declares a handler in two halves. The first runs as soon as the request is read,
// and the request's bytes are recycled when it returns.
func ServePipelined[H any, R kmsg.Request](minVersion, maxVersion int16, begin func(H, *sched.Task, Call, R) conn.Finisher, rule Rule) Declaration[H] {
	var request R
	return Declaration[H]{
		api:  conn.API{Key: kmsg.Key(request.Key()), MinVersion: minVersion, MaxVersion: maxVersion, IsPipelined: true},
		rule: rule,
		begin: func(h H, t *sched.Task, c Call, request kmsg.Request) conn.Finisher {
			return begin(h, t, c, request.(R))
		},
	}
}

// BriefIf adds the test for a request that will not wait for long; see conn.Reply.
func (d Declaration[H]) BriefIf(test func(H, kmsg.Request) bool) Declaration[H] {
	d.isBrief = test
	return d
}

// Route is a declaration that has been given its handlers.
type Route struct {
	conn.API
	rule    Rule
	begin   func(*sched.Task, Call, kmsg.Request) conn.Finisher
	isBrief func(kmsg.Request) bool
}

// Needs says what a client must be allowed in order to use the API.
func (r Route) Needs() string { return r.rule.needs }

// Bind makes a family's routes.
func Bind[H any](handlers H, declarations ...Declaration[H]) []Route {
	return Mapped(declarations, func(d Declaration[H]) Route {
		return Route{
			API: d.api, rule: d.rule,
			begin: func(t *sched.Task, c Call, request kmsg.Request) conn.Finisher {
				return d.begin(handlers, t, c, request)
			},
			isBrief: func(request kmsg.Request) bool { return d.isBrief != nil && d.isBrief(handlers, request) },
		}
	})
}

// Table is the one way to a handler. It implements conn.Handler.
type Table struct {
	authorizer *Authorizer
	routes     [kmsg.MaxKey + 1]*Route
}

// NewTable takes the routes of all families.
func NewTable(authorizer *Authorizer, routes []Route) *Table {
	table := &Table{authorizer: authorizer}
	for i := range routes {
		table.routes[routes[i].Key] = &routes[i]
	}
	return table
}

// Begin takes a request of an API that has a route.
func (table *Table) Begin(t *sched.Task, call *conn.Call, request kmsg.Request) conn.Reply {
	route := table.routes[request.Key()]
	if route.IsPipelined && call.AwaitTurn(t) != nil {
		return conn.HangUp()
	}
	reply := conn.Reply{IsBrief: call.IsConnected() && route.isBrief(request)}
	switch {
	case !table.authorizer.restricts(call.Caller):
		reply.Finish = route.begin(t, Call{Call: call}, request)
	case route.IsPipelined:
		reply.Finish = table.beginIfAllowed(t, route, call, request)
	default:
		// It is judged in its turn, and so by the ACLs that the requests before it have made.
		reply.Finish = func(t *sched.Task) kmsg.Response { return table.beginIfAllowed(t, route, call, request)(t) }
	}
	return reply
}

// beginIfAllowed starts the part of a request that its caller is allowed.
func (table *Table) beginIfAllowed(t *sched.Task, route *Route, call *conn.Call, request kmsg.Request) conn.Finisher {
	access := table.authorizer.accessOf(call.Caller, route.Key.Name())
	allowed, ruling := route.rule.guard(access, request)
	if ruling.Refusal != nil {
		return func(*sched.Task) kmsg.Response { return ruling.amended(ruling.Refusal) }
	}
	finish := route.begin(t, Call{call, access.Topics}, allowed)
	if ruling.Amend == nil {
		return finish
	}
	return func(t *sched.Task) kmsg.Response { return ruling.amended(finish(t)) }
}
