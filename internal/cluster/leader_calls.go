package cluster

import (
	"errors"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weirmq/weir/internal/base/errcode"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/meta"
	"github.com/weirmq/weir/internal/storage/partition"
)

// PartitionID names a partition to another node.
type PartitionID struct {
	TopicID [16]byte `json:"TopicID"`
	Index   int32    `json:"Index"`
}

// PartitionsOf lists all of a topic's.
func PartitionsOf(topic *meta.Topic) []PartitionID {
	partitions := make([]PartitionID, topic.Partitions)
	for index := range topic.Partitions {
		partitions[index] = PartitionID{topic.ID, index}
	}
	return partitions
}

// Awaited is the second half of some work: its wait for a commit.
type Awaited[Result any] func(*sched.Task) (Result, error)

// Repetition says whether a call is made again when it may already have taken effect.
type Repetition bool

// The choices of Repetition.
const Repeatable, AtMostOnce Repetition = true, false

// LeadersCall is work that is done for each of some partitions, wherever they are led. Each node gets one request.
type LeadersCall[Request, Result any] interface {
	// Ask returns a result or a failure for each partition. It waits out a failover.
	Ask(t *sched.Task, request Request, partitions []PartitionID) ([]Result, []error)
	// AskOne is Ask for one partition.
	AskOne(t *sched.Task, request Request, id PartitionID) (Result, error)
	// Hastily is the call for one who would sooner fail than wait for a failover.
	Hastily() LeadersCall[Request, Result]
}

type leadersCall[Request, Result any] struct {
	calls   *Calls
	name    string
	toNode  Call[leadersRequest[Request], []leaderAnswer[Result]]
	policy  Repetition
	isHasty bool
}

type leadersRequest[Request any] struct {
	// Metadata is how far the caller has read it. The leader catches up that far first,
	// so that a topic which the caller knows, and it does not, has been deleted.
	Metadata   int64         `json:"Metadata"`
	Request    Request       `json:"Request"`
	Partitions []PartitionID `json:"Partitions"`
	// Epochs keep a call that was held up and given up on out of any later term.
	Epochs []int32 `json:"Epochs"`
}

type leaderAnswer[Result any] struct {
	Result  Result          `json:"Result"`
	Failure errcode.Carried `json:"Failure"`
}

// DeclareForLeaders takes the first half of the work. A node starts on all of its partitions before it waits for any.
func DeclareForLeaders[Request, Result any](
	calls *Calls, name string, policy Repetition, start func(*sched.Task, Request, *partition.Partition) (Awaited[Result], error),
) LeadersCall[Request, Result] {
	serve := func(t *sched.Task, from int32, r leadersRequest[Request]) ([]leaderAnswer[Result], error) {
		isRemote := from != calls.membership.Self()
		if isRemote {
			err := calls.metadata.awaitEnacted(t, r.Metadata, t.Now().Add(failoverPatience(calls.membership)))
			if err != nil || len(r.Epochs) != len(r.Partitions) {
				return nil, kerr.LeaderNotAvailable
			}
		}
		answers := make([]leaderAnswer[Result], len(r.Partitions))
		waits := make([]Awaited[Result], len(r.Partitions))
		for i, id := range r.Partitions {
			p, err := calls.catalog.Partition(WithID(id.TopicID), id.Index)
			isAnotherTerm := err == nil && isRemote && p.LeaderEpoch() != r.Epochs[i]
			if isAnotherTerm || errors.Is(err, kerr.NotLeaderForPartition) {
				err = kerr.LeaderNotAvailable
			} else if err == nil {
				waits[i], err = start(t, r.Request, p)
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
	return leadersCall[Request, Result]{calls: calls, name: name, toNode: Declare(calls, name, serve), policy: policy}
}

func (c leadersCall[Request, Result]) Hastily() LeadersCall[Request, Result] {
	c.isHasty = true
	return c
}

// failoverPatience is how long a request waits for a partition to have a leader again.
func failoverPatience(view View) time.Duration {
	const timeouts = 3
	return timeouts * view.FailureTimeout()
}

func (c leadersCall[Request, Result]) Ask(t *sched.Task, request Request, partitions []PartitionID) ([]Result, []error) {
	const pausesPerPatience = 50
	calls := c.calls
	results := make([]Result, len(partitions))
	failures := make([]error, len(partitions))
	unanswered := make([]int, len(partitions))
	for i := range unanswered {
		unanswered[i] = i
	}
	patience := failoverPatience(calls.membership)
	pauses := backoff{first: time.Millisecond, longest: patience / pausesPerPatience, growthPercent: 100}
	// A partition that is given up on keeps its last failure.
	_ = pauses.retry(t, t.Now().Add(patience), func() bool {
		shares := calls.sortByLeader(partitions, unanswered, failures)
		send := func(t *sched.Task, i int) { c.send(t, request, shares[i], results, failures) }
		if len(shares) == 1 {
			send(t, 0)
		} else {
			sched.FanOut(t, c.name, len(shares), len(shares), send)
		}
		unanswered = slices.DeleteFunc(unanswered, func(i int) bool { return !c.mayRepeatAfter(failures[i]) })
		return len(unanswered) == 0 || c.isHasty
	})
	return results, failures
}

func (c leadersCall[Request, Result]) mayRepeatAfter(failure error) bool {
	wasNotStarted := errors.Is(failure, kerr.LeaderNotAvailable)
	return wasNotStarted || c.policy == Repeatable && IsFailover(failure)
}

// send fills in the results and failures of one node's share.
func (c leadersCall[Request, Result]) send(t *sched.Task, request Request, share nodeShare, results []Result, failures []error) {
	calls := c.calls
	sent := leadersRequest[Request]{Request: request, Partitions: share.partitions, Epochs: share.epochs}
	if share.node != calls.membership.Self() {
		sent.Metadata = calls.metadata.position()
	}
	answers, err := c.toNode.On(t, share.node, sent)
	for i, place := range share.places {
		failures[place] = err
		if err == nil {
			results[place] = answers[i].Result
			failures[place] = answers[i].Failure.Err
		}
	}
}

func (c leadersCall[Request, Result]) AskOne(t *sched.Task, request Request, id PartitionID) (Result, error) {
	results, failures := c.Ask(t, request, []PartitionID{id})
	return results[0], failures[0]
}

// IsFailover tells whether err comes of a node or a leadership that was lost, or has yet to begin.
func IsFailover(err error) bool {
	switch errcode.Of(err) {
	case kerr.LeaderNotAvailable.Code, kerr.NotLeaderForPartition.Code, kerr.BrokerNotAvailable.Code, kerr.RequestTimedOut.Code,
		kerr.NotCoordinator.Code, kerr.CoordinatorLoadInProgress.Code:
		return true
	}
	return false
}

// nodeShare is one node's part of a call. places are its partitions' indexes in the whole.
type nodeShare struct {
	node       int32
	places     []int
	partitions []PartitionID
	epochs     []int32
}

// newNodeShare has room for all of a small call, such as a transaction's.
func newNodeShare(node int32, partitions int) nodeShare {
	const smallCall = 16
	room := min(partitions, smallCall)
	return nodeShare{node: node, places: make([]int, 0, room), partitions: make([]PartitionID, 0, room), epochs: make([]int32, 0, room)}
}

// sortByLeader notes a failure for each unanswered partition that has no leader to ask.
func (c *Calls) sortByLeader(partitions []PartitionID, unanswered []int, failures []error) (shares []nodeShare) {
	image := c.catalog.Image()
	for _, place := range unanswered {
		id := partitions[place]
		topic := image.TopicByID(id.TopicID)
		if topic == nil || id.Index < 0 || id.Index >= topic.Partitions {
			failures[place] = kerr.UnknownTopicOrPartition
			continue
		}
		leader := c.membership.LeaderOf(image, topic, id.Index)
		if !leader.Serving {
			failures[place] = errcode.New(kerr.LeaderNotAvailable, "%s-%d has no leader; a majority of its replicas must be running", topic.Name, id.Index)
			continue
		}
		i := slices.IndexFunc(shares, func(share nodeShare) bool { return share.node == leader.Node })
		if i < 0 {
			i = len(shares)
			shares = append(shares, newNodeShare(leader.Node, len(unanswered)))
		}
		share := &shares[i]
		share.places = append(share.places, place)
		share.partitions = append(share.partitions, id)
		share.epochs = append(share.epochs, leader.Epoch)
	}
	return shares
}

// WhileLeading answers with what has just been read, once a majority says that it was not stale.
func WhileLeading[Result any](p *partition.Partition, result Result) Awaited[Result] {
	readID := p.ReadIndex()
	return func(t *sched.Task) (Result, error) { return result, p.AwaitReadIndex(t, readID) }
}
