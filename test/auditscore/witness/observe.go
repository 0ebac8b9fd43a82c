package witness

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// Record is a place in the topic.
type Record struct {
	Partition int32
	Offset    int64
}

func (r Record) String() string { return fmt.Sprintf("%d:%d", r.Partition, r.Offset) }

// Commit is an offset that the broker accepted.
type Commit struct {
	Record
	At time.Time
}

type observations struct {
	served         map[Record]int
	commits        []Commit
	askedForCommit bool
	listedEnd      map[int32]bool // the client learned the partition's end, after it had asked for a commit
	readsFromEnd   map[int32]bool // and then it fetched
}

func newObservations() observations {
	return observations{served: map[Record]int{}, listedEnd: map[int32]bool{}, readsFromEnd: map[int32]bool{}}
}

// Served returns how often each record was in a response, at or above the offset that was asked for.
func (r *Relay) Served() map[Record]int {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return maps.Clone(r.seen.served)
}

// Commits returns the commits that the broker accepted.
func (r *Relay) Commits() []Commit {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return slices.Clone(r.seen.commits)
}

// PartitionsReadFromEnd counts the partitions for which the client asked for its commit, then for
// the end, and then fetched. For a client that starts at the end, those have their position.
func (r *Relay) PartitionsReadFromEnd() int {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return len(r.seen.readsFromEnd)
}

// observe notes an exchange, and returns a line for the log if it served records.
func (c *connection) observe(request kmsg.Request, response kmsg.Response) string {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	switch request := request.(type) {
	case *kmsg.OffsetFetchRequest:
		c.seen.askedForCommit = true
	case *kmsg.ListOffsetsRequest:
		c.observeListOffsets(request)
	case *kmsg.OffsetCommitRequest:
		c.observeCommit(request, response.(*kmsg.OffsetCommitResponse))
	case *kmsg.FetchRequest:
		return c.observeFetch(request, response.(*kmsg.FetchResponse))
	}
	return ""
}

func (c *connection) observeListOffsets(request *kmsg.ListOffsetsRequest) {
	const latest = -1
	for _, topic := range request.Topics {
		for _, partition := range topic.Partitions {
			if c.seen.askedForCommit && partition.Timestamp == latest {
				c.seen.listedEnd[partition.Partition] = true
			}
		}
	}
}

func (c *connection) observeCommit(request *kmsg.OffsetCommitRequest, response *kmsg.OffsetCommitResponse) {
	accepted := map[int32]bool{}
	for _, topic := range response.Topics {
		for _, partition := range topic.Partitions {
			accepted[partition.Partition] = partition.ErrorCode == 0
		}
	}
	for _, topic := range request.Topics {
		for _, partition := range topic.Partitions {
			if accepted[partition.Partition] {
				c.seen.commits = append(c.seen.commits, Commit{Record{partition.Partition, partition.Offset}, time.Now()})
			}
		}
	}
}

func (c *connection) observeFetch(request *kmsg.FetchRequest, response *kmsg.FetchResponse) string {
	for _, topic := range request.Topics {
		for _, partition := range topic.Partitions {
			c.fetchOffsets[partition.Partition] = partition.FetchOffset
		}
	}
	for partition := range c.fetchOffsets {
		if c.seen.listedEnd[partition] {
			c.seen.readsFromEnd[partition] = true
		}
	}
	var runs []string
	for _, topic := range response.Topics {
		for _, partition := range topic.Partitions {
			offsets := offsetsIn(partition.RecordBatches, c.fetchOffsets[partition.Partition])
			for _, offset := range offsets {
				c.seen.served[Record{partition.Partition, offset}]++
			}
			if len(offsets) > 0 {
				runs = append(runs, fmt.Sprintf("%d:%d-%d", partition.Partition, offsets[0], offsets[len(offsets)-1]))
			}
		}
	}
	if runs == nil {
		return ""
	}
	return "< served " + strings.Join(runs, " ")
}

// offsetsIn returns the offsets of the whole batches in data, from a first offset on.
func offsetsIn(data []byte, first int64) []int64 {
	const bytesBeforeLength = 12 // the base offset and the length itself
	var offsets []int64
	for {
		var batch kmsg.RecordBatch
		if batch.ReadFrom(data) != nil {
			return offsets
		}
		for offset := max(first, batch.FirstOffset); offset <= batch.FirstOffset+int64(batch.LastOffsetDelta); offset++ {
			offsets = append(offsets, offset)
		}
		data = data[bytesBeforeLength+batch.Length:]
	}
}
