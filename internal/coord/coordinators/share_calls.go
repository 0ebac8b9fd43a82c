package coordinators

import (
	"github.com/weirmq/weir/internal/base/batch"
	"github.com/weirmq/weir/internal/base/errcode"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/cluster"
	"github.com/weirmq/weir/internal/coord/share"
	"github.com/weirmq/weir/internal/coord/share/state"
	"github.com/weirmq/weir/internal/meta"
	"github.com/weirmq/weir/internal/storage/partition"
)

// shareCalls join a share group's places. A group's id travels as a []byte.
type shareCalls struct {
	// To the share coordinator.
	initialize, remove cluster.CoordinatorCall[share.Order, cluster.None]
	reset              cluster.CoordinatorCall[share.Order, []errcode.Carried]
	read               cluster.CoordinatorCall[state.Key, state.Entry]
	claim              cluster.CoordinatorCall[state.Claimant, state.Entry]
	save               cluster.CoordinatorCall[state.Entry, cluster.None]
	list               cluster.CoordinatorCall[[]byte, []state.Entry]
	term               cluster.CoordinatorCall[[]byte, int32]

	// To partitions' leaders.
	drop   cluster.LeadersCall[[]byte, cluster.None]
	resume cluster.LeadersCall[state.Key, cluster.None]

	// To every node.
	views       cluster.Call[[]byte, []share.View]
	expireLocks cluster.Call[[]byte, cluster.None]
}

func declareShareCalls(calls *cluster.Calls, catalog *cluster.Catalog, service *share.Service) shareCalls {
	const topic = meta.ShareStateTopic
	list := func(t *sched.Task, id []byte) ([]state.Entry, error) { return service.Stored(t, string(id)) }
	term := func(t *sched.Task, id []byte) (int32, error) { return service.Term(t, string(id)) }
	drop := func(_ *sched.Task, id []byte, p *partition.Partition) (cluster.Awaited[cluster.None], error) {
		service.Drop(state.Key{Group: string(id), TopicID: catalog.TopicID(p.Name().Topic), Partition: p.Name().Index})
		return cluster.WhileLeading(p, cluster.None{}), nil
	}
	resume := func(_ *sched.Task, key state.Key, _ *partition.Partition) (cluster.Awaited[cluster.None], error) {
		return func(*sched.Task) (cluster.None, error) { return cluster.None{}, service.Resume(key) }, nil
	}
	views := func(_ *sched.Task, _ int32, id []byte) ([]share.View, error) { return service.Views(string(id)), nil }
	expireLocks := func(t *sched.Task, _ int32, id []byte) (cluster.None, error) {
		service.ExpireLocks(t.Now(), string(id))
		return cluster.None{}, nil
	}
	return shareCalls{
		initialize:  cluster.DeclareForCoordinator(calls, "share.initialize", topic, service.Initialize),
		remove:      cluster.DeclareForCoordinator(calls, "share.remove", topic, service.Remove),
		reset:       cluster.DeclareForCoordinator(calls, "share.reset", topic, service.Reset),
		read:        cluster.DeclareForCoordinator(calls, "share.read", topic, service.Read),
		claim:       cluster.DeclareForCoordinator(calls, "share.claim", topic, service.Claim),
		save:        cluster.DeclareForCoordinator(calls, "share.save", topic, service.Save),
		list:        cluster.DeclareForCoordinator(calls, "share.list", topic, list),
		term:        cluster.DeclareForCoordinator(calls, "share.term", topic, term),
		drop:        cluster.DeclareForLeaders(calls, "share.drop", cluster.Repeatable, drop),
		resume:      cluster.DeclareForLeaders(calls, "share.resume", cluster.Repeatable, resume),
		views:       cluster.Declare(calls, "share.views", views),
		expireLocks: cluster.Declare(calls, "share.expire", expireLocks),
	}
}

// sharePeers implements share.Peers.
type sharePeers struct {
	calls  *shareCalls
	writer *Writer
}

func (p sharePeers) Read(t *sched.Task, key state.Key) (state.Entry, error) {
	return p.calls.read.Ask(t, key.Group, key)
}

func (p sharePeers) Claim(t *sched.Task, claimant state.Claimant) (state.Entry, error) {
	return p.calls.claim.Ask(t, claimant.Key.Group, claimant)
}

func (p sharePeers) Save(t *sched.Task, entry state.Entry) error {
	_, err := p.calls.save.Ask(t, entry.Group, entry)
	return err
}

func (p sharePeers) Append(t *sched.Task, topicID [16]byte, index int32, letters batch.Batch) error {
	_, err := p.writer.append.AskOne(t, ownBatch{Batch: letters}, cluster.PartitionID{TopicID: topicID, Index: index})
	return err
}

// remindOfLetters is a state.Reminder. It minds no failure, as the next reminder is never far off.
func (s *Shares) remindOfLetters(t *sched.Task, keys []state.Key) {
	const width = 8
	sched.FanOut(t, "remind", len(keys), width, func(t *sched.Task, i int) {
		_, _ = s.calls.resume.Hastily().AskOne(t, keys[i], cluster.PartitionID{TopicID: keys[i].TopicID, Index: keys[i].Partition})
	})
}
