package workload

import (
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/sim/check"
	"github.com/weirmq/weir/internal/sim/client"
	"github.com/weirmq/weir/internal/sim/rpc"
)

const (
	// watchPatience outlasts a pause, so that the questions are there when a node wakes.
	watchPatience = 10 * time.Second
	// lastVersionByName is the last OffsetFetch whose response names its topics.
	lastVersionByName = 9
)

// watch asks every node for the group's offsets, whoever the coordinator may be, and
// asks on without waiting. A deposed coordinator must not answer from what it has.
func (w *Log) watch(t *sched.Task, l *life) error {
	conns := map[string]*rpc.Conn{}
	for l.rest(t, 2*w.Pause) == nil {
		for _, address := range l.env.Addresses() {
			if conns[address] == nil || conns[address].Err() != nil {
				conns[address] = rpc.Open(t.Scope(), l.env.Dialer, address, l.name)
			}
			request := kmsg.NewPtrOffsetFetchRequest()
			request.Groups = []kmsg.OffsetFetchRequestGroup{{Group: w.Prefix + logGroup, MemberEpoch: -1}}
			note := w.beginLookUp(l)
			call := conns[address].Send(request, lastVersionByName)
			t.Scope().Go("question", func(t *sched.Task) {
				response, _ := call.Wait(t, t.Now().Add(watchPatience)) // only an answer can be wrong
				if answer, ok := response.(*kmsg.OffsetFetchResponse); ok {
					if found, ok := offsetsIn(answer); ok {
						note(found)
					}
				}
			})
		}
	}
	return t.Err()
}

func offsetsIn(response *kmsg.OffsetFetchResponse) (found []client.Offset, ok bool) {
	if len(response.Groups) != 1 || response.Groups[0].ErrorCode != 0 {
		return nil, false
	}
	for _, topic := range response.Groups[0].Topics {
		for _, p := range topic.Partitions {
			if p.ErrorCode != 0 {
				return nil, false
			}
			found = append(found, client.Offset{Partition: client.Partition{Topic: topic.Topic, Index: p.Partition}, Offset: p.Offset})
		}
	}
	return found, true
}

// beginLookUp returns the way to record its result.
func (w *Log) beginLookUp(l *life) (note func(found []client.Offset)) {
	var before int
	l.record(func(h *check.History) { before = len(h.Commits) })
	return func(found []client.Offset) {
		l.record(func(h *check.History) {
			for _, p := range partitions(w.Prefix + logTopic) {
				step := check.CommitStep{Place: check.Place{Partition: p, Offset: -1}, Found: true, Overlap: len(h.Commits) - before}
				if at := slices.IndexFunc(found, func(o client.Offset) bool { return o.Partition == p }); at >= 0 {
					step.Offset = found[at].Offset
				}
				h.Commits = append(h.Commits, step)
			}
		})
	}
}
