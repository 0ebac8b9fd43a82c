package audit

import (
	"slices"
	"time"
)

// This file tells a second reader on a lane from the first one's move.
//
// A client that lists both ends of the log and then fetches at another offset may be sarama with
// one more consumer, or any client that has looked at its lag and seeks. The audit takes it for
// a second reader, which blames nobody, and keeps a blind spot until both have been seen to go on.

// lookalike is a stream that began below the commit, on the lane of one of a tenure's candidates.
// If the two have one reader, the owner has rewound.
type lookalike struct {
	*stream
	beside      *stream
	belowCommit Span
	// haveMet is set once they have stood at one offset. A lone reader may then seem to go on as either.
	haveMet bool
}

// offsets returns what the owner may have been served again. It is empty for nil.
func (l *lookalike) offsets() Span {
	if l == nil {
		return Span{}
	}
	return l.belowCommit.Within(Span{l.start, l.next})
}

// isToldApartBy tells whether a fetch that goes on from a stream shows two readers.
func (l *lookalike) isToldApartBy(s *stream) bool {
	if l.next == l.beside.next {
		return false
	}
	if l.haveMet {
		return s == l.stream
	}
	return s == l.beside
}

// startsAsAssigned tells whether a stream is the next of an owner that read through another before its assignment.
func (s *stream) startsAsAssigned(earlier *stream) bool {
	return slices.ContainsFunc(s.peers.tenures, func(t *tenure) bool {
		if !t.isAboutToStart() || earlier.formerOwnerIn(t.progress.Group) == nil {
			return false
		}
		return s.start == t.search.told || t.search.mustReset && t.search.hasListed(s.start)
	})
}

// predecessorOn returns the stream from which a new one's reader has moved, or nil.
func (m *model) predecessorOn(l *lane, s *stream) *stream {
	if len(l.streams) == 0 || s.peers.shareConnections {
		return nil
	}
	last := l.streams[len(l.streams)-1]
	switch {
	case !s.wasAnnounced() || !last.wasAnnounced():
		return last
	case s.startsAsAssigned(last):
		last.superseded = true // it stays open, as it may yet prove to be another reader's
	default:
		m.noteSharedConnection(s.peers)
	}
	return nil
}

// goOnBeside sees a fetch go on from one of several streams of a lane.
func (m *model) goOnBeside(at time.Time, l *lane, s *stream) {
	if s.superseded {
		m.noteSharedConnection(s.peers)
		m.watchLookalike(at, l, s)
	}
	if !s.peers.shareConnections {
		return
	}
	for _, t := range s.peers.tenures {
		switch other := t.lookalike; {
		case other == nil:
		case other.isToldApartBy(s):
			t.lookalike = nil
		case s == other.beside && s.next == other.next:
			other.haveMet = true
		}
	}
}

// watchLookalike sees a stream take up reading on a lane, and not as a move.
func (m *model) watchLookalike(at time.Time, l *lane, s *stream) {
	for _, t := range s.peers.tenures {
		belowCommit := Span{s.next, t.progress.Committed}
		i := slices.IndexFunc(t.candidates, func(c *candidate) bool { return !c.closed && slices.Contains(l.streams, c.stream) })
		if i < 0 || belowCommit.Empty() || t.isZombie || t.candidateFor(s) != nil {
			continue
		}
		m.giveUpOnLookalike(at, t)
		t.lookalike = &lookalike{stream: s, beside: t.candidates[i].stream, belowCommit: belowCommit}
	}
}

func (m *model) giveUpOnLookalike(at time.Time, t *tenure) {
	m.blindSpot(t.progress, AmbiguousReader, t.lookalike.offsets(), at)
	t.lookalike = nil
}

func (m *model) noteSharedConnection(peers *namesakes) {
	peers.shareConnections = true
	peers.noteShared(proved)
	for _, t := range peers.tenures {
		if p := t.progress; p.ConnectionSharer != peers.identity.clientID {
			p.ConnectionSharer = peers.identity.clientID
			m.touch(p)
			m.urgent = true
		}
	}
}

// recallSharedConnection is for a new tenure. What was stored holds only for an owner whose readers may have
// begun before this node watched, as any others announce themselves.
func (m *model) recallSharedConnection(t *tenure, restored bool) {
	p := t.progress
	wasSharer := p.ConnectionSharer != "" && p.ConnectionSharer == t.peers.identity.clientID
	if t.peers.shareConnections || wasSharer && (restored || p.stale) {
		m.noteSharedConnection(t.peers)
	} else {
		p.ConnectionSharer = ""
	}
}
