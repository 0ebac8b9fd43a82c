package httpapi

import (
	"cmp"
	"math"
	"net/http"

	"github.com/weirmq/weir/internal/console"
)

// TracePath is the path of a topic's traces. A legal name of a topic needs no escaping.
func TracePath(topic string) string { return "/api/v1/topics/" + topic + "/trace" }

func (node Node) trace(r *http.Request) (any, error) {
	p := readParams(r, "key", "limit", "cursor", "partition", "offset")
	topic := r.PathValue("topic")
	partition, offset := p.number("partition", 0, math.MaxInt32), p.offset("offset")
	if p.query.Has("key") && partition == nil && offset == nil {
		query := console.KeyQuery{
			Key: []byte(p.query.Get("key")), Cursor: p.query.Get("cursor"),
			Limit: int(*cmp.Or(p.number("limit", 1, console.MaxTraced), new(int64(console.DefaultTraced)))),
		}
		if len(query.Key) > console.MaxKeyBytes {
			p.refuse("key is longer than the limit of %d bytes; trace the record by its partition and offset", console.MaxKeyBytes)
		}
		return unlessRefused(p, func() (console.Trace, error) { return node.Console.TraceKey(r.Context(), topic, query) })
	}
	if partition == nil || offset == nil || len(p.query) > 2 {
		p.refuse("give either key, or partition and offset; limit and cursor go only with key")
	}
	return unlessRefused(p, func() (console.Trace, error) {
		return node.Console.TraceOffset(r.Context(), topic, int32(*partition), *offset)
	})
}
