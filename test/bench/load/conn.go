package load

import (
	"bufio"
	"context"
	"encoding/binary"
	"io"
	"net"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// The last versions with the plain header.
const produceVersion, fetchVersion = 8, 11

// conn sends requests that are already encoded.
type conn struct {
	net.Conn
	in    *bufio.Reader
	frame []byte
}

// dial returns a connection that lasts until the context ends.
func dial(ctx context.Context, address string) (*conn, error) {
	socket, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { _ = socket.Close() })
	return &conn{Conn: socket, in: bufio.NewReader(socket)}, nil
}

func encode(request kmsg.Request) []byte {
	return kmsg.NewRequestFormatter(kmsg.FormatterClientID("bench")).AppendRequest(nil, request, 0)
}

// receive decodes the next response, whose records are valid until the next call.
func (c *conn) receive(response kmsg.Response) error {
	var header [8]byte // the size and the correlation id
	if _, err := io.ReadFull(c.in, header[:]); err != nil {
		return err
	}
	size := int(binary.BigEndian.Uint32(header[:])) - 4
	c.frame = slices.Grow(c.frame[:0], size)[:size]
	if _, err := io.ReadFull(c.in, c.frame); err != nil {
		return err
	}
	return response.ReadFrom(c.frame)
}

func produceRequest(topic string, partition int, records []byte) []byte {
	return encode(&kmsg.ProduceRequest{Version: produceVersion, Acks: -1, TimeoutMillis: 60_000, Topics: []kmsg.ProduceRequestTopic{
		{Topic: topic, Partitions: []kmsg.ProduceRequestTopicPartition{{Partition: int32(partition), Records: records}}},
	}})
}

// fetchRequest has a consumer's default sizes.
func fetchRequest(topic string, partition int, offset int64) []byte {
	request, part := kmsg.NewPtrFetchRequest(), kmsg.NewFetchRequestTopicPartition()
	part.Partition, part.FetchOffset, part.PartitionMaxBytes = int32(partition), offset, 1<<20
	request.Version, request.MaxWaitMillis, request.MinBytes, request.MaxBytes = fetchVersion, 30_000, 1, 50<<20
	request.Topics = []kmsg.FetchRequestTopic{{Topic: topic, Partitions: []kmsg.FetchRequestTopicPartition{part}}}
	return encode(request)
}
