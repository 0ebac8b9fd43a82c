package console

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weirmq/weir/internal/audit/history"
	"github.com/weirmq/weir/internal/base/errcode"
)

// The limits of a search by key.
const (
	DefaultTraced = 10
	MaxTraced     = 100
	MaxKeyBytes   = 8 << 10
)

const (
	// searchTime is how long one request goes on handing out ranges.
	searchTime = time.Second
	// searchWidth ranges are searched at once, each of at most maxRangeOffsets.
	searchWidth     = 4
	maxRangeOffsets = 1 << 17
)

// KeyQuery asks for the last Limit records that have a key. Cursor is empty, or an earlier answer's.
type KeyQuery struct {
	Key    []byte
	Limit  int
	Cursor string
}

// Search is how far a search by key has come.
type Search struct {
	// Matches counts the records that have the key, of which only the latest are traced.
	Matches int64 `json:"matches"`
	// Searched of the topic's Total offsets are done.
	Searched int64 `json:"searched"`
	Total    int64 `json:"total"`
	// Removed counts the offsets below the partitions' starts, whose keys are gone.
	Removed int64 `json:"removed"`
	// Cursor goes on with the search. It is null once the search is over.
	Cursor *string `json:"cursor"`
}

// offsetRange is offsets of a partition that have yet to be searched.
type offsetRange struct {
	Partition    int32
	From, Before int64
}

// cursor is all the state of a search. The client holds it, so a search that is given up leaves nothing behind.
// A forged one can only name offsets of a topic that its user may read.
type cursor struct {
	// Subject stands for the topic's id and the key.
	Subject uint32
	// Unfinished comes first. Then the search goes on from Next through the rest of the partitions.
	Unfinished []offsetRange
	Next       history.Position
	Latest     []history.Match
	Matches    int64
	Searched   int64
	// Missed counts the ranges that could not be searched.
	Missed int
}

func (c cursor) encode() string {
	data, _ := json.Marshal(c) // it holds only numbers
	return base64.RawURLEncoding.EncodeToString(data)
}

func decodeCursor(query KeyQuery, topicID [16]byte) (cursor, error) {
	subject := crc32.ChecksumIEEE(slices.Concat(topicID[:], query.Key))
	if query.Cursor == "" {
		return cursor{Subject: subject}, nil
	}
	var c cursor
	data, err := base64.RawURLEncoding.DecodeString(query.Cursor)
	if err == nil {
		err = json.Unmarshal(data, &c)
	}
	if err != nil || c.Subject != subject || len(c.Unfinished) > searchWidth || c.Next.Partition < 0 {
		return c, errcode.New(kerr.InvalidRequest, "the cursor is not from a search for this key in this topic; begin again without one")
	}
	return c, nil
}

// keySearch is one request's share of a search. Its workers take ranges from the cursor, and put back
// what a leader's budget did not cover, so the cursor never holds more ranges than there are workers.
type keySearch struct {
	*inquiry
	query   KeyQuery
	topic   string
	topicID [16]byte
	// partitions has each partition's offsets as the request began, or an empty range if they could not be had.
	partitions []offsetRange

	mu sync.Mutex // guards the rest while the workers run
	cursor
	refusal error
}

// searchKey searches for about searchTime. It returns the latest matches of the whole search so far, oldest first.
func (q *inquiry) searchKey(md metadata, topic string, query KeyQuery) ([]history.Match, *Search, error) {
	s := &keySearch{inquiry: q, query: query, topic: topic, topicID: md.topics[topic].TopicID}
	var err error
	s.cursor, err = decodeCursor(query, s.topicID)
	if err != nil {
		return nil, nil, err
	}
	missedEarlier := s.Missed
	progress := s.listPartitions(md)

	deadline := time.Now().Add(searchTime)
	var workers sync.WaitGroup
	for range searchWidth {
		workers.Go(func() {
			for s.searchOne() && time.Now().Before(deadline) {
			}
		})
	}
	workers.Wait()
	if err := cmp.Or(s.refusal, q.ctx.Err()); err != nil {
		return nil, nil, err
	}
	if missedEarlier > 0 {
		q.addProblem(ThisNode, fmt.Errorf("earlier in the search, parts of %s could not be read; search again", topicSubject(topic)))
	}

	s.keepLatest(nil)
	next, more := s.take()
	if more {
		s.putBack(next)
		progress.Cursor = new(s.encode())
	}
	progress.Matches = s.Matches
	progress.Searched = s.Searched
	progress.Total = max(progress.Total, s.Searched)
	if progress.Cursor == nil && s.Missed == 0 {
		progress.Total = s.Searched // records have come and gone since the search passed their partitions
	}
	return s.Latest, &progress, nil
}

func (s *keySearch) listPartitions(md metadata) (progress Search) {
	partitions := partitionsOf(s.topic, md.topics[s.topic].Partitions)
	led := s.byLeader(md, partitions)
	starts := s.listOffsets(led, earliest, readUncommitted)
	ends := s.listOffsets(led, latest, readUncommitted)
	for _, p := range partitions {
		start, hasStart := starts[p]
		end, hasEnd := ends[p]
		whole := offsetRange{Partition: p.index}
		if hasStart && hasEnd {
			whole.From, whole.Before = start.Offset, end.Offset
		} else if p.index >= s.Next.Partition {
			s.Missed++
		}
		s.partitions = append(s.partitions, whole)
		progress.Total += whole.Before - whole.From
		progress.Removed += whole.From
	}
	return progress
}

// take hands out the next range, if there is one.
func (s *keySearch) take() (offsetRange, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.Unfinished) > 0 {
		next := s.Unfinished[0]
		s.Unfinished = s.Unfinished[1:]
		return next, true
	}
	for int(s.Next.Partition) < len(s.partitions) {
		next := s.partitions[s.Next.Partition]
		next.From = max(next.From, s.Next.Offset)
		if next.From < next.Before {
			next.Before = next.From + min(next.Before-next.From, maxRangeOffsets)
			s.Next.Offset = next.Before
			return next, true
		}
		s.Next = history.Position{Partition: s.Next.Partition + 1}
	}
	return offsetRange{}, false
}

func (s *keySearch) putBack(rest offsetRange) { s.Unfinished = append(s.Unfinished, rest) }

// searchOne searches a range, and tells whether to go on.
func (s *keySearch) searchOne() bool {
	next, more := s.take()
	if !more {
		return false
	}
	found, err := s.source.SearchKey(s.ctx, history.KeySearch{
		TopicID: s.topicID, Partition: next.Partition, From: next.From, Before: next.Before, Key: s.query.Key, Limit: s.query.Limit,
	})
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case Forbidden(err):
		s.refusal = err
	case err != nil:
		s.Missed++
		s.addProblem(ThisNode, fmt.Errorf("%s could not be searched: %w", partitionID{s.topic, next.Partition}.subject(), err))
	default:
		s.Matches += found.Count
		s.Searched += found.Next - next.From
		s.keepLatest(found.Last)
		if found.Next < next.Before {
			s.putBack(offsetRange{Partition: next.Partition, From: found.Next, Before: next.Before})
		}
	}
	return s.refusal == nil && s.ctx.Err() == nil
}

// keepLatest adds matches and drops the oldest. Within a partition, offsets say which is older, as producers
// choose timestamps. Between partitions there are only timestamps to go by.
func (s *keySearch) keepLatest(more []history.Match) {
	rest := slices.Concat(s.Latest, more)
	slices.SortFunc(rest, func(a, b history.Match) int {
		return cmp.Or(cmp.Compare(a.Partition, b.Partition), cmp.Compare(a.Offset, b.Offset))
	})
	s.Latest = nil
	for len(rest) > 0 && len(s.Latest) < s.query.Limit {
		newest := len(rest) - 1
		for i, match := range rest[:newest] {
			lastOfPartition := match.Partition != rest[i+1].Partition
			if lastOfPartition && match.TimestampMillis > rest[newest].TimestampMillis {
				newest = i
			}
		}
		s.Latest = append(s.Latest, rest[newest])
		rest = slices.Delete(rest, newest, newest+1)
	}
	slices.Reverse(s.Latest)
}
