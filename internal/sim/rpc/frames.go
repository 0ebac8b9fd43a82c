package rpc

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/base/sys"
)

const (
	maxResponseBytes = 128 << 20
	// handshakeVersion is the first ApiVersions that carries features (Kafka 2.4).
	handshakeVersion = 3
)

// write connects, and then sends calls until something fails.
func (c *Conn) write(t *sched.Task, dialer Dialer, address string) error {
	socket, err := dialer.Dial(t, address)
	if err != nil {
		return err
	}
	c.mu.Lock()
	c.socket, err = socket, c.failure
	c.mu.Unlock()
	if err != nil {
		return errors.Join(err, socket.Close())
	}
	c.scope.Go("reader", func(t *sched.Task) { c.fail(c.read(t, socket)) })

	if err := c.handshake(t); err != nil {
		return err
	}
	for {
		var call *Call
		if err := c.await(t, sched.Forever, func() bool {
			if call == nil && len(c.unsent) > 0 {
				call, c.unsent = c.unsent[0], c.unsent[1:]
			}
			return call != nil
		}); err != nil {
			return err
		}
		if err := c.transmit(t, call); err != nil {
			return err
		}
	}
}

func (c *Conn) handshake(t *sched.Task) error {
	request := kmsg.NewPtrApiVersionsRequest()
	request.Version = handshakeVersion
	request.ClientSoftwareName = "weir-sim"
	request.ClientSoftwareVersion = "1"
	call := &Call{conn: c, request: request}
	if err := c.transmit(t, call); err != nil {
		return err
	}
	response, err := call.Wait(t, sched.Forever)
	if err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.versions, _ = response.(*kmsg.ApiVersionsResponse)
	c.changed.Notify()
	return kerr.ErrorForCode(c.versions.ErrorCode)
}

func (c *Conn) transmit(t *sched.Task, call *Call) error {
	produce, isProduce := call.request.(*kmsg.ProduceRequest)
	answered := !isProduce || produce.Acks != 0

	c.mu.Lock()
	err := c.failure
	if err == nil && c.versions != nil {
		err = c.chooseVersion(call)
	}
	if err != nil {
		call.finish(nil, err)
		c.mu.Unlock()
		return nil
	}
	c.correlationID++
	call.correlationID = c.correlationID
	frame := c.formatter.AppendRequest(nil, call.request, call.correlationID)
	if c.tap != nil {
		call.tapped = c.tap.Tap(call.request)
	}
	if answered {
		c.sent = append(c.sent, call)
	}
	c.writingUnanswered = !answered
	c.mu.Unlock()

	err = c.socket.Write(t, frame)
	if !answered {
		if err != nil {
			c.fail(err)
		}
		c.mu.Lock()
		c.writingUnanswered = false
		if err != nil {
			call.finish(nil, c.failure)
		} else {
			call.finish(nil, nil) // whatever has become of the connection since
		}
		c.mu.Unlock()
	}
	return err
}

func (c *Conn) chooseVersion(call *Call) error {
	key, version := call.request.Key(), min(call.maxVersion, call.request.MaxVersion())
	at := slices.IndexFunc(c.versions.ApiKeys, func(api kmsg.ApiVersionsResponseApiKey) bool { return api.ApiKey == key })
	if at < 0 || version < c.versions.ApiKeys[at].MinVersion {
		return fmt.Errorf("%w: %s up to version %d", ErrNotServed, kmsg.NameForKey(key), version)
	}
	call.request.SetVersion(min(version, c.versions.ApiKeys[at].MaxVersion))
	return nil
}

// read completes calls, in order, until something fails.
func (c *Conn) read(t *sched.Task, socket sys.Conn) error {
	in := socketReader{t, socket}
	for {
		var prefix [4]byte
		if _, err := io.ReadFull(in, prefix[:]); err != nil {
			return err
		}
		size := binary.BigEndian.Uint32(prefix[:])
		if size > maxResponseBytes {
			return fmt.Errorf("a response declares %d bytes; is this a plaintext Kafka port?", size)
		}
		frame := make([]byte, size)
		if _, err := io.ReadFull(in, frame); err != nil {
			return err
		}
		if err := c.complete(frame); err != nil {
			return err
		}
	}
}

func (c *Conn) complete(frame []byte) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	header := kbin.Reader{Src: frame}
	if id := header.Int32(); len(c.sent) == 0 || id != c.sent[0].correlationID {
		return fmt.Errorf("response %d came out of turn", id)
	}
	call := c.sent[0]
	response := call.request.ResponseKind()
	if response.IsFlexible() && response.Key() != kmsg.ApiVersions.Int16() {
		kmsg.SkipTags(&header)
	}
	if err := response.ReadFrom(header.Src); err != nil {
		return fmt.Errorf("decoding a %s response: %w", kmsg.NameForKey(response.Key()), err)
	}
	c.sent = c.sent[1:]
	if call.tapped != nil {
		call.tapped(header.Src)
	}
	call.finish(response, nil)
	return nil
}

type socketReader struct {
	task   *sched.Task
	socket sys.Conn
}

func (r socketReader) Read(p []byte) (int, error) { return r.socket.Read(r.task, p) }
