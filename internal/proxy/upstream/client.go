// Package upstream is what a proxy learns of its cluster by asking: topics, the extent of their logs,
// records, and the members and offsets of groups. It only reads.
package upstream

import (
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/errcode"
	"github.com/weirmq/weir/internal/base/sched"
)

// AnyBroker stands for whichever broker answers.
const AnyBroker int32 = -1

// DefaultTimeout is how long a broker has to answer, unless the proxy is given another time. A client's request may be waiting meanwhile.
const DefaultTimeout = 3 * time.Second

// Client sends requests to a cluster under one login.
type Client interface {
	// Ask sends a request at the highest version that the broker serves, up to the request's own unless that is 0.
	// It returns by the deadline, and once the task is canceled.
	Ask(t *sched.Task, deadline time.Time, broker int32, request kmsg.Request) (kmsg.Response, error)
}

// reads are the requests that change nothing. Metadata is one only if it creates no topic.
var reads = []kmsg.Key{
	kmsg.Metadata, kmsg.DescribeCluster, kmsg.DescribeConfigs, kmsg.DescribeLogDirs, kmsg.ListOffsets, kmsg.Fetch,
	kmsg.FindCoordinator, kmsg.ListGroups, kmsg.DescribeGroups, kmsg.ConsumerGroupDescribe, kmsg.ShareGroupDescribe,
	kmsg.OffsetFetch, kmsg.DescribeShareGroupOffsets, kmsg.ListTransactions, kmsg.DescribeTransactions, kmsg.DescribeProducers,
}

// IsRead tells whether a request leaves the cluster as it is.
func IsRead(request kmsg.Request) bool {
	if metadata, isMetadata := request.(*kmsg.MetadataRequest); isMetadata {
		return !metadata.AllowAutoTopicCreation
	}
	return slices.Contains(reads, kmsg.Key(request.Key()))
}

// ReadOnly is a Client that refuses all but reads.
type ReadOnly struct{ Client }

// Ask implements Client.
func (c ReadOnly) Ask(t *sched.Task, deadline time.Time, broker int32, request kmsg.Request) (kmsg.Response, error) {
	if !IsRead(request) {
		return nil, errcode.New(kerr.ClusterAuthorizationFailed, "the proxy's own login only reads, and sends no %s", kmsg.NameForKey(request.Key()))
	}
	return c.Client.Ask(t, deadline, broker, request)
}

// Ask sends a request whose response must be an R.
func Ask[R kmsg.Response](t *sched.Task, client Client, timeout time.Duration, broker int32, request kmsg.Request) (none R, err error) {
	response, err := client.Ask(t, t.Now().Add(timeout), broker, request)
	if err != nil {
		return none, fmt.Errorf("asking %s for %s: %w", NameOf(broker), kmsg.NameForKey(request.Key()), err)
	}
	return response.(R), nil
}

// NameOf is a broker as messages call it.
func NameOf(broker int32) string {
	if broker == AnyBroker {
		return "the cluster"
	}
	return fmt.Sprint("broker ", broker)
}

// refusal is nil for the code 0.
func refusal(code int16, subject string, name any) error {
	if code == 0 {
		return nil
	}
	return fmt.Errorf("%s %.300q: %w", subject, fmt.Sprint(name), kerr.ErrorForCode(code))
}

// sparing is a Client that leaves a broker alone for a while after it has been slow to fail.
// A broker that hangs then holds up a client's request only now and then.
type sparing struct {
	Client
	mu     sched.Mutex
	spared map[int32]failure
}

type failure struct {
	cause error
	until time.Time
}

func newSparing(host sched.Host, client Client) *sparing {
	s := &sparing{Client: client, spared: map[int32]failure{}}
	s.mu.Init(host, sched.RankLeaf)
	return s
}

func (s *sparing) Ask(t *sched.Task, deadline time.Time, broker int32, request kmsg.Request) (kmsg.Response, error) {
	began := t.Now()
	s.mu.Lock()
	last := s.spared[broker]
	s.mu.Unlock()
	if began.Before(last.until) {
		return nil, last.cause
	}

	response, err := s.Client.Ask(t, deadline, broker, request)
	if err != nil && t.Err() == nil {
		s.mu.Lock()
		s.spared[broker] = failure{err, t.Now().Add(t.Now().Sub(began))}
		s.mu.Unlock()
	}
	return response, err
}
