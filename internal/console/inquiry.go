package console

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/errcode"
)

const (
	// askTimeout is how long a node has to answer before the page goes without it.
	askTimeout = 5 * time.Second
	// maxPerRequest keeps a request's names well within a broker's limit on array elements.
	maxPerRequest = 10_000
	maxProblems   = 20
)

// DistantSource is a Source whose nodes may need longer than usual to answer.
type DistantSource interface{ AskTimeout() time.Duration }

// Problem is why a part of an answer is missing.
type Problem struct {
	// Node is null if no one node is to blame.
	Node  *int32 `json:"node"`
	Error string `json:"error"`
}

// inquiry is the Kafka requests that make up one answer, and what went wrong with them.
//
// It lives for one HTTP request, whose context names the user. Its requests may run concurrently.
//   - A node that fails to answer is not asked again, so one that is down costs one timeout.
//   - A failure that leaves the rest of the answer useful becomes a Problem, and not an error.
//   - No Problem names what the user may not see.
type inquiry struct {
	ctx    context.Context
	source Source

	mu          sync.Mutex      // guards the rest while requests are in flight
	unreachable map[int32]error // by node
	problems    []Problem
}

func newInquiry(ctx context.Context, source Source) *inquiry {
	return &inquiry{ctx: ctx, source: source, unreachable: map[int32]error{}}
}

func ask[R kmsg.Response](q *inquiry, node int32, request kmsg.Request) (R, error) {
	timeout := askTimeout
	if distant, isDistant := q.source.(DistantSource); isDistant {
		timeout = max(timeout, distant.AskTimeout())
	}
	return askWithin[R](q, timeout, node, request)
}

func askWithin[R kmsg.Response](q *inquiry, timeout time.Duration, node int32, request kmsg.Request) (none R, err error) {
	q.mu.Lock()
	err = q.unreachable[node]
	q.mu.Unlock()
	if err != nil {
		return none, err
	}
	ctx, cancel := context.WithTimeout(q.ctx, timeout)
	defer cancel()
	response, err := q.source.Ask(ctx, node, request)
	if err == nil {
		return response.(R), nil
	}
	who := fmt.Sprintf("node %d", node)
	if node == ThisNode {
		who = "this node"
	}
	err = errcode.New(kerr.BrokerNotAvailable, "%s does not answer: %v", who, err)
	q.mu.Lock()
	defer q.mu.Unlock()
	q.unreachable[node] = err
	return none, err
}

// refusal explains a response's error code, or is nil for none. The subject is such as `topic "orders"`.
func refusal(code int16, message *string, subject string) error {
	cause, failed := errors.AsType[*kerr.Error](kerr.ErrorForCode(code))
	switch {
	case !failed:
		return nil
	case Forbidden(cause):
		return errcode.New(cause, "you are not allowed to do this with %s (%s); ask for an ACL that allows it", subject, cause.Message)
	case cause == kerr.UnknownTopicOrPartition || cause == kerr.GroupIDNotFound:
		return errcode.New(cause, "there is no %s", subject)
	case message != nil && *message != "":
		return errcode.New(cause, "%s: %s (%s)", subject, *message, cause.Message)
	}
	return errcode.New(cause, "%s: %s (%s)", subject, strings.TrimSuffix(cause.Description, "."), cause.Message)
}

// Forbidden reports an error that says that the user lacks a permission.
func Forbidden(err error) bool {
	return errors.Is(err, kerr.TopicAuthorizationFailed) || errors.Is(err, kerr.GroupAuthorizationFailed) ||
		errors.Is(err, kerr.ClusterAuthorizationFailed) || errors.Is(err, kerr.TransactionalIDAuthorizationFailed)
}

func topicSubject(name string) string { return fmt.Sprintf("topic %.300q", name) }
func groupSubject(id string) string   { return fmt.Sprintf("group %.300q", id) }
func (p partitionID) subject() string {
	return fmt.Sprintf("partition %d of %s", p.index, topicSubject(p.topic))
}

// addProblem records why something is missing. What the user may not see is left out in
// silence, as naming it would show it.
func (q *inquiry) addProblem(node int32, err error) {
	if err == nil || Forbidden(err) {
		return
	}
	problem := Problem{Error: err.Error()}
	if node >= 0 {
		problem.Node = &node
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	isRepeat := slices.ContainsFunc(q.problems, func(p Problem) bool { return p.Error == problem.Error })
	if len(q.problems) < maxProblems && !isRepeat {
		q.problems = append(q.problems, problem)
	}
}

// sortedProblems returns the problems, once every request has been answered.
func (q *inquiry) sortedProblems() []Problem {
	slices.SortFunc(q.problems, func(a, b Problem) int { return cmp.Compare(a.Error, b.Error) })
	return nonNil(q.problems)
}

// scatter asks all the nodes at once, each about its own items. It calls take, and notes
// its error, for one response at a time.
func scatter[Item any, R kmsg.Response](q *inquiry, items map[int32][]Item, build func([]Item) kmsg.Request, take func(node int32, response R) error) {
	var asking sync.WaitGroup
	var taking sync.Mutex
	for _, node := range slices.Sorted(maps.Keys(items)) {
		asking.Go(func() {
			for some := range slices.Chunk(items[node], maxPerRequest) {
				response, err := ask[R](q, node, build(some))
				if err == nil {
					taking.Lock()
					err = take(node, response)
					taking.Unlock()
				}
				q.addProblem(node, err)
			}
		})
	}
	asking.Wait()
}

// broadcast is scatter with the same question for each node.
func broadcast[R kmsg.Response](q *inquiry, nodes []int32, build func() kmsg.Request, take func(node int32, response R) error) {
	once := map[int32][]struct{}{}
	for _, node := range nodes {
		once[node] = []struct{}{{}}
	}
	scatter(q, once, func([]struct{}) kmsg.Request { return build() }, take)
}
