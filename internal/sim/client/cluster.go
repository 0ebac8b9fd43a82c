package client

import (
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/sim/rpc"
)

// lane separates connections to one broker, so that a heartbeat does not wait
// behind a long poll.
type lane int

const (
	metadataLane lane = iota
	dataLane
	coordinatorLane
)

type route struct {
	address string
	lane    lane
}

// coordinated names what a coordinator looks after.
type coordinated struct {
	kind int8
	key  string
}

func groupKey(id string) coordinated       { return coordinated{0, id} }
func transactionKey(id string) coordinated { return coordinated{1, id} }

type topicInfo struct {
	id      [16]byte
	leaders []leadership // by partition
	err     error
}

// cluster is what a client knows of the brokers.
type cluster struct {
	conns        map[route]*rpc.Conn
	brokers      map[int32]string    // addresses by id
	standings    map[string]standing // by address
	coordinators map[coordinated]string
	topics       map[string]topicInfo // has every topic of interest
	stale        bool
	refreshedAt  time.Time
}

func newCluster() cluster {
	return cluster{
		conns: map[route]*rpc.Conn{}, brokers: map[int32]string{}, standings: map[string]standing{},
		coordinators: map[coordinated]string{}, topics: map[string]topicInfo{},
	}
}

func (b *base) conn(address string, lane lane) *rpc.Conn {
	to := route{address, lane}
	if c := b.conns[to]; c == nil || c.Err() != nil {
		b.conns[to] = rpc.Open(b.scope, b.env.Dialer, address, b.network.clientID)
	}
	return b.conns[to]
}

// versionCaps keeps to the forms that name topics, or that only clients may send.
var versionCaps = map[kmsg.Key]int16{
	kmsg.OffsetCommit:       9,
	kmsg.OffsetFetch:        9,
	kmsg.DeleteTopics:       5,
	kmsg.InitProducerID:     5,
	kmsg.AddPartitionsToTxn: 3,
	kmsg.TxnOffsetCommit:    5,
	kmsg.EndTxn:             5,
}

// firstGenerationCaps are the last versions under which a transaction enrols its
// partitions itself.
var firstGenerationCaps = map[kmsg.Key]int16{kmsg.Produce: 11, kmsg.TxnOffsetCommit: 4, kmsg.EndTxn: 4}

// send starts a request. The result waits for its response.
func send[R kmsg.Response](b *base, conn *rpc.Conn, request kmsg.Request) func(*sched.Task) (R, error) {
	key, timeout := kmsg.Key(request.Key()), b.network.requestTimeout
	version, capped := firstGenerationCaps[key]
	if !capped || !b.network.firstGeneration {
		version, capped = versionCaps[key]
		if !capped {
			version = rpc.Newest
		}
	}
	if join, ok := request.(*kmsg.JoinGroupRequest); ok {
		timeout = max(timeout, time.Duration(join.RebalanceTimeoutMillis)*time.Millisecond+5*time.Second)
	}
	b.emit(Requested{Actor: b.env.Actor, API: key.Name()})
	call := conn.Send(request, version)
	deadline := b.now().Add(timeout)
	done := b.awaitBroker(conn)
	return func(t *sched.Task) (typed R, err error) {
		var response kmsg.Response
		b.unlocked(func() { response, err = call.Wait(t, deadline) })
		done(err)
		typed, _ = response.(R)
		return typed, err
	}
}

// ready waits for a connection's handshake.
func (b *base) ready(t *sched.Task, conn *rpc.Conn) (versions *kmsg.ApiVersionsResponse, err error) {
	deadline, done := b.now().Add(b.network.requestTimeout), b.awaitBroker(conn)
	b.unlocked(func() { versions, err = conn.Ready(t, deadline) })
	done(err)
	return versions, err
}

// ask makes one attempt at a request to any broker.
func ask[R kmsg.Response](b *base, t *sched.Task, request kmsg.Request) (R, error) {
	return send[R](b, b.conn(b.anyBroker(), metadataLane), request)(t)
}

// askCoordinator makes one attempt at a request, and returns the error that
// outcome finds in the response. After some errors it looks the coordinator up anew.
func askCoordinator[R kmsg.Response](b *base, t *sched.Task, of coordinated, request kmsg.Request, outcome func(R) error) (R, error) {
	var response R
	conn, err := b.coordinator(t, of)
	if err == nil {
		response, err = send[R](b, conn, request)(t)
	}
	if err == nil {
		err = outcome(response)
	}
	if isAny(err, rpc.ErrDisconnected, kerr.NotCoordinator, kerr.CoordinatorNotAvailable, kerr.RequestTimedOut) {
		delete(b.coordinators, of)
	}
	return response, err
}

var errEmptyResponse = errors.New("the response leaves out what was asked for")

func (b *base) coordinator(t *sched.Task, of coordinated) (*rpc.Conn, error) {
	if b.coordinators[of] == "" {
		request := kmsg.NewPtrFindCoordinatorRequest()
		request.CoordinatorType, request.CoordinatorKeys = of.kind, []string{of.key}
		response, err := ask[*kmsg.FindCoordinatorResponse](b, t, request)
		if err != nil {
			return nil, err
		} else if len(response.Coordinators) == 0 {
			return nil, errEmptyResponse
		}
		found := response.Coordinators[0]
		if err := refusal(found.ErrorCode, found.ErrorMessage); err != nil {
			return nil, err
		}
		b.coordinators[of] = joinAddress(found.Host, found.Port)
	}
	return b.conn(b.coordinators[of], coordinatorLane), nil
}

func joinAddress(host string, port int32) string {
	if strings.Contains(host, ":") {
		host = "[" + host + "]"
	}
	return fmt.Sprintf("%s:%d", host, port)
}

// watch makes the client keep metadata about topics.
func (b *base) watch(topics ...string) {
	for _, name := range topics {
		if _, watched := b.topics[name]; !watched {
			b.topics[name] = topicInfo{}
			b.stale = true
			b.refreshedAt = time.Time{}
		}
	}
}

// topicName resolves a response's topic, which newer versions give only by id.
func (b *base) topicName(name string, id [16]byte) string {
	for _, known := range slices.Sorted(maps.Keys(b.topics)) {
		if name == "" && b.topics[known].id == id {
			return known
		}
	}
	return name
}

func (b *base) keepMetadataFresh(t *sched.Task) {
	for b.awaitDue(t, b.refreshDue) == nil {
		if err := b.refreshMetadata(t); err != nil {
			b.stale = true
		}
		b.progress++
	}
}

func (b *base) refreshDue() time.Time {
	switch {
	case len(b.topics) == 0:
		return sched.Forever
	case b.stale:
		return b.refreshedAt.Add(b.network.retryBackoff)
	}
	return b.refreshedAt.Add(max(b.network.metadataMaxAge, b.network.retryBackoff))
}

func (b *base) refreshMetadata(t *sched.Task) error {
	b.stale, b.refreshedAt = false, b.now()
	request := kmsg.NewPtrMetadataRequest()
	request.AllowAutoTopicCreation = b.network.autoCreateTopics
	for _, name := range slices.Sorted(maps.Keys(b.topics)) {
		request.Topics = append(request.Topics, kmsg.MetadataRequestTopic{Topic: &name})
	}
	response, err := ask[*kmsg.MetadataResponse](b, t, request)
	if err != nil {
		return err
	}
	clear(b.brokers)
	for _, broker := range response.Brokers {
		b.brokers[broker.NodeID] = joinAddress(broker.Host, broker.Port)
	}
	for _, topic := range response.Topics {
		err := kerr.ErrorForCode(topic.ErrorCode)
		if topic.Topic != nil {
			b.learnTopic(*topic.Topic, topic, err)
		}
		b.stale = b.stale || retriable(err)
	}
	return nil
}

// byTopic cuts a list, in which each topic's items are together, at every change
// of topic.
func byTopic[T any](items []T, partition func(T) Partition) iter.Seq2[string, []T] {
	return func(yield func(string, []T) bool) {
		for rest := items; len(rest) > 0; {
			topic, count := partition(rest[0]).Topic, 1
			for count < len(rest) && partition(rest[count]).Topic == topic {
				count++
			}
			if !yield(topic, rest[:count]) {
				return
			}
			rest = rest[count:]
		}
	}
}

// indexesByTopic is byTopic for bare partitions.
func indexesByTopic(partitions []Partition) iter.Seq2[string, []int32] {
	return func(yield func(string, []int32) bool) {
		for topic, run := range byTopic(partitions, func(p Partition) Partition { return p }) {
			indexes := make([]int32, len(run))
			for i, p := range run {
				indexes[i] = p.Index
			}
			if !yield(topic, indexes) {
				return
			}
		}
	}
}

func appendPartitions(partitions []Partition, topic string, indexes []int32) []Partition {
	for _, index := range indexes {
		partitions = append(partitions, Partition{Topic: topic, Index: index})
	}
	return partitions
}

// without returns the partitions of all that are not in some.
func without(all, some []Partition) []Partition {
	return slices.DeleteFunc(slices.Clone(all), func(p Partition) bool { return slices.Contains(some, p) })
}
