package verify

import (
	"strconv"
	"strings"
	"sync"

	"github.com/weirmq/weir/internal/base/batch"
	"github.com/weirmq/weir/internal/kafka/partitioner"
	"github.com/weirmq/weir/internal/verify/effects"
)

// Record is one record of the input. A nil Key or Value is Kafka's null.
type Record struct {
	// ID is what the record's effects hold. It is not empty.
	ID         string
	Key, Value []byte
	Headers    []batch.Header
}

// Bytes is the size of its key, value and headers.
func (r Record) Bytes() int {
	size := len(r.Key) + len(r.Value)
	for _, header := range r.Headers {
		size += len(header.Key) + len(header.Value)
	}
	return size
}

func fromTemplates(keyTemplate, valueTemplate string, number int64) Record {
	digits := strconv.FormatInt(number, 10)
	key := strings.ReplaceAll(keyTemplate, "{n}", digits)
	value := strings.NewReplacer("{n}", digits, "{key}", key).Replace(valueTemplate)
	return Record{ID: key, Key: []byte(key), Value: []byte(value)}
}

// input gives the runs their records, and no number to two of them.
type input struct {
	fixed      []Record // nil with templates
	key, value string

	mu   sync.Mutex
	next int64
}

func newInput(options Options) *input {
	return &input{fixed: options.Input, key: options.Key, value: options.Value, next: options.First}
}

// take returns the next records whose ids have no effect yet, and the first one's number. Effects
// left by an earlier verification would otherwise hide a loss, or pass for duplicates.
func (in *input) take(count int, existing []effects.Sequence) (records []Record, first int64, err error) {
	if in.fixed != nil {
		return in.fixed, 0, checkFresh(in.fixed, existing)
	}
	in.mu.Lock()
	defer in.mu.Unlock()
	for stride := int64(count); stride <= maxFirst; stride *= 2 {
		records = make([]Record, count)
		for i := range records {
			records[i] = fromTemplates(in.key, in.value, in.next+int64(i))
		}
		err = checkFresh(records, existing)
		if err == nil {
			first = in.next
			in.next += int64(count)
			return records, first, nil
		}
		in.next += stride
	}
	return nil, 0, err
}

// entry is a record of one run, and its place in the input topic.
type entry struct {
	Record
	partition int32
	// offset is known once the entry is written.
	offset int64
}

// entryList is entries in the order in which they are written.
type entryList []*entry

// spread gives each record the partition that Kafka's default partitioner would.
func spread(records []Record, partitions int) entryList {
	list := make(entryList, len(records))
	for i, record := range records {
		list[i] = &entry{Record: record, partition: int32(i % partitions)}
		if record.Key != nil {
			list[i].partition = partitioner.ForKey(record.Key, partitions)
		}
	}
	return list
}

// splitTail sets aside the last entry of each partition, as long as half are left. The tail is
// written after the disturbance: once it has its effects, whatever was served again before it
// has been dealt with too.
func (list entryList) splitTail() (body, tail entryList) {
	last := map[int32]*entry{}
	for _, e := range list {
		last[e.partition] = e
	}
	for _, e := range list {
		if last[e.partition] == e && len(tail) < len(list)/2 {
			tail = append(tail, e)
		} else {
			body = append(body, e)
		}
	}
	return body, tail
}

// coversPartitionsOf reports whether it has an entry in each partition in which the other has one.
func (list entryList) coversPartitionsOf(other entryList) bool {
	covered := map[int32]bool{}
	for _, e := range list {
		covered[e.partition] = true
	}
	return len(other.where(func(e *entry) bool { return !covered[e.partition] })) == 0
}

func (list entryList) ids() []string {
	ids := make([]string, len(list))
	for i, e := range list {
		ids[i] = e.ID
	}
	return ids
}

// where returns the entries that pass a test.
func (list entryList) where(test func(*entry) bool) entryList {
	var chosen entryList
	for _, e := range list {
		if test(e) {
			chosen = append(chosen, e)
		}
	}
	return chosen
}

// batches groups the entries by partition, in order, within the size that a topic takes by default.
func (list entryList) batches() []entryList {
	const overheadBytes = 32
	var batches []entryList
	filling := map[int32]int{} // the index of each partition's last batch
	room := map[int32]int{}
	for _, e := range list {
		size := e.Bytes() + overheadBytes
		if size > room[e.partition] {
			filling[e.partition] = len(batches)
			room[e.partition] = MaxRecordBytes
			batches = append(batches, nil)
		}
		index := filling[e.partition]
		batches[index] = append(batches[index], e)
		room[e.partition] -= size
	}
	return batches
}
