package probe

import (
	"encoding/binary"
	"errors"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	firstPollInterval = 2 * time.Millisecond
	lastPollInterval  = 100 * time.Millisecond
	parkedFor         = 150 * time.Millisecond
)

// Client is one connection of a play. It reconnects after the broker closes it.
// The methods that return a response return an empty one for a closed connection.
type Client struct {
	session *Session
	id      string
	address string
	// logIn, if it is set, runs on each new connection.
	logIn      func()
	connection *connection
}

// Send sends a request, and records the facts of its reply that pass the filters.
func (c *Client) Send(request kmsg.Request, filters ...Filter) kmsg.Response {
	response, _ := c.exchange(request, filters)
	return response
}

func (c *Client) exchange(request kmsg.Request, filters []Filter) (response kmsg.Response, closed bool) {
	if writesInTransaction(request) {
		c.session.broker.transactionalWrite.Lock()
		defer c.session.broker.transactionalWrite.Unlock()
	}
	pending := c.Start(request)
	response = pending.Await(filters...)
	return response, pending.closed
}

// Expect is Send for a step whose outcome is known: the play fails unless the
// reply holds that error, or none at all when it is nil.
func (c *Client) Expect(want *kerr.Error, request kmsg.Request, filters ...Filter) kmsg.Response {
	response, closed := c.exchange(request, filters)
	if closed || !Holds(response, want) {
		c.session.Failf("%s: want error %v, got %v (closed: %t)", apiName(request), want, Errors(response), closed)
	}
	return response
}

// Must is Expect with no error.
func (c *Client) Must(request kmsg.Request, filters ...Filter) kmsg.Response {
	return c.Expect(nil, request, filters...)
}

// Ask sends a request, and records nothing.
func (c *Client) Ask(request kmsg.Request) kmsg.Response {
	return c.Start(request).receive().Response
}

// Until repeats a request until its reply is settled, and records only that reply.
func (c *Client) Until(request kmsg.Request, settled func(kmsg.Response) bool, filters ...Filter) kmsg.Response {
	var pending *Pending
	var last reply
	c.session.Eventually("a settled reply to "+kmsg.NameForKey(request.Key()), func() bool {
		pending = c.Start(request)
		last = pending.receive()
		return settled(last.Response)
	})
	pending.record(last, filters)
	return last.Response
}

// Eventually polls until a condition holds, and fails the play if it never does.
func (s *Session) Eventually(what string, holds func() bool) {
	deadline := time.Now().Add(patience)
	for interval := firstPollInterval; !holds(); interval = min(2*interval, lastPollInterval) {
		if time.Now().After(deadline) {
			s.Failf("waited %v for %s", patience, what)
		}
		time.Sleep(interval)
	}
}

// Disconnect closes the connection, as a client that dies does.
func (c *Client) Disconnect() {
	if c.connection != nil {
		c.connection.close()
		c.connection = nil
	}
}

// Pending is a request that has been written. Await those of one client in order.
type Pending struct {
	client        *Client
	connection    *connection
	request       kmsg.Request
	correlationID int32
	closed        bool
}

// Start writes a request, and does not wait for its reply.
func (c *Client) Start(request kmsg.Request) *Pending {
	return c.StartDamaged(request, func(frame []byte) []byte { return frame })
}

// StartDamaged is Start with the frame, less its size prefix, changed on its way.
func (c *Client) StartDamaged(request kmsg.Request, damage func(frame []byte) []byte) *Pending {
	request.SetVersion(c.session.Version(kmsg.Key(request.Key())))
	frame, correlationID := c.connect().frame(request)
	frame = damage(frame[sizePrefixSize:])
	c.connection.write(slices.Concat(binary.BigEndian.AppendUint32(nil, uint32(len(frame))), frame))
	return &Pending{client: c, connection: c.connection, request: request, correlationID: correlationID}
}

// WriteBytes puts bytes on the connection as they are.
func (c *Client) WriteBytes(data []byte) { c.connect().write(data) }

func (c *Client) connect() *connection {
	if c.connection == nil {
		connection, err := dial(c.address, c.id)
		if err != nil {
			c.session.Failf("%v", err)
		}
		if c.connection = connection; c.logIn != nil {
			c.logIn()
		}
	}
	return c.connection
}

// Parked records whether the broker is still holding the reply back. Use it only
// where Kafka does: a slow machine can then delay nothing that is compared.
func (p *Pending) Parked() {
	p.client.session.Note(apiName(p.request)+" waits", p.connection.silentFor(parkedFor))
}

// Await records the reply, as Send does.
func (p *Pending) Await(filters ...Filter) kmsg.Response {
	received := p.receive()
	p.record(received, filters)
	p.client.session.settleAfter(p.request, received.Response)
	return received.Response
}

func (p *Pending) receive() reply {
	received, err := p.connection.read(p.request, p.correlationID)
	if errors.Is(err, errClosed) {
		if p.closed = true; p.client.connection == p.connection {
			p.client.Disconnect()
		}
		return reply{Response: p.request.ResponseKind()}
	} else if err != nil {
		p.client.session.Failf("%s: %v", apiName(p.request), err)
	}
	p.client.session.names.learnTopicIDs(received.Response)
	return received
}

func (p *Pending) record(received reply, filters []Filter) {
	names := p.client.session.names
	step := Step{
		Call:    Call{kmsg.Key(p.request.Key()), p.request.GetVersion()},
		Request: names.summary(p.request),
		Facts:   []Fact{{"connection", "closed"}},
	}
	if !p.closed {
		dropUnusableAborts(received.Response)
		step.Facts = names.facts(received.Response)
		for _, keep := range filters {
			step.Facts = slices.DeleteFunc(step.Facts, func(fact Fact) bool { return !keep(fact) })
		}
		if !received.canonical {
			step.Facts = append(step.Facts, Fact{"encoding", "not canonical"})
		}
	}
	p.client.session.record(step)
}

func apiName(request kmsg.Request) string {
	return Call{kmsg.Key(request.Key()), request.GetVersion()}.String()
}
