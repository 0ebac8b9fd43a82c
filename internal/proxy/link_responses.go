package proxy

import (
	"encoding/binary"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/bufpool"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/kafka/conn"
	"github.com/weirmq/weir/internal/kafka/wire"
)

// This file has the part of a link's task that reads responses, and says why they have stopped.

// replyError is a response that cannot be passed on.
type replyError struct{ error }

// explainEnd logs why a link has ended, unless that is routine. The oldest unanswered request may be nil.
func (l *link) explainEnd(now time.Time, oldest *exchange, wasClientThere bool, cause error) {
	_, isBad := errors.AsType[replyError](cause)
	switch {
	case isBad:
		l.report(now, badReply, cause)
	case wasClientThere && !l.hasResponded: // it may have hung up before the first request was on its way
		l.report(now, hungUp, fmt.Errorf("%w, before any response; check security.protocol in --command-config, and that the broker asks for no client certificate", cause))
	case oldest == nil:
	case wasClientThere && oldest.isBareToken:
		l.report(now, loginRefused, cause)
	case wasClientThere:
		l.report(now, hungUp, fmt.Errorf("%w, in place of a response to %s", cause, oldest.header.Key.Name()))
	case !oldest.dueAt.IsZero() && now.After(oldest.dueAt):
		l.report(now, slow, fmt.Errorf("the response to %s was %v overdue", oldest.header.Key.Name(), now.Sub(oldest.dueAt).Round(time.Millisecond)))
	}
}

func (l *link) report(now time.Time, kind trouble, cause error) {
	l.proxy.troubles.report(now, kind, l.broker, cause, "client", l.clientAddress, "upstream", l.address)
}

func (l *link) readResponses(t *sched.Task) error {
	frames := wire.NewReader(l.socket)
	for {
		size, err := frames.NextSize(t)
		if err == nil {
			err = l.checkSize(size)
		}
		if err != nil {
			return err
		}
		x, isExpected := l.exchanges.TryPop()
		if !isExpected {
			return replyError{errors.New("it sent a response that nobody asked for")}
		}
		if err := l.readResponse(t, frames, x, size); err != nil {
			return err
		}
		l.hasResponded = true
	}
}

func (l *link) checkSize(size int) error {
	const tlsAlert = 0x1503
	switch most := l.proxy.limits.WorkingBytes; {
	case size>>16 == tlsAlert && !l.hasResponded:
		return replyError{errors.New("it speaks TLS; set security.protocol to SSL or SASL_SSL in --command-config")}
	case size < 0 || !l.hasResponded && int64(size) > most:
		return replyError{fmt.Errorf("it declares a response of %d bytes; check that this is a broker's port for clients", size)}
	case int64(bufpool.Capacity(wire.SizeBytes+size)) > most:
		return replyError{fmt.Errorf("it declares a response of %d bytes, and the proxy's memory allows %d; give it more memory", size, most/2)}
	}
	return nil
}

// readResponse ends an exchange, whether it fails or not.
func (l *link) readResponse(t *sched.Task, frames *wire.Reader, x *exchange, size int) error {
	var response kmsg.Response
	defer x.answered.Notify()
	defer func() { l.finish(t, x, response) }()

	held := int64(bufpool.Capacity(wire.SizeBytes + size))
	l.heldBytes.Add(held)
	l.client.Hold(t, held)
	buffer := bufpool.Get(wire.SizeBytes + size)
	binary.BigEndian.PutUint32(buffer.Bytes, uint32(size))
	if err := frames.Fill(t, buffer.Bytes[wire.SizeBytes:]); err != nil {
		if l.client.IsOpen() {
			l.report(t.Now(), hungUp, fmt.Errorf("%w, within a response to %s", err, x.header.Key.Name()))
		}
		return err
	}
	relayed := &conn.Relayed{Frame: buffer.Bytes, Release: func() {
		buffer.Release()
		l.heldBytes.Add(-held)
		l.client.Release(held)
	}}
	if x.isBareToken {
		l.login.step(buffer.Bytes[wire.SizeBytes:])
		relayed.Response = new(kmsg.SASLAuthenticateResponse)
		x.response = relayed
		return nil
	}

	r, err := readReply(x.header, buffer.Bytes)
	if err != nil {
		return replyError{err}
	}
	l.overhear(t.Now(), r.Response)
	if l.proxy.Rewrite(t.Now(), r.Response, l.host) {
		relayed.Frame = r.encoded()
	}
	response = r.Response
	relayed.Response = response
	x.response = relayed
	return nil
}

// overhear takes what the proxy needs of a response, whether or not the audit has opened.
func (l *link) overhear(now time.Time, response kmsg.Response) {
	switch response := response.(type) {
	case *kmsg.MetadataResponse:
		l.proxy.Cluster.Overhear(now, response)
	case *kmsg.SASLHandshakeResponse:
		if err := kerr.ErrorForCode(response.ErrorCode); err != nil {
			l.report(now, loginRefused, err)
		}
	case *kmsg.SASLAuthenticateResponse:
		if err := kerr.ErrorForCode(response.ErrorCode); err != nil {
			l.report(now, loginRefused, fmt.Errorf("%w: %.300s", err, wire.OrEmpty(response.ErrorMessage)))
		} else {
			l.login.step(response.SASLAuthBytes)
		}
	}
}
