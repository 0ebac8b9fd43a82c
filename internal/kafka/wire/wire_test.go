package wire

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/base/sys"
	"github.com/weirmq/weir/internal/host/memfs"
)

// pipe is a connection that is read a byte at a time, and keeps what is written.
type pipe struct {
	sys.Conn
	bytes.Buffer
}

func (p *pipe) Read(_ *sched.Task, into []byte) (int, error) { return p.Buffer.Read(into[:1]) }

func (p *pipe) Write(_ *sched.Task, runs ...[]byte) error {
	_, err := p.Buffer.Write(bytes.Join(runs, nil))
	return err
}

func (p *pipe) SendFile(t *sched.Task, file sys.File, position, length int64) error {
	return sys.CopyFile(t, p, file, position, length)
}

// stored is a file that counts its pins.
type stored struct {
	file    sys.File
	content []byte
	pins    int
}

func newStored(t testing.TB, random *rand.Rand, size int) *stored {
	s := &stored{content: make([]byte, size)}
	for i := range s.content {
		s.content[i] = byte(random.Uint32())
	}
	var err error
	if s.file, err = memfs.New().Create("records"); err == nil {
		_, err = s.file.WriteAt(s.content, 0)
	}
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func (s *stored) Borrow() (sys.File, error) { return s.file, nil }
func (s *stored) Return()                   {}
func (s *stored) Unpin()                    { s.pins-- }

func (s *stored) region(random *rand.Rand) (sys.Region, []byte) {
	if random.IntN(4) == 0 {
		return sys.Region{}, []byte{}
	}
	s.pins++
	position, length := random.Int64N(int64(len(s.content)/2)), 1+random.Int64N(int64(len(s.content)/3))
	return sys.Region{Source: s, Position: position, Length: length}, s.content[position:][:length]
}

func randomFetchResponse(random *rand.Rand, source *stored) *FetchResponse {
	r := &FetchResponse{FetchResponse: kmsg.FetchResponse{Version: int16(4 + random.IntN(15)), ErrorCode: int16(random.IntN(3)), SessionID: random.Int32()}}
	for range random.IntN(4) {
		topic := kmsg.FetchResponseTopic{Topic: strings.Repeat("t", random.IntN(200)), TopicID: [16]byte{byte(random.Uint32())}}
		for range random.IntN(30) {
			p := kmsg.NewFetchResponseTopicPartition()
			p.Partition, p.HighWatermark, p.LastStableOffset, p.LogStartOffset = random.Int32(), random.Int64(), random.Int64(), random.Int64()
			switch random.IntN(6) {
			case 0:
				p.AbortedTransactions = []kmsg.FetchResponseTopicPartitionAbortedTransaction{}
			case 1:
				p.AbortedTransactions = []kmsg.FetchResponseTopicPartitionAbortedTransaction{{ProducerID: 1, FirstOffset: 2}, {ProducerID: 3}}
			case 2:
				p.DivergingEpoch.Epoch, p.DivergingEpoch.EndOffset = 0, 9
				fallthrough
			case 3:
				p.CurrentLeader.LeaderID, p.CurrentLeader.LeaderEpoch = 1, 4
				if r.Version >= 16 {
					r.Brokers = []kmsg.FetchResponseBroker{{NodeID: 1, Host: "localhost", Port: 9092}}
				}
			}
			region, content := source.region(random)
			p.RecordBatches, r.Records = content, append(r.Records, region)
			topic.Partitions = append(topic.Partitions, p)
		}
		r.Topics = append(r.Topics, topic)
	}
	return r
}

func randomShareFetchResponse(random *rand.Rand, source *stored) *ShareFetchResponse {
	code := func() int16 { return int16(random.IntN(200)) }
	message := func() *string { return []*string{nil, new(strings.Repeat("m", random.IntN(200)))}[random.IntN(2)] }
	r := &ShareFetchResponse{ShareFetchResponse: kmsg.ShareFetchResponse{
		Version: int16(1 + random.IntN(2)), ThrottleMillis: random.Int32(), ErrorCode: code(), ErrorMessage: message(), AcquisitionLockTimeoutMillis: random.Int32(),
	}}
	for range random.IntN(4) {
		topic := kmsg.ShareFetchResponseTopic{TopicID: [16]byte{byte(random.Uint32())}}
		for range random.IntN(10) {
			p := kmsg.ShareFetchResponseTopicPartition{
				Partition: random.Int32(), ErrorCode: code(), ErrorMessage: message(), AcknowledgeErrorCode: code(), AcknowledgeErrorMessage: message(),
			}
			p.CurrentLeader.LeaderID, p.CurrentLeader.LeaderEpoch = random.Int32(), random.Int32()
			for range random.IntN(3) {
				p.AcquiredRecords = append(p.AcquiredRecords,
					kmsg.ShareFetchResponseTopicPartitionAcquiredRecord{FirstOffset: random.Int64(), LastOffset: random.Int64(), DeliveryCount: code()})
			}
			region, content := source.region(random)
			p.Records, r.Records = content, append(r.Records, region)
			topic.Partitions = append(topic.Partitions, p)
		}
		r.Topics = append(r.Topics, topic)
		r.NodeEndpoints = append(r.NodeEndpoints, kmsg.ShareFetchResponseNodeEndpoint{NodeID: random.Int32(), Host: "localhost", Port: 9092, Rack: message()})
	}
	return r
}

func sent(t *testing.T, response kmsg.Response) []byte {
	var out pipe
	frame := NewFrame(7, response, 0)
	defer frame.Release()
	if err := frame.Send(nil, &out, func() {}); err != nil {
		t.Fatal(err)
	}
	return out.Bytes()
}

func TestFetchAndShareFetchAreEncodedAsKmsgEncodesThem(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	source := newStored(t, random, 4*maxCopiedRegionBytes)
	for round := range 300 {
		response := randomFetchResponse(random, source)
		got, want := sent(t, response), sent(t, &response.FetchResponse)
		if !bytes.Equal(got, want) || int(binary.BigEndian.Uint32(got)) != len(got)-SizeBytes {
			t.Fatalf("round %d, v%d: %d bytes differ from kmsg's %d", round, response.Version, len(got), len(want))
		}
		shared := randomShareFetchResponse(random, source)
		if got, want := sent(t, shared), sent(t, &shared.ShareFetchResponse); !bytes.Equal(got, want) {
			t.Fatalf("round %d, ShareFetch v%d: %d bytes differ from kmsg's %d", round, shared.Version, len(got), len(want))
		}
	}
	if source.pins != 0 {
		t.Errorf("%d regions were not released", source.pins)
	}
}

func readRequest(data []byte) (kmsg.Request, string, error) {
	var in pipe
	in.Buffer.Write(data)
	frames := NewReader(&in)
	size, key, err := frames.Next(nil, Limits{RequestBytes: 1000, RecordlessBytes: 1000})
	if err != nil {
		return nil, "", err
	}
	frame := make([]byte, size)
	if err := frames.Fill(nil, frame); err != nil || key.Request() == nil {
		return nil, "", err
	}
	header, rest := ParseHeader(frame)
	request, err := header.Decode(rest, ample, admitAll)
	return request.Body, request.ClientID, err
}

func metadataFrame(version int16) []byte {
	request := &kmsg.MetadataRequest{Version: version, Topics: []kmsg.MetadataRequestTopic{{Topic: new("orders")}}}
	return kmsg.NewRequestFormatter(kmsg.FormatterClientID("me")).AppendRequest(nil, request, 1)
}

func TestARequestMayArriveInPieces(t *testing.T) {
	for _, version := range []int16{1, 12} {
		request, clientID, err := readRequest(metadataFrame(version))
		if err != nil || clientID != "me" || *request.(*kmsg.MetadataRequest).Topics[0].Topic != "orders" {
			t.Errorf("v%d: %+v from %q, %v", version, request, clientID, err)
		}
	}
	if _, _, err := readRequest(metadataFrame(1)[:20]); !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("half a frame gave %v", err)
	}
}

func TestABadFrameIsNamedForWhatItIs(t *testing.T) {
	for data, want := range map[string]string{
		"\x16\x03\x01\x02\x00\x01":                         "TLS handshake",
		"GET / HTTP/1.1\r\n":                               "sent HTTP",
		"\x00\x00\x03\xe9\x00\x03":                         "memory allow 1000",
		"\xff\xff\xff\xff":                                 "impossible size of -1",
		"\x00\x00\x00\x08\x00\x03\x00\x01\x00\x00\x00\x01": "Metadata v1 request cannot be decoded",
	} {
		_, _, err := readRequest([]byte(data))
		if breach, ok := errors.AsType[*ProtocolError](err); !ok || !strings.Contains(breach.Reason, want) {
			t.Errorf("%q gave %v, want %q", data, err, want)
		}
	}
}
