package probe

import (
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	barrierConfig     = "delete.retention.ms"
	barrierStart      = 1 << 40 // above the default, which so never passes for a barrier
	coordinatorProbes = 400     // enough keys to land on every partition of an internal topic
)

// settleAfter waits for the work that a broker goes on with after its reply, so
// that the next step does not race with it.
func (s *Session) settleAfter(request kmsg.Request, response kmsg.Response) {
	switch request := request.(type) {
	case *kmsg.CreateTopicsRequest, *kmsg.DeleteTopicsRequest, *kmsg.CreatePartitionsRequest,
		*kmsg.AlterConfigsRequest, *kmsg.IncrementalAlterConfigsRequest,
		*kmsg.CreateACLsRequest, *kmsg.DeleteACLsRequest, *kmsg.AlterUserSCRAMCredentialsRequest:
		if anyRowSucceeded(response) {
			s.awaitMetadata()
		}
	case *kmsg.EndTxnRequest:
		s.awaitMarkers(request.TransactionalID)
	case *kmsg.InitProducerIDRequest:
		if request.TransactionalID != nil {
			s.awaitMarkers(*request.TransactionalID)
		}
	}
}

func anyRowSucceeded(response kmsg.Response) (succeeded bool) {
	eachStruct(reflect.ValueOf(response), func(row reflect.Value) {
		code := row.FieldByName("ErrorCode")
		succeeded = succeeded || code.IsValid() && code.IsZero()
	})
	return succeeded
}

func writesInTransaction(request kmsg.Request) bool {
	produce, isProduce := request.(*kmsg.ProduceRequest)
	return isProduce && produce.TransactionID != nil || request.Key() == kmsg.TxnOffsetCommit.Int16()
}

// quietly runs steps on a connection of their own, at the highest versions.
func (s *Session) quietly(steps func(*Client)) {
	const clientID = "settle"
	index := slices.IndexFunc(s.clients, func(client *Client) bool { return client.id == clientID })
	if index < 0 {
		index = len(s.clients)
		s.Connect(clientID)
	}
	pinned := s.pinned
	s.pinned = nil
	steps(s.clients[index])
	s.pinned = pinned
}

// awaitMetadata waits until a lagging broker has acted on every change so far.
// Kafka shows a change before it acts on it, but takes changes one after another.
// So once a second later change shows, it is done with all before the first.
func (s *Session) awaitMetadata() {
	if s.broker.barrierTopic != "" {
		s.quietly(s.passBarrier)
		s.quietly(s.passBarrier)
	}
}

func (s *Session) passBarrier(client *Client) {
	raised := s.broker.raiseBarrier(client)
	describe := &kmsg.DescribeConfigsRequest{Resources: []kmsg.DescribeConfigsRequestResource{{
		ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: s.broker.barrierTopic, ConfigNames: []string{barrierConfig},
	}}}
	s.Eventually("a change of metadata to show", func() bool {
		configs := client.Ask(describe).(*kmsg.DescribeConfigsResponse).Resources[0].Configs
		if len(configs) == 0 {
			return false
		}
		shown, err := strconv.ParseInt(*configs[0].Value, 10, 64)
		return err == nil && shown >= raised
	})
}

// raiseBarrier returns the value of a change that began after the call did.
func (b *Broker) raiseBarrier(client *Client) int64 {
	before := b.barrierCount.Load()
	b.barrierMutex.Lock()
	defer b.barrierMutex.Unlock()
	if count := b.barrierCount.Load(); count > before {
		return barrierStart + count
	}
	raised := barrierStart + b.barrierCount.Add(1)
	client.Ask(&kmsg.IncrementalAlterConfigsRequest{Resources: []kmsg.IncrementalAlterConfigsRequestResource{{
		ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: b.barrierTopic,
		Configs: []kmsg.IncrementalAlterConfigsRequestResourceConfig{{Name: barrierConfig, Value: new(strconv.FormatInt(raised, 10))}},
	}}})
	return raised
}

func (s *Session) awaitMarkers(transactionalID string) {
	describe := &kmsg.DescribeTransactionsRequest{TransactionalIDs: []string{transactionalID}}
	s.quietly(func(client *Client) {
		s.Eventually("a transaction's markers", func() bool {
			state := client.Ask(describe).(*kmsg.DescribeTransactionsResponse).TransactionStates[0].State
			return !strings.HasPrefix(state, "Prepare")
		})
	})
}

// awaitCoordinators has the internal topics created, and waits until they are loaded.
func (s *Session) awaitCoordinators() {
	keys := make([]string, coordinatorProbes)
	for i := range keys {
		keys[i] = s.Name(strconv.Itoa(i))
	}
	const groups, transactions, shareState = 0, 1, 2
	probes := []struct {
		ifServed kmsg.Key
		request  kmsg.Request
	}{
		{kmsg.JoinGroup, &kmsg.FindCoordinatorRequest{CoordinatorType: groups, CoordinatorKeys: keys}},
		{kmsg.EndTxn, &kmsg.FindCoordinatorRequest{CoordinatorType: transactions, CoordinatorKeys: keys}},
		{kmsg.ShareFetch, &kmsg.FindCoordinatorRequest{CoordinatorType: shareState, CoordinatorKeys: []string{"probe:AAAAAAAAAAAAAAAAAAAAAQ:0"}}},
		{kmsg.DescribeGroups, &kmsg.DescribeGroupsRequest{Groups: keys}},
		{kmsg.DescribeTransactions, &kmsg.DescribeTransactionsRequest{TransactionalIDs: keys}},
		{kmsg.InitProducerID, kmsg.NewPtrInitProducerIDRequest()},
	}
	s.quietly(func(client *Client) {
		for _, probe := range probes {
			if _, served := s.stage.Versions[probe.ifServed]; served {
				s.Eventually("the coordinators to load", func() bool { return !Loading(client.Ask(probe.request)) })
			}
		}
	})
	s.awaitMetadata()
}

// Loading reports whether a reply says to come back when a coordinator is ready.
func Loading(response kmsg.Response) bool {
	return Holds(response, kerr.CoordinatorNotAvailable) || Holds(response, kerr.CoordinatorLoadInProgress) ||
		Holds(response, kerr.NotCoordinator)
}
