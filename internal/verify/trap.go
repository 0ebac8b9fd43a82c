package verify

import (
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/event"
	"github.com/weirmq/weir/internal/fault"
	"github.com/weirmq/weir/internal/kafka/wire"
)

// maxFetchWaitMillis cuts long polls short, as a broker may. Clients wait for theirs before they
// close, or fetch from a partition that they have just been given.
const maxFetchWaitMillis = 100

// request is one of the application's, as a trap sees it.
type request struct {
	from *incarnation
	body kmsg.Request
	// finishes is how many more records of the input it would commit or acknowledge.
	finishes int
}

// action is what a trap does to a request.
type action int

const (
	holdRequest action = iota
	// holdResponse passes over a request that the broker refuses.
	holdResponse
	refuse
)

// trap is a breakpoint in the broker. It acts on the first request that matches, or on every one.
//
// The run arms it, waits until it has sprung, strikes, and then releases or drops what it holds.
// A held request also holds up all that follow it on its connection. The watch's mutex guards a trap.
type trap struct {
	match  func(request) bool
	action action
	every  bool
	// freeze suspends the sender at once, so that it does nothing more before the run kills it.
	freeze bool
	// refusal gives the error code for the action refuse.
	refusal func(request) int16

	// taken is the latest request that matched. Its body may have been recycled, but for its key.
	taken   *request
	takenAt time.Time
	// sprung is set when that request has been refused, or has stopped at its hold.
	sprung bool
	holds  []heldRequest
}

type heldRequest struct {
	from *incarnation
	hold *fault.Hold
}

func (t *trap) hasSprung() bool { return t.sprung }

func (w *watch) arm(t *trap) *trap {
	w.locked(func() { w.traps = append(w.traps, t) })
	return t
}

// release removes a trap, and lets go what it holds.
func (w *watch) release(t *trap) { w.disarm(t, (*fault.Hold).Release) }

// drop removes a trap, and closes the connections of what it holds.
func (w *watch) drop(t *trap) { w.disarm(t, (*fault.Hold).Drop) }

func (w *watch) disarm(t *trap, decide func(*fault.Hold)) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.traps = slices.DeleteFunc(w.traps, func(other *trap) bool { return other == t })
	for _, held := range t.holds {
		decide(held.hold)
	}
}

// dropHoldsOf lets the connections of a dead process end. The caller holds the mutex.
func (w *watch) dropHoldsOf(inc *incarnation) {
	for _, t := range w.traps {
		for _, held := range t.holds {
			if held.from == inc {
				held.hold.Drop()
			}
		}
	}
}

// intercept is the broker's fault hook.
func (w *watch) intercept(incoming fault.Request) fault.Verdict {
	instance := slices.Index(listenerNames, incoming.Listener)
	w.mu.Lock()
	defer w.mu.Unlock()
	if instance == tools || w.current[instance] == nil {
		return fault.Verdict{}
	}
	defer w.notify()
	if w.connections[incoming.Client.Connection] == nil {
		w.connections[incoming.Client.Connection] = &connection{owner: w.current[instance], open: true}
	}
	r := request{from: w.ownerOf(incoming.Client), body: incoming.Body, finishes: w.countFinishes(incoming)}
	w.learnFrom(r, incoming.Client.ID)
	for _, t := range w.traps {
		if (t.every || t.taken == nil) && r.from.state != gone && t.match(r) {
			return w.spring(t, r)
		}
	}
	return fault.Verdict{}
}

func (w *watch) spring(t *trap, r request) fault.Verdict {
	t.taken = &r
	t.takenAt = time.Now()
	if t.freeze {
		r.from.processes.Freeze()
	}
	if t.action == refuse {
		t.sprung = true
		return fault.Verdict{Response: fault.Refusal(r.body, t.refusal(r))}
	}
	var hold *fault.Hold
	hold = fault.NewHold(func(response kmsg.Response) {
		w.mu.Lock()
		defer w.mu.Unlock()
		defer w.notify()
		if !isRefusal(response) {
			t.sprung = true
			return
		}
		// The broker did not apply the request, so this is not the moment. The trap waits for the next.
		t.taken = nil
		hold.Release()
		if t.freeze {
			r.from.processes.Thaw()
		}
	})
	t.holds = append(t.holds, heldRequest{r.from, hold})
	if t.action == holdResponse {
		return fault.Verdict{HoldResponse: hold}
	}
	return fault.Verdict{HoldRequest: hold}
}

// isRefusal reports whether any part of a response is an error. It is false for nil.
func isRefusal(response kmsg.Response) bool {
	refused := false
	if response != nil {
		wire.EachError(response, func(int16) { refused = true })
	}
	return refused
}

// learnFrom takes from a request what no event tells. It also shortens a long poll.
func (w *watch) learnFrom(r request, clientID string) {
	r.from.connected = true
	software := ""
	switch body := r.body.(type) {
	case *kmsg.ApiVersionsRequest:
		software = body.ClientSoftwareName
	case *kmsg.InitProducerIDRequest:
		if body.TransactionalID != nil {
			w.transactors[*body.TransactionalID] = r.from
		}
	case *kmsg.FindCoordinatorRequest:
		const ofGroup = 0
		if body.CoordinatorType == ofGroup && r.from.soughtCoordinatorAt.IsZero() {
			r.from.soughtCoordinatorAt = time.Now()
		}
	case *kmsg.MetadataRequest:
		r.from.metadataRequests++
	case *kmsg.FetchRequest:
		r.from.fetches++
		body.MaxWaitMillis = min(body.MaxWaitMillis, maxFetchWaitMillis)
	case *kmsg.ShareFetchRequest:
		r.from.fetches++
		body.MaxWaitMillis = min(body.MaxWaitMillis, maxFetchWaitMillis)
	}
	// Kafka Streams begins with an admin client that is like any other of Java's.
	client := recogniseClient(strings.ToLower(software), strings.ToLower(clientID))
	if w.client == "" || client == streams {
		w.client = client
	}
}

func (w *watch) countFinishes(incoming fault.Request) int {
	count := 0
	offsets := func(group, topic string, topicID [16]byte, index int32, offset int64) {
		if topic == "" {
			topic = incoming.TopicName(topicID)
		}
		if topic == w.topic && (group == w.group || w.group == "") {
			committed := w.partition(event.Partition{Topic: topic, Index: index}).committed
			count += int(max(offset-max(committed, 0), 0))
		}
	}
	acknowledgements := func(group *string, topicID [16]byte, first, last int64) {
		if group != nil && *group == w.group && incoming.TopicName(topicID) == w.topic {
			count += int(last - first + 1)
		}
	}
	switch body := incoming.Body.(type) {
	case *kmsg.OffsetCommitRequest:
		for _, topic := range body.Topics {
			for _, p := range topic.Partitions {
				offsets(body.Group, topic.Topic, topic.TopicID, p.Partition, p.Offset)
			}
		}
	case *kmsg.TxnOffsetCommitRequest:
		for _, topic := range body.Topics {
			for _, p := range topic.Partitions {
				offsets(body.Group, topic.Topic, [16]byte{}, p.Partition, p.Offset)
			}
		}
	case *kmsg.ShareFetchRequest:
		for _, topic := range body.Topics {
			for _, p := range topic.Partitions {
				for _, b := range p.AcknowledgementBatches {
					if settles(b.AcknowledgeTypes) {
						acknowledgements(body.GroupID, topic.TopicID, b.FirstOffset, b.LastOffset)
					}
				}
			}
		}
	case *kmsg.ShareAcknowledgeRequest:
		for _, topic := range body.Topics {
			for _, p := range topic.Partitions {
				for _, b := range p.AcknowledgementBatches {
					if settles(b.AcknowledgeTypes) {
						acknowledgements(body.GroupID, topic.TopicID, b.FirstOffset, b.LastOffset)
					}
				}
			}
		}
	}
	return count
}

// settles reports whether acknowledgements finish a record, as a release or a renewal does not.
func settles(types []int8) bool {
	const accept, reject = 1, 3
	return slices.Contains(types, accept) || slices.Contains(types, reject)
}

// finishedAfter is how many records will be finished once a request is applied.
func (w *watch) finishedAfter(r request) int { return len(w.written.where(w.finished)) + r.finishes }

func isProduce(r request) bool {
	produce, ok := r.body.(*kmsg.ProduceRequest)
	return ok && produce.Acks != 0
}

func isTransactionalProduce(r request) bool {
	produce, ok := r.body.(*kmsg.ProduceRequest)
	return ok && produce.TransactionID != nil
}

func isTransactionCommit(r request) bool {
	end, ok := r.body.(*kmsg.EndTxnRequest)
	return ok && end.Commit
}

func (r request) is(keys ...kmsg.Key) bool { return slices.Contains(keys, kmsg.Key(r.body.Key())) }

// takesOver reports whether a request would disturb another instance, by joining its group or fencing its producer.
func takesOver(r request) bool {
	initialize, ok := r.body.(*kmsg.InitProducerIDRequest)
	return ok && initialize.TransactionalID != nil || r.is(kmsg.JoinGroup, kmsg.ConsumerGroupHeartbeat, kmsg.ShareGroupHeartbeat)
}
