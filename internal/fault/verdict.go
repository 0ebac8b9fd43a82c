// Package fault drops, delays or fails requests. It acts at one hook in the
// broker's dispatch, so no handler knows of it.
package fault

import (
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/event"
)

// Request is a decoded request that is about to be handled. A hook keeps none of it.
type Request struct {
	Now    time.Time
	Client event.Client
	// Listener names the listener that took the connection.
	Listener string
	Body     kmsg.Request
	// TopicName resolves a topic id. It gives "" for an unknown one.
	TopicName func([16]byte) string
}

// Verdict is what happens to a request. The zero value lets it pass.
type Verdict struct {
	// Delay holds back the request, and so all that follow it on its connection.
	Delay time.Duration
	// ResponseDelay holds back the response once the request has been applied.
	ResponseDelay time.Duration
	// HoldRequest, unless it is nil, stops the request before it is applied, and so all that follow it on its connection.
	HoldRequest *Hold
	// HoldResponse, unless it is nil, stops the response once the request has been applied.
	HoldResponse *Hold
	// DropRequest closes the connection without applying the request.
	DropRequest bool
	// DropResponse applies it, and closes the connection in place of the response.
	DropResponse bool
	// Disconnect closes the connection after the response.
	Disconnect bool
	// Response, if it is not nil, is sent without applying the request.
	Response kmsg.Response
}

// Hook judges each request. Many connections call it at once, and it must not wait.
type Hook func(Request) Verdict
