package wire

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"reflect"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/sys"
	"github.com/weirmq/weir/internal/host/memfs"
)

// populate gives every list in a request one element, so that a seed reaches all its fields.
func populate(value reflect.Value) {
	switch value.Kind() {
	case reflect.Struct:
		for i := range value.NumField() {
			if value.Field(i).CanSet() {
				populate(value.Field(i))
			}
		}
	case reflect.Slice:
		value.Set(reflect.MakeSlice(value.Type(), 1, 1))
		populate(value.Index(0))
	case reflect.String:
		value.SetString("text")
	default:
	}
}

// FuzzFrames holds that any stream is read to its end or to a breach that is named,
// and that no request takes more memory than it is charged for.
func FuzzFrames(f *testing.F) {
	for key := range int16(kmsg.MaxKey + 1) {
		if request := kmsg.RequestForKey(key); request != nil && key != int16(kmsg.ControlledShutdown) {
			populate(reflect.ValueOf(request).Elem())
			var stream []byte
			for _, version := range []int16{0, request.MaxVersion()} {
				request.SetVersion(version)
				stream = append(stream, kmsg.NewRequestFormatter(kmsg.FormatterClientID("c")).AppendRequest(nil, request, 1)...)
			}
			f.Add(stream)
		}
	}
	f.Add([]byte("GET / HTTP/1.1\r\n\r\n"))
	f.Fuzz(func(t *testing.T, stream []byte) {
		var in pipe
		in.Buffer.Write(stream)
		frames := NewReader(&in)
		for {
			request, err := nextRequest(frames)
			if _, breach := errors.AsType[*ProtocolError](err); breach || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
				return
			} else if err != nil {
				t.Fatalf("an error of no known kind: %v", err)
			}
			if size := sizeOf(reflect.ValueOf(request.Body)); size > request.Bytes {
				t.Fatalf("a %T takes %d bytes, and is charged for %d", request.Body, size, request.Bytes)
			}
		}
	})
}

// sizeOf is the memory that a value points to, but for bytes, which stay in the frame.
func sizeOf(value reflect.Value) (size int64) {
	const mapBytes, entryBytes = 300, 64
	switch value.Kind() {
	case reflect.Pointer:
		if !value.IsNil() {
			size = int64(value.Type().Elem().Size()) + sizeOf(value.Elem())
		}
	case reflect.Struct:
		for i := range value.NumField() {
			size += sizeOf(value.Field(i))
		}
	case reflect.Slice:
		for i := 0; i < value.Len() && value.Type().Elem().Kind() != reflect.Uint8; i++ {
			size += int64(value.Type().Elem().Size()) + sizeOf(value.Index(i))
		}
	case reflect.Map:
		size = int64(min(value.Len(), 1)*mapBytes + value.Len()*entryBytes)
	case reflect.String:
		size = int64(value.Len())
	default:
	}
	return size
}

// nextRequest gives an empty request for a key or version that kmsg lacks.
func nextRequest(frames *Reader) (Request, error) {
	size, key, err := frames.Next(nil, Limits{RequestBytes: 1 << 20, RecordlessBytes: 1 << 20})
	if err == nil {
		err = frames.AwaitStart(nil, size)
	}
	if err != nil {
		return Request{}, err
	}
	frame := make([]byte, size)
	if err := frames.Fill(nil, frame); err != nil {
		return Request{}, err
	}
	header, rest := ParseHeader(frame)
	if known := key.Request(); known == nil || header.Version < 0 || header.Version > known.MaxVersion() {
		return Request{}, nil
	}
	return header.Decode(rest, ample, admitAll)
}

// forgetTags drops the tagged fields that kmsg did not know.
func forgetTags(value reflect.Value) {
	switch {
	case value.Type() == reflect.TypeFor[kmsg.Tags]():
		value.SetZero()
	case value.Kind() == reflect.Struct:
		for i := range value.NumField() {
			forgetTags(value.Field(i))
		}
	case value.Kind() == reflect.Slice && value.Type().Elem().Kind() == reflect.Struct:
		for i := range value.Len() {
			forgetTags(value.Index(i))
		}
	}
}

// store moves records into the file, and makes null ones empty, as Weir sends them.
func (s *stored) store(t *testing.T, records *[]byte) sys.Region {
	if len(*records) == 0 {
		*records = []byte{}
		return sys.Region{}
	}
	region := sys.Region{Source: s, Position: int64(len(s.content)), Length: int64(len(*records))}
	if _, err := s.file.WriteAt(*records, region.Position); err != nil {
		t.Fatal(err)
	}
	s.content, s.pins = append(s.content, *records...), s.pins+1
	return region
}

// FuzzFetchEncoders holds the two encoders that are written by hand to kmsg's, on
// every response that kmsg can decode.
func FuzzFetchEncoders(f *testing.F) {
	const firstFetch, firstWithEndpoints, firstShareFetch = 4, 16, 1
	random := rand.New(rand.NewPCG(3, 4))
	source := newStored(f, random, 40)
	for range 20 {
		fetch, share := randomFetchResponse(random, source), randomShareFetchResponse(random, source)
		f.Add(false, fetch.Version, fetch.AppendTo(nil))
		f.Add(true, share.Version, share.AppendTo(nil))
	}
	f.Fuzz(func(t *testing.T, shared bool, version int16, body []byte) {
		file, err := memfs.New().Create("records")
		if err != nil {
			t.Fatal(err)
		}
		source := &stored{file: file}
		var byHand, byKmsg kmsg.Response
		if shared {
			r := &ShareFetchResponse{ShareFetchResponse: kmsg.ShareFetchResponse{Version: version}}
			if version < firstShareFetch || version > r.MaxVersion() || r.ReadFrom(body) != nil {
				return
			}
			for _, topic := range r.Topics {
				for i := range topic.Partitions {
					r.Records = append(r.Records, source.store(t, &topic.Partitions[i].Records))
				}
			}
			byHand, byKmsg = r, &r.ShareFetchResponse
		} else {
			r := &FetchResponse{FetchResponse: kmsg.FetchResponse{Version: version}}
			if version < firstFetch || version > r.MaxVersion() || r.ReadFrom(body) != nil {
				return
			}
			for _, topic := range r.Topics {
				for i := range topic.Partitions {
					topic.Partitions[i].SnapshotID.Default() // only KRaft's own log has snapshots
					r.Records = append(r.Records, source.store(t, &topic.Partitions[i].RecordBatches))
				}
			}
			if version < firstWithEndpoints {
				r.Brokers = nil // kmsg takes a tagged field in any flexible version
			}
			byHand, byKmsg = r, &r.FetchResponse
		}
		forgetTags(reflect.ValueOf(byKmsg).Elem())
		if got, want := sent(t, byHand), sent(t, byKmsg); !bytes.Equal(got, want) || source.pins != 0 {
			t.Fatalf("%T v%d, with %d regions still pinned:\n got %x\nwant %x", byKmsg, version, source.pins, got, want)
		}
	})
}
