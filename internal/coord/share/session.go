package share

import (
	"math"
	"slices"
	"strings"
	"sync/atomic"
	"time"
	"unicode/utf8"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weirmq/weir/internal/base/errcode"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/config"
	"github.com/weirmq/weir/internal/coord/share/state"
	"github.com/weirmq/weir/internal/coord/share/window"
)

const (
	openEpoch  = 0
	closeEpoch = -1

	maxMemberIDLength = 36
	// maxSessionPartitions bounds what a session remembers, real partitions or not.
	maxSessionPartitions = 10000
)

type sessionKey struct{ group, member string }

// session is one member's conversation with this node. It lasts until the member closes
// it or the connection that opened it ends. The service's lock guards its fields.
type session struct {
	key        sessionKey
	owner      window.Owner
	connection uint64
	ended      atomic.Bool

	epoch int32 // that the next request must carry
	// partitions is what the member fetches from, in order. It is replaced, never changed in place.
	partitions []*sessionPartition
	// waiters are its parked fetches.
	waiters sched.Watchers
}

type sessionPartition struct {
	key state.Key
	// reported is set while a response need not mention the partition unless it has news.
	reported atomic.Bool
}

func sessionKeyOf(group, member *string) (sessionKey, error) {
	switch {
	case group == nil || strings.TrimSpace(*group) == "" || len(*group) > math.MaxInt16:
		return sessionKey{}, errcode.New(kerr.InvalidRequest, "the group id must be 1 to %d bytes long", math.MaxInt16)
	case member == nil || *member == "" || utf8.RuneCountInString(*member) > maxMemberIDLength:
		return sessionKey{}, errcode.New(kerr.InvalidRequest, "the member id must be 1 to %d characters long", maxMemberIDLength)
	}
	return sessionKey{*group, *member}, nil
}

// openSession begins a session. It takes the place of the member's last, and its locks.
func (s *Service) openSession(key sessionKey, connection uint64) (*session, error) {
	limit := config.MaxShareSessions.Get(s.env.Image().Values())
	s.mu.Lock()
	defer s.mu.Unlock()
	opened := &session{key: key, connection: connection, epoch: openEpoch + 1}
	switch former := s.sessions[key]; {
	case former != nil:
		opened.owner = former.owner
		s.unlist(former)
	case len(s.sessions) >= limit:
		return nil, errcode.New(kerr.ShareSessionLimitReached, "this node already has %d share sessions; raise %s", limit, config.MaxShareSessions.Name())
	default:
		s.lastSession++
		opened.owner = window.Owner{Member: key.member, Session: s.lastSession}
	}
	s.sessions[key] = opened
	s.connections[connection] = append(s.connections[connection], opened)
	return opened, nil
}

// continueSession checks a request's epoch, and expects the next.
func (s *Service) continueSession(key sessionKey, epoch int32) (*session, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	found := s.sessions[key]
	switch {
	case epoch == openEpoch:
		return nil, errcode.New(kerr.InvalidShareSessionEpoch, "only ShareFetch can open a share session")
	case found == nil:
		return nil, errcode.New(kerr.ShareSessionNotFound, "the member has no share session here; open one with epoch 0")
	case epoch == closeEpoch:
	case epoch != found.epoch:
		return nil, errcode.New(kerr.InvalidShareSessionEpoch, "the share session is at epoch %d, not %d; open a new one with epoch 0", found.epoch, epoch)
	default:
		found.epoch = epoch%math.MaxInt32 + 1
	}
	return found, nil
}

// subscribe changes what a session fetches from, and returns all of that.
func (s *Service) subscribe(sess *session, added, forgotten []state.Key) ([]*sessionPartition, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	var fresh []*sessionPartition
	for _, key := range added {
		if _, found := slices.BinarySearchFunc(sess.partitions, key, func(p *sessionPartition, key state.Key) int { return compareKeys(p.key, key) }); !found {
			fresh = append(fresh, &sessionPartition{key: key})
		}
	}
	if len(fresh) == 0 && len(forgotten) == 0 {
		return sess.partitions, nil
	}
	all := slices.Concat(sess.partitions, fresh)
	slices.SortFunc(all, func(a, b *sessionPartition) int { return compareKeys(a.key, b.key) })
	all = slices.CompactFunc(all, func(a, b *sessionPartition) bool { return a.key == b.key })
	slices.SortFunc(forgotten, compareKeys)
	all = slices.DeleteFunc(all, func(p *sessionPartition) bool {
		_, found := slices.BinarySearchFunc(forgotten, p.key, compareKeys)
		return found
	})
	if len(all) > maxSessionPartitions {
		return nil, errcode.New(kerr.InvalidRequest, "a share session holds at most %d partitions; add members to the group", maxSessionPartitions)
	}
	sess.partitions = all
	return all, nil
}

// watchSession has signal notified when the session ends.
func (s *Service) watchSession(sess *session, signal *sched.Signal) (stop func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	sess.waiters.Add(signal)
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		sess.waiters.Remove(signal)
	}
}

// unlist ends a session and leaves its locks alone. The caller holds the service's lock.
func (s *Service) unlist(sess *session) {
	sess.ended.Store(true)
	sess.waiters.Notify()
	delete(s.sessions, sess.key)
	others := slices.DeleteFunc(s.connections[sess.connection], func(other *session) bool { return other == sess })
	s.connections[sess.connection] = others
	if len(others) == 0 {
		delete(s.connections, sess.connection)
	}
}

// closeSession ends a session and releases its records, in forgotten partitions too.
func (s *Service) closeSession(now time.Time, sess *session) {
	s.mu.Lock()
	current := s.sessions[sess.key] == sess
	if current {
		s.unlist(sess)
	}
	s.mu.Unlock()
	if !current || s.stopping.Load() {
		return
	}
	rules := s.settings(sess.key.group).Rules
	for _, q := range s.queuesOf(sess.key.group) {
		q.update(now, func() { q.window.ReleaseAll(sess.owner, rules) })
	}
}

// Disconnected closes the sessions that a connection opened. Call it once the
// connection's last request has been handled.
func (s *Service) Disconnected(now time.Time, connection uint64) {
	s.mu.Lock()
	opened := slices.Clone(s.connections[connection])
	s.mu.Unlock()
	for _, sess := range opened {
		s.closeSession(now, sess)
	}
}
