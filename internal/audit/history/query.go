package history

import (
	"errors"
	iofs "io/fs"
	"slices"
	"sort"
	"time"

	"github.com/weirmq/weir/internal/base/sched"
)

const (
	// MaxStepsPerGroup bounds the steps of one group for one record. The first and the last half of them are kept.
	MaxStepsPerGroup = 100
	// maxAnswerBytes bounds an answer, in which a step is taken to cost what its series does.
	maxAnswerBytes = 16 << 20
	// maxGaps bounds an answer's gaps. The oldest are joined into one.
	maxGaps = 20
)

// Position names a record of a topic.
type Position struct {
	Partition int32 `json:"Partition"`
	Offset    int64 `json:"Offset"`
}

// Transaction asks for the first decision that a producer's coordinator took on a partition, from some time on.
type Transaction struct {
	Partition  int32 `json:"Partition"`
	ProducerID int64 `json:"ProducerID"`
	// Epoch is -1, and Outcome empty, if any will do.
	Epoch     int16     `json:"Epoch"`
	Outcome   Kind      `json:"Outcome"`
	NotBefore time.Time `json:"NotBefore"`
}

// Query asks about some records and transactions of one topic.
type Query struct {
	TopicID      [16]byte      `json:"TopicID"`
	Records      []Position    `json:"Records"`
	Transactions []Transaction `json:"Transactions"`
}

// Answer is what one node knows.
type Answer struct {
	// Node is for whoever gathers the answers to fill in.
	Node int32 `json:"Node"`
	// Records and Decisions are in the query's order. A decision that is not known is nil.
	Records   []Record `json:"Records"`
	Decisions []*Step  `json:"Decisions"`
	// Since is how far back the history goes.
	Since time.Time `json:"Since"`
	Gaps  []Gap     `json:"Gaps"`
	// Truncated says that steps were left out to keep the answer within its limit.
	Truncated bool `json:"Truncated"`
}

// Record is the steps that reached one record.
type Record struct {
	// Steps has the record's writes, and what removed it or may have. All passes of compaction are one step.
	Steps  []Step  `json:"Steps"`
	Groups []Group `json:"Groups"`
}

// Group is one group's steps, in no particular order.
type Group struct {
	// Name need not be UTF-8. It is empty for the readers whose group is not known.
	Name  []byte `json:"Name"`
	Steps []Step `json:"Steps"`
}

// Query covers every event that was observed before the call.
func (h *History) Query(t *sched.Task, query Query) (Answer, error) {
	segments, unstoredGaps, err := h.snapshot(t)
	if err != nil {
		return Answer{}, err
	}
	c := newCollector(query)
	for _, segment := range segments {
		if err := t.Err(); err != nil {
			return Answer{}, err
		}
		data, err := h.env.Store.Read(segment.Number)
		switch {
		case errors.Is(err, iofs.ErrNotExist) && (c.Since.IsZero() || segment.Bytes == 0):
			// It has just made room for a newer one, or it has yet to be written.
		case err != nil || len(data) == 0 || int64(len(data)) < segment.Bytes:
			c.lostTrack = true
		case c.readSegment(data[:segment.Bytes]) != nil:
			c.lostTrack = true
		}
	}
	c.reach(t.Now().UTC())
	for _, gap := range unstoredGaps {
		c.addGap(gap)
	}
	return c.Answer, nil
}

// collector folds runs into an answer.
type collector struct {
	Answer
	query Query
	// records and transactions hold indexes into the query, by partition. The former are sorted by offset.
	records, transactions map[int32][]int
	// groups gives the index of a group among a record's.
	groups    map[recordGroup]int
	costBytes int64
	// reached is the time of the last block that was read, and lostTrack says that some after it could not be.
	reached   time.Time
	lostTrack bool
}

type recordGroup struct {
	record int
	group  string
}

func newCollector(query Query) *collector {
	c := &collector{
		Answer: Answer{Records: make([]Record, len(query.Records)), Decisions: make([]*Step, len(query.Transactions))},
		query:  query, records: map[int32][]int{}, transactions: map[int32][]int{}, groups: map[recordGroup]int{},
	}
	for i, position := range query.Records {
		own := c.records[position.Partition]
		c.records[position.Partition] = slices.Insert(own, c.firstFrom(own, position.Offset), i)
	}
	for i, transaction := range query.Transactions {
		c.transactions[transaction.Partition] = append(c.transactions[transaction.Partition], i)
	}
	return c
}

// firstFrom finds the first of a partition's records that lies at or above an offset.
func (c *collector) firstFrom(records []int, offset int64) int {
	return sort.Search(len(records), func(i int) bool { return c.query.Records[records[i]].Offset >= offset })
}

func (c *collector) wantsPartition(topicID [16]byte, partition int32) bool {
	return topicID == c.query.TopicID && len(c.records[partition])+len(c.transactions[partition]) > 0
}

func (c *collector) readSegment(data []byte) error {
	var keys []*seriesKey
	for len(data) > 0 {
		b, rest, err := cutBlock(data)
		if err != nil {
			return err
		}
		data = rest
		c.reach(timeOf(b.millis))
		for _, gap := range b.gaps {
			c.addGap(gap)
		}
		for _, definition := range b.definitions {
			key, err := decodeDefinition(definition, c.wantsPartition)
			if err != nil {
				return err
			}
			keys = append(keys, key)
		}
		if err := b.eachRun(keys, c); err != nil {
			return err
		}
	}
	return nil
}

// reach notes that the history has been read up to a time.
func (c *collector) reach(at time.Time) {
	if c.Since.IsZero() {
		c.Since = at
	} else if c.lostTrack {
		c.addGap(Gap{From: c.reached, Until: at, Cause: Unreadable})
	}
	c.reached = at
	c.lostTrack = false
}

func (c *collector) addGap(gap Gap) {
	c.Gaps = append(c.Gaps, gap)
	if len(c.Gaps) > maxGaps {
		c.Gaps[1].widen(c.Gaps[0].From, c.Gaps[0].Until)
		c.Gaps = c.Gaps[1:]
	}
}

func stepOf(key *seriesKey, r run) Step {
	return Step{Action: key.Action, FirstOffset: r.first, LastOffset: r.last, At: timeOf(r.firstMillis), Until: timeOf(r.lastMillis)}
}

func (k Kind) isDecision() bool { return k == TransactionCommitted || k == TransactionAborted }

func (c *collector) wantsChunk(key *seriesKey, lowest, highest int64) bool {
	if key.Kind.isDecision() {
		return len(c.transactions[key.partition]) > 0
	}
	records := c.records[key.partition]
	i := c.firstFrom(records, lowest)
	return i < len(records) && c.query.Records[records[i]].Offset <= highest
}

func (c *collector) addRun(key *seriesKey, r run) {
	if key.Kind.isDecision() {
		c.addDecision(key, r)
		return
	}
	records := c.records[key.partition]
	for _, i := range records[c.firstFrom(records, r.first):] {
		if c.query.Records[i].Offset > r.last {
			return
		}
		c.addStep(i, key, stepOf(key, r))
	}
}

// addDecision takes a run that holds an epoch in place of offsets.
func (c *collector) addDecision(key *seriesKey, r run) {
	for _, i := range c.transactions[key.partition] {
		wanted := &c.query.Transactions[i]
		if wanted.ProducerID != key.ProducerID || r.firstMillis < wanted.NotBefore.UnixMilli() {
			continue
		}
		if wanted.Epoch >= 0 && int64(wanted.Epoch) != r.first || wanted.Outcome != "" && wanted.Outcome != key.Kind {
			continue
		}
		if known := c.Decisions[i]; known == nil || r.firstMillis < known.At.UnixMilli() {
			c.Decisions[i] = &Step{Action: key.Action, At: timeOf(r.firstMillis), Until: timeOf(r.firstMillis)}
		}
	}
}

func (c *collector) addStep(index int, key *seriesKey, step Step) {
	record := &c.Records[index]
	if step.Kind == Removed && step.Cause == ByCompaction {
		if i := slices.IndexFunc(record.Steps, func(earlier Step) bool { return earlier.Action == step.Action }); i >= 0 {
			record.Steps[i].Until = step.Until
			return
		}
	}
	if c.costBytes > maxAnswerBytes {
		c.Truncated = true
		return
	}
	steps := &record.Steps
	if step.Kind != Written && step.Kind != Retried && step.Kind != Removed {
		steps = c.stepsOfGroup(index, key.group)
	}
	if len(*steps) < MaxStepsPerGroup {
		c.costBytes += key.costBytes()
	} else {
		const middle = MaxStepsPerGroup / 2
		(*steps)[middle+1].OmittedBefore = (*steps)[middle].OmittedBefore + 1
		*steps = slices.Delete(*steps, middle, middle+1)
	}
	*steps = append(*steps, step)
}

func (c *collector) stepsOfGroup(index int, group string) *[]Step {
	record := &c.Records[index]
	i, known := c.groups[recordGroup{index, group}]
	if !known {
		i = len(record.Groups)
		c.groups[recordGroup{index, group}] = i
		record.Groups = append(record.Groups, Group{Name: []byte(group)})
	}
	return &record.Groups[i].Steps
}
