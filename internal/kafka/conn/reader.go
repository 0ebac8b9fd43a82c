package conn

import (
	"errors"
	"fmt"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/bufpool"
	"github.com/weirmq/weir/internal/base/event"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/kafka/wire"
)

func (c *connection) read(t *sched.Task) {
	frames := wire.NewReader(c.socket)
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
		if err == nil && j.IsBrief && c.unanswered.Load() == 0 {
			if c.answer(t, &j) {
				continue
			}
			j = lastJob()
		}
		if err == nil {
			c.unanswered.Add(1)
			err = c.queue.Push(t, j)
		}
		if err != nil {
			c.release(j.heldBytes)
			c.scope.Cancel()
		}
		if err != nil || j.IsLast {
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
	size, key, err := frames.Next(t, c.server.connections.limits.Limits)
	if err == nil {
		err = c.permit(t, key, size)
	}
	if err != nil {
		return j, err
	}
	api := c.server.API(key)
	if api == nil {
		return j, &wire.ProtocolError{Reason: fmt.Sprintf("API %d (%s) is not served", key, key.Name())}
	}
	defer func() {
		c.claim.release()
		c.claim = nil
	}()
	frame, err := c.receive(t, frames, size, api.IsPipelined)
	if frame != nil && api.IsPipelined {
		defer frame.Release()
	}
	if err != nil {
		return j, err
	}
	c.server.counts.byAPI[key].requestBytes.Add(int64(size) + wire.SizeBytes)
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
		c.claim, err = c.server.connections.receiving.claim(t, c, size)
		if err != nil {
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
	j.header = header
	j.arrived = t.Now()
	if !api.Serves(header.Version) {
		if api.Key != kmsg.ApiVersions {
			return &wire.ProtocolError{Reason: fmt.Sprintf("%s v%d is not served; versions %d to %d are", api.Key.Name(), header.Version, api.MinVersion, api.MaxVersion)}
		}
		j.header.Version = 0
		j.Reply = Respond(refuseAPIVersions(api))
		return nil
	}
	decoded, err := c.decode(t, header, rest)
	if err != nil {
		return err
	}
	j.heldBytes = decoded.Bytes
	c.note(api.Key, decoded.ClientID)

	if !api.IsPipelined {
		j.exclusive = true
		c.exclusive.Add(1)
	}
	client := event.Client{Connection: c.id, ID: decoded.ClientID, Host: c.clientHost}
	j.Reply = c.server.handler.Begin(t, &Call{Caller: c.caller, Client: client, Arrived: j.arrived, connection: c, frame: frame}, decoded.Body)
	return nil
}

// refuseAPIVersions tells a client that is newer than the node which version to ask in.
func refuseAPIVersions(api *API) kmsg.Response {
	resp := kmsg.NewPtrApiVersionsResponse()
	resp.ErrorCode = kerr.UnsupportedVersion.Code
	resp.ApiKeys = []kmsg.ApiVersionsResponseApiKey{{ApiKey: int16(api.Key), MinVersion: api.MinVersion, MaxVersion: api.MaxVersion}}
	return resp
}

// note remembers who the client is, and whether it has begun its work.
func (c *connection) note(key kmsg.Key, clientID string) {
	const maxKeptBytes = 1 << 10
	c.clientID = clientID
	if len(clientID) > maxKeptBytes {
		c.clientID = strings.Clone(clientID[:maxKeptBytes])
	}
	if !c.established && key != kmsg.ApiVersions && key != kmsg.SASLHandshake && key != kmsg.SASLAuthenticate {
		c.established = true
		c.server.connections.establish(c)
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
	table := &c.server.connections
	var turnBytes int64
	defer func() {
		if turnBytes > 0 {
			table.decoding.Release(turnBytes)
		}
	}()
	request, err := header.Decode(rest, table.limits.Limits, func(bytes int64) (err error) {
		if bytes >= patientBytes {
			err = table.decoding.Acquire(t, bytes)
			if err == nil {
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
