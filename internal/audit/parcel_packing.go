package audit

import (
	"errors"

	"github.com/twmb/franz-go/pkg/kbin"

	"github.com/weirmq/weir/internal/base/batch"
	"github.com/weirmq/weir/internal/base/event"
)

// Packed returns the parcel with its leading run of usual commits in Advances. Working groups cause
// nearly nothing else, and reading those as JSON would be a third of the audit's cost in a cluster.
func (p Parcel) Packed() Parcel {
	for len(p.Items) > 0 && p.Items[0].Committed != nil && isAdvance(p.Items[0].Committed) {
		p.Advances = appendAdvance(p.Advances, p.Items[0].Committed)
		p.Items = p.Items[1:]
	}
	return p
}

// Unpacked undoes Packed.
func (p Parcel) Unpacked() (Parcel, error) {
	in := &kbin.Reader{Src: p.Advances}
	var items []item
	for in.Ok() && len(in.Src) > 0 {
		items = append(items, item{Committed: readAdvance(in)})
	}
	if !in.Ok() {
		return Parcel{}, errors.New("the audit's commits are malformed")
	}
	p.Items = append(items, p.Items...)
	p.Advances = nil
	return p, nil
}

func appendAdvance(out []byte, e *event.Committed) []byte {
	for _, text := range [...]string{e.ID, e.Host, e.Group, e.MemberID, e.InstanceID, e.Topic} {
		out = kbin.AppendCompactString(out, text)
	}
	for _, number := range [...]int64{int64(e.Connection), int64(e.Index), int64(e.Generation), e.Offset, e.Previous} {
		out = kbin.AppendVarlong(out, number)
	}
	return out
}

func readAdvance(in *kbin.Reader) *event.Committed {
	e := &event.Committed{ProducerID: batch.NoProducerID}
	for _, text := range [...]*string{&e.ID, &e.Host, &e.Group, &e.MemberID, &e.InstanceID, &e.Topic} {
		*text = in.CompactString()
	}
	e.Connection = uint64(in.Varlong())
	e.Index = int32(in.Varlong())
	e.Generation = int32(in.Varlong())
	e.Offset = in.Varlong()
	e.Previous = in.Varlong()
	return e
}
