package recordsapi

import (
	"container/list"
	"math"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/cluster"
	"github.com/weirmq/weir/internal/meta"
)

const (
	epochOpensSession = 0
	epochNoSession    = -1
	// A session that has been unused this long gives way to a new one.
	sessionEvictionAge = 2 * time.Minute
	// maxSessionPartitions bounds the partitions of all sessions together. A client
	// that would pass it goes on without a session.
	maxSessionPartitions = 1 << 20
)

type fetchKey struct {
	topic cluster.TopicRef
	index int32
}

// fetchPosition is what a client last asked of a partition.
type fetchPosition struct {
	fetchKey
	offset                        int64
	maxBytes                      int32
	leaderEpoch, lastFetchedEpoch int32
	// named is false for a position that the connection has given before, and its session remembers.
	named bool
}

// sessionEntry adds what the client was last told.
type sessionEntry struct {
	fetchPosition
	highWatermark, logStart int64
}

// fetchSession lets a client name only what has changed, and be told only that.
type fetchSession struct {
	id, nextEpoch int32
	byID          bool
	usedAt        time.Time
	connection    uint64
	age           *list.Element
	// order is the order of reading. A partition that had data moves to the back, so
	// that a byte limit starves none.
	order   []*sessionEntry
	entries map[fetchKey]*sessionEntry
	// hasLongName marks a session that names what no topic can be called, and so has no bound in bytes.
	hasLongName bool
}

// FetchSessions is a node's sessions. It is safe for concurrent use.
type FetchSessions struct {
	host          sched.Host
	slots         int
	maxPartitions int

	mu         sched.Mutex
	byID       map[int32]*fetchSession
	byAge      list.List // of *fetchSession, least recently used first
	partitions int
}

// NewFetchSessions takes the most sessions, and the most partitions that the memory allows in all of them.
func NewFetchSessions(host sched.Host, slots, affordablePartitions int) *FetchSessions {
	sc := &FetchSessions{host: host, slots: slots, maxPartitions: min(affordablePartitions, maxSessionPartitions), byID: map[int32]*fetchSession{}}
	sc.mu.Init(host, sched.RankRegistry)
	return sc
}

// sessionTurn is one request's use of a session, if it has one.
type sessionTurn struct {
	session     *fetchSession
	incremental bool
}

// begin applies a request to its session, and returns every partition to read.
func (sc *FetchSessions) begin(now time.Time, connection uint64, req *kmsg.FetchRequest) (sessionTurn, []fetchPosition, error) {
	if req.Version < 7 || req.SessionEpoch == epochNoSession && req.SessionID == 0 {
		var once fetchSession
		once.update(req)
		return sessionTurn{}, once.positions(), nil
	}
	sc.mu.Lock()
	defer sc.mu.Unlock()
	s := sc.byID[req.SessionID]
	if req.SessionEpoch == epochOpensSession || req.SessionEpoch == epochNoSession {
		sc.remove(s)
		s = &fetchSession{nextEpoch: 1, byID: req.Version >= 13, usedAt: now, connection: connection}
		s.update(req)
		if req.SessionEpoch == epochNoSession || s.hasLongName || !sc.add(s) {
			return sessionTurn{}, s.positions(), nil
		}
		return sessionTurn{session: s}, s.positions(), nil
	}

	switch {
	case s == nil:
		return sessionTurn{}, nil, kerr.FetchSessionIDNotFound
	case s.nextEpoch != req.SessionEpoch:
		return sessionTurn{}, nil, kerr.InvalidFetchSessionEpoch
	case s.byID != (req.Version >= 13):
		return sessionTurn{}, nil, kerr.FetchSessionTopicIDError
	}
	sc.partitions -= len(s.order)
	s.update(req)
	s.forget(req)
	sc.partitions += len(s.order)
	if len(s.order) == 0 {
		sc.remove(s)
		return sessionTurn{}, nil, nil
	}
	if sc.partitions > sc.maxPartitions || s.hasLongName {
		sc.remove(s)
		return sessionTurn{}, nil, kerr.FetchSessionIDNotFound
	}
	s.nextEpoch, s.usedAt = s.nextEpoch%math.MaxInt32+1, now
	sc.byAge.MoveToBack(s.age)
	if s.connection != connection {
		s.connection = connection
		for _, entry := range s.order {
			entry.named = true
		}
	}
	return sessionTurn{session: s, incremental: true}, s.positions(), nil
}

func (sc *FetchSessions) add(s *fetchSession) bool {
	for len(sc.byID) >= sc.slots || sc.partitions+len(s.order) > sc.maxPartitions {
		oldest := sc.byAge.Front()
		if oldest == nil || s.usedAt.Sub(oldest.Value.(*fetchSession).usedAt) < sessionEvictionAge {
			return false
		}
		sc.remove(oldest.Value.(*fetchSession))
	}
	for s.id == 0 || sc.byID[s.id] != nil {
		s.id = int32(sc.host.Random() % math.MaxInt32)
	}
	sc.byID[s.id], s.age = s, sc.byAge.PushBack(s)
	sc.partitions += len(s.order)
	return true
}

func (sc *FetchSessions) remove(s *fetchSession) {
	if s != nil {
		delete(sc.byID, s.id)
		sc.byAge.Remove(s.age)
		sc.partitions -= len(s.order)
	}
}

// end notes what the client is about to be told, and returns the partitions to tell it of.
func (sc *FetchSessions) end(turn sessionTurn, parts []fetchedPartition) (id int32, news []fetchedPartition) {
	s := turn.session
	if s == nil {
		return 0, parts
	}
	sc.mu.Lock()
	defer sc.mu.Unlock()
	news = parts[:0]
	hadData := map[*sessionEntry]bool{}
	var back []*sessionEntry
	for _, part := range parts {
		entry := s.entries[part.fetchKey]
		if entry == nil || entry.note(&part) || !turn.incremental {
			news = append(news, part)
		}
		if entry != nil && part.Length > 0 && turn.incremental {
			hadData[entry], back = true, append(back, entry)
		}
	}
	if len(back) > 0 {
		s.order = append(slices.DeleteFunc(s.order, func(e *sessionEntry) bool { return hadData[e] }), back...)
	}
	return s.id, news
}

func (e *sessionEntry) note(part *fetchedPartition) (isNews bool) {
	highWatermark, logStart := part.Bounds.HighWatermark, part.Bounds.Start
	if part.err != nil {
		highWatermark, logStart = -1, -1 // so that the end of the error is news too
	}
	isNews = part.Length > 0 || part.err != nil || part.diverging != nil || part.isReferred || highWatermark != e.highWatermark || logStart != e.logStart
	e.highWatermark, e.logStart = highWatermark, logStart
	return isNews
}

func (s *fetchSession) update(req *kmsg.FetchRequest) {
	if s.entries == nil {
		s.entries = map[fetchKey]*sessionEntry{}
	}
	for _, topic := range req.Topics {
		s.hasLongName = s.hasLongName || len(topic.Topic) > meta.MaxTopicNameBytes
		for _, part := range topic.Partitions {
			key := fetchKey{cluster.TopicRef{Name: topic.Topic, ID: topic.TopicID, ByID: req.Version >= 13}, part.Partition}
			entry := s.entries[key]
			if entry == nil {
				entry = &sessionEntry{highWatermark: -1, logStart: -1}
				s.entries[key], s.order = entry, append(s.order, entry)
			}
			entry.fetchPosition = fetchPosition{key, part.FetchOffset, part.PartitionMaxBytes, part.CurrentLeaderEpoch, part.LastFetchedEpoch, true}
		}
	}
}

func (s *fetchSession) forget(req *kmsg.FetchRequest) {
	for _, topic := range req.ForgottenTopics {
		for _, index := range topic.Partitions {
			delete(s.entries, fetchKey{cluster.TopicRef{Name: topic.Topic, ID: topic.TopicID, ByID: s.byID}, index})
		}
	}
	if len(s.entries) < len(s.order) {
		s.order = slices.DeleteFunc(s.order, func(e *sessionEntry) bool { return s.entries[e.fetchKey] == nil })
	}
}

func (s *fetchSession) positions() []fetchPosition {
	positions := make([]fetchPosition, len(s.order))
	for i, entry := range s.order {
		positions[i], entry.named = entry.fetchPosition, false
	}
	return positions
}
