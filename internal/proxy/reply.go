package proxy

import (
	"encoding/binary"
	"fmt"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/kafka/wire"
)

// reply is a response that a broker has sent.
type reply struct {
	// Response aliases the frame.
	kmsg.Response
	// frame begins with its size. Its body begins at bodyAt.
	frame  []byte
	bodyAt int
}

// readReply decodes the frame that answers a request.
func readReply(request wire.Header, frame []byte) (reply, error) {
	response := request.Key.Response()
	response.SetVersion(request.Version)
	in := kbin.Reader{Src: frame[wire.SizeBytes:]}
	if id := in.Int32(); id != request.CorrelationID {
		return reply{}, fmt.Errorf("it sent response %d when %d was due", id, request.CorrelationID)
	}
	if request.Key != kmsg.ApiVersions && response.IsFlexible() {
		kmsg.SkipTags(&in)
	}
	// A broker that is older than the request answers in the first version, which every client can read.
	if request.Key == kmsg.ApiVersions && len(in.Src) >= 2 && int16(binary.BigEndian.Uint16(in.Src)) == kerr.UnsupportedVersion.Code {
		response.SetVersion(0)
	}
	err := in.Complete()
	if err == nil {
		err = response.ReadFrom(in.Src)
	}
	if err != nil {
		return reply{}, fmt.Errorf("its %s v%d response cannot be decoded: %w", request.Key.Name(), request.Version, err)
	}
	return reply{response, frame, len(frame) - len(in.Src)}, nil
}

// encoded returns a new frame for a response that has been changed. Tagged fields that are not known stay.
func (r reply) encoded() []byte {
	frame := r.AppendTo(append(make([]byte, 0, len(r.frame)), r.frame[:r.bodyAt]...))
	binary.BigEndian.PutUint32(frame, uint32(len(frame)-wire.SizeBytes))
	return frame
}
