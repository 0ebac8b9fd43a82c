package broker

import (
	"errors"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weirmq/weir/internal/base/errcode"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/coord"
	"github.com/weirmq/weir/internal/storage/partition"
)

// partitionID names a partition to another node.
type partitionID struct {
	TopicID [16]byte
	Index   int32
}

// awaited is the second half of some work: its wait for a commit.
type awaited[Result any] func(*sched.Task) (Result, error)

// none is the result of work that can only succeed or fail.
type none = struct{}

// leadersCall is work that is done for each of some partitions, wherever they are led.
type leadersCall[Request, Result any] struct {
	toNode nodeCall[leadersRequest[Request], []leaderAnswer[Result]]
	policy repetition
	hasty  bool
}

// repetition says whether a call is made again when it may already have taken effect.
type repetition bool

const repeatable, atMostOnce repetition = true, false

type leadersRequest[Request any] struct {
	// Metadata is how far the caller has read it. The leader catches up that far first,
	// so that a topic which the caller knows, and it does not, has been deleted.
	Metadata   int64
	Request    Request
	Partitions []partitionID
	// Epochs keep a call that was held up and given up on out of any later term.
	Epochs []int32
}

type leaderAnswer[Result any] struct {
	Result  Result
	Failure errcode.Carried
}

// declareLeadersCall takes the first half of the work. A node starts on all of its partitions before it waits for any.
func declareLeadersCall[Request, Result any](
	name string, policy repetition, start func(*Broker, *sched.Task, Request, *partition.Partition) (awaited[Result], error),
) leadersCall[Request, Result] {
	serve := func(b *Broker, t *sched.Task, from int32, r leadersRequest[Request]) ([]leaderAnswer[Result], error) {
		if from != b.nodeID {
			if _, err := b.metadataLog.awaitEnacted(t, r.Metadata, t.Now().Add(b.failoverPatience())); err != nil || len(r.Epochs) != len(r.Partitions) {
				return nil, kerr.LeaderNotAvailable
			}
		}
		answers, waits := make([]leaderAnswer[Result], len(r.Partitions)), make([]awaited[Result], len(r.Partitions))
		for i, id := range r.Partitions {
			p, err := b.partition(topicWithID(id.TopicID), id.Index)
			if errors.Is(err, kerr.NotLeaderForPartition) || err == nil && from != b.nodeID && p.LeaderEpoch() != r.Epochs[i] {
				err = kerr.LeaderNotAvailable
			} else if err == nil {
				waits[i], err = start(b, t, r.Request, p)
			}
			answers[i].Failure.Err = err
		}
		for i, wait := range waits {
			if answer := &answers[i]; answer.Failure.Err == nil {
				answer.Result, answer.Failure.Err = wait(t)
			}
		}
		return answers, nil
	}
	return leadersCall[Request, Result]{toNode: declareCall(name, serve), policy: policy}
}

// hastily is the call for one who would sooner fail than wait for a failover.
func (c leadersCall[Request, Result]) hastily() leadersCall[Request, Result] {
	c.hasty = true
	return c
}

// failoverPatience is how long a request waits for a partition to have a leader again.
func (b *Broker) failoverPatience() time.Duration {
	const timeouts = 3
	if b.cluster == nil {
		return 0
	}
	return timeouts * b.cluster.timeout
}

// ask returns a result or a failure for each partition. It sees a failover out.
func (c leadersCall[Request, Result]) ask(b *Broker, t *sched.Task, request Request, partitions []partitionID) ([]Result, []error) {
	const pausesPerPatience = 50
	results, failures := make([]Result, len(partitions)), make([]error, len(partitions))
	owed := make([]int, len(partitions))
	for i := range owed {
		owed[i] = i
	}
	patience := b.failoverPatience()
	pauses := backoff{first: time.Millisecond, longest: patience / pausesPerPatience, growthPercent: 100}
	// A partition that is given up on keeps its last failure.
	_ = pauses.retry(t, t.Now().Add(patience), func() bool {
		errands := b.sortByLeader(partitions, owed, failures)
		run := func(t *sched.Task, i int) {
			e := errands[i]
			sent := leadersRequest[Request]{Request: request, Partitions: e.partitions, Epochs: e.epochs}
			if e.node != b.nodeID {
				sent.Metadata = b.metadataLog.position()
			}
			answers, err := c.toNode.call(b, t, e.node, sent)
			for j, place := range e.places {
				if failures[place] = err; err == nil {
					results[place], failures[place] = answers[j].Result, answers[j].Failure.Err
				}
			}
		}
		if len(errands) == 1 {
			run(t, 0)
		} else {
			sched.FanOut(t, c.toNode.name, len(errands), len(errands), run)
		}
		owed = slices.DeleteFunc(owed, func(i int) bool {
			return !errors.Is(failures[i], kerr.LeaderNotAvailable) && (c.policy == atMostOnce || !isFailover(failures[i]))
		})
		return len(owed) == 0 || c.hasty
	})
	return results, failures
}

func (c leadersCall[Request, Result]) askOne(b *Broker, t *sched.Task, request Request, id partitionID) (Result, error) {
	results, failures := c.ask(b, t, request, []partitionID{id})
	return results[0], failures[0]
}

// isFailover tells whether err comes of a node or a leadership that was lost, or has yet to begin.
func isFailover(err error) bool {
	switch errcode.Of(err) {
	case kerr.LeaderNotAvailable.Code, kerr.NotLeaderForPartition.Code, kerr.BrokerNotAvailable.Code, kerr.RequestTimedOut.Code,
		kerr.NotCoordinator.Code, kerr.CoordinatorLoadInProgress.Code:
		return true
	}
	return false
}

// errand is one node's share of a call. places are its partitions' indexes in the whole.
type errand struct {
	node       int32
	places     []int
	partitions []partitionID
	epochs     []int32
}

// sortByLeader notes a failure for each owed partition that has no leader to ask.
func (b *Broker) sortByLeader(partitions []partitionID, owed []int, failures []error) (errands []errand) {
	image := b.Image()
	for _, place := range owed {
		id := partitions[place]
		topic := image.TopicByID(id.TopicID)
		if topic == nil || id.Index < 0 || id.Index >= topic.Partitions {
			failures[place] = kerr.UnknownTopicOrPartition
			continue
		}
		leader := b.leaderOf(image, topic, id.Index)
		if !leader.Serving {
			failures[place] = errcode.New(kerr.LeaderNotAvailable, "%s-%d has no leader; a majority of its replicas must be running", topic.Name, id.Index)
			continue
		}
		i := slices.IndexFunc(errands, func(e errand) bool { return e.node == leader.Node })
		if i < 0 {
			i, errands = len(errands), append(errands, errand{node: leader.Node})
		}
		e := &errands[i]
		e.places, e.partitions, e.epochs = append(e.places, place), append(e.partitions, id), append(e.epochs, leader.Epoch)
	}
	return errands
}

// whileLeading answers with what has just been read, once a majority says that it was not stale.
func whileLeading[Result any](p *partition.Partition, result Result) awaited[Result] {
	question := p.Question()
	return func(t *sched.Task) (Result, error) { return result, p.AwaitConfirmed(t, question) }
}

// coordinatorCall is work for the node whose shard of an internal topic owns a key. It must bear repeating.
type coordinatorCall[Request, Result any] struct {
	topic    string
	toLeader leadersCall[Request, Result]
}

func declareCoordinatorCall[Request, Result any](
	name, topic string, serve func(*Broker, *sched.Task, Request) (Result, error),
) coordinatorCall[Request, Result] {
	start := func(b *Broker, _ *sched.Task, request Request, _ *partition.Partition) (awaited[Result], error) {
		return func(t *sched.Task) (Result, error) { return serve(b, t, request) }, nil
	}
	return coordinatorCall[Request, Result]{topic, declareLeadersCall(name, repeatable, start)}
}

// ask never says NOT_COORDINATOR, which a client would take to be about the node that it chose.
func (c coordinatorCall[Request, Result]) ask(b *Broker, t *sched.Task, key string, request Request) (result Result, err error) {
	topic := b.Image().Topic(c.topic)
	if topic == nil {
		return result, kerr.CoordinatorNotAvailable
	}
	result, err = c.toLeader.askOne(b, t, request, partitionID{topic.ID, coord.PartitionFor(key, int(topic.Partitions))})
	if isFailover(err) {
		err = errcode.New(kerr.CoordinatorNotAvailable, "the coordinator in %s did not answer: %s", c.topic, err.Error())
	}
	return result, err
}
