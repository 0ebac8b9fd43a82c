package consume

import (
	"encoding/binary"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/weirmq/weir/internal/cli/client"
	"github.com/weirmq/weir/internal/cli/output"
	"github.com/weirmq/weir/internal/cli/props"
)

// deserializer reads a value of a fixed size. The zero deserializer takes the bytes as they are.
type deserializer struct {
	sizeBytes int
	text      func([]byte) string
}

var deserializers = map[string]deserializer{
	"StringDeserializer":    {},
	"ByteArrayDeserializer": {},
	"UUIDDeserializer":      {},
	"ShortDeserializer":     {2, func(data []byte) string { return strconv.Itoa(int(int16(binary.BigEndian.Uint16(data)))) }},
	"IntegerDeserializer":   {4, func(data []byte) string { return strconv.Itoa(int(int32(binary.BigEndian.Uint32(data)))) }},
	"LongDeserializer":      {8, func(data []byte) string { return strconv.FormatInt(int64(binary.BigEndian.Uint64(data)), 10) }},
	"FloatDeserializer": {4, func(data []byte) string {
		return javaFloat(float64(math.Float32frombits(binary.BigEndian.Uint32(data))), 32)
	}},
	"DoubleDeserializer": {8, func(data []byte) string { return javaFloat(math.Float64frombits(binary.BigEndian.Uint64(data)), 64) }},
}

// javaFloat writes a number as Java does: 3.0, 0.25, 1.0E7.
func javaFloat(number float64, bits int) string {
	withPoint := func(digits string) string {
		if strings.Contains(digits, ".") {
			return digits
		}
		return digits + ".0"
	}
	switch size := math.Abs(number); {
	case math.IsNaN(number) || math.IsInf(number, 0):
		return strings.NewReplacer("+", "", "Inf", "Infinity").Replace(fmt.Sprint(number))
	case size == 0 || size >= 1e-3 && size < 1e7:
		return withPoint(strconv.FormatFloat(number, 'f', -1, bits))
	}
	digits, power, _ := strings.Cut(strconv.FormatFloat(number, 'e', -1, bits), "e")
	exponent, _ := strconv.Atoi(power)
	return withPoint(digits) + "E" + strconv.Itoa(exponent)
}

// field prints the key, the value or the header values of records.
type field struct {
	deserializer
	class, nullLiteral string
	forTerminal        bool
}

func newField(properties *props.Set, name string, forTerminal bool) field {
	key := name + ".deserializer"
	class := client.ClassName(properties.Text(key, "StringDeserializer"))
	chosen, known := deserializers[class]
	if !known {
		properties.Fail(key, "names %q, but weir cannot load Java classes; use one of %s",
			class, strings.Join(slices.Sorted(maps.Keys(deserializers)), ", "))
	}
	return field{chosen, class, properties.Text("null.literal", "null"), forTerminal}
}

func (f field) append(buffer, data []byte) ([]byte, error) {
	switch {
	case data == nil:
		return append(buffer, f.nullLiteral...), nil
	case f.text == nil:
		return f.appendRaw(buffer, data), nil
	case len(data) != f.sizeBytes:
		return nil, fmt.Errorf("%s takes %d bytes, and there are %d", f.class, f.sizeBytes, len(data))
	default:
		return append(buffer, f.text(data)...), nil
	}
}

func (f field) appendRaw(buffer, data []byte) []byte {
	if f.forTerminal {
		return output.AppendText(buffer, data)
	}
	return append(buffer, data...)
}
