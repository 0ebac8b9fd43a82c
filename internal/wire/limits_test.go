package wire

import (
	"reflect"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

func decode(request kmsg.Request) (Request, error) {
	header, rest := ParseHeader(kmsg.NewRequestFormatter().AppendRequest(nil, request, 1)[sizeBytes:])
	return header.Decode(rest)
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
		if want := countElements(reflect.ValueOf(got.Body)); err != nil || got.Elements != want || want < 4 {
			t.Errorf("v%d: %d elements, want %d; %v", request.Version, got.Elements, want, err)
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
		if _, _, err := NewReader(&in).Next(nil, 100<<20); (err == nil) != (key == kmsg.Produce) {
			t.Errorf("a %s of 16 MiB gave %v", key.Name(), err)
		}
	}
}
