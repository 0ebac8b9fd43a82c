// Package share serves share groups' records on the node that leads their partitions:
// sessions, acquisition, acknowledgement, lock expiry and dead letters. Package window
// decides what happens to each record, package state stores the outcome, and package
// group has the membership.
//
// A change takes effect in memory at once, and a whole snapshot is then sent to the
// share coordinator. Only the answer waits for that write, so the next acquisition
// overlaps the disk's sync and nothing is ever rolled back. What is in memory lasts for
// one term of the partition's leadership; the next leader claims the stored state, which
// fences the last one's writes.
package share

import (
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weirmq/weir/internal/base/batch"
	"github.com/weirmq/weir/internal/base/event"
	"github.com/weirmq/weir/internal/base/ordered"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/config"
	"github.com/weirmq/weir/internal/coord"
	"github.com/weirmq/weir/internal/coord/share/state"
	"github.com/weirmq/weir/internal/coord/share/window"
	"github.com/weirmq/weir/internal/meta"
	"github.com/weirmq/weir/internal/storage/partition"
)

// retryDelay is the pause before work in the background is tried again.
const retryDelay = time.Second

// Env is what the service needs from its node.
type Env struct {
	// Scope runs lock expiry, writes that no request waits for, and dead letters.
	Scope    *sched.Scope
	Logger   *slog.Logger
	Observer event.Observer
	Image    func() *meta.Image
	// AwaitCurrent fails unless the image has every change of settings that has been answered.
	AwaitCurrent func(*sched.Task) error
	// Partition finds a partition that this node leads, or refuses with Kafka's code.
	Partition func(topicID [16]byte, index int32) (*partition.Partition, error)
	// State is this node's part of the share coordinator, whose shards are found by group id.
	State *coord.Runtime[*state.Machine]
	Peers Peers
	// MaxBatchBytes is the largest batch that a topic takes.
	MaxBatchBytes func(*meta.Topic) int64
	// CreateTopic creates a topic unless it exists.
	CreateTopic func(t *sched.Task, name string, configs config.Overrides) error
}

// Peers reaches a group's share coordinator and a partition's leader, on any node, and
// returns once they have committed. The first three end in Service's methods of the same names.
type Peers interface {
	Read(*sched.Task, state.Key) (state.Entry, error)
	Claim(*sched.Task, state.Claimant) (state.Entry, error)
	Save(*sched.Task, state.Entry) error
	Append(t *sched.Task, topicID [16]byte, index int32, letters batch.Batch) error
}

// Service is the share partitions and share sessions of one node. It is safe for concurrent use.
type Service struct {
	env      Env
	stopping atomic.Bool

	mu sched.Mutex
	// queues has at most one entry for each key that the share coordinator has state for.
	queues      ordered.Set[*queue]
	byKey       map[state.Key]*queue
	sessions    map[sessionKey]*session
	connections map[uint64][]*session
	lastSession uint64
}

// NewService returns a service that has nothing loaded.
func NewService(env Env) *Service {
	s := &Service{
		env:    env,
		queues: ordered.NewSet(func(a, b *queue) bool { return compareKeys(a.key, b.key) < 0 }),
		byKey:  map[state.Key]*queue{}, sessions: map[sessionKey]*session{}, connections: map[uint64][]*session{},
	}
	s.mu.Init(env.Scope.Host(), sched.RankRegistry)
	return s
}

// Stop says that the node is about to close its connections. That is no fault of the
// members, so it must not use up a delivery of the records that they hold.
func (s *Service) Stop() { s.stopping.Store(true) }

// Resume begins to load a share partition that still owes dead letters, which would
// otherwise wait for a member to fetch.
func (s *Service) Resume(key state.Key) error {
	_, err := s.open(key)
	return err
}

// Drop forgets a share partition whose stored state is being replaced.
func (s *Service) Drop(key state.Key) {
	if q := s.loaded(key); q != nil {
		q.close(errFenced)
	}
}

// DropDeposed forgets the share partitions of terms that have ended.
func (s *Service) DropDeposed() {
	for _, q := range s.queuesOf("") {
		if q.log.Deposed() {
			q.close(kerr.NotLeaderForPartition)
		}
	}
}

// settings are a group's, read once for each request.
type settings struct {
	window.Rules
	readCommitted bool
	stopAtBatch   bool
	mayRenew      bool
}

func (s *Service) settings(group string) settings {
	values := s.env.Image().GroupValues(group)
	return settings{
		Rules: window.Rules{
			LockDuration:  config.ShareLockDuration.Get(values),
			DeliveryLimit: int16(config.ShareDeliveryLimit.Get(values)),
			MaxInFlight:   int64(config.ShareMaxRecordLocks.Get(values)),
			DeadLetters:   config.DeadLetterTopic.Get(values) != "",
		},
		readCommitted: config.ShareIsolationLevel.Get(values) == "read_committed",
		stopAtBatch:   config.ShareBatchBoundary.Get(values) == "stop",
		mayRenew:      config.ShareRenewEnabled.Get(values),
	}
}

// loaded returns the queue for a key, or nil.
func (s *Service) loaded(key state.Key) *queue {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.byKey[key]
}

// queuesOf returns a group's queues in order, or every group's for "".
func (s *Service) queuesOf(group string) []*queue {
	s.mu.Lock()
	defer s.mu.Unlock()
	var found []*queue
	s.queues.Ascend(&queue{key: state.Key{Group: group}}, func(q *queue) bool {
		if group != "" && q.key.Group != group {
			return false
		}
		found = append(found, q)
		return true
	})
	return found
}

// View is a share partition at one moment. It is the caller's own copy.
type View struct {
	event.SharePartition
	LeaderEpoch int32 `json:"LeaderEpoch"`
	// Start is the lowest offset that is not finished: Kafka's SPSO.
	Start int64 `json:"Start"`
	// End is the highest offset tracked, or Start if none is: Kafka's SPEO.
	End int64 `json:"End"`
	// Ranges cover Start to End without a gap, unless nothing is tracked.
	Ranges []window.Range `json:"Ranges"`
}

// Views returns the partitions that a group, or every group for "", has fetched from
// since this node began to lead them. An observer must not call it.
func (s *Service) Views(group string) []View {
	var views []View
	for _, q := range s.queuesOf(group) {
		if view, ok := q.view(); ok {
			views = append(views, view)
		}
	}
	return views
}

// ExpireLocks ends every lock of a group, or of every group for "", as if its time had run out.
func (s *Service) ExpireLocks(now time.Time, group string) {
	for _, q := range s.queuesOf(group) {
		rules := s.settings(q.key.Group).Rules
		q.update(now, func() { q.window.Expire(now.Add(longestLock), rules) })
	}
}

// ExpireMemberLocks is ExpireLocks for the locks of one member.
func (s *Service) ExpireMemberLocks(now time.Time, group, member string) {
	rules := s.settings(group).Rules
	for _, q := range s.queuesOf(group) {
		q.update(now, func() { q.window.ExpireMember(member, rules) })
	}
}

// longestLock is beyond any share.record.lock.duration.ms.
const longestLock = 24 * time.Hour
