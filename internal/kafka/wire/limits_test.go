package wire

import (
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

var ample = Limits{RequestBytes: 100 << 20, RecordlessBytes: MaxRecordlessBytes, Elements: MaxElements}

func admitAll(int64) error { return nil }

func decode(request kmsg.Request) (Request, error) {
	header, rest := ParseHeader(kmsg.NewRequestFormatter().AppendRequest(nil, request, 1)[SizeBytes:])
	return header.Decode(rest, ample, admitAll)
}

func TestAProduceIsCountedAsItIsDecodedInEveryVersion(t *testing.T) {
	request := &kmsg.ProduceRequest{TransactionID: new("id"), Topics: []kmsg.ProduceRequestTopic{
		{Topic: "a", Partitions: []kmsg.ProduceRequestTopicPartition{{Records: []byte("records")}, {Partition: 1}}},
		{Topic: "b"},
	}}
	for _, tags := range []*kmsg.Tags{&request.UnknownTags, &request.Topics[1].UnknownTags, &request.Topics[0].Partitions[0].UnknownTags} {
		tags.Set(9, []byte("tag"))
	}
	for request.Version = 0; request.Version <= request.MaxVersion(); request.Version++ {
		got, err := decode(request)
		if want := countElements(reflect.ValueOf(got.Body)); err != nil || got.Bytes/ElementBytes != int64(1+want) || want < 4 {
			t.Errorf("v%d: %d bytes, for %d elements; %v", request.Version, got.Bytes, want, err)
		}
	}
}

func TestARequestOfTooManyElementsIsRefused(t *testing.T) {
	for _, count := range []int{MaxElements - 1, MaxElements} { // and their topic
		for _, request := range []kmsg.Request{
			&kmsg.ProduceRequest{Version: 9, Topics: []kmsg.ProduceRequestTopic{{Partitions: make([]kmsg.ProduceRequestTopicPartition, count)}}},
			&kmsg.OffsetFetchRequest{Version: 6, Topics: []kmsg.OffsetFetchRequestTopic{{Partitions: make([]int32, count)}}},
		} {
			_, err := decode(request)
			if (err != nil) != (count == MaxElements) || err != nil && !strings.Contains(err.Error(), "split it") {
				t.Errorf("%T with %d partitions gave %v", request, count, err)
			}
		}
	}
}

func TestOnlyAProduceMayBeVeryLarge(t *testing.T) {
	for _, key := range []kmsg.Key{kmsg.Produce, kmsg.Metadata} {
		var in pipe
		in.Buffer.Write([]byte{0x01, 0, 0, 0, 0, byte(key)})
		if _, _, err := NewReader(&in).Next(nil, ample); (err == nil) != (key == kmsg.Produce) {
			t.Errorf("a %s of 16 MiB gave %v", key.Name(), err)
		}
	}
}

func TestDecodingAllocatesNoMoreThanWasAdmitted(t *testing.T) {
	tagged := kmsg.MetadataRequestTopic{Topic: new("")}
	tagged.UnknownTags.Set(1, nil)
	for _, request := range []kmsg.Request{
		&kmsg.MetadataRequest{Version: 9, Topics: slices.Repeat([]kmsg.MetadataRequestTopic{tagged}, 50_000)},
		&kmsg.OffsetFetchRequest{Version: 8, Groups: make([]kmsg.OffsetFetchRequestGroup, 50_000)},
		&kmsg.ProduceRequest{Version: 9, Topics: make([]kmsg.ProduceRequestTopic, 50_000)},
	} {
		header, rest := ParseHeader(kmsg.NewRequestFormatter().AppendRequest(nil, request, 1)[SizeBytes:])
		var admitted int64
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := header.Decode(rest, ample, func(bytes int64) error {
			admitted = bytes
			return nil
		})
		if runtime.ReadMemStats(&after); err != nil || int64(after.TotalAlloc-before.TotalAlloc) > admitted {
			t.Errorf("a %T of %d bytes took %d, and %d were admitted; %v", request, len(rest), after.TotalAlloc-before.TotalAlloc, admitted, err)
		}
	}
}

func TestErrorCodesAreFoundAtAnyDepth(t *testing.T) {
	response := &ShareFetchResponse{ShareFetchResponse: kmsg.ShareFetchResponse{ErrorCode: 1, Topics: []kmsg.ShareFetchResponseTopic{
		{Partitions: []kmsg.ShareFetchResponseTopicPartition{{}, {ErrorCode: 2, AcknowledgeErrorCode: 3}}},
	}}}
	for _, r := range []kmsg.Response{response, &response.ShareFetchResponse} {
		var codes []int16
		if EachError(r, func(code int16) { codes = append(codes, code) }); !slices.Equal(codes, []int16{1, 2, 3}) {
			t.Errorf("a %T gave %v", r, codes)
		}
	}
}

func TestAnEstimateHasRoomForEveryResponse(t *testing.T) {
	for key := range int16(kmsg.MaxKey + 1) {
		response := kmsg.ResponseForKey(key)
		if response == nil || key == int16(kmsg.Produce) {
			continue
		}
		populate(reflect.ValueOf(response).Elem())
		for version := range response.MaxVersion() + 1 {
			response.SetVersion(version)
			if size, room := len(sent(t, response)), Estimate(response, 1<<20); size > room {
				t.Errorf("%T v%d has %d bytes, and room for %d", response, version, size, room)
			}
		}
	}
}
