package trace

import (
	"cmp"
	"reflect"
	"slices"
	"sort"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/batch"
	"github.com/weirmq/weir/internal/sim/client"
	"github.com/weirmq/weir/internal/sim/diary"
)

const (
	// maxLinkedEvents is how many of a trace's first events get their request.
	maxLinkedEvents = 1000
	// maxCandidates is how many of an actor's requests are looked at for one event.
	maxCandidates = 200
)

// Exchange is a request and its response, as indented text.
type Exchange struct {
	API      string `json:"api"`
	Version  int16  `json:"version"`
	AtMillis int64  `json:"at_ms"`
	Request  string `json:"request"`
	// Response is empty if the client got none.
	Response string `json:"response,omitempty"`
}

// moment is where an event stands to its request.
type moment int

const (
	beforeRequest moment = iota
	inFlight
	afterResponse
	afterFailure
)

// origin says which request lies behind a kind of event.
func origin(e *Event) (moment, []kmsg.Key) {
	heartbeats := []kmsg.Key{kmsg.ConsumerGroupHeartbeat, kmsg.ShareGroupHeartbeat}
	shares := []kmsg.Key{kmsg.ShareFetch, kmsg.ShareAcknowledge}
	switch kind := e.Kind + " " + e.Cause; {
	case e.Kind == "send":
		return beforeRequest, []kmsg.Key{kmsg.Produce}
	case e.Kind == "join":
		return beforeRequest, append(heartbeats, kmsg.JoinGroup)
	case e.Kind == "fault":
		return inFlight, []kmsg.Key{e.api}
	case e.Kind == "acknowledge":
		return inFlight, shares
	case kind == "commit "+string(client.ByTransaction):
		return inFlight, []kmsg.Key{kmsg.EndTxn}
	case e.Kind == "write" && len(e.Offsets) == 0:
		return inFlight, []kmsg.Key{kmsg.Produce}
	case e.Kind == "send-failed":
		return afterFailure, []kmsg.Key{kmsg.Produce}
	case e.Kind == "acknowledge-failed":
		return afterFailure, shares
	case e.Kind == "commit-failed":
		return afterFailure, []kmsg.Key{kmsg.OffsetCommit, kmsg.TxnOffsetCommit}
	case e.Kind == "transaction" && e.Error != "":
		return afterFailure, []kmsg.Key{kmsg.EndTxn, kmsg.InitProducerID}
	}
	return afterResponse, slices.Concat(map[string][]kmsg.Key{
		"write": {kmsg.Produce}, "poll": {kmsg.Fetch, kmsg.ShareFetch}, "commit": {kmsg.OffsetCommit},
		"commit-pending": {kmsg.TxnOffsetCommit}, "assigned": append(heartbeats, kmsg.SyncGroup),
	}[e.Kind], map[string][]kmsg.Key{
		"position committed": {kmsg.OffsetFetch}, "position no-commit": {kmsg.ListOffsets}, "position out-of-range": {kmsg.ListOffsets},
		"transaction init": {kmsg.InitProducerID}, "transaction commit": {kmsg.EndTxn}, "transaction abort": {kmsg.EndTxn},
	}[e.Kind+" "+e.Cause])
}

// call is an exchange at its place in the diary.
type call struct {
	*diary.Exchange
	entry    int
	atMillis int64
	request  kmsg.Request // nil until it is decoded
	response kmsg.Response
	index    *int // in the trace
}

// decode reads bytes that the client has written or read before, so it cannot fail.
func (c *call) decode() *call {
	if c.request == nil {
		c.request = kmsg.RequestForKey(c.Key)
		c.request.SetVersion(c.Version)
		_ = c.request.ReadFrom(c.Request)
		if c.Response != nil {
			c.response = c.request.ResponseKind()
			_ = c.response.ReadFrom(c.Response)
		}
	}
	return c
}

type linker struct {
	calls   map[string][]*call // by actor
	printer *printer
}

// linkExchanges points each event in words at the request behind it, and returns those requests.
func linkExchanges(events []Event, entries []diary.Entry) (exchanges []Exchange) {
	l := linker{calls: map[string][]*call{}, printer: newPrinter()}
	for i, entry := range entries {
		if e, ok := entry.Event.(*diary.Exchange); ok {
			c := &call{Exchange: e, entry: i, atMillis: entry.At.Milliseconds()}
			l.calls[e.Actor] = append(l.calls[e.Actor], c)
			if kmsg.Key(e.Key) == kmsg.Metadata {
				l.printer.learnTopics(c.decode().response)
			}
		}
	}
	for i, linked := 0, 0; i < len(events) && linked < maxLinkedEvents && len(l.calls) > 0; i++ {
		c := l.find(&events[i])
		if c == nil {
			continue
		} else if c.index == nil {
			c.index = new(len(exchanges))
			exchanges = append(exchanges, Exchange{kmsg.NameForKey(c.Key), c.Version, c.atMillis, l.printer.print(c.request), l.printer.print(c.response)})
		}
		events[i].Exchange, linked = c.index, linked+1
	}
	return exchanges
}

func (l *linker) find(e *Event) *call {
	if e.Text == "" {
		return nil
	}
	when, keys := origin(e)
	calls := l.calls[e.Actor]
	sent := sort.Search(len(calls), func(i int) bool { return calls[i].entry > e.entry })
	candidates := calls[sent:min(sent+maxCandidates, len(calls))]
	if when != beforeRequest {
		candidates = slices.Clone(calls[max(sent-maxCandidates, 0):sent])
		slices.Reverse(candidates)
	}
	for _, c := range candidates {
		answered := c.Response != nil && c.EntriesAtResponse <= e.entry
		if !slices.Contains(keys, kmsg.Key(c.Key)) || when == inFlight && answered || when == afterResponse && !answered {
			continue
		} else if !l.concerns(c.decode(), e) {
			continue
		} else if when == afterFailure && c.response != nil && !hasError(reflect.ValueOf(c.response).Elem()) {
			return nil // the client failed it by itself
		}
		return c
	}
	return nil
}

// concerns tells apart the requests of one API that an actor has open together.
func (l *linker) concerns(c *call, e *Event) bool {
	is := func(topic string, id [16]byte, partition int32) bool {
		return cmp.Or(topic, l.printer.topics[id]) == e.Topic && partition == *e.Partition
	}
	produce, isProduce := c.request.(*kmsg.ProduceRequest)
	if e.Partition == nil || !isProduce && e.Kind != "poll" {
		return true
	}
	switch r := c.response.(type) {
	case *kmsg.FetchResponse:
		return slices.ContainsFunc(r.Topics, func(t kmsg.FetchResponseTopic) bool {
			return slices.ContainsFunc(t.Partitions, func(p kmsg.FetchResponseTopicPartition) bool {
				return is(t.Topic, t.TopicID, p.Partition) && holds(p.RecordBatches, e.Offsets[0])
			})
		})
	case *kmsg.ShareFetchResponse:
		return slices.ContainsFunc(r.Topics, func(t kmsg.ShareFetchResponseTopic) bool {
			return slices.ContainsFunc(t.Partitions, func(p kmsg.ShareFetchResponseTopicPartition) bool {
				return is("", t.TopicID, p.Partition) && holds(p.Records, e.Offsets[0])
			})
		})
	case *kmsg.ProduceResponse:
		if len(e.Offsets) > 0 {
			return slices.ContainsFunc(r.Topics, func(t kmsg.ProduceResponseTopic) bool {
				return slices.ContainsFunc(t.Partitions, func(p kmsg.ProduceResponseTopicPartition) bool {
					return is(t.Topic, t.TopicID, p.Partition) && p.BaseOffset == e.Offsets[0]
				})
			})
		}
	}
	return isProduce && slices.ContainsFunc(produce.Topics, func(t kmsg.ProduceRequestTopic) bool {
		return slices.ContainsFunc(t.Partitions, func(p kmsg.ProduceRequestTopicPartition) bool {
			return is(t.Topic, t.TopicID, p.Partition) && (e.firstSend == "" || firstSend(p.Records) == e.firstSend)
		})
	})
}

func holds(batches []byte, offset int64) bool {
	for b, rest, err := batch.Split(batches); err == nil; b, rest, err = batch.Split(rest) {
		if b.BaseOffset() <= offset && offset <= b.LastOffset() {
			return true
		}
	}
	return false
}

// firstSend is the SendHeader of a batch's first record.
func firstSend(records []byte) (id string) {
	if b, _, err := batch.Split(records); err == nil {
		_ = b.Each(func(r *batch.Record) bool { // a batch that cannot be read is nobody's
			id = sendHeader(r.Headers.List())
			return false
		})
	}
	return id
}

func sendHeader(headers []batch.Header) string {
	if at := slices.IndexFunc(headers, func(h batch.Header) bool { return h.Key == diary.SendHeader }); at >= 0 {
		return string(headers[at].Value)
	}
	return ""
}
