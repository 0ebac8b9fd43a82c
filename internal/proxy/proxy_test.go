package proxy

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"log/slog"
	"net/netip"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/audit"
	"github.com/weirmq/weir/internal/base/batch"
	"github.com/weirmq/weir/internal/base/event"
	"github.com/weirmq/weir/internal/base/metrics"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/base/sys"
	"github.com/weirmq/weir/internal/config"
	"github.com/weirmq/weir/internal/host/memfs"
	"github.com/weirmq/weir/internal/host/simhost"
	"github.com/weirmq/weir/internal/kafka/conn"
	"github.com/weirmq/weir/internal/kafka/wire"
	"github.com/weirmq/weir/internal/testutil/sample"
)

const brokerPortNumber, proxyPortNumber = 9092, 19092

// rig is a proxy in front of a broker that the test plays itself.
type rig struct {
	*Proxy
	t       testing.TB
	task    *sched.Task
	process *simhost.Process
	broker  sys.Listener
	log     strings.Builder
}

type silentCluster struct{}

func (silentCluster) Ask(*sched.Task, time.Time, int32, kmsg.Request) (kmsg.Response, error) {
	return nil, errors.New("no answer")
}

func play(t testing.TB, test func(*rig)) {
	t.Helper()
	err := simhost.New(simhost.Options{}).Run(func(task *sched.Task) {
		r := &rig{t: t, task: task, process: task.Scope().Host().(*simhost.Process)}
		first, firstErr := r.process.Listen(proxyPortNumber)
		broker, brokerErr := r.process.Listen(brokerPortNumber)
		settings, _, settingsErr := config.Load(nil)
		r.must(errors.Join(firstErr, brokerErr, settingsErr))
		r.broker = broker
		var err error
		r.Proxy, err = Open(task, Options{
			Scope: task.Scope().Child(), Logger: slog.New(slog.NewTextHandler(&r.log, nil)), Settings: settings, Disk: memfs.New(),
			Seeds: []string{broker.Addr().String()}, Dial: r.process.Dial, Client: silentCluster{},
			Listeners: []conn.Listener{{Listener: first}}, Listen: r.process.Listen,
		})
		r.must(err)
		r.accept() // the proxy's own probe
		test(r)
		r.must(r.Close(task))
	})
	if err != nil {
		t.Fatal(err)
	}
}

func (r *rig) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) accept() sys.Conn {
	accepted, err := r.broker.Accept(r.task)
	r.must(err)
	return accepted
}

// send returns the client's end and the broker's, at which the request has arrived as it was sent.
func (r *rig) send(request kmsg.Request) (client, broker sys.Conn) {
	r.t.Helper()
	client, err := r.process.Dial(r.task, netip.AddrPortFrom(r.process.IP(), proxyPortNumber).String())
	r.must(err)
	frame := kmsg.NewRequestFormatter(kmsg.FormatterClientID("test")).AppendRequest(nil, request, 7)
	r.must(client.Write(r.task, frame))
	broker = r.accept()
	if arrived, err := r.read(broker); err != nil || !bytes.Equal(arrived, frame) {
		r.t.Fatalf("the broker got %x, %v for %x", arrived, err, frame)
	}
	return client, broker
}

func (r *rig) read(from sys.Conn) ([]byte, error) {
	frames := wire.NewReader(from)
	size, err := frames.NextSize(r.task)
	if err != nil {
		return nil, err
	}
	frame := binary.BigEndian.AppendUint32(nil, uint32(size))
	frame = append(frame, make([]byte, size)...)
	return frame, frames.Fill(r.task, frame[wire.SizeBytes:])
}

func frameOf(response kmsg.Response) []byte { return slices.Clone(wire.NewFrame(7, response, 0).Bytes) }

// ask returns what the client gets when the broker answers so.
func (r *rig) ask(request kmsg.Request, answer []byte) ([]byte, error) {
	r.t.Helper()
	client, broker := r.send(request)
	defer client.Close()
	r.must(broker.Write(r.task, answer))
	return r.read(client)
}

// filled returns a request and its response with every field set.
func filled(key kmsg.Key, version int16) (kmsg.Request, kmsg.Response) {
	request, response := key.Request(), key.Response()
	sample.Fill(request)
	sample.Fill(response)
	request.SetVersion(version)
	response.SetVersion(version)
	return request, response
}

// eachField visits those of a decoded message, at any depth.
func eachField(value reflect.Value, visit func(owner reflect.Type, name string, field reflect.Value)) {
	switch value.Kind() {
	case reflect.Pointer:
		eachField(value.Elem(), visit)
	case reflect.Slice:
		for i := range value.Len() {
			eachField(value.Index(i), visit)
		}
	case reflect.Struct:
		for i := range value.NumField() {
			if field := value.Type().Field(i); field.IsExported() {
				visit(value.Type(), field.Name, value.Field(i))
				eachField(value.Field(i), visit)
			}
		}
	default:
	}
}

func TestFramesPassAsTheyCameButForEveryBrokersAddress(t *testing.T) {
	const hidden = "upstream.example"
	// These hosts are those of clients and of applications.
	notBrokers := []string{"DescribeACLsResponseResourceACL", "DeleteACLsResponseResultMatchingACL", "Endpoint", "StreamsGroupDescribeResponseGroupMemberUserEndpoint"}
	rewritten := map[string]bool{}
	play(t, func(r *rig) {
		for _, api := range relayedAPIs() {
			for version := range api.MaxVersion + 1 {
				if api.Key == kmsg.ApiVersions || api.Key == kmsg.SASLHandshake && version == 0 {
					continue
				}
				request, response := filled(api.Key, version)
				eachField(reflect.ValueOf(response), func(owner reflect.Type, name string, field reflect.Value) {
					if name == "Host" && !slices.Contains(notBrokers, owner.Name()) {
						field.SetString(hidden)
					}
				})
				sent := frameOf(response)
				got, err := r.ask(request, sent)
				r.must(err)
				switch {
				case bytes.Contains(got, []byte(hidden)):
					t.Errorf("%s v%d shows a broker's address", api.Key.Name(), version)
				case bytes.Contains(sent, []byte(hidden)):
					rewritten[api.Key.Name()] = bytes.Contains(got, []byte(r.process.IP().String()))
				case !bytes.Equal(got, sent):
					t.Errorf("%s v%d has changed from %x to %x", api.Key.Name(), version, sent, got)
				}
			}
		}
	})
	want := map[string]bool{"Produce": true, "Fetch": true, "Metadata": true, "FindCoordinator": true, "DescribeCluster": true, "ShareFetch": true, "ShareAcknowledge": true}
	if !reflect.DeepEqual(rewritten, want) {
		t.Errorf("addresses were rewritten in %v", rewritten)
	}
}

func TestARewrittenResponseKeepsTagsThatAreNotKnown(t *testing.T) {
	play(t, func(r *rig) {
		request, response := filled(kmsg.Metadata, 12)
		response.(*kmsg.MetadataResponse).Brokers[0].UnknownTags.Set(99, []byte("from a newer broker"))
		if got, err := r.ask(request, frameOf(response)); err != nil || !bytes.Contains(got, []byte("from a newer broker")) {
			t.Errorf("the client got %q, %v", got, err)
		}
	})
}

func TestOnlyWhatTheProxyCanReadIsOffered(t *testing.T) {
	type offer = kmsg.ApiVersionsResponseApiKey
	play(t, func(r *rig) {
		newest := kmsg.Fetch.Request().MaxVersion()
		request := &kmsg.ApiVersionsRequest{Version: 3}
		got, err := r.ask(request, frameOf(&kmsg.ApiVersionsResponse{Version: 3, ApiKeys: []offer{
			{ApiKey: kmsg.Fetch.Int16(), MinVersion: 4, MaxVersion: newest + 5},
			{ApiKey: kmsg.Produce.Int16(), MinVersion: 3, MaxVersion: 7},
			{ApiKey: kmsg.Metadata.Int16(), MinVersion: 100, MaxVersion: 101},
			{ApiKey: kmsg.Envelope.Int16()},
			{ApiKey: 5000, MaxVersion: 1},
		}}))
		r.must(err)
		answer, err := readReply(wire.Header{Key: kmsg.ApiVersions, Version: 3, CorrelationID: 7}, got)
		r.must(err)
		want := []offer{{ApiKey: kmsg.Fetch.Int16(), MinVersion: 4, MaxVersion: newest}, {ApiKey: kmsg.Produce.Int16(), MinVersion: 3, MaxVersion: 7}}
		if offered := answer.Response.(*kmsg.ApiVersionsResponse).ApiKeys; !reflect.DeepEqual(offered, want) {
			t.Errorf("the offer is %+v", offered)
		}

		refusal := frameOf(&kmsg.ApiVersionsResponse{ErrorCode: kerr.UnsupportedVersion.Code, ApiKeys: []offer{{ApiKey: kmsg.ApiVersions.Int16(), MaxVersion: 2}}})
		if got, err := r.ask(request, refusal); err != nil || !bytes.Equal(got, refusal) {
			t.Errorf("an older broker's refusal became %x, %v", got, err)
		}
	})
}

func TestABrokersFailureReachesTheClientAndTheLog(t *testing.T) {
	request := &kmsg.MetadataRequest{Version: 12}
	good := frameOf(&kmsg.MetadataResponse{Version: 12})
	for want, answer := range map[string][]byte{
		"it speaks TLS":                {0x15, 0x03, 0x03, 0x00, 0x02, 0x02, 0x50},
		"a broker's port for clients":  []byte("HTTP/1.1 400 Bad Request\r\n"),
		"response 8 when 7 was due":    slices.Concat(good[:7], []byte{8}, good[8:]),
		"response cannot be decoded":   {0, 0, 0, 6, 0, 0, 0, 7, 0, 0},
		"closed a client's connection": good[:len(good)-1],
	} {
		play(t, func(r *rig) {
			client, broker := r.send(request)
			r.must(errors.Join(broker.Write(r.task, answer), broker.Close()))
			if got, err := r.read(client); !errors.Is(err, io.EOF) || !strings.Contains(r.log.String(), want) {
				t.Errorf("the client got %x, %v, and the log lacks %q:\n%s", got, err, want, &r.log)
			}
		})
	}
}

func TestEitherSideSeesTheOtherGo(t *testing.T) {
	request, answer := &kmsg.MetadataRequest{Version: 12}, frameOf(&kmsg.MetadataResponse{Version: 12})
	play(t, func(r *rig) {
		client, broker := r.send(request)
		r.must(errors.Join(broker.Write(r.task, answer), broker.Close()))
		_, err := r.read(client)
		r.must(err)
		if _, err := r.read(client); !errors.Is(err, io.EOF) {
			t.Errorf("after an idle broker hung up, the client got %v", err)
		}

		client, broker = r.send(request)
		r.must(errors.Join(r.task.Sleep(30*time.Second), client.Close()))
		if _, err := r.read(broker); !errors.Is(err, io.EOF) {
			t.Errorf("after the client gave up, the broker got %v", err)
		}
		r.must(r.task.Sleep(time.Second))
		if log := r.log.String(); !strings.Contains(log, "the response to Metadata was 29") || strings.Contains(log, "closed a client's") {
			t.Errorf("the log is:\n%s", log)
		}

		var scrape metrics.Scrape
		var text strings.Builder
		r.Collect(&scrape)
		if _, err := scrape.WriteTo(&text); err != nil || !strings.Contains(text.String(), `weir_request_memory_bytes{pool="working"} 0`+"\n") {
			t.Errorf("memory is still held: %v\n%s", err, &text)
		}
	})
}

// FuzzReply has a broker answer any request with any bytes, and the witness and the audit see what can be read of them.
func FuzzReply(f *testing.F) {
	for _, api := range relayedAPIs() {
		_, response := filled(api.Key, api.MaxVersion)
		eachField(reflect.ValueOf(response), func(_ reflect.Type, name string, field reflect.Value) {
			if strings.HasSuffix(name, "ErrorCode") {
				field.SetInt(0)
			} else if name == "RecordBatches" {
				field.SetBytes(batch.Build(batch.Anonymous, batch.None, batch.Record{}, batch.Record{}, batch.Record{}))
			}
		})
		f.Add(int16(api.Key), api.MaxVersion, frameOf(response)[wire.SizeBytes:])
	}
	f.Fuzz(func(t *testing.T, key, version int16, body []byte) {
		if version < 0 || version > maxVersionOf(kmsg.Key(key)) {
			t.Skip()
		}
		play(t, func(r *rig) {
			_, described := filled(kmsg.Metadata, 12)
			topic := &described.(*kmsg.MetadataResponse).Topics[0]
			topic.ErrorCode = 0
			topic.Partitions = make([]kmsg.MetadataResponseTopicPartition, 2)
			r.Cluster.Overhear(r.task.Now(), described.(*kmsg.MetadataResponse))

			request, _ := filled(kmsg.Key(key), version)
			header := wire.Header{Key: kmsg.Key(key), Version: version, CorrelationID: 7}
			answer, err := readReply(header, append(make([]byte, wire.SizeBytes), body...))
			if err != nil {
				return
			}
			if sequel := r.Auditor.connect().Request(r.task, event.Client{Connection: 1}, request); sequel != nil {
				sequel(r.task, answer.Response)
			}
			if r.Rewrite(r.task.Now(), answer.Response, "proxy") {
				if _, err := readReply(header, answer.encoded()); err != nil {
					t.Errorf("what was rewritten cannot be read: %v", err)
				}
			}
			_, err = r.Auditor.Report(r.task, audit.Filter{})
			r.must(err)
		})
	})
}

func TestAProxyWithLittleMemoryAsksForSmallerResponses(t *testing.T) {
	play(t, func(r *rig) {
		r.limits.WorkingBytes = 32 << 20
		client, err := r.process.Dial(r.task, netip.AddrPortFrom(r.process.IP(), proxyPortNumber).String())
		r.must(err)
		defer client.Close()
		format := kmsg.NewRequestFormatter(kmsg.FormatterClientID("test"))
		fetch := &kmsg.FetchRequest{Version: 12, MaxBytes: 50 << 20, Rack: "west"}
		r.must(client.Write(r.task, format.AppendRequest(nil, fetch, 7)))
		arrived, err := r.read(r.accept())
		fetch.MaxBytes = 4 << 20
		if want := format.AppendRequest(nil, fetch, 7); err != nil || !bytes.Equal(arrived, want) {
			t.Errorf("the broker got %x, %v, want %x", arrived, err, want)
		}
	})
}

func TestAClientThatHasNotLoggedInGetsNoFurtherThanTheProxy(t *testing.T) {
	play(t, func(r *rig) {
		r.options.NeedsLogin = true
		client, err := r.process.Dial(r.task, netip.AddrPortFrom(r.process.IP(), proxyPortNumber).String())
		r.must(err)
		r.must(client.Write(r.task, kmsg.NewRequestFormatter().AppendRequest(nil, &kmsg.JoinGroupRequest{Group: "g"}, 7)))
		if arrived, err := r.read(r.accept()); err == nil {
			t.Errorf("the broker got %x", arrived)
		}
		if !strings.Contains(r.log.String(), "JoinGroup before it had logged in") {
			t.Errorf("the log does not say why:\n%s", r.log.String())
		}
	})
}
