package wire

import (
	"reflect"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// Estimate returns room for a response's frame in any version, and stops counting once
// that passes most. It gives 0 for those that are no larger than their request was charged
// for, and too frequent to be measured.
func Estimate(response kmsg.Response, most int) int {
	const headerBytes = 16
	if _, spliced := response.(Spliced); spliced || response.Key() == int16(kmsg.Produce) {
		return 0
	}
	return headerBytes + estimate(reflect.ValueOf(response), most)
}

func estimate(value reflect.Value, most int) (size int) {
	const lengthBytes = 4
	switch value.Kind() {
	case reflect.Pointer:
		if value.IsNil() {
			return 2 // a null string or structure
		}
		return 1 + estimate(value.Elem(), most)
	case reflect.String:
		return lengthBytes + value.Len()
	case reflect.Map: // of tagged fields that kmsg does not know, which Weir never sends
		return 1
	case reflect.Struct:
		for i := range value.NumField() {
			size += estimate(value.Field(i), most-size)
		}
		return size
	case reflect.Slice:
		if element := value.Type().Elem(); element.Kind() <= reflect.Float64 {
			return lengthBytes + value.Len()*int(element.Size())
		}
		for i := 0; i < value.Len() && size <= most; i++ {
			size += estimate(value.Index(i), most-size)
		}
		return lengthBytes + size
	default:
		return int(value.Type().Size())
	}
}
