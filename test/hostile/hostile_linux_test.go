package hostile

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/test/fixture"
)

const thousands = 5000

// The 5,000 connections stay open through all that follows.
func TestAGoodClientIsServedThroughEveryAbuse(t *testing.T) {
	s := startCapped(t)
	s.during("5,000 connections", s.openThousands)
	s.during("garbage", s.sendGarbage)
	s.during("batches that inflate to gigabytes", s.sendBombs)
	s.closeAfter(thousands)
	s.during("requests that stall", s.stallRequests)
	s.closeAfter(thousands)
	s.during("requests of tiny elements", s.sendTinyElements)
	s.closeAfter(thousands)
	s.during("clients that never read", s.neverRead)

	s.closeAfter(0)
	s.await(`weir_request_memory_bytes{pool="receiving"}`, func(bytes float64) bool { return bytes == 0 })
	s.await(`weir_request_memory_bytes{pool="working"}`, func(bytes float64) bool { return bytes < 1<<20 })
	s.await("weir_connections", func(open float64) bool { return open < 20 })
	s.server.Stop()
}

func frameOf(version int16, request kmsg.Request) []byte {
	request.SetVersion(version)
	return kmsg.NewRequestFormatter().AppendRequest(nil, request, 1)
}

// ask returns the body of a response whose version is not flexible.
func ask(conn net.Conn, frame []byte) ([]byte, error) {
	if _, err := conn.Write(frame); err != nil {
		return nil, err
	}
	return receive(conn)
}

func receive(conn net.Conn) ([]byte, error) {
	var header [2]uint32
	if err := binary.Read(conn, binary.BigEndian, &header); err != nil {
		return nil, err
	}
	body := make([]byte, header[0]-4)
	_, err := io.ReadFull(conn, body)
	return body, err
}

func (s *scene) openThousands() {
	for range thousands / 100 {
		var conns []net.Conn
		for range 100 {
			conn := s.dial()
			_, err := conn.Write(frameOf(1, &kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{}}))
			fixture.Must(s.t, err)
			conns = append(conns, conn)
		}
		for _, conn := range conns {
			_, err := receive(conn)
			fixture.Must(s.t, err)
		}
	}
	if open := s.metric("weir_connections"); open < thousands {
		s.t.Errorf("%v connections are open", open)
	}
}

func (s *scene) sendGarbage() {
	random := rand.NewChaCha8([32]byte{})
	for i := range 500 {
		garbage := make([]byte, 8+random.Uint64()%20_000)
		_, _ = random.Read(garbage)
		if i%2 == 0 { // these get past the length, the key and the version
			binary.BigEndian.PutUint32(garbage, uint32(len(garbage)-4))
			copy(garbage[4:], []byte{0, byte(i / 2 % 80), 0, byte(i % 7), 0, 0, 0, 1, 0, 0})
		}
		conn := s.dial()
		_, _ = conn.Write(garbage) // the broker may hang up first
		_ = conn.(*net.TCPConn).CloseWrite()
		_, _ = io.Copy(io.Discard, conn)
		conn.Close()
	}
	s.wantRefusals("protocol")
	s.wantRefusals("request_size")
}

func (s *scene) sendBombs() {
	topic := s.broker.CreateTopic(1, "max.message.bytes=100000000")
	var senders sync.WaitGroup
	for _, bomb := range bombs(s.t) {
		request := &kmsg.ProduceRequest{Acks: 1, Topics: []kmsg.ProduceRequestTopic{{Topic: topic, Partitions: []kmsg.ProduceRequestTopicPartition{{Records: bomb.batch}}}}}
		frame := frameOf(8, request)
		for range 6 {
			conn := s.dial()
			senders.Go(func() {
				body, err := ask(conn, frame)
				if err != nil {
					return // on a busy machine it may be closed, for sending slowly while the others wait
				}
				if err := refusedAsTooLargeOrForNow(body); err != nil {
					s.t.Errorf("%s: %v", bomb.codec, err)
				}
			})
		}
		senders.Wait()
		body, err := ask(s.dial(), frame)
		fixture.Must(s.t, err)
		s.wantTooLarge(bomb, body)
	}
	s.wantRefusals("decompressed_size")
}

func (s *scene) wantTooLarge(sent bomb, body []byte) {
	response := kmsg.ProduceResponse{Version: 8}
	if err := response.ReadFrom(body); err != nil {
		s.t.Errorf("%s: %v", sent.codec, err)
	} else if part := response.Topics[0].Partitions[0]; part.ErrorCode != kerr.MessageTooLarge.Code || !strings.Contains(*part.ErrorMessage, "inflate too far") {
		s.t.Errorf("%s gave %+v", sent.codec, part)
	}
}

// stallRequests declares gigabytes in all, in every lane, and sends only the start of each.
func (s *scene) stallRequests() {
	for _, c := range []struct{ count, declared, sent int }{{30, 30 << 20, 6}, {30, 30 << 20, 100_000}, {70, 1 << 20, 5000}, {140, 60_000, 5000}} {
		start := make([]byte, c.sent)
		binary.BigEndian.PutUint32(start, uint32(c.declared))
		for range c.count {
			s.sendAside(start)
		}
	}
	s.wantRefusals("slow_request")
}

// sendTinyElements sends what grows most when it is decoded, and parks some of it in long polls.
func (s *scene) sendTinyElements() {
	tagged := kmsg.MetadataRequestTopic{Topic: new("")}
	tagged.UnknownTags.Set(1, nil)
	tooMany := frameOf(9, &kmsg.MetadataRequest{Topics: slices.Repeat([]kmsg.MetadataRequestTopic{tagged}, 240_000)})
	for range 8 {
		s.sendAside(tooMany)
	}
	s.wantRefusals("request_elements")

	poll := kmsg.NewPtrFetchRequest()
	poll.MaxWaitMillis, poll.MinBytes = 3_600_000, 1<<30
	poll.Topics = []kmsg.FetchRequestTopic{{Topic: s.broker.CreateTopic(1), Partitions: []kmsg.FetchRequestTopicPartition{{}}}}
	poll.ForgottenTopics = make([]kmsg.FetchRequestForgottenTopic, 60_000)
	for range 40 {
		s.sendAside(frameOf(7, poll))
	}
	s.wantRefusals("working_memory")
}

// neverRead asks for gigabytes of records, and of responses that are built in memory.
func (s *scene) neverRead() {
	stored := s.broker.CreateTopic(1)
	noise := make([]byte, 900_000)
	for i := range 8 {
		_, _ = rand.NewChaCha8([32]byte{byte(i)}).Read(noise)
		s.broker.WriteRecords(&kgo.Record{Topic: stored, Value: noise})
	}
	fetch := kmsg.NewPtrFetchRequest()
	fetch.Topics = []kmsg.FetchRequestTopic{{Topic: stored, Partitions: []kmsg.FetchRequestTopicPartition{{PartitionMaxBytes: 50 << 20}}}}
	for range 100 {
		s.sendAside(bytes.Repeat(frameOf(4, fetch), 100))
	}

	const commits, readers = 1000, 100 // 4 MB a response
	wide := s.broker.CreateTopic(commits)
	parts := make([]kmsg.OffsetCommitRequestTopicPartition, commits)
	for i := range parts {
		parts[i].Partition, parts[i].Metadata = int32(i), new(strings.Repeat("m", 4000))
	}
	for some := range slices.Chunk(parts, 200) {
		_, err := ask(s.dial(), frameOf(5, &kmsg.OffsetCommitRequest{Group: "wide", Generation: -1, Topics: []kmsg.OffsetCommitRequestTopic{{Topic: wide, Partitions: some}}}))
		fixture.Must(s.t, err)
	}
	before := s.metric(`weir_refusals_total{limit="working_memory"}`)
	for range readers {
		s.sendAside(bytes.Repeat(frameOf(5, &kmsg.OffsetFetchRequest{Group: "wide"}), 100))
	}
	s.await(`weir_refusals_total{limit="working_memory"}`, func(count float64) bool { return count > before+readers*3/4 })
}

// goodClient writes records of each lane's size, and reads them back through a group.
type goodClient struct {
	*kgo.Client
	written int
}

func (g *goodClient) round(ctx context.Context) error {
	for _, size := range []int{100, 20_000, 500_000} {
		value := make([]byte, size)
		_, _ = rand.NewChaCha8([32]byte{byte(g.written)}).Read(value)
		if err := g.ProduceSync(ctx, &kgo.Record{Value: value}).FirstErr(); err != nil {
			return err
		}
		fetches := g.PollRecords(ctx, 1)
		if err := fetches.Err(); err != nil {
			return err
		}
		if got := fetches.Records()[0]; got.Offset != int64(g.written) || !bytes.Equal(got.Value, value) {
			return fmt.Errorf("offset %d came back in place of %d, with %d of %d bytes", got.Offset, g.written, len(got.Value), size)
		}
		g.written++
	}
	return g.CommitUncommittedOffsets(ctx)
}
