package audit

import (
	"cmp"
	"fmt"
	"slices"
)

// maxMarksOfAProgress is how many marks a progress can count from. For an older one it counts too little.
const maxMarksOfAProgress = 32

// tally counts what a group has done in a partition, in offsets.
type tally struct {
	Starts    int64 `json:"Starts"`
	Served    int64 `json:"Served"`
	Committed int64 `json:"Committed"`
}

// markedTally is a tally as it stood when a mark was set.
type markedTally struct {
	Mark   int64 `json:"Mark"`
	Before tally `json:"Before"`
}

func (p *progress) count(mark int64, more tally) {
	if mark > 0 && (len(p.Marks) == 0 || p.Marks[len(p.Marks)-1].Mark < mark) {
		p.Marks = appendBounded(p.Marks, markedTally{mark, p.Tally}, maxMarksOfAProgress)
	}
	p.Tally.Starts += more.Starts
	p.Tally.Served += more.Served
	p.Tally.Committed += more.Committed
}

func (p *progress) tallySince(mark int64) tally {
	if mark == 0 {
		return p.Tally
	}
	for _, marked := range p.Marks {
		if marked.Mark >= mark {
			return tally{p.Tally.Starts - marked.Before.Starts, p.Tally.Served - marked.Before.Served, p.Tally.Committed - marked.Before.Committed}
		}
	}
	return tally{}
}

// Coverage says what a report is about. The totals are those of Readers.
type Coverage struct {
	Groups     int   `json:"groups"`
	Partitions int   `json:"partitions"`
	Served     int64 `json:"served"`
	Committed  int64 `json:"committed"`

	Readers []ReaderCoverage `json:"readers"`
	Topics  []TopicCoverage  `json:"topics"`
}

// ReaderCoverage is what the audit followed of one group in one topic.
type ReaderCoverage struct {
	Group      string `json:"group"`
	Topic      string `json:"topic"`
	Shared     bool   `json:"share_group"`
	Partitions int    `json:"partitions"`
	// Served counts a record each time that it was. For a share group, Committed counts accepted records.
	Served    int64 `json:"served"`
	Committed int64 `json:"committed"`
}

// TopicCoverage is a topic that exists.
type TopicCoverage struct {
	Topic string `json:"topic"`
	// Read is set if records were served to anybody, in a group or not.
	Read bool `json:"read"`
	// DuplicateWrites is set if they are looked for, and WritesCompared once a write has been.
	DuplicateWrites bool `json:"duplicate_writes"`
	WritesCompared  bool `json:"writes_compared"`
}

// String says it in a sentence.
func (c Coverage) String() string {
	return fmt.Sprintf("Covered %s in %s: %s served, %d committed.",
		counted(int64(c.Groups), "group"), counted(int64(c.Partitions), "partition"), counted(c.Served, "record"), c.Committed)
}

func counted(n int64, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// coverage has a reader for each partition, and a topic for each that was read.
func (m *model) coverage(filter Filter) (c Coverage) {
	m.eachProgress(func(p *progress) {
		if !filter.matches(p.Group, p.Topic) || !m.leads(p.Partition) {
			return
		}
		done := p.tallySince(filter.Since)
		isFollowed := p.Started || p.tenure != nil && p.tenure.greatestDoubt() < stray
		if done != (tally{}) || filter.Since == 0 && isFollowed {
			c.Readers = append(c.Readers, ReaderCoverage{p.Group, p.Topic, p.Shared, 1, done.Served, done.Committed})
		}
	})
	for name, log := range m.logs { // unordered: mergeCoverage sorts them
		isRead := log.servedTo > 0 && log.servedAtMark >= filter.Since
		isCompared := len(log.writes.batches) > 0 && log.digestedAtMark >= filter.Since
		if (isRead || isCompared) && filter.matchesTopic(name.Topic) {
			c.Topics = append(c.Topics, TopicCoverage{Topic: name.Topic, Read: isRead, WritesCompared: isCompared})
		}
	}
	return c
}

// mergeCoverage adds up parts that have no partition in common.
func mergeCoverage(parts []Coverage) Coverage {
	var readers []ReaderCoverage
	var topics []TopicCoverage
	for _, part := range parts {
		readers = append(readers, part.Readers...)
		topics = append(topics, part.Topics...)
	}
	slices.SortFunc(readers, func(a, b ReaderCoverage) int {
		return cmp.Or(cmp.Compare(a.Group, b.Group), cmp.Compare(a.Topic, b.Topic))
	})
	slices.SortFunc(topics, func(a, b TopicCoverage) int { return cmp.Compare(a.Topic, b.Topic) })

	merged := Coverage{Readers: []ReaderCoverage{}, Topics: []TopicCoverage{}}
	for i, r := range readers {
		if i == 0 || r.Group != readers[i-1].Group || r.Topic != readers[i-1].Topic {
			merged.Readers = append(merged.Readers, ReaderCoverage{Group: r.Group, Topic: r.Topic})
		}
		sum := &merged.Readers[len(merged.Readers)-1]
		sum.Shared = sum.Shared || r.Shared
		sum.Partitions += r.Partitions
		sum.Served += r.Served
		sum.Committed += r.Committed
	}
	for i, topic := range topics {
		if i == 0 || topic.Topic != topics[i-1].Topic {
			merged.Topics = append(merged.Topics, TopicCoverage{Topic: topic.Topic})
		}
		sum := &merged.Topics[len(merged.Topics)-1]
		sum.Read = sum.Read || topic.Read
		sum.WritesCompared = sum.WritesCompared || topic.WritesCompared
		sum.DuplicateWrites = sum.DuplicateWrites || topic.DuplicateWrites
	}
	merged.addUp()
	return merged
}

func (c *Coverage) addUp() {
	*c = Coverage{Readers: c.Readers, Topics: c.Topics}
	for i, r := range c.Readers {
		if i == 0 || r.Group != c.Readers[i-1].Group {
			c.Groups++
		}
		c.Partitions += r.Partitions
		c.Served += r.Served
		c.Committed += r.Committed
	}
}
