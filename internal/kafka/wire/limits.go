package wire

import (
	"reflect"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Limits bounds one request. Its size alone is no bound, as tiny elements grow when they are decoded.
type Limits struct {
	RequestBytes int
	// RecordlessBytes bounds every request but Produce, as their elements can be counted only after decoding.
	RecordlessBytes int
	// Elements bounds the array elements and tagged fields.
	Elements int
}

const (
	// MaxElements and MaxRecordlessBytes are the limits of a node that has ample memory.
	MaxElements        = 1 << 18
	MaxRecordlessBytes = 8 << 20
	// ElementBytes allows for one decoded element, and for a handler's work on it.
	ElementBytes = 512
	// worstGrowth is that of a list of empty names with a tagged field each, with room for an allocator that packs less tightly.
	worstGrowth = 110
)

// measureProduce walks the body of a Produce without allocating.
func measureProduce(request kmsg.Request, body []byte) (elements, textBytes int, err error) {
	const acksAndTimeoutBytes, topicIDBytes, firstWithTransactions, firstWithTopicIDs = 6, 16, 3, 13
	w := walker{in: kbin.Reader{Src: body}, flexible: request.IsFlexible()}
	if request.GetVersion() >= firstWithTransactions {
		w.skipText()
	}
	w.in.Span(acksAndTimeoutBytes)
	for topics := w.array(); topics > 0 && w.in.Ok(); topics-- {
		if request.GetVersion() >= firstWithTopicIDs {
			w.in.Span(topicIDBytes)
		} else {
			w.skipText()
		}
		for partitions := w.array(); partitions > 0 && w.in.Ok(); partitions-- {
			w.in.Int32()
			w.in.Span(w.length()) // the records
			w.skipTags()
		}
		w.skipTags()
	}
	w.skipTags()
	return w.elements, w.textBytes, w.in.Complete()
}

type walker struct {
	in        kbin.Reader
	flexible  bool
	elements  int
	textBytes int
}

// length is that of an array or of bytes, and 0 for a null.
func (w *walker) length() int {
	if w.flexible {
		return int(max(w.in.Uvarint(), 1) - 1)
	}
	return int(max(w.in.Int32(), 0))
}

func (w *walker) array() int {
	length := w.length()
	w.elements += length
	return length
}

func (w *walker) skipText() {
	if w.flexible {
		w.textBytes += len(w.in.Span(w.length()))
	} else {
		w.textBytes += len(w.in.Span(int(max(w.in.Int16(), 0))))
	}
}

func (w *walker) skipTags() {
	if !w.flexible {
		return
	}
	for tags := w.in.Uvarint(); tags > 0 && w.in.Ok(); tags-- {
		w.elements++
		w.in.Uvarint()
		w.in.Span(int(w.in.Uvarint()))
	}
}

// countElements counts within a decoded value.
func countElements(value reflect.Value) (count int) {
	switch kind := value.Kind(); {
	case kind == reflect.Pointer:
		return countElements(value.Elem())
	case kind == reflect.Map: // of tagged fields
		return value.Len()
	case kind == reflect.Struct:
		for i := range value.NumField() {
			count += countElements(value.Field(i))
		}
	case kind == reflect.Slice && value.Type().Elem().Kind() == reflect.Int8: // a share consumer's verdicts, which do not grow
	case kind == reflect.Slice && value.Type().Elem().Kind() != reflect.Uint8:
		for i := 0; i < value.Len() && count <= MaxElements; i++ {
			count += 1 + countElements(value.Index(i))
		}
	}
	return count
}
