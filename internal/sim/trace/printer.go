package trace

import (
	"bytes"
	"fmt"
	"reflect"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/batch"
)

// maxLines bounds one printed request or response.
const maxLines = 80

type message interface {
	AppendTo([]byte) []byte
	GetVersion() int16
}

// printer writes protocol messages as indented text, without the fields that are
// empty or that their version does not have.
type printer struct {
	topics map[[16]byte]string
	onWire map[wireField]bool

	message message
	lines   []string
}

type wireField struct {
	owner   reflect.Type
	index   int
	version int16
}

func newPrinter() *printer {
	return &printer{topics: map[[16]byte]string{}, onWire: map[wireField]bool{}}
}

func (p *printer) learnTopics(response kmsg.Response) {
	if metadata, ok := response.(*kmsg.MetadataResponse); ok {
		for _, t := range metadata.Topics {
			if t.Topic != nil && t.TopicID != [16]byte{} {
				p.topics[t.TopicID] = *t.Topic
			}
		}
	}
}

func (p *printer) print(m message) string {
	if m == nil {
		return ""
	}
	p.message, p.lines = m, nil
	p.fields(reflect.ValueOf(m).Elem(), "", "")
	if len(p.lines) > maxLines {
		p.lines = append(p.lines[:maxLines], "... and more")
	}
	return strings.Join(p.lines, "\n")
}

// hasError reports whether a response has an error code anywhere.
func hasError(v reflect.Value) bool {
	switch {
	case v.Kind() == reflect.Struct:
		for i := range v.NumField() {
			if strings.HasSuffix(v.Type().Field(i).Name, "ErrorCode") && v.Field(i).Int() != 0 || hasError(v.Field(i)) {
				return true
			}
		}
	case v.Kind() == reflect.Slice && v.Type().Elem().Kind() == reflect.Struct:
		for i := range v.Len() {
			if hasError(v.Index(i)) {
				return true
			}
		}
	}
	return false
}

// fields starts its first line with first, and the others with indent.
func (p *printer) fields(v reflect.Value, first, indent string) {
	for i := 0; i < v.NumField() && len(p.lines) <= maxLines; i++ {
		name := v.Type().Field(i).Name
		field := reflect.Indirect(v.Field(i))
		before := len(p.lines)
		if name == "Version" || name == "UnknownTags" || !field.IsValid() || !p.sent(v, i) {
			continue
		}
		p.lines = append(p.lines, first+name+":")
		if text := p.value(name, field, indent+"  "); text != "" {
			p.lines[before] += " " + text
		} else if len(p.lines) == before+1 {
			p.lines = p.lines[:before]
			continue
		}
		first = indent
	}
}

// value returns a plain value's text, and adds the lines of any other.
func (p *printer) value(name string, v reflect.Value, indent string) string {
	switch value := v.Interface().(type) {
	case [16]byte:
		if topic := p.topics[value]; topic != "" {
			return fmt.Sprintf("%x… (%s)", value[:4], topic)
		}
		return fmt.Sprintf("%x", value)
	case []byte:
		if name == "Records" || name == "RecordBatches" {
			p.batches(value, indent)
		} else if len(value) > 0 {
			return Count(len(value), "byte")
		}
		return ""
	case int16:
		if strings.HasSuffix(name, "ErrorCode") && value != 0 {
			return fmt.Sprintf("%d (%s)", value, kerr.TypedErrorForCode(value).Message)
		}
	}
	switch {
	case v.Kind() == reflect.Struct:
		p.fields(v, indent, indent)
	case v.Kind() == reflect.Slice && v.Type().Elem().Kind() == reflect.Struct:
		for i := range v.Len() {
			p.fields(v.Index(i), indent+"- ", indent+"  ")
		}
	case v.Kind() != reflect.Slice || v.Len() > 0:
		return fmt.Sprintf("%.200s", fmt.Sprint(v.Interface()))
	}
	return ""
}

// sent finds out whether a version has a number or a flag, by changing it and looking at the bytes.
func (p *printer) sent(owner reflect.Value, index int) bool {
	field, key := owner.Field(index), wireField{owner.Type(), index, p.message.GetVersion()}
	if field.Kind() == reflect.Array {
		return !field.IsZero()
	} else if !field.CanInt() && field.Kind() != reflect.Bool {
		return true
	}
	flip := func() []byte {
		if field.CanInt() {
			field.SetInt(field.Int() ^ 1)
		} else {
			field.SetBool(!field.Bool())
		}
		return p.message.AppendTo(nil)
	}
	if _, known := p.onWire[key]; !known {
		changed := flip()
		original := flip()
		// A tagged field at its default is left out, so changing it changes the length.
		p.onWire[key] = len(changed) <= len(original) && !bytes.Equal(changed, original)
	}
	return p.onWire[key]
}

func (p *printer) batches(data []byte, indent string) {
	for b, rest, err := batch.Split(data); err == nil && len(p.lines) <= maxLines; b, rest, err = batch.Split(rest) {
		head := "- a batch"
		if b.Control() {
			head = "- a marker"
		} else if b.Transactional() {
			head = "- a transactional batch"
		}
		if b.HasProducer() {
			head += fmt.Sprintf(" of producer %d, epoch %d, sequence %d", b.ProducerID(), b.ProducerEpoch(), b.BaseSequence())
		}
		p.lines = append(p.lines, indent+head)
		if b.Control() {
			continue
		}
		_ = b.Each(func(r *batch.Record) bool { // what cannot be read is not shown
			p.lines = append(p.lines, fmt.Sprintf("%s  %d: %.80s", indent, r.Offset, show(r.Key, r.Value)))
			return len(p.lines) <= maxLines
		})
	}
}
