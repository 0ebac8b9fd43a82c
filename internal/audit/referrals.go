package audit

import (
	"slices"
	"time"

	"github.com/weirmq/weir/internal/base/event"
)

// This file follows a reader between a partition's leader and its followers or, behind a proxy, between any brokers. To the rest of the model such a
// move is a reconnection. The reader keeps its old connection open, so the stream there is broken off here.

// maxReferrals bounds those that one log remembers.
const maxReferrals = 4 * maxCandidates

// referral is a reader that the leader has sent to a follower.
type referral struct {
	identity identity
	offset   int64
	at       time.Time
	// A reader lists offsets at the leader, so its announcement goes along with it.
	announcement
}

func (m *model) referred(at time.Time, e event.Referred) {
	l := m.connection(e.Connection).lane(e.Partition)
	if s := l.streamAt(e.Offset); s != nil {
		m.breakOff(at, s)
	}
	log := m.log(e.Partition)
	if peers := log.readers[identityOf(e.Client)]; peers != nil {
		peers.referredAt = at
	}
	log.referrals = appendBounded(log.referrals, referral{identityOf(e.Client), e.Offset, at, l.takeAnnouncement()}, maxReferrals)
}

// arrive sees a reader begin on a lane, perhaps from another replica. It returns the reader's announcement, if it made one.
func (m *model) arrive(at time.Time, l *lane, client event.Client, offset int64) announcement {
	log, who := m.log(l.name), identityOf(client)
	announced := l.takeAnnouncement()
	seemedLeftAt := l.seemedLeftAt
	l.seemedLeftAt = time.Time{}
	if client.IsAtFollower() {
		log.referrals = slices.DeleteFunc(log.referrals, func(r referral) bool { return at.Sub(r.at) > startWindow })
		i := slices.IndexFunc(log.referrals, func(r referral) bool { return r.identity == who && r.offset == offset })
		if peers := log.readers[who]; peers != nil && seemedLeftAt.After(peers.referredAt) {
			peers.doubtMoves()
		}
		if i < 0 {
			return announced // it has moved within its connection, or come back over a new one
		}
		announced = log.referrals[i].announcement
		log.referrals = slices.Delete(log.referrals, i, i+1)
	}
	if peers := log.readers[who]; peers != nil && !announced.wasAnnounced() {
		for _, s := range slices.Clone(peers.streams) {
			mayHaveMoved := s.client.IsAtFollower() && s.client.Connection != client.Connection || s.client.IsAtOtherBroker(client)
			if mayHaveMoved && s.resumesAt(offset) {
				m.connection(s.client.Connection).lane(l.name).seemedLeftAt = at
				m.breakOff(at, s)
			}
		}
	}
	return announced
}

// doubtMoves is for a reader that seemed to have left its follower, and reads on there. The stream that took its place may be a namesake's.
func (n *namesakes) doubtMoves() {
	n.noteShared(proved)
	for _, t := range n.tenures {
		for _, c := range t.candidates {
			c.guessed = true
		}
	}
}
