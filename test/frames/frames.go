// Package frames reads and writes Kafka's frames, for tests that stand between a client and a broker.
// It shares no code with Weir, so a fault in Weir's framing cannot hide from them.
package frames

import (
	"encoding/binary"
	"fmt"
	"io"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Read returns the next frame, without its size.
func Read(from io.Reader) ([]byte, error) {
	var size uint32
	if err := binary.Read(from, binary.BigEndian, &size); err != nil {
		return nil, err
	}
	frame := make([]byte, size)
	_, err := io.ReadFull(from, frame)
	return frame, err
}

// Write sends a frame, with its size before it.
func Write(to io.Writer, frame []byte) error {
	_, err := to.Write(kbin.AppendBytes(nil, frame))
	return err
}

// RequestKey returns the API of the request in a frame.
func RequestKey(frame []byte) kmsg.Key {
	reader := kbin.Reader{Src: frame}
	return kmsg.Key(reader.Int16())
}

// DecodeRequest decodes the request in a frame.
func DecodeRequest(frame []byte) (request kmsg.Request, correlationID int32, err error) {
	reader := kbin.Reader{Src: frame}
	key := reader.Int16()
	request = kmsg.RequestForKey(key)
	if request == nil {
		return nil, 0, fmt.Errorf("no API has the key %d", key)
	}
	request.SetVersion(reader.Int16())
	correlationID = reader.Int32()
	reader.NullableString() // the client id
	if request.IsFlexible() {
		kmsg.SkipTags(&reader)
	}
	return request, correlationID, request.ReadFrom(reader.Src)
}
