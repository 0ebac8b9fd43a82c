package audit

import (
	"maps"
	"slices"
	"time"

	"github.com/weirmq/weir/internal/base/event"
)

// A zombie is an evicted owner that reads on, as it has not yet learned of its eviction. Its
// application is handed what it is served, and so is its successor's.

// maxZombies bounds those of one partition whose streams are followed.
const maxZombies = 4

// lastZombie is where one stood, so that it is recognised if it goes on over a new connection.
type lastZombie struct {
	Member Member `json:"Member"`
	Asked  int64  `json:"Asked"`
	Next   int64  `json:"Next"`
}

func (m *model) keepAsZombie(t *tenure) {
	p := t.progress
	t.isZombie = true
	t.search = nil
	if len(p.zombies) == maxZombies {
		m.discard(p.zombies[0])
	}
	p.zombies = append(p.zombies, t)
}

func (p *progress) isZombies(s *stream) bool {
	return slices.ContainsFunc(p.zombies, func(t *tenure) bool { return t.candidateFor(s) != nil })
}

// followZombie sees one go to another offset. If that is because it has rejoined, its new tenure takes the stream over.
func (m *model) followZombie(at time.Time, t *tenure, from, s *stream) {
	m.account(t)
	old := t.candidateFor(from)
	c := m.starter(at, t, s)
	c.doubt = old.doubt
	c.guessed = old.guessed
	t.counted.remove(Span{s.start, unbounded})
	m.dropCandidates(t, func(other *candidate) bool { return other == old })
	m.admit(at, t, c)
}

// expectZombie takes the offsets between which one would go on, both included.
func (m *model) expectZombie(t *tenure, position Span) {
	t.progress.Zombie = &lastZombie{t.asMember(), position.From, position.To}
	t.peers.log.hasHadZombie = true
	m.touch(t.progress)
	m.urgent = true
}

// offerToZombies sees a new stream that no owner has claimed.
func (m *model) offerToZombies(at time.Time, s *stream) {
	log := s.peers.log
	if !log.hasHadZombie {
		return
	}
	for _, group := range slices.Sorted(maps.Keys(log.groups)) {
		p := log.groups[group]
		z := p.Zombie
		if z == nil || s.start < z.Asked || s.start > z.Next {
			continue
		}
		client := event.Client{ID: z.Member.ClientID, Host: z.Member.Host}
		if identityOf(client) != s.peers.identity {
			continue
		}
		p.Zombie = nil
		if s.peers.mayBeSeveral() {
			m.blindSpot(p, AmbiguousReader, Span{s.start, max(log.known.To, s.start+1)}, at)
			continue
		}
		owner := &member{GroupMember: event.GroupMember{Client: client, Group: group, MemberID: z.Member.MemberID}}
		t := &tenure{progress: p, owner: owner, peers: s.peers, since: z.Member.At, told: -1, hasStarted: true}
		s.peers.tenures = append(s.peers.tenures, t)
		m.keepAsZombie(t)
		m.admit(at, t, m.adopted(at, t, s, s.start))
	}
}

// dismissIfGone stops following a zombie that is not known to be connected to its coordinator, if the stream that reads on may be a namesake's.
func (m *model) dismissIfGone(t *tenure, s *stream) {
	c := t.candidateFor(s)
	if c == nil || c.next <= c.countedTo {
		return
	}
	if t.isZombie && (t.askedOver == 0 || !m.isAlive(t)) && t.peers.areSeveral() {
		m.blindSpot(t.progress, AmbiguousReader, Span{c.countedTo, c.next}, s.servedAt)
		m.discard(t)
	}
}

// releaseZombie stops following one stream of an evicted owner.
func (m *model) releaseZombie(zombie *tenure, s *stream) {
	m.account(zombie)
	m.dropCandidates(zombie, func(c *candidate) bool { return c.stream == s })
	for _, c := range zombie.candidates {
		c.guessed = true // the one that went may have been the zombie's
	}
	if len(zombie.candidates) == 0 {
		m.discard(zombie)
	}
}
