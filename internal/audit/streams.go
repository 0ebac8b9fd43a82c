package audit

import (
	"cmp"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/weirmq/weir/internal/base/event"
)

// maxStreamsOfALane bounds the readers of one partition that share one connection.
const maxStreamsOfALane = 8

// identity is all that a Fetch says of who sent it. Many clients may share one.
type identity struct{ clientID, host string }

func identityOf(c event.Client) identity {
	// One process may reach this machine by 127.0.0.1 and by ::1.
	address, err := netip.ParseAddr(strings.TrimPrefix(c.Host, "/"))
	if err == nil && address.IsLoopback() {
		return identity{clientID: c.ID}
	}
	return identity{c.ID, c.Host}
}

// namesakes is everybody who reads or owns one partition under one identity.
type namesakes struct {
	log      *logModel
	identity identity
	streams  []*stream // open ones
	tenures  []*tenure
	// servedTo is where all that any of them was served ends. hasRead is set once one has fetched.
	servedTo int64
	hasRead  bool
	sharing  sharing
	// shareConnections is set once two of them have read over one connection.
	shareConnections bool
	// referredAt is when the leader last sent one of them to a follower.
	referredAt time.Time
}

func (log *logModel) namesakesOf(who identity) *namesakes {
	if log.readers[who] == nil {
		log.readers[who] = &namesakes{log: log, identity: who, sharing: log.recallSharing(who)}
	}
	return log.readers[who]
}

func (n *namesakes) releaseIfUnused() {
	if len(n.streams) == 0 && len(n.tenures) == 0 && n.log.readers[n.identity] == n {
		delete(n.log.readers, n.identity)
		n.log.rememberSharing(n)
	}
}

// connection is one that has fetched, or has asked for a commit.
type connection struct {
	lanes map[event.Partition]*lane
	order []*lane
}

// lane is one connection's reading of one partition.
//
// It nearly always has one stream, and a fetch that does not go on from it is that reader's move
// to another offset. But sarama sends the fetches of all a client's consumers over one connection.
// Its consumers cannot move, and each lists both ends of the log before it starts. So where
// readers start in that way, such a listing may announce one more of them.
type lane struct {
	name                         event.Partition
	streams                      []*stream
	listedEarliest, listedLatest bool
	// announced has the times of the announcements whose readers have yet to start, oldest first.
	announced []time.Time
	// seemedLeftAt is when a reader that began at another replica was taken for this lane's.
	seemedLeftAt time.Time
}

// stream is one reader going through one partition over one connection, without a jump.
type stream struct {
	client event.Client
	peers  *namesakes
	// start is where it began, asked where it last fetched, and next where what it was served ends.
	start, asked, next int64
	startedAt          time.Time
	closed             bool
	// wentOutOfRange is set once its reader has sought below the log's start, so that its next fetch follows a reset.
	wentOutOfRange bool
	announcement
	// entangled is set once it has stood at the same offset as another stream of its lane.
	// From then on, either may be the other.
	entangled bool
	// hasSignedOff is set once its client has closed its fetch session, as one does that stops in order.
	hasSignedOff bool
	// superseded is set while its reader is thought to have stopped, on a lane that never says so.
	superseded bool
	// wasServedUnclaimed is set if it was no owner's candidate when it was last served.
	wasServedUnclaimed bool

	// tenures are those whose owner it may belong to, and formerOwners the last such owner in each group.
	tenures      []*tenure
	formerOwners []*formerOwner

	// Until it is reviewed: the offsets from delivered on were served between these times.
	advanced                bool
	delivered               int64
	firstServedAt, servedAt time.Time
	uncommitted             Span // served under read_uncommitted
	mayHoldTransactions     bool // of those records

	abortedRead episode
}

// announcement is zero unless a reader's client listed both ends of the log before the reader began.
type announcement struct {
	announcedAt time.Time
	// awaitsAnother is set if the client had by then announced one more reader.
	awaitsAnother bool
}

func (a announcement) wasAnnounced() bool { return !a.announcedAt.IsZero() }

// takeAnnouncement returns that of the next reader to start.
func (l *lane) takeAnnouncement() announcement {
	if len(l.announced) == 0 {
		return announcement{}
	}
	first := l.announced[0]
	l.announced = l.announced[1:]
	return announcement{announcedAt: first, awaitsAnother: len(l.announced) > 0}
}

// resumesAt tells whether a fetch over a new connection could go on from this stream.
// The client may never have had the last response.
func (s *stream) resumesAt(offset int64) bool { return s.asked <= offset && offset <= s.next }

func (m *model) connection(id uint64) *connection {
	if m.connections[id] == nil {
		m.connections[id] = &connection{}
	}
	return m.connections[id]
}

func (c *connection) lane(name event.Partition) *lane {
	if len(c.order) == 1 && c.order[0].name == name {
		return c.order[0] // comparing costs far less than hashing
	}
	l := c.lanes[name]
	if l != nil {
		return l
	}
	if c.lanes == nil {
		c.lanes = map[event.Partition]*lane{}
	}
	l = &lane{name: name}
	c.lanes[name] = l
	c.order = append(c.order, l)
	return l
}

func (c *connection) forgetTopic(topic string) {
	maps.DeleteFunc(c.lanes, func(name event.Partition, _ *lane) bool { return name.Topic == topic })
	c.order = slices.DeleteFunc(c.order, func(l *lane) bool { return l.name.Topic == topic })
}

// streamAt returns the stream that a fetch goes on from, or nil.
func (l *lane) streamAt(offset int64) (found *stream) {
	for _, s := range l.streams {
		if s.closed || s.wentOutOfRange || s.next != offset {
			continue
		}
		if found != nil && !found.superseded && !s.superseded {
			found.entangled = true
			s.entangled = true
		}
		if found == nil || len(s.tenures) >= len(found.tenures) {
			found = s
		}
	}
	return found
}

func (m *model) fetching(at time.Time, e event.Fetching) {
	// Some clients try a position that retention has passed, and some reset without trying it.
	// Both are judged by where they go next.
	if e.Offset < e.LogStart {
		m.log(e.Partition).learn(Span{From: e.LogStart})
		m.connection(e.Connection).lane(e.Partition).noteOutOfRange(e.Offset)
		return
	}
	s := m.position(at, e.Client, e.Partition, e.Offset)
	if s != nil {
		s.peers.log.learn(Span{e.LogStart, e.LogEnd})
	}
}

// noteOutOfRange sees a lone reader go back to an offset that the log no longer holds.
func (l *lane) noteOutOfRange(offset int64) {
	if len(l.streams) == 1 && offset < l.streams[0].next && !l.streams[0].peers.shareConnections {
		l.streams[0].wentOutOfRange = true
	}
}

// position returns the stream that a fetch belongs to, or nil if there are too many to follow.
func (m *model) position(at time.Time, client event.Client, name event.Partition, offset int64) *stream {
	l := m.connection(client.Connection).lane(name)
	s := l.streamAt(offset)
	if s == nil {
		return m.startStream(at, l, client, name, offset)
	}
	if len(l.streams) > 1 {
		m.goOnBeside(at, l, s)
	}
	s.asked = offset
	s.superseded = false
	s.hasSignedOff = false
	if len(s.formerOwners) > len(s.tenures) {
		m.offerFormer(at, s)
	}
	return s
}

func (m *model) startStream(at time.Time, l *lane, client event.Client, name event.Partition, offset int64) *stream {
	l.streams = slices.DeleteFunc(l.streams, func(s *stream) bool { return s.closed })
	if m.streams >= maxStreams && len(l.streams) == 0 {
		return nil
	}
	m.adoptOrphans(at, name)
	announced := m.arrive(at, l, client, offset)
	peers := m.log(name).namesakesOf(identityOf(client))
	s := &stream{
		client: client, peers: peers, startedAt: at, announcement: announced,
		start: offset, asked: offset, next: offset, delivered: offset,
	}
	peers.hasRead = true
	peers.streams = append(peers.streams, s)
	m.streams++

	movedFrom := m.predecessorOn(l, s)
	if movedFrom != nil {
		s.formerOwners = slices.Clone(movedFrom.formerOwners)
	}
	for _, t := range slices.Clone(peers.tenures) { // zombies come before their successors
		m.offerStream(at, t, movedFrom, s)
	}
	if movedFrom == nil && len(s.tenures) == 0 {
		m.offerToZombies(at, s)
	}
	if len(s.tenures) == 0 && len(s.formerOwners) == 0 {
		peers.noteShared(suspected)
	}
	if movedFrom != nil {
		m.closeStream(movedFrom)
	} else {
		m.watchLookalike(at, l, s)
	}
	if movedFrom == nil && len(l.streams) >= maxStreamsOfALane {
		m.closeIdlest(at, l)
	}
	l.streams = append(l.streams, s)
	return s
}

// closeIdlest makes room on a lane, at the cost of a stream that is no owner's if there is one.
func (m *model) closeIdlest(at time.Time, l *lane) {
	idlest := slices.MinFunc(l.streams, func(a, b *stream) int {
		return cmp.Or(cmp.Compare(len(a.tenures), len(b.tenures)), a.servedAt.Compare(b.servedAt))
	})
	m.breakOff(at, idlest)
}

func (m *model) served(at time.Time, e event.Served) {
	end := e.LastOffset + 1
	// A fetch session does not name a position that has not changed, so this may be the first news of a move.
	s := m.position(at, e.Client, e.Partition, e.FetchOffset)
	if s == nil {
		log := m.log(e.Partition)
		log.noteServed(end, m.mark)
		if peers := log.readers[identityOf(e.Client)]; peers != nil {
			peers.servedTo = max(peers.servedTo, end)
		}
		return
	}
	if s.delivered == s.next {
		s.firstServedAt = at
	}
	if len(s.tenures) == 0 && s.wasServedUnclaimed && len(s.peers.tenures) > 0 {
		s.peers.noteShared(proved)
	}
	s.wasServedUnclaimed = len(s.tenures) == 0
	s.next = end
	s.servedAt = at
	s.peers.servedTo = max(s.peers.servedTo, end)
	s.peers.log.noteServed(end, m.mark)
	for _, t := range s.tenures {
		t.progress.noteServed(at, Span{e.FetchOffset, end})
	}
	if !e.ReadCommitted {
		s.uncommitted = s.uncommitted.hull(Span{e.FetchOffset, end})
		s.mayHoldTransactions = s.mayHoldTransactions || e.MayHoldTransactions
	}
	m.markAdvanced(s)
}

func (log *logModel) noteServed(end, mark int64) {
	log.servedTo = max(log.servedTo, end)
	log.known.To = max(log.known.To, end)
	log.servedAtMark = mark
}

// The timestamps by which ListOffsets names the ends of a log.
const latestTimestamp, earliestTimestamp = -1, -2

func (m *model) offsetListed(at time.Time, e event.OffsetListed) {
	log := m.logs[e.Partition]
	if log != nil && e.Timestamp == earliestTimestamp {
		log.learn(Span{From: e.Offset})
	}
	m.noteListing(at, e)
	if log == nil {
		return
	}
	if peers := log.readers[identityOf(e.Client)]; peers != nil {
		for _, t := range slices.Clone(peers.tenures) {
			m.offerListing(at, t, e)
		}
	}
}

// noteListing counts the readers that are announced on a lane.
func (m *model) noteListing(at time.Time, e event.OffsetListed) {
	if e.Timestamp != latestTimestamp && e.Timestamp != earliestTimestamp {
		return
	}
	l := m.connection(e.Connection).lane(e.Partition)
	l.listedLatest = l.listedLatest || e.Timestamp == latestTimestamp
	l.listedEarliest = l.listedEarliest || e.Timestamp == earliestTimestamp
	if l.listedLatest && l.listedEarliest {
		l.listedLatest = false
		l.listedEarliest = false
		l.announced = appendBounded(l.announced, at, maxStreamsOfALane)
	}
}

func (m *model) markAdvanced(s *stream) {
	if !s.advanced {
		s.advanced = true
		m.advanced = append(m.advanced, s)
	}
}

func (m *model) closeStream(s *stream) {
	if s.closed {
		return
	}
	s.closed = true
	if len(s.tenures) == 0 && len(s.formerOwners) == 0 && s.next > s.start {
		s.peers.log.outsiders = appendBounded(s.peers.log.outsiders, outsider{s.peers.identity, s.next}, maxOutsiders)
	}
	s.peers.streams = without(s.peers.streams, s)
	s.peers.releaseIfUnused()
	m.streams--
}

// closeStreams is for a log that has no tenures left.
func (m *model) closeStreams(log *logModel) {
	for _, peers := range slices.Collect(maps.Values(log.readers)) { // unordered: each is closed alike
		for _, s := range slices.Clone(peers.streams) {
			m.closeStream(s)
		}
	}
}

// breakOff closes a stream whose reader may come back over another connection.
func (m *model) breakOff(at time.Time, s *stream) {
	if s.closed {
		return
	}
	m.closeStream(s)
	for _, t := range slices.Clone(s.tenures) {
		m.streamBroke(at, t, s)
	}
}

func (m *model) sessionClosed(id uint64) {
	c := m.connections[id]
	if c == nil {
		return
	}
	for _, l := range c.order {
		for _, s := range l.streams {
			s.hasSignedOff = true
		}
	}
}

func (m *model) disconnected(at time.Time, id uint64) {
	for _, d := range m.leavers[id] {
		d.mayRejoin = false
	}
	delete(m.leavers, id)
	c := m.connections[id]
	if c == nil {
		return
	}
	delete(m.connections, id)
	for _, l := range c.order {
		for _, s := range l.streams {
			m.breakOff(at, s)
		}
	}
}
